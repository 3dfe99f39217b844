"""Parses JSON text into a document. `json` validates it, and a pass over its tokens adds lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ..engine import BadInput
from .document import MAX_DEPTH, TOO_DEEP_MESSAGE, Document, ParsedValue, parse_scalar

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}\n]|[^][{}\s,:"]+')


class _Token(NamedTuple):
    text: str
    line: int


def find_json_error(text: str) -> json.JSONDecodeError | None:
    """Return the syntax error in `text`, or None if it is JSON or is too deep to tell."""
    try:
        with suppress(RecursionError):  # `parse_json` reports the line at which it is too deep
            json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return error
    return None


def parse_json(text: str, source: str) -> list[Document]:
    """Return the document in `text`, or none if it is `null`. Raises `BadInput` with the line."""
    if error := find_json_error(text):
        hint = "JSON has double quotes, no comments, and no comma after the last item."
        raise BadInput(f"{source}:{error.lineno}: this is not JSON: {error.msg}. {hint}")
    tokens = _tokenize_json(text)
    first_token = next(tokens)
    document = Document(source, None, first_token.line)
    document.value = _build_value(document, first_token, tokens, depth=0).lossless
    return [] if document.value is None else [document]


def _tokenize_json(text: str) -> Iterator[_Token]:
    line = 1
    for match in _TOKEN.finditer(text):
        if match[0] == "\n":
            line += 1
        else:
            yield _Token(match[0], line)


def _parse_string(token_text: str) -> str:
    return json.loads(token_text) if "\\" in token_text else token_text[1:-1]


def _build_value(
    document: Document, first_token: _Token, tokens: Iterator[_Token], depth: int
) -> ParsedValue:
    """Build the value that starts with `first_token`, consuming the rest of it from `tokens`."""
    if first_token.text.startswith('"'):
        string = _parse_string(first_token.text)
        return ParsedValue(string, string)
    if first_token.text not in ("{", "["):
        return parse_scalar(first_token.text)
    if depth >= MAX_DEPTH:
        raise BadInput(f"{document.source}:{first_token.line}: {TOO_DEEP_MESSAGE}")
    is_object = first_token.text == "{"
    container: Any = {} if is_object else []
    while (token := next(tokens)).text not in ("}", "]"):
        key = _parse_string(token.text) if is_object else len(container)
        document.record_line(container, key, token.line)
        child = _build_value(document, next(tokens) if is_object else token, tokens, depth + 1)
        document.record_inferred_value(container, key, child)
        if is_object:
            container[key] = child.lossless
        else:
            container.append(child.lossless)
    return ParsedValue(container, container)
