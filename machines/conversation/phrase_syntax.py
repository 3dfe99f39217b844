"""The notation of the reader's phrases, and its parser.

(a|b) one of them    [a] optional    _ any one word    ... any words
{value} the value    {name} a value with capitals    <a ...> a value of that shape
{label} any field's label    {digits} a number in digits    {order} a phrase of the group `order`
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from ..documents import load_document
from ..engine import format_suggestion

# The groups in which a phrase has to capture a value.
VALUE_GROUPS = ("set", "set_it", "answer", "about")
MAX_NESTING = 20

_SYMBOL = re.compile(r"(\{\w+\}|\.\.\.|[()\[\]<>|_{}])")
_CLOSING_BRACKETS = {"(": ")", "[": "]", "<": ">"}


@dataclass(frozen=True, slots=True)
class Literal:
    """Words that have to occur as written."""

    text: str


@dataclass(frozen=True, slots=True)
class Wildcard:
    """Any one token or, if `is_repeated`, any number of tokens."""

    is_repeated: bool


@dataclass(frozen=True, slots=True)
class Digits:
    """One token that consists of digits."""


@dataclass(frozen=True, slots=True)
class ProperName:
    """A value whose words are capitalized."""


@dataclass(frozen=True, slots=True)
class Reference:
    """Any phrase of the named group."""

    group: str


@dataclass(frozen=True, slots=True)
class Alternatives:
    """Any one of `branches`, in order of preference. With `is_capture`, it matches the value."""

    branches: tuple[tuple[Node, ...], ...]
    is_capture: bool = False


type Node = Literal | Wildcard | Digits | ProperName | Reference | Alternatives

_VALUE = Alternatives(((Wildcard(is_repeated=False), Wildcard(is_repeated=True)),), is_capture=True)
_ATOMS: dict[str, Node] = {
    "_": Wildcard(is_repeated=False),
    "...": Wildcard(is_repeated=True),
    "{digits}": Digits(),
    "{value}": _VALUE,
    "{name}": ProperName(),
}


@cache
def load_built_in_phrases() -> dict[str, list[str]]:
    """Return the built-in phrases by the name of their group."""
    return dict(load_document(Path(__file__).parent / "reader" / "phrases.yaml").value)


@lru_cache(maxsize=4096)
def parse_phrase(phrase: str) -> Alternatives:
    """Return the syntax tree of `phrase`. Raises `ValueError` if its brackets do not pair up."""
    pieces = [piece for piece in reversed(_SYMBOL.split(phrase)) if piece.strip()]
    return Alternatives(_parse_branches(pieces, closing_bracket=None, depth=0))


def find_phrase_error(phrase: str, *, needs_value: bool) -> str | None:
    """Return what is wrong with `phrase`, as the end of a sentence, or None if it is valid."""
    try:
        parse_phrase(phrase)
    except ValueError as error:
        return str(error)
    for name in re.findall(r"\{(\w+)\}", phrase):
        known_names = ["value", "name", "digits", "label", *load_built_in_phrases()]
        if name not in known_names:
            return f"refers to {{{name}}}. {format_suggestion(name, known_names)}"
    if needs_value and not re.search(r"\{value\}|\{name\}|<", phrase):
        return "needs {value} where the value stands."
    return None if re.search(r"[^\W_]", phrase) else "has no words."


def _parse_branches(
    pieces: list[str], closing_bracket: str | None, depth: int
) -> tuple[tuple[Node, ...], ...]:
    """Pop `pieces`, which are in reverse order, up to `closing_bracket` or to the last one."""
    if depth > MAX_NESTING:
        raise ValueError(f"is nested deeper than the limit of {MAX_NESTING} brackets.")
    branches: list[list[Node]] = [[]]
    while (piece := pieces.pop() if pieces else None) != closing_bracket:
        if piece is None:
            raise ValueError(f"lacks a closing {closing_bracket}.")
        if piece == "|":
            branches.append([])
        elif piece in _CLOSING_BRACKETS:
            inner_branches = _parse_branches(pieces, _CLOSING_BRACKETS[piece], depth + 1)
            empty_branch = ((),) if piece == "[" else ()
            branches[-1].append(Alternatives(inner_branches + empty_branch, piece == "<"))
        elif piece in (")", "]", ">", "{", "}"):
            raise ValueError(f"has a stray {piece}.")
        elif piece in _ATOMS:
            branches[-1].append(_ATOMS[piece])
        else:
            branches[-1].append(Reference(piece[1:-1]) if piece[0] == "{" else Literal(piece))
    return tuple(map(tuple, branches))
