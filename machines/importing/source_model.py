"""The definition of a `transitions` machine, read from a `Machine` object or a configuration."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

type Callback = Any  # A name or a callable. The importer never resolves or calls it.

STATE_CALLBACKS = ("on_enter", "on_exit", "on_final", "on_timeout")
MACHINE_CALLBACKS = (
    "prepare_event",
    "before_state_change",
    "after_state_change",
    "finalize_event",
    "on_exception",
)


@dataclass(eq=False, repr=False)
class SourceState:
    """A state, or the root if `parent` is None. Several `initial` children are parallel."""

    name: str
    parent: SourceState | None = None
    children: dict[str, SourceState] = field(default_factory=dict)
    initial: list[SourceState] = field(default_factory=list)
    final: bool = False
    label: str = ""
    tags: list[str] = field(default_factory=list)
    timeout: float = 0
    has_retries: bool = False
    on_enter: list[Callback] = field(default_factory=list)
    on_exit: list[Callback] = field(default_factory=list)
    on_final: list[Callback] = field(default_factory=list)
    on_timeout: list[Callback] = field(default_factory=list)

    def add_child(self, name: str) -> SourceState:
        self.children[name] = SourceState(name, self)
        return self.children[name]

    @cached_property
    def path_from_root(self) -> tuple[SourceState, ...]:
        """The states from the top level down to this one. It is empty for the root."""
        return (*self.parent.path_from_root, self) if self.parent else ()

    @property
    def depth(self) -> int:
        return len(self.path_from_root)

    @property
    def is_parallel(self) -> bool:
        return len(self.initial) > 1

    def contains_state(self, other: SourceState) -> bool:
        """Return whether `other` is this state or one of its descendants."""
        return not self.parent or self in other.path_from_root

    def iter_subtree(self) -> Iterator[SourceState]:
        """Yield this state and its descendants, in declaration order."""
        yield self
        yield from self.iter_descendants()

    def iter_descendants(self) -> Iterator[SourceState]:
        for child in self.children.values():
            yield from child.iter_subtree()

    def iter_default_entry(self) -> Iterator[SourceState]:
        """Yield this state and the initial descendants that are entered with it."""
        yield self
        for child in self.initial:
            yield from child.iter_default_entry()

    def index_descendants(self, separator: str) -> dict[str, SourceState]:
        """Return the descendants by their relative paths, joined with `separator`."""
        return {
            separator.join(state.name for state in descendant.path_from_root[self.depth :]): (
                descendant
            )
            for descendant in self.iter_descendants()
        }

    def __str__(self) -> str:
        return ".".join(state.name for state in self.path_from_root) or "the machine"


@dataclass(frozen=True)
class SourceCondition:
    """An item of `conditions` or, if `negated`, of `unless`."""

    function: Callback
    negated: bool = False
    library_object: Any = None  # The `Condition` that it was read from, if any.


@dataclass(eq=False)
class SourceTransition:
    """A transition. `scope`, the state that declares it, decides its priority and its exits."""

    trigger: str
    scope: SourceState
    source: SourceState
    dest: SourceState | None
    conditions: list[SourceCondition] = field(default_factory=list)
    prepare: list[Callback] = field(default_factory=list)
    before: list[Callback] = field(default_factory=list)
    after: list[Callback] = field(default_factory=list)

    @property
    def is_bare(self) -> bool:
        """Whether it has no condition and no callback."""
        return not (self.conditions or self.prepare or self.before or self.after)

    @property
    def reentered_ancestors(self) -> tuple[SourceState, ...]:
        """The ancestors of `dest` below `scope`, which the library exits and enters again."""
        if self.dest and self.scope.parent:
            return self.dest.path_from_root[self.scope.depth : -1]
        return ()

    def __str__(self) -> str:
        return f"{self.trigger} from {self.source}"


@dataclass
class SourceMachine:
    """A whole machine.

    Attributes:
        initial_states: The states that the machine's `initial` names.
        callbacks: The machine-wide callbacks, by the names in `MACHINE_CALLBACKS`.
        automatic_triggers: The dest of each `to_<state>` trigger that the library generates.
        overridden_triggers: The triggers whose name a model uses for a method of its own.
        models: The live models. They are inspected statically and never called.
    """

    root: SourceState = field(default_factory=lambda: SourceState(""))
    name: str = ""
    initial_states: list[SourceState] = field(default_factory=list)
    transitions: list[SourceTransition] = field(default_factory=list)
    callbacks: dict[str, list[Callback]] = field(default_factory=dict)
    automatic_triggers: dict[str, SourceState] = field(default_factory=dict)
    overridden_triggers: set[str] = field(default_factory=set)
    queued: bool = False
    models: list[Any] = field(default_factory=list)

    def iter_callbacks(self) -> Iterator[Callback]:
        """Yield every callback and condition function."""
        for callbacks in self.callbacks.values():
            yield from callbacks
        for state in self.root.iter_subtree():
            for kind in STATE_CALLBACKS:
                yield from getattr(state, kind)
        for transition in self.transitions:
            yield from (*transition.prepare, *transition.before, *transition.after)
            yield from (condition.function for condition in transition.conditions)
