"""Declares and parses the arguments of the commands that work on a database."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import typer
from typer import Argument, Option

from phaseline.machines import BadInput, Chart, NotFound, documents
from phaseline.machines.durations import parse_duration
from phaseline.machines.scenarios.payloads import get_chart_name, parse_payload
from phaseline.persistence import Store

from .streams import is_stdin_terminal

Ref = Annotated[str, Argument(metavar="REF", help="An object, as chart/id.")]
Pairs = Annotated[
    list[str] | None,
    Argument(metavar="KEY=VALUE", help="The data. Dotted keys nest: fields.need=repair."),
]
DataText = Annotated[
    str | None,
    Option("--data", metavar="JSON", help="The data as JSON; - reads standard input."),
]
Actor = Annotated[str | None, Option("--actor", metavar="ACTOR", help="The actor to record.")]
EventId = Annotated[
    str | None, Option("--event-id", metavar="ID", help="A repeat with this id changes nothing.")
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask for confirmation.")]

_YAML_VALUE = re.compile(r"""[\w.+-]+|\[.*]|{.*}|"[^"]*"|'[^']*'""", re.DOTALL)


def get_chart(store: Store, name: str) -> Chart[Any]:
    """Return the chart `name`. The `NotFound` error mentions the option `--chart`."""
    try:
        return store.charts[name]
    except NotFound as error:
        raise NotFound(f"{error} A chart of your own is given by --chart.") from None


def get_chart_for_ref(store: Store, ref: str) -> Chart[Any]:
    """Return the chart of `ref`. Raise `BadInput` if `ref` is not written `chart/id`."""
    if not all(ref.partition("/")):
        raise BadInput(f"{ref!r} is not a reference. Write chart/id, such as task/t1.")
    return get_chart(store, get_chart_name(ref))


def list_missing_charts(store: Store) -> list[str]:
    """Return the names of the charts that have stored objects but no definition in `store`."""
    stored_names = store.queries.get_chart_names()
    return sorted(set(stored_names) - set(store.charts.names))


def parse_data_arguments(
    pairs: Sequence[str] | None, data_text: str | None, chart: Chart[Any], event: str | None
) -> dict[str, Any] | None:
    """Return the payload in the KEY=VALUE arguments or in `--data`, or None if there is none.

    Args:
        pairs: The KEY=VALUE arguments, or a single `{mapping}`.
        data_text: The value of `--data`. `-` reads standard input.
        chart: The chart whose schema decides the types of unquoted values.
        event: The event's name, or None for creation data.
    """
    if pairs and data_text is not None:
        raise BadInput("give the data as KEY=VALUE words or with --data, not both.")
    if pairs:
        is_mapping = len(pairs) == 1 and pairs[0].startswith("{")
        data_text = pairs[0] if is_mapping else _join_pairs(pairs)
    elif data_text == "-":
        data_text = _read_stdin()
    if data_text is None:
        return None
    if not data_text.strip():
        raise BadInput("--data is empty. For no data, leave it out or write {}.")
    return parse_payload(data_text, chart, event)


def _read_stdin() -> str:
    content = sys.stdin.buffer.read(documents.MAX_BYTES + 1)
    if len(content) > documents.MAX_BYTES:
        raise BadInput(f"standard input is larger than the limit of {documents.MAX_BYTES:,} bytes.")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise BadInput("standard input is not UTF-8 text.") from None


def _join_pairs(pairs: Iterable[str]) -> str:
    """Join `pairs`, quoting free text so that the argument `text=a b=c` stays one value."""
    quoted_pairs = []
    for key, value in map(parse_pair, pairs):
        if not _YAML_VALUE.fullmatch(value):
            value = json.dumps(value, ensure_ascii=False)
        quoted_pairs.append(f"{key}={value}")
    return " ".join(quoted_pairs)


def parse_pair(argument: str) -> tuple[str, str]:
    """Return the key and the value of a KEY=VALUE `argument`, or raise `BadInput`."""
    if not (match := re.fullmatch(r"([\w.-]+)=(.*)", argument, re.DOTALL)):
        raise BadInput(f"{argument[:40]!r} is not KEY=VALUE. Put quotes round a value with spaces.")
    return match[1], match[2]


def parse_duration_option(option: str, text: str) -> timedelta:
    """Return the duration `text`, or raise `BadInput` that names `option`."""
    try:
        return parse_duration(text)
    except ValueError as error:
        raise BadInput(f"{option} {text}: {error}.") from None


def parse_timestamp_option(option: str, text: str | None) -> datetime | None:
    """Return the time that `text` denotes: ISO 8601, in UTC by default, or an age such as `2h`."""
    if text is None:
        return None
    try:
        if text[-1:] in "smhdw":
            return datetime.now(UTC) - parse_duration(text)
        timestamp = datetime.fromisoformat(text.removesuffix("UTC").strip())
        return timestamp.replace(tzinfo=timestamp.tzinfo or UTC).astimezone(UTC)
    except ValueError, OverflowError:
        raise BadInput(
            f"{option} {text}: write a time, such as 2027-01-31 or 2027-01-31T09:30+08:00, "
            "or how long ago, such as 2h."
        ) from None


def require_confirmation(question: str, yes: bool) -> None:
    """Ask `question` on the terminal and abort unless it is confirmed. `yes` skips the prompt."""
    if yes:
        return
    if not is_stdin_terminal():
        raise BadInput("this cannot be undone, and there is no terminal to ask on. Pass --yes.")
    typer.confirm(f"{question} It cannot be undone.", abort=True, err=True)
