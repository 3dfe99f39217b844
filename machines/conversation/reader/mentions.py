"""Finds the spans of a clause that the fields' parsers accept as a number, date, time or choice."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..field_specs import FieldSpec
from ..values import InvalidValue, ValueContext, find_readings, matches_pattern
from ..values.numbers import CHINESE_DIGITS
from .clause_text import list_cores
from .grammar import Grammar, Span, get_grammar
from .state import ReaderState

MAX_MENTION_TOKENS = 14
MAX_ANCHORS = 30  # numerals and date words in one message

_TOKEN = re.compile(r"[0-9０-９]+(?:[.,:：/][0-9０-９]+)*|[^\W\d_\u4e00-\u9fff]+(?:['’][a-z]+)?|\S")
_CODE = re.compile(r"[A-Za-z0-9]+(?:[-_/.][A-Za-z0-9]+)*")
_CHINESE_NUMERAL_CHARACTERS = f"{CHINESE_DIGITS}十百千万亿"
# A mention contains one of these, so the parsers need not see any other span.
_ANCHOR = re.compile(
    rf"\d+|[{_CHINESE_NUMERAL_CHARACTERS}天日俩仨]|[中正]午|zero|one|two|thr|thir|fou?r|fi[vf]|six|sev"
    "|eig|nin|ten|elev|twe|hundred|thousand|dozen|first|second|day|week|hour|tomorrow|noon|midn"
    r"|\b(?:mon|tue|wed|thu|fri|sat|sun)"
)
_SPECS = {
    name: FieldSpec.model_validate({"change": "key", "type": name})
    for name in ("number", "time", "date", "datetime")
}


@dataclass(frozen=True)
class Mention:
    """A value in a clause.

    Attributes:
        kinds: The types that accept it, or for a choice or a pattern `field:NAME`.
        value: What the turn gives for it: the text as typed, or the name of a choice.
        before: The text of the clause before it.
        after: The text of the clause after it.
    """

    kinds: frozenset[str]
    value: str
    before: str
    after: str

    @property
    def surroundings(self) -> str:
        """The clause without the mention."""
        return f"{self.before} {self.after}"


def has_readings(spec: FieldSpec, text: str, context: ValueContext) -> bool:
    """Return whether `text` is of the field's type. It may still be invalid or ambiguous."""
    try:
        return bool(find_readings(spec, text, context))
    except InvalidValue:  # it is relative, and the conversation will say that it cannot be used
        return True


def has_too_many_values(text: str) -> bool:
    """Return whether `text` has so many numbers that searching it would be slow and unreliable."""
    return len(_ANCHOR.findall(text.lower())) > MAX_ANCHORS


def find_mentions(state: ReaderState, text: str) -> list[Mention]:
    """Return the mentions in the clause `text`, in order. Of overlapping ones, the longest wins."""
    grammar = get_grammar(state.form)
    candidates: dict[Span, dict[str, str]] = {}
    for span, kind, value in (
        *_iterate_field_spans(state, text),
        *_iterate_typed_spans(state, text),
    ):
        candidates.setdefault(span, {})[kind] = value
    selected: dict[Span, Mention] = {}
    for span in sorted(candidates, key=lambda span: (span.start - span.end, span.start)):
        if all(span.end <= other.start or other.end <= span.start for other in selected):
            kinds, value = frozenset(candidates[span]), next(iter(candidates[span].values()))
            selected[span] = Mention(kinds, value, text[: span.start], text[span.end :])
    mentions = (selected[span] for span in sorted(selected))
    return [mention for mention in mentions if not _is_idiom(grammar, mention, text)]


def mask_mentions(text: str, mentions: list[Mention]) -> str:
    """Return the clause `text` with `0` in place of each of its `mentions`, which are in order."""
    masked = text
    for mention in reversed(mentions):
        end = len(text) - len(mention.after)
        masked = f"{masked[: len(mention.before)]} 0 {masked[end:]}"
    return masked


