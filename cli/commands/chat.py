"""`phaseline chat`: an interactive conversation with simulated handlers."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

import typer
from typer import Option

from phaseline.machines import BadInput
from phaseline.persistence.simulation.simulation import Simulation
lazy from phaseline.persistence.simulation.stored_conversation import StoredConversation

from .. import options
from ..loading import load_chart
from ..readers import build_reader_arguments
from ..terminal.repl import run_chat_repl
from ..terminal.session import ChartSources


def run_chat(
    form: options.FormFile = None,
    db: Annotated[
        str | None, Option("--db", metavar="DB", help="Store it in a SQLite file or at a URL.")
    ] = None,
    id: Annotated[
        str | None, Option("--id", metavar="ID", help="Its id in the database. By default, main.")
    ] = None,
    namespace: options.Namespace = "",
    reader: options.ReaderName = None,
    model: options.ModelName = None,
    lang: options.Lang = None,
    start: Annotated[
        str | None,
        Option(
            "--start",
            metavar="TIME",
            help="Start the clock at this time, such as 2027-01-07T09:00Z. By default, now.",
        ),
    ] = None,
) -> None:
    """Simulate a conversation by typing sentences, in English or Chinese.

    Type /help for the commands. With --db, the same --id resumes the conversation.
    PHASELINE_DB is used only when --id is given.
    """
    if id and not (db := db or os.environ.get("PHASELINE_DB")):
        raise BadInput("--id names a stored conversation. Pass --db too, or set PHASELINE_DB.")
    if db and start is not None:
        raise BadInput("a stored conversation starts at the real time. Omit --start or --db.")
    start_time = datetime.now(UTC).replace(microsecond=0) if start is None else _parse_start(start)
    chart = load_chart("conversation", form)
    settings = build_reader_arguments(reader, model)
    settings["lang"] = lang
    simulation: Simulation
    if db:
        simulation = StoredConversation(
            chart, id=id or "main", db=db, namespace=namespace, **settings
        )
    else:
        simulation = Simulation(chart, start=start_time, **settings)
    with simulation:
        sources = ChartSources(chart.name, form=form)
        succeeded = run_chat_repl(simulation, sources, is_stored=bool(db))
    raise typer.Exit(0 if succeeded else 1)


def _parse_start(text: str) -> datetime:
    """Return the ISO 8601 time `text` in UTC. Raise `BadInput` unless it has a UTC offset."""
    with suppress(ValueError, OverflowError):
        if (start_time := datetime.fromisoformat(text)).tzinfo:
            return start_time.astimezone(UTC)
    raise BadInput(f"--start needs a time with a UTC offset, such as 2027-01-07T09:00Z: {text!r}")
