"""Imports `on_final`, which runs when every active leaf inside its state is final."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..engine import Context, Node, Outcome, Outcomes, Raise
from .callbacks import CallbackAction
from .source_model import Callback, SourceState


def is_final_leaf(state: SourceState) -> bool:
    return state.final and not state.initial


def split_final_scopes(state: SourceState) -> tuple[list[SourceState], list[SourceState]]:
    """Return the states whose `on_final` follows the entry into `state`, innermost first.

    The first list always follows it. The second starts at the nearest parallel ancestor, and so
    depends on the other regions.
    """
    unconditional: list[SourceState] = []
    conditional: list[SourceState] = []
    scope = state if is_final_leaf(state) else None
    while scope:
        (conditional if conditional or scope.is_parallel else unconditional).append(scope)
        scope = scope.parent
    return unconditional, conditional


def list_final_callbacks(state: SourceState) -> list[Callback]:
    """Return every `on_final` callback that may follow the entry into `state`."""
    unconditional, conditional = split_final_scopes(state)
    return [callback for scope in (*unconditional, *conditional) for callback in scope.on_final]


@dataclass(frozen=True)
class RaiseCompletionCheck:
    """Raises `event_name`, whose rule sees the other regions after the step."""

    event_name: str
    __name__ = "check_regions_final"

    def __call__(self, data: Any, event: Context[Any]) -> Outcomes:
        if not event.state.names:  # The library runs no callback for the initial state.
            return None
        previous_leaves = [_format_path(leaf) for leaf in event.state.leaves]
        return Raise(self.event_name, {"data": event.data, "previous_leaves": previous_leaves})


@dataclass(frozen=True)
class CompletionAction:
    """Runs `action` if all active leaves inside `scope_path` are in `final_paths`."""

    action: CallbackAction
    scope_path: str  # Empty for the whole chart.
    final_paths: frozenset[str]
    entered_path: str

    @property
    def __name__(self) -> str:
        return self.action.__name__

    def __call__(self, data: Any, event: Context[Any]) -> Iterator[Outcome]:
        prefix = f"{self.scope_path}." if self.scope_path else ""
        leaves = [path for path in map(_format_path, event.state.leaves) if path.startswith(prefix)]
        entered_leaves = [
            path
            for path in leaves
            if path == self.entered_path or path not in event.data["previous_leaves"]
        ]
        # One event may complete several regions. Only the last one's check runs the action.
        if self.final_paths.issuperset(leaves) and entered_leaves[-1] == self.entered_path:
            yield self.action.build_outcome(event.ref, event.data["data"])


def _format_path(node: Node) -> str:
    return ".".join(ancestor.name for ancestor in node.path_from_root)
