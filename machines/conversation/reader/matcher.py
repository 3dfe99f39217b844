"""Matches a phrase against tokens in time proportional to the product of their lengths.

A phrase is compiled to a nondeterministic automaton, and searched depth first in order of
preference. No state is visited twice at one position, so several `...` cannot backtrack
exponentially, as they do in `re`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from ..phrase_syntax import Alternatives, Digits, Literal, Node, ProperName, Reference, Wildcard

MAX_NAME_TOKENS = 10


class TokenSpan(NamedTuple):
    """The tokens from index `start` up to, and excluding, `end`."""

    start: int
    end: int


class TokenMatch(NamedTuple):
    """The tokens that a phrase matched, and those of its last capture if it has one."""

    span: TokenSpan
    capture: TokenSpan | None


class _Operation(Enum):
    MATCH_TOKEN = auto()
    MATCH_ANY = auto()
    MATCH_DIGITS = auto()
    MATCH_NAME = auto()
    BRANCH = auto()
    OPEN_CAPTURE = auto()
    CLOSE_CAPTURE = auto()
    ACCEPT = auto()


@dataclass(eq=False, slots=True)
class State:
    """A state of the automaton. `successors` are in order of preference."""

    operation: _Operation
    successors: list[State] = field(default_factory=list)
    token: str | None = None
    compile_successors: Callable[[], list[State]] | None = None


class Compiler:
    """Compiles phrases.

    Args:
        split_tokens: Returns the normalized tokens of a literal.
        get_group: Returns the parsed phrases of the group that a reference names.
    """

    def __init__(
        self,
        split_tokens: Callable[[str], Sequence[str]],
        get_group: Callable[[str], Sequence[Node]],
    ) -> None:
        self._split_tokens, self._get_group = split_tokens, get_group

    def compile_phrase(self, phrase: Node, group: str) -> State:
        """Return the initial state for `phrase`, which belongs to `group`."""
        return self._compile_node(phrase, State(_Operation.ACCEPT), (group,))

    def _compile_node(self, node: Node, successor: State, open_groups: tuple[str, ...]) -> State:
        match node:
            case Literal(text):
                for token in reversed(self._split_tokens(text)):
                    successor = State(_Operation.MATCH_TOKEN, [successor], token)
                return successor
            case Wildcard(is_repeated=False):
                return State(_Operation.MATCH_ANY, [successor])
            case Wildcard():
                loop = State(_Operation.BRANCH, [successor])
                loop.successors.append(State(_Operation.MATCH_ANY, [loop]))
                return loop
            case Digits():
                return State(_Operation.MATCH_DIGITS, [successor])
            case ProperName():
                return State(_Operation.MATCH_NAME, [successor])
            case Reference(group):
                phrases = () if group in open_groups else self._get_group(group)  # ignores a cycle
                branches = [(phrase,) for phrase in phrases]
                return self._defer_branches(branches, successor, (*open_groups, group))
            case Alternatives(alternatives, is_capture=False):
                return self._defer_branches(alternatives, successor, open_groups)
            case Alternatives(alternatives):
                capture_end = State(_Operation.CLOSE_CAPTURE, [successor])
                entry = self._defer_branches(alternatives, capture_end, open_groups)
                return State(_Operation.OPEN_CAPTURE, [entry])

    def _defer_branches(
        self, branches: Sequence[Sequence[Node]], successor: State, open_groups: tuple[str, ...]
    ) -> State:
        """Return a state that compiles `branches` when it is first reached, as most never are."""

        def compile_branches() -> list[State]:
            return [self._compile_nodes(nodes, successor, open_groups) for nodes in branches]

        return State(_Operation.BRANCH, compile_successors=compile_branches)

    def _compile_nodes(
        self, nodes: Sequence[Node], successor: State, open_groups: tuple[str, ...]
    ) -> State:
        for node in reversed(nodes):
            successor = self._compile_node(node, successor, open_groups)
        return successor


class Matcher:
    """Matches compiled phrases against `tokens`. `is_name` tells whether a span is a name."""

    def __init__(self, tokens: Sequence[str], is_name: Callable[[TokenSpan], bool]) -> None:
        self._tokens, self._is_name = tokens, is_name

    def match_all_tokens(self, phrase: State) -> TokenMatch | None:
        """Return the preferred match of `phrase` that covers every token, or None."""
        return self._find_match(phrase, 0, set(), must_reach_end=True)

    def find_matches(self, phrase: State) -> Iterator[TokenMatch]:
        """Yield the non-empty, non-overlapping matches of `phrase`, from left to right."""
        start = 0
        visited: set[tuple[State, int]] = set()  # what failed from one start fails from the next
        while start < len(self._tokens):
            match = self._find_match(phrase, start, visited, must_reach_end=False)
            if match:
                visited.clear()
            if match and match.span.end > start:
                yield match
                start = match.span.end
            else:
                start += 1

    def _find_match(
        self, phrase: State, start: int, visited: set[tuple[State, int]], *, must_reach_end: bool
    ) -> TokenMatch | None:
        tokens, token_count = self._tokens, len(self._tokens)
        stack: list[tuple[State, int, TokenSpan | None]] = [(phrase, start, None)]
        while stack:
            state, index, capture = stack.pop()
            if (state, index) in visited:
                continue
            visited.add((state, index))
            token = tokens[index] if index < token_count else None
            match state.operation:
                case _Operation.BRANCH:
                    if compile_successors := state.compile_successors:
                        state.successors, state.compile_successors = compile_successors(), None
                    stack += [
                        (successor, index, capture)
                        for successor in reversed(state.successors)
                        if successor.token is None or successor.token == token
                    ]
                case _Operation.MATCH_TOKEN if token == state.token:
                    stack.append((state.successors[0], index + 1, capture))
                case _Operation.MATCH_ANY if token is not None:
                    stack.append((state.successors[0], index + 1, capture))
                case _Operation.MATCH_DIGITS if token and token.isdecimal():
                    stack.append((state.successors[0], index + 1, capture))
                case _Operation.MATCH_NAME:
                    ends = range(min(index + MAX_NAME_TOKENS, token_count), index, -1)
                    names = filter(self._is_name, (TokenSpan(index, end) for end in ends))
                    stack += [(state.successors[0], name.end, name) for name in names]
                case _Operation.OPEN_CAPTURE:
                    stack.append((state.successors[0], index, TokenSpan(index, index)))
                case _Operation.CLOSE_CAPTURE if capture:
                    stack.append((state.successors[0], index, TokenSpan(capture.start, index)))
                case _Operation.ACCEPT if token is None or not must_reach_end:
                    return TokenMatch(TokenSpan(start, index), capture)
        return None
