"""Finds the value that a clause gives by a label, by a field's phrases, or by its shape."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ..values import find_readings
from ..values.contacts import EXTENSION_MARKERS
from .clause_text import is_plausible_value, is_question, list_cores
from .grammar import get_grammar, is_proper_name
from .mentions import find_mentions, has_only_mentions, has_readings, has_too_many_values
from .selection import find_named_forms
from .state import ReaderState

EMAIL_ADDRESS = re.compile(r"[A-Za-z0-9][A-Za-z0-9._%+'-]*[@＠][A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*")
PHONE_NUMBER = re.compile(
    rf"[+＋(（]{{0,2}}\d[\d ()（）.－-]{{3,}}\d(?: ?(?:{EXTENSION_MARKERS}) ?\d+)?"
)

# A text of this shape is meant for the type even if it is invalid, so that the user is told.
_NUMERIC_SHAPE = re.compile(r"(?=.*\d)[\d\W年月日号]+")
_SHAPES = {
    "phone": PHONE_NUMBER,
    "email": re.compile(r"[!-?A-~]*[@＠][!-~]*|[A-Za-z0-9_-]+(?:\.[A-Za-z]+)+"),
    **dict.fromkeys(("number", "integer", "date", "time", "datetime"), _NUMERIC_SHAPE),
}
_CODE_SHAPE = re.compile(r"(?=.*\d)[\w ./#-]+", re.ASCII)  # for a text field with a pattern
_NOT_IN_PERSON_NAME = re.compile(r"\d|[@＠]")

type _NamedValue = tuple[str, str]


class FieldValueFinder:
    """Finds `(field name, value)` pairs in the clauses of one message."""

    def __init__(self, state: ReaderState) -> None:
        self._state, self._fields = state, state.form.fields
        self._grammar = get_grammar(state.form)
        context = state.form.get_value_context(state.now)
        # The built-in grammar covers English and Chinese, where dateparser would only add guesses.
        self._context = replace(context, use_dateparser=context.get_language() not in ("en", "zh"))

    def iterate_values(self, texts: list[str]) -> Iterator[_NamedValue]:
        """Yield the values that a clause can give, most certain first. `texts` are its trims."""
        yield from self._iterate_labeled_values(texts)
        yield from self._iterate_phrase_values(texts)
        asked_field = self._state.asked_field
        is_typed = asked_field and self._fields[asked_field].type in _SHAPES
        if asked_field and is_typed and self.suits_field(asked_field, texts[-1]):
            yield asked_field, texts[-1]
        yield from self._iterate_addresses(texts[0])
        if asked_field and self._fields[asked_field].type == "text":
            yield from ((asked_field, value) for value in self._iterate_answers(asked_field, texts))

    def suits_field(self, name: str, value: str) -> bool:
        """Return whether `value` is meant for the field `name`. The conversation validates it."""
        spec = self._fields[name]
        if spec.type == "text":
            is_code = _CODE_SHAPE.fullmatch(value) or not spec.pattern
            is_meant = bool(is_code) and is_plausible_value(self._grammar, value)
            is_misplaced = self._is_misplaced_quantity(name, value)
            return is_meant and not is_misplaced and not self._is_misplaced_in_name(name, value)
        if self._grammar.matches_phrase("idiom", value):
            return False
        if spec.type in _SHAPES and _SHAPES[spec.type].fullmatch(value):
            return True
        return spec.type not in ("phone", "email") and has_readings(spec, value, self._context)

    def is_choice(self, name: str, value: str) -> bool:
        """Return whether `value` is exactly one of the choices of the field `name`."""
        return bool(self._fields[name].choices) and self.suits_field(name, value)

    def _is_misplaced_quantity(self, name: str, value: str) -> bool:
        """Return whether `value` is only a quantity, and the field does not ask for one."""
        if not self._grammar.matches_phrase("quantity", value):
            return False
        return not self._grammar.describes_field(name, "quantity_label")

    def _is_misplaced_in_name(self, name: str, value: str) -> bool:
        """Return whether the field is a person's name, and `value` is meant for another field."""
        grammar = self._grammar
        if self._fields[name].pattern or not grammar.has_label_in_group(name, "person_label"):
            return False
        if _NOT_IN_PERSON_NAME.search(value) or has_too_many_values(value):
            return True
        if grammar.starts_with("label", value) and grammar.find_labeled_fields(value)[0] != name:
            return True
        mentions = find_mentions(self._state, value)
        return has_only_mentions(grammar, value, mentions)

    def _iterate_answers(self, name: str, texts: list[str]) -> Iterator[str]:
        """Yield the values for the asked text field `name` that its description makes certain."""
        grammar = self._grammar
        if grammar.has_label_in_group(name, "person_label"):
            matches = grammar.iterate_matches("person_answer", texts)
            yield from (match.value for match in matches if self.suits_field(name, match.value))
        is_explanation = grammar.describes_field(name, "explanation_label")
        if is_explanation and not self._fields[name].pattern and self._is_on_topic(texts[0]):
            yield from (match.value for match in grammar.iterate_matches("explanation", texts))
        # "From Leeds" answers "Where are you leaving from?", but not "Where are you going?"
        for start, end in grammar.find_spans("preposition", texts[-1]):
            preposition, value = texts[-1][:end], texts[-1][end:].strip()
            is_echoed = start == 0 and grammar.describes_with_word(name, preposition)
            if is_echoed and is_proper_name(value) and self.suits_field(name, value):
                yield value

    def _is_on_topic(self, text: str) -> bool:
        """Return whether `text` is a statement that is not about the conversation or its form."""
        grammar = self._grammar
        if grammar.matches_phrase("small_talk", *list_cores(grammar, text)):
            return False
        if grammar.contains_any(text, "off_topic", "label", "polite") or is_question(grammar, text):
            return False
        return self._state.form not in find_named_forms(self._state, text)

    def _iterate_labeled_values(self, texts: list[str]) -> Iterator[_NamedValue]:
        grammar = self._grammar
        for match in grammar.iterate_matches("set", texts):
            if len(names := grammar.find_labeled_fields(match.remainder)) != 1:
                continue
            spec = self._fields[names[0]]
            # An address that is followed by other words is found by its shape instead.
            has_address = spec.type in ("phone", "email") and _SHAPES[spec.type].search(match.value)
            has_colon = match.remainder.rstrip()[-1] in ":：=" and not has_address
            is_explicit = has_colon and not grammar.matches_phrase("no_idea", match.value)
            is_single = spec.type == "text" or not grammar.find_labeled_fields(match.value)
            if (is_explicit and is_single) or self.suits_field(names[0], match.value):
                yield names[0], match.value
        for text in texts:  # a label and its value, with no word between them
            labels = grammar.find_spans("label", text)
            if not labels or labels[0].start > 0:
                continue
            label, value = text[: labels[0].end], text[labels[0].end :].strip()
            name = grammar.find_labeled_fields(label)[0]
            spec = self._fields[name]
            is_chinese_label = label in spec.label.values() and not label.isascii()
            is_distinct = spec.type != "text" or is_proper_name(value) or is_chinese_label
            if is_distinct and self.suits_field(name, value):
                yield name, value

    def _iterate_phrase_values(self, texts: list[str]) -> Iterator[_NamedValue]:
        """A field's own phrases fill it if it is asked for or empty. They never replace a value."""
        asked_fields = [self._state.asked_field] if self._state.asked_field else []
        empty_fields = [name for name in self._fields if name not in self._state.known_values]
        groups = [(name, f"{name}.phrases") for name in dict.fromkeys(asked_fields + empty_fields)]
        groups += [(name, f"{name}.answers") for name in asked_fields]
        if not self._grammar.contains_any(texts[0], "imperative"):
            groups += [(name, "answer") for name in asked_fields]
        for name, group in groups:
            for match in self._grammar.iterate_matches(group, texts):
                # A phrase that captures the whole clause has already tested the value's shape.
                is_whole = not match.remainder.strip() and self._fields[name].type == "text"
                if is_whole or self.suits_field(name, match.value):
                    yield name, match.value

    def _iterate_addresses(self, text: str) -> Iterator[_NamedValue]:
        """A phone number or email address needs no label, unless it may be another's or old."""
        for field_type, shape in (("email", EMAIL_ADDRESS), ("phone", PHONE_NUMBER)):
            names = [name for name, spec in self._fields.items() if spec.type == field_type]
            if self._state.asked_field in names:
                names = [self._state.asked_field]
            addresses = shape.findall(text)
            if len(names) != 1 or len(addresses) != 1:
                continue
            is_doubtful = self._grammar.contains_any(
                shape.sub(" ", text), "negation", "other_address"
            )
            if not is_doubtful and find_readings(
                self._fields[names[0]], addresses[0], self._context
            ):
                yield names[0], addresses[0]
