"""Finds the form or the requirement that a message refers to."""

import re
from collections.abc import Iterator

from ..form import Form
from .clause_text import is_question, list_cores
from .grammar import Grammar, Span, get_grammar
from .state import ReaderState

_ORDINAL_GROUPS = ("first", "second", "third", "fourth", "fifth")


def find_ordinal(grammar: Grammar, text: str) -> int | None:
    """Return the position that `text` denotes, as `2`, `second` or 二 do."""
    tokens = grammar.split_tokens(text)
    if len(tokens) == 1 and re.fullmatch("[0-9]{1,2}", tokens[0]):
        return int(tokens[0])
    groups = enumerate(_ORDINAL_GROUPS, 1)
    return next((number for number, group in groups if grammar.matches_phrase(group, text)), None)


def find_requirement_number(state: ReaderState, text: str) -> int | None:
    """Return the only live requirement that `text` names, by its form or its first value."""
    grammar = get_grammar(state.form)
    singular, plural = grammar.split_tokens(text), grammar.split_tokens(f"{text}s")
    numbers = []
    for requirement in state.requirements:
        first_value = str(next(iter(requirement.values.values()), ""))
        value_ending = grammar.split_tokens(first_value)[-len(singular) :]
        is_form_named = not state.assistant.is_plain and _is_form_name(
            state, requirement.form, text
        )
        if is_form_named or value_ending in (singular, plural):
            numbers.append(requirement.number)
    return numbers[0] if len(numbers) == 1 else None


def find_named_forms(state: ReaderState, text: str) -> list[Form]:
    """Return the forms whose name, label or phrase occurs in `text`. A plain form has none."""
    forms = () if state.assistant.is_plain else state.assistant.forms.values()
    return [form for form in forms if _find_longest_spans(state, form, text)]


def select_listed_form(state: ReaderState, text: str) -> Form | None:
    """Return the form that `text` picks by position, if the user has been asked to choose one."""
    if not state.is_choosing_form:
        return None
    grammar, forms = get_grammar(state.form), list(state.assistant.forms.values())
    for match in grammar.iterate_matches("chosen", list_cores(grammar, text)):
        position = find_ordinal(grammar, match.value)
        if position and position <= len(forms):
            return forms[position - 1]
    return None


def select_form(state: ReaderState, clause_texts: list[str]) -> Form | None:
    """Return the only form that the clauses ask for, or None. A plain form is never named."""
    if state.assistant.is_plain:
        return None
    grammar, forms = get_grammar(state.form), state.assistant.forms
    if len(clause_texts) == 1 and (listed_form := select_listed_form(state, clause_texts[0])):
        return listed_form
    mentioned_names, requested_names = set(), set()
    for text in clause_texts:
        for form in forms.values():
            for span in _iterate_form_spans(state, form, text):
                mentioned_names.add(form.name)
                is_whole = text[span.start : span.end] in list_cores(grammar, text)
                is_asked_for = is_question(grammar, text) or grammar.contains_any(text, "request")
                if is_asked_for or (is_whole and not _expects_text(state)):
                    requested_names.add(form.name)
    # In the answer to an open question, "it arrived broken" does not ask for a repair.
    names = requested_names or (set() if _expects_text(state) else mentioned_names)
    return forms[names.pop()] if len(names) == 1 else None


def _expects_text(state: ReaderState) -> bool:
    spec = state.form.fields[state.asked_field] if state.asked_field else None
    return spec is not None and spec.type == "text" and not spec.pattern


def _list_form_phrases(state: ReaderState, form: Form) -> tuple[str, ...]:
    """Return the form's own `intent` phrases, and its name and labels as phrases."""
    common_phrases = state.assistant.phrases.get("intent", ())
    own_phrases = [item for item in form.phrases.get("intent", ()) if item not in common_phrases]
    titles = (form.name, *form.label.values(), form.description or "")
    literal_titles = (re.sub(r"[][()<>{}|_.]", " ", title) for title in titles)
    return (*own_phrases, *filter(str.strip, literal_titles))


def _is_form_name(state: ReaderState, form: Form, text: str) -> bool:
    spans = get_grammar(state.form).find_phrase_spans(_list_form_phrases(state, form), text)
    return Span(0, len(text)) in spans


def _find_longest_spans(state: ReaderState, form: Form, text: str) -> list[Span]:
    """Return where `text` names `form`, except inside a longer name of another form or a field."""
    grammar = get_grammar(state.form)
    if not (spans := grammar.find_phrase_spans(_list_form_phrases(state, form), text)):
        return []
    rival_phrases = [
        phrase
        for rival in state.assistant.forms.values()
        if rival is not form
        for phrase in _list_form_phrases(state, rival)
        if "..." not in phrase  # a wildcard's length says nothing about the words that it covers
    ]
    rival_spans = grammar.find_phrase_spans(rival_phrases, text) + grammar.find_spans("label", text)
    return [span for span in spans if not any(_is_inside(span, rival) for rival in rival_spans)]


def _is_inside(span: Span, outer: Span) -> bool:
    return span != outer and outer.start <= span.start and span.end <= outer.end


def _iterate_form_spans(state: ReaderState, form: Form, text: str) -> Iterator[Span]:
    """Yield where the clause `text` names `form`, unless it negates it or only asks about it."""
    grammar = get_grammar(state.form)
    for span in _find_longest_spans(state, form, text):
        remainder = f"{text[: span.start]} {text[span.end :]}"
        is_polite = grammar.contains_any(remainder, "polite", "how_to")
        if grammar.contains_any(remainder, "negation", "cancellation"):
            continue
        if is_polite or not (
            grammar.contains_any(remainder, "condition")
            or (
                is_question(grammar, text) and not is_question(grammar, text[span.start : span.end])
            )
        ):
            yield span