def has_only_mentions(grammar: Grammar, text: str, mentions: list[Mention]) -> bool:
    """Return whether the clause `text` is its `mentions` and connectors, as "Monday at 9am" is."""
    core = min(list_cores(grammar, mask_mentions(text, mentions).strip()), key=len)
    words = [token for token in grammar.split_tokens(core) if token != "0"]
    return bool(mentions) and all(grammar.matches_phrase("value_connector", word) for word in words)


def _iterate_field_spans(state: ReaderState, text: str) -> Iterator[tuple[Span, str, str]]:
    """Yield `(span, kind, value)` for each choice, and each code that a field's pattern matches."""
    grammar = get_grammar(state.form)
    for name, spec in state.form.fields.items():
        for label, choice in spec.iterate_choice_labels():
            # A label such as `no`, `M` or 大 is also an ordinary word, so it must stand alone.
            is_distinct = len(label) > (2 if label.isascii() else 1) and label != "yes"
            if is_distinct and not re.search(r"[][()<>{}|]", label):
                words = label.replace("_", " ")
                for span in grammar.find_phrase_spans((words, f"{words}s", f"{words}es"), text):
                    yield span, f"field:{name}", choice
        if spec.type == "text" and spec.pattern:
            for code in _CODE.finditer(text):
                if re.search(r"\d", code[0]) and matches_pattern(spec.pattern, code[0]):
                    yield Span(*code.span()), f"field:{name}", code[0]


def _iterate_typed_spans(state: ReaderState, text: str) -> Iterator[tuple[Span, str, str]]:
    """Yield `(span, type, text)` for each run of tokens that a parser accepts."""
    form_types = {spec.type for spec in state.form.fields.values()}
    if form_types.isdisjoint(("integer", *_SPECS)) and not state.needs_confirmation:
        return
    # Dates and times are found in every form, so that their digits are not read as numbers.
    asked_type = state.form.fields[state.asked_field].type if state.asked_field else None
    needs_datetimes = "datetime" in form_types and asked_type not in ("date", "time")
    specs = [spec for name, spec in _SPECS.items() if name != "datetime" or needs_datetimes]
    context = replace(state.form.get_value_context(state.now), use_dateparser=False)
    tokens = list(_TOKEN.finditer(text))
    for index, first in enumerate(tokens):
        if not re.match(r"[\w$£€¥￥-]", first[0]):
            continue
        for last in tokens[index : index + MAX_MENTION_TOKENS]:
            window = text[first.start() : last.end()]
            if not re.match(r"[\w€]", last[0]) or not _ANCHOR.search(window.lower()):
                continue
            for spec in specs:
                if has_readings(spec, window, context):
                    yield Span(first.start(), last.end()), spec.type, window


def _is_idiom(grammar: Grammar, mention: Mention, text: str) -> bool:
    """Return whether the mention only looks like a value, as in "that one", 一下 or `DN50`."""
    if any(kind.startswith("field:") for kind in mention.kinds):
        return False
    end = len(text) - len(mention.after)
    if any(span.start < end <= span.end for span in grammar.find_spans("idiom", text)):
        return True
    if re.search(r"[A-Za-z0-9#]-?$", mention.before) and re.match(
        r"[-\w]", mention.value, re.ASCII
    ):
        return not re.search(r"\d-?$", mention.before)  # after a digit, it is the end of a range
    if re.fullmatch("sat|sun|wed", mention.value):
        return True
    is_bare_numeral = not mention.value.strip(_CHINESE_NUMERAL_CHARACTERS)
    return is_bare_numeral and len(mention.value) == 1 and not _is_counting(grammar, mention)


def _is_counting(grammar: Grammar, mention: Mention) -> bool:
    """Return whether a single Chinese numeral is followed by a unit or is part of a range."""
    return bool(
        grammar.starts_with("unit", mention.after)
        or grammar.starts_with("range", mention.after)
        or not mention.surroundings.strip()
    )
