"""Tests of a clause's wording that do not depend on the state of the conversation."""

import re

from .grammar import Grammar, is_proper_name

MAX_VALUE_TOKENS = 40  # in a value that no colon introduces
_MAX_TRIMMED_PHRASES = 5


def list_prefix_trims(grammar: Grammar, text: str, group: str = "opener") -> list[str]:
    """Return `text`, and what remains as each phrase of `group` is removed from its start."""
    trims = [text]
    while len(trims) <= _MAX_TRIMMED_PHRASES:
        ends = [span.end for span in grammar.find_spans(group, text) if span.start == 0]
        if not ends or not (text := text[max(ends) :].strip()):
            break
        trims.append(text)
    return trims


def list_suffix_trims(grammar: Grammar, text: str, group: str = "closer") -> list[str]:
    """Return `text`, and what remains as each phrase of `group` is removed from its end."""
    trims = [text]
    while len(trims) <= _MAX_TRIMMED_PHRASES:
        starts = [span.start for span in grammar.find_spans(group, text) if span.end == len(text)]
        if not starts or not (text := text[: min(starts)].strip()):
            break
        trims.append(text)
    return trims


def list_cores(grammar: Grammar, text: str) -> list[str]:
    """Return `text` with every number of openers and closers removed, the shortest last."""
    prefix_trims = list_prefix_trims(grammar, text)
    return [core for trim in prefix_trims for core in list_suffix_trims(grammar, trim)]


def list_value_texts(grammar: Grammar, text: str) -> list[str]:
    """Return the opener trims of `text`, without a trailing filler or `instead of` phrase."""
    aside_starts = [span.start for span in grammar.find_spans("aside", text) if span.start]
    text = text[: min(aside_starts, default=None)].strip()
    return list_prefix_trims(grammar, list_suffix_trims(grammar, text, "filler")[-1])


def is_question(grammar: Grammar, text: str) -> bool:
    """Return whether the clause `text` is worded as a question."""
    return grammar.matches_phrase("question", *list_prefix_trims(grammar, text))


def is_plausible_value(grammar: Grammar, text: str) -> bool:
    """Return whether `text` can name a thing, and is not a remark, a question or a doubt."""
    if not re.search(r"\w", text) or len(grammar.split_tokens(text)) > MAX_VALUE_TOKENS:
        return False
    if grammar.matches_phrase("small_talk", *list_cores(grammar, text)):
        return False
    if is_question(grammar, text) or grammar.matches_phrase("label", text):
        return False
    if re.search(r"\D[:：]", text) or grammar.contains_any(text, "negation", "condition"):
        return False
    if grammar.contains_any(text, "digit_sequence"):
        return False
    if " " in text and is_proper_name(text):
        return not grammar.starts_with("sentence_start", text)
    return not grammar.matches_phrase("no_value", text) and not grammar.contains_any(text, "remark")


def expresses_wish(grammar: Grammar, group: str, text: str) -> bool:
    """Return whether the clause `text` is a phrase of `group`: intent or new_requirement."""
    is_conditional = grammar.contains_any(text, "condition") and not grammar.contains_any(
        text, "polite"
    )
    if is_conditional or grammar.contains_any(text, "negation"):
        return False
    return any(
        not match.value
        or (
            is_plausible_value(grammar, match.value)
            and not grammar.find_labeled_fields(match.value)
        )
        for match in grammar.iterate_matches(group, list_value_texts(grammar, text))
    )
