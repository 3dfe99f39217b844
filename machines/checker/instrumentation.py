"""Copies of charts that decide as the originals do, and record what the trail does not show."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from msgspec import structs

from ..builtin import BUILT_IN
from ..engine import Chart, Context, Edge, FrozenDict, Guard, Node, Unbound, get_function_name


class GuardOverlap(NamedTuple):
    """Two rules whose guards were both true for the object at `ref`."""

    ref: str
    selected: Edge
    shadowed: Edge


@dataclass(slots=True)
class StepTrace:
    """What guards and actions did during one step.

    Attributes:
        guard_results: The result of each `Unbound` guard, by name. One that is not preset is true.
        is_actor_read: Whether a guard or action read `event.actor`.
        overlaps: The rules that were selected only because of their position.
        missing_payload_reads: The rules whose guard read a payload that has no example.
        unknown_states: Each `name in state` test for which the chart has no such state.
    """

    guard_results: dict[str, bool] = field(default_factory=dict)
    is_actor_read: bool = False
    overlaps: list[GuardOverlap] = field(default_factory=list)
    missing_payload_reads: list[Edge] = field(default_factory=list)
    unknown_states: list[tuple[Chart[Any], str]] = field(default_factory=list)


class InstrumentedCharts(Mapping[str, Chart[Any]]):
    """Instrumented copies of `user_charts`, and of the built-in charts for other names.

    The copies write to `trace`, which the caller replaces before each step.
    """

    def __init__(self, user_charts: Iterable[Chart[Any]]) -> None:
        self.trace = StepTrace()
        self._user_charts = {
            part.name: part for chart in user_charts for part in (*chart.parts, chart)
        }
        self._copies: dict[str, Chart[Any]] = {}
        self._context_class = self._create_context_class()

    def __getitem__(self, name: str) -> Chart[Any]:
        if name not in self._copies:
            original = self._user_charts.get(name) or BUILT_IN[name]
            self._copies[name] = self._instrument_chart(original)
        return self._copies[name]

    def __contains__(self, name: object) -> bool:
        return name in self._user_charts or name in BUILT_IN

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._user_charts, *BUILT_IN}))

    def __len__(self) -> int:
        return len({*self._user_charts, *BUILT_IN})

    def _create_context_class(self) -> type[Context[Any]]:
        charts, get_actor = self, vars(Context)["actor"].__get__

        class RecordingContext(Context[Any], frozen=True):
            @property  # type: ignore[misc]
            def actor(self) -> str:
                charts.trace.is_actor_read = True
                return str(get_actor(self))

        return RecordingContext

    def _instrument_chart(self, original: Chart[Any]) -> Chart[Any]:
        stubs = {
            guard.name: self._create_guard_stub(guard)
            for edge in original.edges
            for guard in edge.guards
            if isinstance(guard, Unbound)
        }
        bound = original.bind(stubs)
        # Edges are visited last to first, so that each sees the edges that it takes priority over.
        later_edges: dict[tuple[Node, str], list[Edge]] = {}
        edges = []
        for declared, edge in zip(reversed(original.edges), reversed(bound.edges), strict=True):
            if edge.guards and not any(isinstance(guard, Unbound) for guard in declared.guards):
                competitors = later_edges.setdefault((edge.source, edge.event), [])
                edges.append(self._instrument_edge(bound, edge, competitors))
                competitors.insert(0, edge)
            else:
                edges.append(edge)
        chart = bound.replace_edges(reversed(edges))
        chart.context_class = self._context_class
        chart.tree.names = _RecordingNameIndex(
            original.names, lambda name: self.trace.unknown_states.append((original, name))
        )
        return chart

    def _create_guard_stub(self, guard: Unbound) -> Guard:
        def get_result(data: Any, event: Context[Any]) -> bool:
            return self.trace.guard_results.setdefault(guard.name, True)

        get_result.__doc__ = guard.doc
        return get_result

    def _instrument_edge(self, chart: Chart[Any], edge: Edge, later_edges: Sequence[Edge]) -> Edge:
        event_type = chart.events.get(edge.event)
        lacks_example = bool(event_type and event_type.payload is dict and not event_type.examples)
        # A later rule with a strict subset of this rule's guards is its `else` branch.
        competitors = [other for other in later_edges if not set(other.guards) < set(edge.guards)]
        if not competitors and not lacks_example:
            return edge
        missing_payload = _RecordingPayload(lambda: self.trace.missing_payload_reads.append(edge))

        def wrap_guard(guard: Guard, competitors: Sequence[Edge]) -> Guard:
            def evaluate_and_record(data: Any, event: Context[Any]) -> object:
                if lacks_example and not event.data and event.sender is None:
                    event = structs.replace(event, data=missing_payload)
                if result := guard(data, event):
                    self.trace.overlaps += [
                        GuardOverlap(event.ref, edge, other)
                        for other in competitors
                        if _is_enabled(other, data, event)
                    ]
                return result

            evaluate_and_record.__name__ = get_function_name(guard)
            evaluate_and_record.__doc__ = guard.__doc__
            return evaluate_and_record

        *leading_guards, last_guard = edge.guards
        guards = [wrap_guard(guard, ()) for guard in leading_guards]
        return replace(edge, guards=(*guards, wrap_guard(last_guard, competitors)))


def _is_enabled(edge: Edge, data: Any, event: Context[Any]) -> bool:
    try:
        return all(guard(data, event) for guard in edge.guards)
    except Exception:  # the guard assumes that earlier rules failed, as they have in production
        return False


class _RecordingNameIndex(dict[str, Any]):
    """A chart's states by name, which calls `on_miss` when `get` finds no such name."""

    def __init__(self, names: Mapping[str, Any], on_miss: Callable[[str], None]) -> None:
        super().__init__(names)
        self._on_miss = on_miss

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self:
            self._on_miss(name)
        return super().get(name, default)


class _RecordingPayload(FrozenDict):
    """An empty payload that calls `on_read` when it is read."""

    def __init__(self, on_read: Callable[[], None]) -> None:
        self._on_read = on_read

    def __len__(self) -> int:
        self._on_read()
        return 0

    def __contains__(self, key: object) -> bool:
        self._on_read()
        return False

    def get(self, key: Any, default: Any = None) -> Any:
        self._on_read()
        return default
