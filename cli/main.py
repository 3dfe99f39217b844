"""The entry point. A command's module is imported only when that command runs."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Annotated, Any
lazy from importlib.metadata import distributions

import typer
from typer.core import TyperCommand, TyperGroup

lazy from phaseline.machines import PhaselineError, Rejected

from .streams import get_stdout, release_stdout, reserve_stdout
lazy from .console import print_error, print_warning
lazy from .options import expand_store_options

COMMANDS = {
    "demo": "Play a conversation that shows the five guarantees.",
    "chat": "Simulate a conversation by typing sentences.",
    "simulate": "Run events through a chart, or run scenario files.",
    "diagram": "Draw a chart, or a stored object's path through it.",
    "check": "Explore charts exhaustively.",
    "charts": "List the charts.",
    "describe": "Show a chart's states, events, rules and invariants.",
    "create": "Create a stored object.",
    "send": "Send an event to a stored object.",
    "show": "Show a stored object.",
    "list": "List stored objects.",
    "log": "Show the trail, or export it as a scenario.",
    "transcript": "Show the messages of a stored conversation.",
    "worker": "Fire timers and deliver effects as they fall due.",
    "effects": "List effects.",
    "resolve": "Settle an effect whose outcome is unknown.",
    "release": "Release a halted object.",
    "verify": "Replay the trail against what is stored.",
    "upgrade": "Store every object under its changed chart.",
    "copy": "Copy a store from SQLite to PostgreSQL.",
    "erase": "Erase an object's content permanently.",
    "prune": "Delete old records.",
}


def _create_application() -> typer.Typer:
    # Rich's help would double the start-up time, and would parse [guards] as markup.
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def _import_without_collection(name: str) -> ModuleType:
    """Import module `name` with the garbage collector off, which saves a tenth of a short run."""
    if name not in sys.modules:
        gc.disable()
        try:
            import_module(name)
            gc.freeze()
        finally:
            gc.enable()
    return sys.modules[name]


def _load_command(name: str) -> Callable[..., None]:
    """Return the function of command `name`, wrapped so that it reserves standard output."""
    module = _import_without_collection(f"{__package__}.commands.{name}")
    command = getattr(module, f"run_{name}")

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        reserve_stdout()
        command(**arguments)

    return expand_store_options(run_command)


class _LazyCommandGroup(TyperGroup):
    """Lists every command in `COMMANDS`, and imports only the one that is invoked."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, summary in COMMANDS.items():
            self.add_command(TyperCommand(name, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in COMMANDS:
            application = _create_application()
            application.command(name)(_load_command(name))
            self.add_command(typer.main.get_command(application))
        return super().resolve_command(ctx, args)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        distribution = next(iter(distributions(name="phaseline")), None)
        print(f"phaseline {distribution.version if distribution else '(not installed)'}")
        raise typer.Exit


app = _create_application()


@app.callback(cls=_LazyCommandGroup, invoke_without_command=True)
def _handle_global_options(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Durable, audited, checkable statecharts for conversational AI.

    Start with `phaseline demo`. Exit codes: 0 success, 1 an expectation, check or event failed,
    2 bad usage or unreadable input.
    """
    if context.invoked_subcommand is None:
        print(context.get_help())


def _show_warning(message: object, *_: object, **__: object) -> None:
    print_warning(message)


def run() -> None:
    """Run the program. Standard output stays reserved, since exit handlers may print too."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    _run_application(None)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command in this process, and raise `SystemExit` with its exit code."""
    try:
        _run_application(arguments)
    finally:
        release_stdout()


def _run_application(arguments: Sequence[str] | None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                app(arguments, prog_name="phaseline")
        finally:
            get_stdout().flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), get_stdout().fileno())  # Python flushes at exit.
        sys.exit(1)
    except Exception as error:
        if isinstance(error, PhaselineError):
            print_error(error)
        elif isinstance(error, OSError) and error.strerror:
            print_error(f"{error.filename}: {error.strerror}." if error.filename else error)
        else:
            raise
        sys.exit(1 if isinstance(error, Rejected) else 2)
