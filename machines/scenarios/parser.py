"""Validates a parsed document as a scenario. Every error names the file and the line."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ..builtin import BUILT_IN
from ..documents import Document, Key
from ..engine import BadInput, Chart, PhaselineError, format_suggestion
from .payloads import get_chart_name, get_payload_schema, index_charts
from .steps import TURN_EVENT, Expect, ScenarioHeader, Step

_TURN_ACTIONS = ("say", "messages", "means")


@dataclass(frozen=True, repr=False)
class Scenario:
    """A validated scenario. `chart` is the chart that steps address, and `charts` the others."""

    document: Document
    header: ScenarioHeader
    chart: Chart[Any] | None
    charts: Sequence[Chart[Any]]
    steps: Sequence[Step]

    @property
    def title(self) -> str:
        return self.header.title or self.document.get_location()

    def __repr__(self) -> str:
        return f"<Scenario {self.title}>"


class ChartResolver(Protocol):
    """Builds the charts that a scenario's header names."""

    def resolve_chart(self, name: str, document: Document) -> Chart[Any]:
        """Return the chart that `name` denotes in `document`."""

    def resolve_form(self, document: Document) -> Chart[Any]:
        """Return the conversation chart for the `form` key of `document`."""


def parse_scenario(
    document: Document, resolver: ChartResolver, user_charts: Iterable[Chart[Any]] = ()
) -> Scenario:
    """Validate `document`, and give its payloads the types that their charts declare.

    Args:
        document: One document of a scenario file.
        resolver: Builds the charts that the header names.
        user_charts: Charts that the scenario may address by name.

    Raises:
        BadInput: The document is not a valid scenario.
    """
    header = _validate_model(ScenarioHeader, document, document.value)
    charts = list(user_charts)
    for index, name in enumerate(header.charts):
        with locate_errors(document, "charts", index):
            charts.append(resolver.resolve_chart(name, document))
    if header.form is not None:
        charts.append(resolver.resolve_form(document))

    chart = None
    charts_by_name = index_charts(charts)
    if header.chart is not None:
        with locate_errors(document, "chart"):
            chart = charts_by_name.get(header.chart) or resolver.resolve_chart(
                header.chart, document
            )
        charts_by_name |= index_charts([chart])
    if header.data is not None:
        if chart is None:
            message = "data is for creating the scenario's chart. Add `chart:`."
            raise document.build_error(message, "data")
        data = document.get_typed_value("data", schema=get_payload_schema(chart, None))
        header = header.model_copy(update={"data": data})

    unbound_guards = list_unbound_guards(charts_by_name.values())
    with locate_errors(document, "guards"):
        validate_guard_names(header.guards, unbound_guards)
    steps = []
    for index, value in enumerate(header.steps):
        path = ("steps", index)
        step = _validate_model(Step, document, value, *path)
        if step.guards:
            with locate_errors(document, *path, "guards"):
                validate_guard_names(step.guards, unbound_guards)
        target_chart = _find_target_chart(step, charts_by_name, document, path) or chart
        steps.append(_type_payload(step, target_chart, document, path))
    return Scenario(document, header, chart, charts, steps)


def list_unbound_guards(charts: Iterable[Chart[Any]]) -> list[str]:
    """Return the names of the guards that `charts` declare without an implementation."""
    return [name for chart in charts for name in chart.unbound]


def validate_guard_names(names: Iterable[str], unbound_guards: Sequence[str]) -> None:
    """Raise `BadInput` if any of `names` is not in `unbound_guards`."""
    for name in names:
        if name not in unbound_guards:
            suggestion = format_suggestion(name, unbound_guards)
            raise BadInput(f"no guard called {name} needs an answer. {suggestion}")


@contextmanager
def locate_errors(document: Document, *path: Key) -> Iterator[None]:
    """Prefix any `PhaselineError` in the block with the file and line of `path`."""
    try:
        yield
    except PhaselineError as error:
        raise document.build_error(str(error), *path) from None


def _find_target_chart(
    step: Step, charts_by_name: Mapping[str, Chart[Any]], document: Document, path: Sequence[Key]
) -> Chart[Any] | None:
    """Return the chart of the object that `step` names, or None if it names none."""
    if not (ref := step.to or step.create):
        return None
    name = get_chart_name(ref)
    if chart := charts_by_name.get(name) or BUILT_IN.get(name):
        return chart
    suggestion = format_suggestion(name, [*charts_by_name, *BUILT_IN])
    key = "to" if step.to else "create"
    raise document.build_error(f"there is no chart {name!r}. {suggestion}", *path, key)


def _type_payload(
    step: Step, chart: Chart[Any] | None, document: Document, path: Sequence[Key]
) -> Step:
    """Return `step` with the unquoted scalars of its payload typed as `chart` declares them."""
    if chart is None and step.action in (*_TURN_ACTIONS, "send"):
        raise document.build_error(
            "this step addresses nothing. Add `to:`, or `chart:` above.", *path
        )
    if chart and step.action in _TURN_ACTIONS and TURN_EVENT not in chart.events:
        raise document.build_error(
            f"{chart.name} takes no turns. Use `send:` for its events.", *path
        )
    key, event = ("data", step.send) if step.means is None else ("means", TURN_EVENT)
    if getattr(step, key) is None:
        return step
    schema = get_payload_schema(chart, event) if chart and not step.receipt else None
    return step.model_copy(update={key: document.get_typed_value(*path, key, schema=schema)})


def _validate_model[M: BaseModel](model: type[M], document: Document, value: Any, *path: Key) -> M:
    if not isinstance(value, dict):
        if model is Step:
            raise document.build_error("a step is a mapping, such as `send: started`.", *path)
        raise document.build_error(
            "a scenario is a mapping with `chart` and `steps`; separate several with ---."
        )
    try:
        instance = model.model_validate(value)
    except ValidationError as error:
        errors = error.errors(include_url=False)
        # A misspelt key also causes a "missing" error, which is less informative.
        cause = next((item for item in errors if item["type"] == "extra_forbidden"), errors[0])
        raise document.build_error(_describe_error(cause, model), *path, *cause["loc"]) from None
    for key, item in value.items():
        if item is None:  # The model would treat the key as omitted.
            raise document.build_error(_describe_empty_key(key), *path, key)
    return instance


def _describe_empty_key(key: Key) -> str:
    return f"{key} has no value. Give it one, indented if it is on the next line, or remove it."


def _describe_unknown_key(keys: Sequence[str], model: type[BaseModel]) -> str:
    key, is_in_expect = keys[-1], len(keys) > 1
    expect_keys = list(Expect.__annotations__)
    if model is Step and not is_in_expect and key in expect_keys:
        return f"unknown key {key}. It belongs under `expect:`."
    if ":" in key or "：" in key:
        return f"unknown key {key}. Put a plain colon and a space after a key."
    valid_keys = expect_keys if is_in_expect else list(model.model_fields)
    return f"unknown key {key}. {format_suggestion(key, valid_keys)}"


def _describe_error(error: ErrorDetails, model: type[BaseModel]) -> str:
    keys = [key for key in error["loc"] if isinstance(key, str) and key != "[key]"]
    if error["type"] == "extra_forbidden":
        return _describe_unknown_key(keys, model)
    if error["type"] == "missing":
        return f"{keys[-1]} is missing."
    if error["input"] is None and keys:
        return _describe_empty_key(keys[-1])
    message = error["msg"].removeprefix("Value error, ").replace("dictionary", "mapping")
    message = message.replace("Input should", "it should").rstrip(".")
    return f"{'.'.join(keys)}: {message}." if keys else f"{message}."
