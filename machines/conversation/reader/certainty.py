"""Decides whether the rest of a message leaves a clause's meaning in doubt.

The harder a meaning is to undo, the more of the message must be free of doubt.
"""

from .clauses import FIELD_VALUE, ClauseReader
from .grammar import Grammar
from .sentences import Segment

_IRREVERSIBLE_ACTS = ("cancel", "cancel_it", "refuse", "retract", "deny", "grant")
_ACTS_THAT_CONTRADICT_CANCEL = ("defer_this", "defer_all", "resume", FIELD_VALUE, "about")
_ACTS_THAT_ACCOMPANY_CANCEL = ("small_talk", "reason", "cancel", "cancel_it")


def is_certain(segment: Segment, segments: list[Segment], reader: ClauseReader) -> bool:
    """Return whether the meaning of `segment`, one of the message's `segments`, can be applied."""
    clause, grammar = segment.clause, reader.grammar
    if clause.is_explicit and segment.sentence.lstrip().startswith(clause.text):
        return not segment.is_question
    if clause.act == FIELD_VALUE:
        return _is_value_certain(segment, segments, reader)
    if clause.act == "wants_human":
        return not grammar.contains_any(segment.preceding_text + clause.text, "condition")
    if grammar.contains_any(segment.sentence, "condition"):
        return False
    if clause.act in _IRREVERSIBLE_ACTS:
        return _is_irreversible_act_certain(segment, segments, grammar)
    is_polite = grammar.contains_any(clause.text, "polite")
    return not segment.is_question or is_polite or clause.act == "resume"


def _is_value_certain(segment: Segment, segments: list[Segment], reader: ClauseReader) -> bool:
    clause, grammar = segment.clause, reader.grammar
    is_address = reader.state.form.fields[clause.names[0]].type in ("phone", "email")
    if is_address and any(_forbids_address(other, grammar) for other in segments):
        return False
    surroundings = (clause.text if is_address else segment.sentence).replace(clause.value, " ")
    if grammar.contains_any(surroundings, "condition"):
        return False
    return not segment.is_question or grammar.contains_any(surroundings, "polite")


def _forbids_address(segment: Segment, grammar: Grammar) -> bool:
    """Return whether the clause may say not to use an address, as "don't call that one" does."""
    text = segment.clause.text
    if segment.clause.act == "deny":
        return grammar.contains_any(text, "demonstrative")
    if not segment.clause.has_no_act:
        return False
    return grammar.contains_any(text, "negation", "disused") and not segment.is_question


def _is_irreversible_act_certain(
    segment: Segment, segments: list[Segment], grammar: Grammar
) -> bool:
    clause, index = segment.clause, segments.index(segment)
    is_denial = clause.act in ("refuse", "deny")
    neighbors = segments[: index + 1] if is_denial else segments
    if any(other.is_question for other in neighbors if other.sentence == segment.sentence):
        return False
    unread_texts = [other.clause.text for other in segments if other.clause.has_no_act]
    if any(grammar.contains_any(text, "hearsay", "limit") for text in unread_texts):
        return False
    if grammar.matches_phrase("unfinished", *unread_texts):
        return False
    if is_denial and grammar.contains_any(clause.text, "for_now"):
        return False
    if clause.act == "deny":  # "don't call me, call Li" denies nothing
        channel_groups = [name.lower() for name in clause.names if name != "ALL"]
        return not any(grammar.contains_any(text, *channel_groups) for text in unread_texts)
    if clause.act == "refuse":  # "that" can refer to anything in a clause that was not read
        return bool(grammar.find_labeled_fields(clause.text)) or not unread_texts
    return not clause.act.startswith("cancel") or _is_cancel_certain(index, segments, grammar)


def _is_cancel_certain(index: int, segments: list[Segment], grammar: Grammar) -> bool:
    later_segments = segments[index + 1 :]
    other_clauses = [other.clause for other in (*segments[:index], *later_segments)]
    if any(grammar.contains_any(other.sentence, "condition") for other in segments):
        return False
    if any(grammar.contains_any(clause.text, "keep") for clause in other_clauses):
        return False
    for other in later_segments:
        if other.is_question or grammar.matches_phrase("unfinished", other.clause.text):
            return False
    if any(clause.act in _ACTS_THAT_CONTRADICT_CANCEL for clause in other_clauses):
        return False
    names_requirement = segments[index].clause.act == "cancel"
    return names_requirement or all(
        item.act in _ACTS_THAT_ACCOMPANY_CANCEL for item in other_clauses
    )
