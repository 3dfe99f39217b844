"""Parses YAML 1.2 text into documents. An error has its line, its cause and a likely fix."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from ..engine import BadInput
from .document import MAX_DEPTH, TOO_DEEP_MESSAGE, Document, ParsedValue, parse_scalar

MAX_ALIASED_SIZE = 1_000_000  # characters that a file's aliases may repeat

_UNUSUAL_SPACE = re.compile(r"(?m)^[ -]*(?:\w+:)?[\xa0\u3000]")
_UNUSUAL_SPACE_MESSAGE = "there is a no-break or full-width space here. Use plain spaces."
_NUMBER_SIGN = re.compile(r"[ \t]+#[0-9]")
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_HINTS = {
    "mapping values are not allowed": "Check the indentation, and quote text that holds ': '.",
    "cannot start any token": "Indent with spaces, not tabs; quote text that starts with @ or %.",
    "tab character": "Indent with spaces, not tabs.",
    "expected ':'": "A key needs a plain colon and a space after it.",
    "expected key": "Check the indentation, and quote text that starts with [, { or a quote.",
    "expected ','": "Close the bracket, and quote text that holds punctuation.",
    "end of stream": "Close the quote.",
    "unknown escape": "Put text that holds a backslash, such as a pattern, in single quotes.",
}


class _Anchor(NamedTuple):
    value: ParsedValue
    size: int
    height: int


def parse_yaml(text: str, source: str) -> list[Document]:
    """Return the non-empty documents in `text`. Raises `BadInput` that names `source`."""
    try:
        return list(_DocumentBuilder(text, source).build_documents())
    except yaml.MarkedYAMLError as error:
        line, message = _explain_syntax_error(error, text)
    except yaml.YAMLError, UnicodeEncodeError:
        character = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = _get_offset_line(text, character.start() if character else 0)
        message = "there is a control character here. Remove it."
    raise BadInput(f"{source}:{line}: {message}")


def _explain_syntax_error(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    """Return the line to report for `error`, and the message."""
    problem, mark = error.problem or "", error.problem_mark
    if error.context_mark and re.search("':'|','|end of stream", problem):
        mark = error.context_mark  # the start of the unterminated construct
    line = mark.line + 1 if mark else 1
    if "nesting depth" in problem:  # libyaml looks ahead, and has its own limit
        return line, TOO_DEEP_MESSAGE
    space = _UNUSUAL_SPACE.search(text)
    if space and (space_line := _get_offset_line(text, space.start())) <= line:
        return space_line, _UNUSUAL_SPACE_MESSAGE
    hint = next((hint for cause, hint in _HINTS.items() if cause in problem), "")
    return line, f"this is not YAML: {problem}. {hint}".strip()


def _get_offset_line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _get_event_line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _DocumentBuilder:
    """Builds values from libyaml's events, because its own composer can overflow the C stack."""

    def __init__(self, text: str, source: str) -> None:
        self._get_event = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text).get_event
        self._document = Document(source)
        self._anchors: dict[str, _Anchor] = {}
        self._size = self._aliased_size = self._max_depth = 0
        self._text_lines = _LINE_BREAK.split(text) if "#" in text else None

    def build_documents(self) -> Iterator[Document]:
        while type(event := self._get_event()) is not yaml.StreamEndEvent:
            if isinstance(event, yaml.NodeEvent):
                self._anchors = {}
                self._document = Document(self._document.source, None, _get_event_line(event))
                self._document.value = self._build_value(event, 0).lossless
                if self._document.value is not None:
                    yield self._document

    def _build_error(self, event: Any, message: str) -> BadInput:
        return BadInput(f"{self._document.source}:{_get_event_line(event)}: {message}")

    def _build_value(self, event: Any, depth: int) -> ParsedValue:
        """Build the value that starts with `event`, and register its anchor."""
        if type(event) is yaml.AliasEvent:
            return self._resolve_alias(event, depth)
        start_size, outer_max_depth = self._size, self._max_depth
        self._size += 1
        self._max_depth = depth
        is_scalar = type(event) is yaml.ScalarEvent
        if event.tag and not (is_scalar and event.tag == "tag:yaml.org,2002:str"):
            raise self._build_error(event, "tags are not read. Quote text that starts with !.")
        if is_scalar:
            value = self._build_scalar(event)
        elif depth >= MAX_DEPTH:
            raise self._build_error(event, TOO_DEEP_MESSAGE)
        elif type(event) is yaml.MappingStartEvent:
            value = self._build_mapping(depth + 1, is_flow_style=bool(event.flow_style))
        else:
            value = self._build_sequence(depth + 1)
        if event.anchor:
            height = self._max_depth - depth
            self._anchors[event.anchor] = _Anchor(value, self._size - start_size, height)
        self._max_depth = max(self._max_depth, outer_max_depth)
        return value

    def _build_scalar(self, event: Any) -> ParsedValue:
        text, end = event.value, event.end_mark
        self._size += len(text)
        if event.style:
            return ParsedValue(text, text)
        if text and self._text_lines and _NUMBER_SIGN.match(self._text_lines[end.line], end.column):
            hint = "Quote text that holds #, or put a space after a comment's #."
            raise self._build_error(event, f"what follows {text[:40]} would be dropped. {hint}")
        return ParsedValue(text, text) if event.tag else parse_scalar(text)

    def _resolve_alias(self, event: Any, depth: int) -> ParsedValue:
        if (anchor := self._anchors.get(event.anchor)) is None:
            hint = "Quote text that starts with *."
            raise self._build_error(event, f"no &{event.anchor} ends before this alias. {hint}")
        self._max_depth = max(self._max_depth, depth + anchor.height)
        if self._max_depth > MAX_DEPTH:
            raise self._build_error(event, TOO_DEEP_MESSAGE)
        self._size += anchor.size
        self._aliased_size += anchor.size
        if self._aliased_size > MAX_ALIASED_SIZE:
            message = f"aliases repeat more than the limit of {MAX_ALIASED_SIZE:,} characters."
            raise self._build_error(event, message)
        return anchor.value

    def _build_sequence(self, depth: int) -> ParsedValue:
        items: list[Any] = []
        while type(event := self._get_event()) is not yaml.SequenceEndEvent:
            item = self._build_value(event, depth)
            self._document.record_line(items, len(items), _get_event_line(event))
            self._document.record_inferred_value(items, len(items), item)
            items.append(item.lossless)
        return ParsedValue(items, items)

    def _build_mapping(self, depth: int, *, is_flow_style: bool) -> ParsedValue:
        items: dict[str, Any] = {}
        while type(key_event := self._get_event()) is not yaml.MappingEndEvent:
            key = self._validate_key(key_event)
            self._size += len(key)
            self._document.record_line(items, key, _get_event_line(key_event))
            value_event = self._get_event()
            item = self._build_value(value_event, depth)
            if is_flow_style and item.lossless is None and getattr(value_event, "value", 0) == "":
                hint = "Quote text that holds a comma, and put ': ' after a key."
                message = f"{key[:40]} is read as a key with no value. {hint}"
                raise self._build_error(key_event, message)
            self._document.record_inferred_value(items, key, item)
            items[key] = item.lossless
        return ParsedValue(items, items)

    def _validate_key(self, event: Any) -> str:
        if type(event) is not yaml.ScalarEvent:
            message = "a key must be text. Quote text that starts with { or [."
            raise self._build_error(event, message)
        key: str = event.value
        if key == "<<" and not event.style:
            raise self._build_error(event, "YAML 1.2 has no << merge. Write the keys out.")
        if key[:1].isspace() and not event.style:
            raise self._build_error(event, _UNUSUAL_SPACE_MESSAGE)
        return key
