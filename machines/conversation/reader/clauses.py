"""Reads one clause. A phrase counts only if it is the whole clause, apart from padding."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from ..turn import CHANNELS
from .clause_text import (
    expresses_wish,
    is_plausible_value,
    list_cores,
    list_prefix_trims,
    list_value_texts,
)
from .field_values import EMAIL_ADDRESS, PHONE_NUMBER, FieldValueFinder
from .grammar import Span, get_grammar
from .selection import find_named_forms, find_ordinal, find_requirement_number, select_listed_form
from .state import ReaderState

MAX_BOUNDARIES = 24  # a clause with more possible boundaries is not split

# The dialogue acts that are not the name of a phrase group.
UNREAD, BARE_VALUE, FIELD_VALUE = "", "value", "set"

_REQUIREMENT_ACTS = ("cancel", "cancel_it", "defer_this", "defer_all", "resume", "about")
_OTHER_ACTS = ("refuse", "retract", "deny", "grant", "wants_human", "reason", "small_talk")
_SPACE_BESIDE_CHINESE = re.compile(r"(?<=[\u4e00-\u9fff])\s+|\s+(?=[\u4e00-\u9fff])")


@dataclass(frozen=True)
class Clause:
    """A clause and its meaning.

    Attributes:
        text: The clause as it was typed.
        act: The name of the phrase group that it matches, FIELD_VALUE, BARE_VALUE or UNREAD.
        names: The fields or channels that it is about.
        value: The value that it gives, as it was typed.
        requirement: The number of the requirement that it names.
    """

    text: str
    act: str = UNREAD
    names: tuple[str, ...] = ()
    value: str = ""
    requirement: int | None = None

    @property
    def has_no_act(self) -> bool:
        """Whether it matches no phrase, though it may be a bare value."""
        return self.act in (UNREAD, BARE_VALUE)

    @property
    def is_explicit(self) -> bool:
        """Whether it is written as `label: value`, which is accepted without further tests."""
        prefix = self.text.partition(self.value)[0] if self.act == FIELD_VALUE else ""
        return bool(re.search("[:：=] *$", prefix))


class ClauseReader:
    """Reads the clauses of one message, in the conversation's `state`."""

    def __init__(self, state: ReaderState) -> None:
        self.state, self.grammar = state, get_grammar(state.form)
        self.value_finder = FieldValueFinder(state)
        self.read_clauses = cache(self._read_clauses)
        self._read_single_clause = cache(self._find_meaning)

    def _read_clauses(self, text: str) -> list[Clause]:
        """Return `text` as one clause, or as the several that it has with no comma between."""
        whole = self._read_single_clause(text)
        if not whole.has_no_act and whole.act != FIELD_VALUE:
            return [whole]
        value_start = text.find(whole.value) if self._gives_text(whole) else 0
        boundaries = [gap for gap in self._find_boundaries(text) if gap.start > value_start]
        for gap in boundaries if len(boundaries) <= MAX_BOUNDARIES else ():
            left = self._read_single_clause(text[: gap.start].strip())
            right = self.read_clauses(text[gap.end :].strip())
            gap_text = text[gap.start : gap.end]
            is_like_comma = gap_text.isspace() or self.grammar.matches_phrase("because", gap_text)
            has_any_act = not all(clause.has_no_act for clause in (left, *right))
            if whole.act == UNREAD and is_like_comma and has_any_act:
                return [left, *right]
            if self._are_independent(left, right[0], left.text if gap_text else text):
                return [left, *right]
        return [whole]

    def reread_after(self, previous: Clause, clause: Clause) -> Clause:
        """Return `clause` as it reads after `previous`, as in "the name is wrong, it's Li"."""
        fields = self.state.form.fields
        if self._continues_value(previous, clause) and not fields[clause.names[0]].shared:
            return Clause(clause.text, BARE_VALUE, value=clause.text)
        names = self.grammar.find_labeled_fields(previous.text) if previous.has_no_act else []
        if len(names) == 1 and self.grammar.contains_any(previous.text, "amiss"):
            value_texts = list_value_texts(self.grammar, clause.text)
            for match in self.grammar.iterate_matches("set_it", value_texts):
                if self.value_finder.suits_field(names[0], match.value):
                    return Clause(clause.text, FIELD_VALUE, (names[0],), match.value)
        return clause

    def is_bare_typed_value(self, clause: Clause) -> bool:
        """Return whether `clause` gives the number, date, time or choice asked for, unlabeled."""
        if clause.act != FIELD_VALUE or clause.names != (self.state.asked_field,):
            return False
        field_type = self.state.form.fields[clause.names[0]].type
        is_typed = field_type not in ("text", "boolean", "phone", "email")
        return is_typed and not self.grammar.find_labeled_fields(
            clause.text.replace(clause.value, "")
        )

    def _are_independent(self, left: Clause, right: Clause, labeled_text: str) -> bool:
        if right.has_no_act or right.act in ("about", "small_talk"):
            return False
        if self._continues_value(left, right) or self.is_bare_typed_value(right):
            return False  # as in "one hundred and twenty"
        if left.act == BARE_VALUE:  # it may instead start a label, as in "sales contact"
            return set(self.grammar.find_labeled_fields(labeled_text)).isdisjoint(right.names)
        return left.act != UNREAD or expresses_wish(self.grammar, "intent", left.text)

    def _gives_text(self, clause: Clause) -> bool:
        return clause.act == FIELD_VALUE and self.state.form.fields[clause.names[0]].type == "text"

    def _continues_value(self, previous: Clause, clause: Clause) -> bool:
        """Return whether the unlabeled `clause` only adds to the text that `previous` gives."""
        if not self._gives_text(clause) or previous.act not in (BARE_VALUE, FIELD_VALUE):
            return False
        previous_names = previous.names or (self.state.asked_field,)
        value_texts = list_value_texts(self.grammar, clause.text)
        return previous_names == clause.names and not self.grammar.matches_phrase(
            "set", *value_texts
        )

    def _find_boundaries(self, text: str) -> list[Span]:
        """Return the gaps, which may be empty, at which `text` could divide into two clauses."""
        groups, shapes = ("label", "clause_start"), (EMAIL_ADDRESS, PHONE_NUMBER)
        starts = [span.start for group in groups for span in self.grammar.find_spans(group, text)]
        starts += [match.start() for shape in shapes for match in shape.finditer(text)]
        spaces = (Span(*match.span()) for match in _SPACE_BESIDE_CHINESE.finditer(text))
        conjunctions = self.grammar.find_spans("and", text)
        return sorted({*conjunctions, *spaces, *(Span(start, start) for start in starts)})

    def _find_meaning(self, text: str) -> Clause:
        asked_field = self.state.asked_field
        if asked_field and self.value_finder.is_choice(asked_field, text):
            return Clause(text, FIELD_VALUE, (asked_field,), text)
        if self.state.is_choosing_requirement:
            for match in self.grammar.iterate_matches("chosen", list_cores(self.grammar, text)):
                if number := self._find_requirement(match.value):
                    return Clause(text, "cancel_it", requirement=number)
        if select_listed_form(self.state, text):
            return Clause(text)  # "the second one" is a form here, not a requirement
        return next(self._iterate_meanings(text), Clause(text))

    def _iterate_meanings(self, text: str) -> Iterator[Clause]:
        """Yield each possible meaning of the clause `text`, in order of decreasing certainty."""
        grammar, cores = self.grammar, list_cores(self.grammar, text)
        for act in _REQUIREMENT_ACTS:
            for match in grammar.iterate_matches(act, cores):
                if number := self._find_requirement(match.value):
                    yield Clause(text, act, requirement=number)
                elif act == "cancel" and not match.value:
                    yield from self._iterate_cancellations(text)
                elif not match.value:
                    yield Clause(text, act)
        for act in _OTHER_ACTS:
            for match in grammar.iterate_matches(act, cores):
                yield from self._add_subjects(Clause(text, act), match.remainder)
        value_texts = list_value_texts(grammar, text)
        for name, value in self.value_finder.iterate_values(value_texts):
            yield Clause(text, FIELD_VALUE, (name,), value)
        bare_value = list_prefix_trims(grammar, value_texts[0], "filler")[-1]
        if is_plausible_value(grammar, bare_value):
            yield Clause(text, BARE_VALUE, value=bare_value)

    def _iterate_cancellations(self, text: str) -> Iterator[Clause]:
        """Yield the cancel that `text` means, unless it names a form with no live requirement."""
        is_about_focus = self.grammar.contains_any(text, "demonstrative")
        forms = [] if is_about_focus else find_named_forms(self.state, text)
        numbers = [item.number for item in self.state.requirements if item.form in forms]
        if numbers or not forms:
            yield Clause(text, "cancel", requirement=numbers[0] if len(numbers) == 1 else None)

    def _add_subjects(self, clause: Clause, phrase_text: str) -> Iterator[Clause]:
        """Yield `clause` with the channels or fields of its act, unless it needs a missing one."""
        if clause.act in ("deny", "grant"):
            channels = [
                name for name in CHANNELS if self.grammar.contains_any(phrase_text, name.lower())
            ]
            yield replace(clause, names=tuple(channels) or ("ALL",))
        elif clause.act not in ("refuse", "retract"):
            yield clause
        elif names := self.grammar.find_labeled_fields(phrase_text):
            yield replace(clause, names=tuple(names))
        elif self.state.asked_field:
            yield replace(clause, names=(self.state.asked_field,))

    def _find_requirement(self, text: str) -> int | None:
        if not text:
            return None
        return find_ordinal(self.grammar, text) or find_requirement_number(self.state, text)
