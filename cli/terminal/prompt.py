"""The terminal prompt: line editing, history, completion and the status bar."""

import os
from collections.abc import Iterable, Iterator
from tempfile import mkdtemp

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.output import ColorDepth, create_output

from phaseline.machines.scenarios.payloads import get_payload_schema

from ..console import escape_text
from ..streams import get_stdout
from .session import Session
from .slash_commands import COMMAND_PREFIXES, list_available_commands, save_scenario


class _SessionCompleter(Completer):
    """Completes slash commands, the events that are possible now, and their payload keys."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        *tokens, prefix = document.text_before_cursor.lstrip().split(" ")
        for candidate in self._list_candidates(tokens, prefix):
            if candidate.startswith(prefix) and candidate not in (prefix, *tokens):
                yield Completion(candidate, -len(prefix), escape_text(candidate))

    def _list_candidates(self, tokens: list[str], prefix: str) -> Iterable[str]:
        session = self._session
        commands = {f"/{command.name}": command for command in list_available_commands(session)}
        if not tokens and prefix.startswith("/"):
            return [*commands, "/quit"]
        first_token = tokens[0] if tokens else ""
        if first_token == "/why" and len(tokens) == 1:
            return session.target.chart.events
        if first_token in ("/why", "/send"):
            return self._list_event_candidates(tokens[1:])
        if first_token in commands and len(tokens) == 1:
            return commands[first_token].choices
        if session.is_chat or first_token.startswith("/"):
            return ()
        return self._list_event_candidates(tokens)

    def _list_event_candidates(self, tokens: list[str]) -> list[str]:
        session = self._session
        if not tokens:
            return session.list_possible_events()
        event, _, ref = tokens[0].partition("@")
        charts_by_ref = {handle.ref: handle.chart for handle in session.list_objects()}
        schema = get_payload_schema(charts_by_ref.get(ref, session.target.chart), event)
        keys = []
        for key, key_schema in schema.get("properties", {}).items():
            keys += [f"{key}.{name}" for name in key_schema.get("properties", ())] or [key]
        used_keys = {token.partition("=")[0] for token in tokens[1:]}
        return [f"{key}=" for key in keys if key not in used_keys]


def read_terminal_input(session: Session) -> Iterator[str]:
    """Yield typed lines until Ctrl-D, or Ctrl-C on an empty line. Both save an unsaved run.

    In a chat, sentences that are pasted together are one burst, which is yielded as one string.
    """
    prompt: PromptSession[str] = PromptSession(
        completer=_SessionCompleter(session),
        reserve_space_for_menu=4,
        color_depth=ColorDepth.MONOCHROME if os.environ.get("NO_COLOR") else None,
        output=create_output(get_stdout()),
    )
    while True:
        try:
            text = prompt.prompt(
                [("bold ansicyan", escape_text(session.prompt))],
                bottom_toolbar=f" {escape_text(session.format_status())}",
            )
        except KeyboardInterrupt, EOFError:
            if prompt.default_buffer.text:
                continue
            if session.has_unsaved_steps:
                save_scenario(session, os.path.join(mkdtemp(prefix="phaseline-"), "run.yaml"))
            return
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        has_command = any(line.startswith(COMMAND_PREFIXES) for line in lines)
        if lines and session.is_chat and not has_command:
            yield "\n".join(lines)
        else:
            yield from lines
