"""The built-in charts, each imported on first use, and the SQL views that they declare."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from .engine import Chart

# The package that exports each chart, as a constant with the chart's name in upper case.
_PACKAGE_BY_CHART = {
    "conversation": "conversation.default_charts",
    "requirement": "conversation.default_charts",
    "request": "conversation.default_charts",
    "session": "lifecycles",
    "task": "lifecycles",
    "evidence_packet": "lifecycles",
    "task_group": "lifecycles",
    "candidate": "lifecycles",
    "judgment": "lifecycles",
    "provider": "lifecycles",
    "provider_pool": "lifecycles",
    "watchlist": "lifecycles",
    "profile": "lifecycles",
    "fin_object": "lifecycles",
}


class _BuiltInCharts(Mapping[str, Chart[Any]]):
    """A read-only mapping from a chart's name to the chart, which is imported on first access."""

    def __getitem__(self, name: str) -> Chart[Any]:
        package = import_module(f".{_PACKAGE_BY_CHART[name]}", __package__)
        chart: Chart[Any] = getattr(package, name.upper())
        return chart

    def __iter__(self) -> Iterator[str]:
        return iter(_PACKAGE_BY_CHART)

    def __len__(self) -> int:
        return len(_PACKAGE_BY_CHART)


@dataclass(frozen=True, kw_only=True)
class IndexView:
    """A SQL view with one row for each pair of an object of `chart` and a value of its `index`.

    Args:
        name: The name of the view.
        id_column: The name of the column that holds the object's id.
        value_column: The name of the column that holds the index value.
    """

    name: str
    chart: str
    index: str
    id_column: str
    value_column: str


BUILT_IN: Mapping[str, Chart[Any]] = _BuiltInCharts()

INDEX_VIEWS = (
    IndexView(
        name="watchlist_objects",
        chart="watchlist",
        index="fin_object",
        id_column="user_id",
        value_column="fin_object",
    ),
)
