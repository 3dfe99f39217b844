"""`phaseline worker`: fires timers and delivers effects until it is stopped."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Annotated, Any

import typer
from typer import Option

from phaseline.machines import BadInput
from phaseline.persistence import Drained, Worker
lazy from phaseline.persistence.llm import create_handlers

from .. import arguments, options
from ..console import escape_text, format_json, print_json, print_line, print_warning
from ..loading import load_object
from ..streams import get_stdout, release_stdout


def run_worker(
    handlers: Annotated[
        str | None,
        Option(
            metavar="MODULE:ATTRIBUTE",
            help="A mapping of effect names to handlers. With none, only timers are fired.",
        ),
    ] = None,
    once: Annotated[bool, Option("--once", help="Run what is due, in order, and exit.")] = False,
    concurrency: Annotated[
        int | None,
        Option(
            min=1,
            max=1000,
            metavar="N",
            help="Calls of each handler that may run at once. By default 16, or 256 if async.",
        ),
    ] = None,
    poll: Annotated[str, Option(metavar="DURATION", help="The polling interval.")] = "100ms",
    reconcile_every: Annotated[
        str, Option(metavar="DURATION", help="The interval for reconciling UNKNOWN effects.")
    ] = "30s",
    grace: Annotated[
        str, Option(metavar="DURATION", help="How long a stop waits for running handlers.")
    ] = "25s",
    model: options.ModelName = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Fire timers and deliver effects as they fall due. Any number of workers may run.

    SIGTERM or Ctrl-C lets running handlers finish. A second one leaves their effects UNKNOWN.

    \b
    phaseline worker --handlers app:HANDLERS --db agent.db
    """
    durations: dict[str, Any] = {
        "poll": arguments.parse_duration_option("--poll", poll),
        "reconcile_every": arguments.parse_duration_option("--reconcile-every", reconcile_every),
        "grace": arguments.parse_duration_option("--grace", grace),
    }
    if not json:
        release_stdout()  # What handlers print is part of the worker's log.
    user_handlers = _load_handlers(handlers) if handlers else {}
    with store_options.open_store(handlers=user_handlers) as store:
        if model:
            for name, handler in create_handlers(store, model).items():
                store.handlers.setdefault(name, handler)
        for name in arguments.list_missing_charts(store):
            print_warning(f"the timers and effects of {name} wait until it is given by --chart.")
        if once:
            result = store.drain()
            _print_drain_result(result, json)
            raise typer.Exit(1 if result.skipped else 0)
        with _print_worker_log(json):
            Worker(store, concurrency=concurrency, **durations).run()


def _load_handlers(name: str) -> Mapping[str, Any]:
    handlers = load_object(name)
    if not isinstance(handlers, Mapping) or not all(isinstance(key, str) for key in handlers):
        raise BadInput(
            f'{name} must map effect names to handlers, as {{"reply": send_reply}} does.'
        )
    return handlers


def _print_drain_result(result: Drained, json: bool) -> None:
    if json:
        print_json(result)
        return
    for name in result.unhandled:
        print_warning(f"{name} effects are waiting, and there is no handler for them.")
    for key, reason in result.skipped.items():
        print_warning(f"{key} has to wait: {reason}")
    print_line(
        f"Timers fired: {result.timers}. Handlers called: {result.delivered} "
        f"({result.failed} failed, {result.unknown} UNKNOWN). Reconciled: {result.reconciled}."
    )


class _StdoutLogHandler(logging.Handler):
    def __init__(self, json: bool) -> None:
        super().__init__()
        self._json = json

    def emit(self, record: logging.LogRecord) -> None:
        timestamp = datetime.fromtimestamp(record.created, UTC)
        level, message = record.levelname.lower(), record.getMessage()
        if self._json:
            line = format_json({"at": timestamp, "level": level, "message": message})
        else:
            line = f"{timestamp:%F %T}  {level:<7}  {escape_text(message)}"
        with suppress(OSError):  # A full disk or a closed pipe must not interrupt a delivery.
            print(line, file=get_stdout(), flush=True)


@contextmanager
def _print_worker_log(json: bool) -> Iterator[None]:
    logger, log_handler = logging.getLogger("phaseline.worker"), _StdoutLogHandler(json)
    saved_level, saved_propagate = logger.level, logger.propagate
    logger.addHandler(log_handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(log_handler)
        logger.setLevel(saved_level)
        logger.propagate = saved_propagate
