"""Reads lines from a terminal or a pipe, and runs each as a step or as a slash command."""

import io
import sys
from collections.abc import Iterator

from phaseline.machines import PhaselineError
from phaseline.machines.scenarios.steps import REPLY_EFFECT, Step
from phaseline.persistence.simulation.simulation import Simulation

from ..console import print_blocks, print_error, print_line, print_warning
from ..event_syntax import parse_step
from ..streams import get_stdout, is_stdin_terminal
from .session import ChartSources, Session
from .slash_commands import COMMAND_PREFIXES, run_slash_command
from .turn_view import format_reply
lazy from .prompt import read_terminal_input


def run_event_repl(simulation: Simulation, sources: ChartSources, lang: str) -> bool:
    """Apply typed events until the input ends. Return False if a piped line failed."""
    return _run_repl(Session(simulation, sources, is_chat=False, default_lang=lang))


def run_chat_repl(simulation: Simulation, sources: ChartSources, is_stored: bool) -> bool:
    """Apply typed sentences until the input ends. Return False if a piped line failed."""
    session = Session(simulation, sources, is_chat=True, is_stored=is_stored)
    if simulation.creation_result is None:
        print_blocks(
            session.translate_text("{} resumes: {}", simulation.ref, session.format_status())
        )
        if session.target.data.question:
            replies = simulation.store.effects(simulation.ref, name=REPLY_EFFECT)
            print_blocks(*(format_reply(reply, session.lang) for reply in replies[-1:]))
    return _run_repl(session)


def _run_repl(session: Session) -> bool:
    is_interactive = is_stdin_terminal() and get_stdout().isatty()
    if is_interactive:
        print_line(session.format_welcome(), style="dim")
    for line in read_terminal_input(session) if is_interactive else _read_piped_input(session):
        if line.lower() in ("/quit", "/exit"):
            break
        try:
            _run_line(session, line)
        except (PhaselineError, OSError) as error:
            get_stdout().flush()
            print_error(error)
            session.has_failed = True
        except KeyboardInterrupt:  # A commit is atomic, so the session can continue.
            if not is_interactive:
                raise
            print_warning("interrupted. /log shows what was stored.")
    return is_interactive or not session.has_failed


def _run_line(session: Session, line: str) -> None:
    if line.startswith(COMMAND_PREFIXES):
        run_slash_command(session, line[1:])
    elif "\n" in line:
        session.apply_step(Step(messages=line.split("\n")))
    elif session.is_chat:
        session.apply_step(Step(say=line))
    else:
        session.apply_step(parse_step(line, session.simulation))


def _read_piped_input(session: Session) -> Iterator[str]:
    """Yield the lines of standard input. Sentences and commands are echoed after the prompt."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape", newline=None)
    for line in map(str.strip, sys.stdin or ()):
        is_comment = line.startswith("#") and not session.is_chat
        if not line or is_comment:
            continue
        if session.is_chat or line.startswith(COMMAND_PREFIXES):
            print_line((session.prompt, "bold cyan"), line)
        yield line
        get_stdout().flush()
