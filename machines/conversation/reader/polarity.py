"""Reads yes and no: at a confirmation, and in answer to the question for a boolean field."""

from .clause_text import list_cores, list_suffix_trims
from .clauses import ClauseReader
from .grammar import Grammar
from .mentions import find_mentions, has_too_many_values
from .sentences import Segment


def read_confirmation(segments: list[Segment], reader: ClauseReader) -> bool | None:
    """Return the answer to a confirmation, or None unless the whole message supports it."""
    grammar = reader.grammar
    statements = [segment for segment in segments if not segment.is_question]
    if not statements or segments[0].is_question:
        return None
    agreements = [item for item in statements if _is_phrase(grammar, "agreement", item)]
    if not reader.state.is_asked_to_confirm:
        # A plain yes or no would answer something else, such as "What would you like to change?"
        is_explicit = any(_is_phrase(grammar, "explicit_approval", item) for item in statements)
        others = [segment for segment in segments if segment not in agreements]
        is_unqualified = all(_is_phrase(grammar, "courtesy", segment) for segment in others)
        return True if is_explicit and is_unqualified else None
    if any(_is_phrase(grammar, "disagreement", segment) for segment in statements):
        return None if any(_is_phrase(grammar, "yes", item) for item in agreements) else False
    remarks = [segment for segment in segments if segment not in agreements]
    if not agreements or not all(_is_harmless_remark(segment, reader) for segment in remarks):
        return None
    # In "OK, how much is it?" the user may still be deciding.
    is_only_acknowledged = all(_is_phrase(grammar, "acknowledgement", item) for item in agreements)
    has_request = any(not _is_phrase(grammar, "courtesy", segment) for segment in remarks)
    return None if is_only_acknowledged and has_request else True


def find_disputed_field(segments: list[Segment], reader: ClauseReader) -> str | None:
    """Return the required field that the user calls wrong without giving its new value."""
    grammar, state = reader.grammar, reader.state
    groups = ["disputed", *(["named_field"] if state.is_asked_what_to_change else [])]
    names = [
        name
        for segment in segments
        for group in groups
        if not segment.is_question
        and grammar.matches_phrase(group, *list_cores(grammar, segment.clause.text))
        for name in grammar.find_labeled_fields(segment.clause.text)
    ]
    required_groups = state.form.get_required_groups(state.known_values)
    is_required = len(set(names)) == 1 and (names[0],) in required_groups
    return names[0] if is_required and names[0] in state.known_values else None


def read_boolean(name: str, segments: list[Segment], reader: ClauseReader) -> bool | None:
    """Return the answer to the question for the boolean field `name`, or None if unclear."""
    grammar = reader.grammar
    answers = set()
    for segment in segments:
        answer = _read_boolean_clause(name, segment, grammar)
        if answer is not None:
            answers.add(answer)
        elif segment.is_question or _is_phrase(grammar, "courtesy", segment):
            continue
        elif grammar.contains_any(
            segment.clause.text, "hedge", "condition", "objection", "no_idea"
        ) or (answers == {True} and grammar.contains_any(segment.clause.text, "negation")):
            return None
    return answers.pop() if len(answers) == 1 else None


def _is_phrase(grammar: Grammar, group: str, segment: Segment) -> bool:
    trims = list_suffix_trims(grammar, segment.clause.text)
    return grammar.matches_phrase(group, *trims)


def _is_harmless_remark(segment: Segment, reader: ClauseReader) -> bool:
    """Return whether a clause beside a yes is a courtesy or only asks for information."""
    grammar, text = reader.grammar, segment.clause.text
    if _is_phrase(grammar, "courtesy", segment):
        return True
    if not segment.is_question and not grammar.matches_phrase(
        "enquiry", *list_cores(grammar, text)
    ):
        return False
    if not segment.clause.has_no_act or grammar.contains_any(
        text, "objection", "change", "proposal"
    ):
        return False
    if grammar.contains_any(text, "polite") and not grammar.contains_any(text, "information"):
        return False  # it asks for an action, which may be a change
    return not has_too_many_values(segment.sentence) and not find_mentions(reader.state, text)


def _read_boolean_clause(name: str, segment: Segment, grammar: Grammar) -> bool | None:
    if segment.is_question:
        return None
    if _is_phrase(grammar, "no", segment):
        return False
    if _is_phrase(grammar, "yes", segment):
        return True
    text = segment.clause.text
    negations = grammar.find_spans("negation", text)
    for start, end in grammar.find_spans("label", text):
        if grammar.find_labeled_fields(text[start:end]) != [name] or negations:
            continue
        is_affirmed = grammar.ends_with("affirming", text[:start])  # "I have a warranty"
        if is_affirmed and not grammar.contains_any(text, "past", "objection", "condition"):
            return True
    # Otherwise the clause has to repeat the question in its own words: "it is not under warranty".
    content_tokens = grammar.find_content_tokens(text)
    if not content_tokens or not content_tokens <= grammar.get_keywords(name):
        return None
    return None if len(negations) > 1 else not negations
