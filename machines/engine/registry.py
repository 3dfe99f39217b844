"""The charts that a store or checker knows, by name."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .chart import Chart
from .declarations import Name
from .definitions import check_definition
from .errors import BadInput, NotFound, Outdated, format_suggestion
from .fingerprint import parse_fingerprint
from .queries import ObjectQuery, TrailQuery
from .records import Definition, Snapshot, StoredObject
from .repository import Repository
from .serialization import deserialize_snapshot, serialize_snapshot
from .values import EMPTY, to_tuple

MAX_OUTDATED = 10_000  # objects that one search upgrades


class Registry:
    """The application's `charts`, and `defaults` for other names, which load on first use.

    `started_at` is when this process opened its store, in microseconds. It orders definitions.
    """

    def __init__(
        self,
        charts: Iterable[Chart[Any]] = (),
        defaults: Mapping[str, Chart[Any]] = EMPTY,
        started_at: int = 0,
    ) -> None:
        self._defaults = defaults
        self._started_at = started_at
        self._definitions: dict[Chart[Any], Definition] = {}
        self._loaded_as_is: set[Chart[Any]] = set()  # own charts, for a check without a name
        charts = to_tuple(charts)
        if not all(isinstance(chart, Chart) for chart in charts):
            raise BadInput("`charts` takes Charts. For a form, pass conversation_chart(form).")
        self._charts = _index_charts(charts)
        parts = (part for chart in charts for part in chart.parts)
        self._charts |= _index_charts(part for part in parts if part.name not in self._charts)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._defaults, *self._charts]))

    def __getitem__(self, chart: str | Chart[Any]) -> Chart[Any]:
        """Return the chart of that name. A `Chart` that is new here is added, with its parts."""
        if isinstance(chart, Chart):
            if self._charts.get(chart.name) is not chart:
                self._add_chart(chart)
            return chart
        if registered := self._charts.get(chart):
            return registered
        if chart not in self._defaults:
            raise NotFound(f"there is no chart {chart!r}. {format_suggestion(chart, self.names)}")
        return self._charts.setdefault(chart, self._defaults[chart])

    def _add_chart(self, chart: Chart[Any]) -> None:
        new_charts = _index_charts([chart, *chart.parts])
        for name, new_chart in new_charts.items():
            if self._charts.get(name, new_chart) is not new_chart:
                raise BadInput(
                    f"another chart called {name} is in use here. Give this one another name, or "
                    "pass it as Store(charts=[…])."
                )
        self._charts |= new_charts

    def load_snapshot(self, repository: Repository, ref: str) -> Snapshot:
        """Return the object at `ref`, or a placeholder with no states if it does not exist."""
        stored = repository.load_object(ref)
        if (
            type(stored) is Snapshot
            and stored.chart in self._loaded_as_is
            and not stored.raw_record
        ):
            return stored
        return self.resolve_snapshot(repository, ref, stored)

    def resolve_snapshot(
        self, repository: Repository, ref: str, stored: StoredObject | None
    ) -> Snapshot:
        """Return what is stored for `ref` as a snapshot under this registry's chart.

        Raises `Outdated` if this process's definition cannot or must not load it.
        """
        if isinstance(stored, Snapshot):
            if self._charts.get(stored.chart.name) is stored.chart and not stored.raw_record:
                self._loaded_as_is.add(stored.chart)
                return stored
            stored = serialize_snapshot(stored)
        chart = self[ref.partition("/")[0]]
        if stored is None:
            return Snapshot(ref, chart, chart.empty_configuration, EMPTY)
        written_at = None
        if stored.fingerprint != chart.fingerprint and stored.state:
            if chart.upgrade:
                entries = repository.find_entries(TrailQuery(ref, newest_first=True, limit=1))
                written_at = entries[0].at if entries else None
            recorded = repository.load_definitions(chart.name)
            if stored.chart_version <= chart.version:  # a higher one has its own error
                check_definition(self.get_definition(chart), recorded, stored.fingerprint, ref)
        return deserialize_snapshot(chart, stored, written_at)

    def get_definition(self, chart: Chart[Any]) -> Definition:
        """Return the record that this process would store for `chart`."""
        if chart not in self._definitions:
            options = {name: value for name, value in chart.options.items() if value is not None}
            is_default = chart.name in self._defaults and self._defaults[chart.name] is chart
            own_options: dict[str, str | None] = dict(options)
            if not is_default:
                own_options["chart"] = None
            timers = [
                (node.id, timer.event) for node in chart.states for timer in node.state.timers
            ]
            self._definitions[chart] = Definition(
                chart.name, chart.fingerprint, self._started_at, own_options, tuple(timers)
            )
        return self._definitions[chart]

    def build_query(
        self,
        chart: str | Chart[Any],
        state: Name | Iterable[Name],
        keys: Mapping[str, str],
        after: str | None,
        limit: int | None,
    ) -> ObjectQuery:
        """Return a search for objects. Raises `NotFound` for an unknown state or index."""
        chart = self[chart]
        for name in keys:
            if name not in chart.indexes:
                hint = format_suggestion(name, chart.indexes)
                raise NotFound(f"{chart.name} has no index {name!r}. {hint}")
        states = tuple(chart.node(name).id for name in to_tuple(state))
        index_keys = tuple((name, str(value)) for name, value in keys.items())
        return ObjectQuery(chart.name, states, index_keys, after, limit)

    def find_outdated_refs(self, repository: Repository, query: ObjectQuery) -> Sequence[str]:
        """Return the objects whose stored states and keys cannot answer `query` until upgraded.

        Only a lower version or a missing index counts, so old and new processes can run together.
        """
        chart = self[query.chart]
        own_version = chart.version, chart.revision

        def needs_upgrade(text: str) -> bool:
            if text == chart.fingerprint or not (stored := parse_fingerprint(text)):
                return False
            if (stored.version, stored.revision) != own_version:
                return (stored.version, stored.revision) < own_version
            return any(name not in stored.indexes for name, _ in query.keys)

        refs = repository.find_by_fingerprint(query.chart, needs_upgrade, "", MAX_OUTDATED + 1)
        if len(refs) > MAX_OUTDATED:
            raise Outdated(
                f"over {MAX_OUTDATED:,} objects of {query.chart} were stored under an older chart, "
                "and a search would miss them. Run `phaseline upgrade`, or store.upgrade()."
            )
        return refs


def _index_charts(charts: Iterable[Chart[Any]]) -> dict[str, Chart[Any]]:
    by_name: dict[str, Chart[Any]] = {}
    for chart in charts:
        if chart.unbound:
            raise BadInput(
                f"{chart.name} cannot run without its guards: {', '.join(chart.unbound)}. Supply "
                "them as Chart.from_transitions(…, guards={name: function}) or chart.bind({…})."
            )
        if by_name.setdefault(chart.name, chart) is not chart:
            raise BadInput(
                f"`charts` has two different charts called {chart.name}. Pass one of them, or "
                "give each a store with its own `namespace`."
            )
    return by_name
