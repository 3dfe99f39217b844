"""Loads documents from files and from text. This is the only I/O in `machines`."""

import json
from os import PathLike

from ..engine import BadInput
from .document import Document
from .json_parser import find_json_error, parse_json
lazy from .yaml_parser import parse_yaml

SUFFIXES = (".yaml", ".yml", ".json")
MAX_BYTES = 20_000_000


def load_documents(path: str | PathLike[str]) -> list[Document]:
    """Return the non-empty documents of the file at `path`.

    Raises:
        BadInput: The file is unreadable, larger than `MAX_BYTES`, or not valid YAML or JSON.
    """
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_BYTES:,} bytes. Split it.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    return parse_documents(text, str(path))


def load_document(path: str | PathLike[str]) -> Document:
    """Return the only document of the file at `path`.

    Raises:
        BadInput: As `load_documents`, or the file does not have exactly one document.
    """
    documents = load_documents(path)
    if not documents:
        raise BadInput(f"{path} is empty.")
    if len(documents) > 1:
        raise documents[1].build_error("a second document starts here. Keep one to a file.")
    return documents[0]


def parse_documents(text: str, source: str = "text") -> list[Document]:
    """Return the non-empty documents in `text`.

    Args:
        text: YAML or JSON.
        source: The name that errors give for `text`. If it ends in .json, YAML is refused.

    Raises:
        BadInput: `text` is not valid. The message has the line, the cause and a likely fix.
    """
    if text.startswith("```"):
        raise BadInput(f"{source}:1: this is a Markdown fence. Remove the ``` lines.")
    if not text.strip():
        return []
    looks_like_json = text.lstrip().startswith(("{", "["))
    if source.lower().endswith(".json") or (looks_like_json and not find_json_error(text)):
        return parse_json(text, source)
    return parse_yaml(text, source)
