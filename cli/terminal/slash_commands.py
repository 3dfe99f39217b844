"""The simulator's commands that start with a slash."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from phaseline.machines import BadInput
from phaseline.machines.engine import format_suggestion, serialize_data
from phaseline.machines.scenarios.payloads import get_assistant, get_default_payload, parse_payload
from phaseline.machines.scenarios.steps import ALL_EFFECTS, LOOKUP_EFFECT, SERVICE_EFFECT, Step
from phaseline.machines.scenarios.yaml_writer import format_scenario

from ..console import build_table, print_blocks, print_line
from ..event_syntax import parse_step
from ..output.formatting import abbreviate_value, format_rejection_reason, format_state_change
from . import views
from .session import Session
lazy from ..output.run_diagram import draw_run

COMMAND_PREFIXES = ("/", "／")
DEFAULT_LOG_LENGTH = 20


@dataclass(frozen=True)
class SlashCommand:
    """A command. `function` takes the session and the text after the command's name.

    Attributes:
        scope: Where /help lists it: for any chart, for conversations, or only in `chat`.
        choices: If not empty, the only values that the argument may have.
    """

    name: str
    usage: str
    summary: str
    function: Callable[[Session, str], None]
    scope: Literal["any", "conversation", "chat"] = "any"
    choices: tuple[str, ...] = ()


def run_slash_command(session: Session, line: str) -> None:
    """Run `line`, which is a command without its slash. Raise `BadInput` if it is invalid."""
    name, argument = [*line.split(maxsplit=1), "", ""][:2]
    command = next((item for item in COMMANDS if item.name == name.lower()), None)
    if command is None:
        valid_names = [*(item.name for item in list_available_commands(session)), "quit"]
        raise BadInput(f"there is no command /{name}. {format_suggestion(name, valid_names)}")
    if command.scope != "any" and not session.is_conversation:
        raise BadInput(f"/{name} needs a conversation, and {session.target.ref} is not one.")
    argument = argument.strip()
    if command.choices and (argument := argument.lower()) not in command.choices:
        raise BadInput(f"name an outcome: {', '.join(command.choices)}.")
    command.function(session, argument)


def list_available_commands(session: Session) -> list[SlashCommand]:
    """Return the commands that apply to the session's chart and mode."""
    in_scope = {"any": True, "conversation": session.is_conversation, "chat": session.is_chat}
    return [command for command in COMMANDS if in_scope[command.scope]]


def _print_help(session: Session, _: str) -> None:
    rows = [
        (f"/{command.name} {command.usage}".strip(), command.summary)
        for command in list_available_commands(session)
    ]
    rows.append(("/quit", "Leave. Ctrl-D and Ctrl-C also save the run."))
    translated_rows = ((usage, session.translate_text(summary)) for usage, summary in rows)
    print_blocks(build_table(["", ""], translated_rows))
    if session.is_chat:
        print_blocks(views.format_hint(session.read_situation(), session.lang))
    else:
        syntax = "Anything else is an event: EVENT, EVENT key=value or EVENT@chart/id."
        print_blocks(session.translate_text(syntax))


def _print_states(session: Session, _: str) -> None:
    rows = (
        (handle.ref, views.format_states(handle.chart, handle.state, session.lang))
        for handle in session.list_objects()
    )
    events = ", ".join(session.list_possible_events()) or session.translate_text("nothing")
    print_blocks(build_table(["", ""], rows), session.translate_text("Possible now: {}.", events))


def _print_fields(session: Session, _: str) -> None:
    if not session.is_conversation:
        data = serialize_data(session.target.data)
        rows = ((key, abbreviate_value(value)) for key, value in data.items())
        print_blocks(build_table(["", ""], rows))
        return
    situation = session.read_situation()
    print_blocks(views.build_fields_table(situation, session.lang))
    if situation.data.permissions:
        pairs = (map(session.translate_text, pair) for pair in situation.data.permissions.items())
        permissions = ", ".join(" = ".join(pair) for pair in pairs)
        print_blocks(session.translate_text("permissions: {}", permissions))


def _print_gate(session: Session, _: str) -> None:
    print_blocks(views.build_gate_table(session.read_situation(), session.lang))


def _explain_event(session: Session, argument: str) -> None:
    simulation = session.simulation
    if not argument or not (step := parse_step(argument, simulation)).send:
        raise BadInput("name an event: /why EVENT, with its payload if it has one.")
    target = simulation.store.get(simulation.resolve_ref(step.to))
    data = get_default_payload(target.chart, step.send) if step.data is None else step.data
    dry_run = partial(target.explain, step.send, data)
    with simulation.guards.use_results({}):
        simulation.guards.collect_results(dry_run)
        verdict = dry_run()
    if verdict:
        state_change = format_state_change(verdict.entry, target.chart, session.lang)
        state_change = state_change or session.translate_text("no state changes")
        print_blocks(session.translate_text("{} would be applied: {}.", step.send, state_change))
    else:
        reason = format_rejection_reason(target.chart, verdict.entry, session.lang)
        template = "{} would be rejected ({}): {}"
        print_blocks(session.translate_text(template, step.send, verdict.code, reason))


def _print_log(session: Session, argument: str) -> None:
    if not re.fullmatch("[1-9][0-9]{0,8}|", argument):
        raise BadInput("write how many entries to show, such as /log 50.")
    simulation = session.simulation
    entries = simulation.store.log(newest_first=True, limit=int(argument or DEFAULT_LOG_LENGTH))
    rows = []
    for entry in reversed(entries):
        state_change = format_state_change(entry, simulation.get_chart(entry.ref), session.lang)
        outcome = (entry.data or {}).get("outcome", entry.code)
        rows.append([entry.id, entry.event, state_change or outcome])
    headings = list(map(session.translate_text, ["entry", "event", "verdict"]))
    print_blocks(build_table(headings, rows))


def _send_burst(session: Session, argument: str) -> None:
    messages = [message.strip() for message in re.split("[|｜]", argument) if message.strip()]
    if not messages:
        raise BadInput("separate the messages with |, such as /burst I need a pump | for Acme Ltd.")
    session.apply_step(Step(messages=messages))


def _set_service_outcome(session: Session, outcome: str) -> None:
    outcomes = dict.fromkeys(_list_service_effects(session), outcome)
    session.apply_step(Step.model_validate({"service": outcomes}))


def _set_service_result(session: Session, argument: str) -> None:
    if not argument:
        raise BadInput("write the data as key=value, such as /result ticket=T-7.")
    result = parse_payload(argument, session.target.chart, "the result")
    session.apply_step(Step(results=dict.fromkeys(_list_service_effects(session), result)))


def _list_service_effects(session: Session) -> list[str]:
    """Return the names of the effects that /service and /result configure."""
    if not (assistant := get_assistant(session.target.chart)):
        return [ALL_EFFECTS]
    has_lookup = any(form.kind == "lookup" for form in assistant.forms.values())
    return [SERVICE_EFFECT, LOOKUP_EFFECT] if has_lookup else [SERVICE_EFFECT]


def _settle_effect(session: Session, outcome: str) -> None:
    session.apply_step(Step.model_validate({"receipt": outcome}))


def _build_event_command(
    name: str, usage: str, summary: str, event: str, data_key: str
) -> SlashCommand:
    """Return a command that sends a conversation `event`, with its argument as `data_key`."""

    def send_event(session: Session, argument: str) -> None:
        if not argument and not usage.startswith("["):
            raise BadInput(f"write the {usage.lower()} after the command: /{name} {usage}.")
        session.apply_step(Step(send=event, data={data_key: argument} if argument else {}))

    return SlashCommand(name, usage, summary, send_event, "conversation")


def _hand_back(session: Session, _: str) -> None:
    session.apply_step(Step(send="handed_back"))


def _advance_clock(session: Session, argument: str) -> None:
    session.apply_step(parse_step(f"+{argument.removeprefix('+')}", session.simulation))


def _send_event(session: Session, argument: str) -> None:
    session.apply_step(parse_step(argument, session.simulation))


def _draw_diagram(session: Session, argument: str) -> None:
    diagram = draw_run(session.simulation, lang=session.lang)
    path = _reserve_path(session, argument, f"{session.target.chart.name}.svg")
    print_line(session.translate_text("wrote {}", diagram.save(path)))


def save_scenario(session: Session, argument: str) -> None:
    """Write the session's steps to the YAML file `argument`, by default `scenario.yaml`."""
    ref = session.target.ref
    if session.simulation.creation_result is None:
        raise BadInput(
            f"{ref} began before this run. To export all of it: "
            f"phaseline log {ref} --scenario --db DB"
        )
    if not session.steps:
        raise BadInput("nothing has happened yet.")
    if argument and not argument.strip("\"'").lower().endswith((".yaml", ".yml")):
        raise BadInput("a scenario is saved as YAML. Give a name that ends in .yaml.")
    path = _reserve_path(session, argument, "scenario.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    text = format_scenario(session.steps, title=path.stem, **session.build_header(path.parent))
    path.write_text(text, encoding="utf-8")
    session.saved_step_count = len(session.steps)
    command_line = f"phaseline simulate {shlex.quote(str(path))}"
    print_line(session.translate_text("Saved. Run it with: {}", command_line))


def _reserve_path(session: Session, argument: str, default_name: str) -> Path:
    """Return the path to write. Raise `BadInput` if that file existed before this run."""
    path = Path(argument.strip("\"'") or default_name).expanduser()
    if path.exists() and path.resolve() not in session.written_paths:
        raise BadInput(f"{path} exists already. Give another name.")
    session.written_paths.add(path.resolve())
    return path


COMMANDS = (
    SlashCommand("help", "", "This list.", _print_help),
    SlashCommand("state", "", "Every object's state, and the events possible now.", _print_states),
    SlashCommand("fields", "", "The fields and their status, or the object's data.", _print_fields),
    SlashCommand("gate", "", "Every reason against each action.", _print_gate, "conversation"),
    SlashCommand(
        "why", "EVENT", "Why an event would be rejected. Nothing is stored.", _explain_event
    ),
    SlashCommand("log", "[N]", "The last N entries of the trail. By default 20.", _print_log),
    SlashCommand(
        "burst", "TEXT | TEXT", "Send several messages before any reply.", _send_burst, "chat"
    ),
    SlashCommand(
        "service",
        "OUTCOME",
        "How the service answers from now on: success, failure, unknown or rejected.",
        _set_service_outcome,
        choices=("success", "failure", "unknown", "rejected"),
    ),
    SlashCommand(
        "result",
        "KEY=VALUE",
        "The data that the service and lookups return from now on.",
        _set_service_result,
        "conversation",
    ),
    SlashCommand(
        "receipt",
        "OUTCOME",
        "Settle the oldest UNKNOWN effect: success or failure.",
        _settle_effect,
        choices=("success", "failure"),
    ),
    _build_event_command(
        "handoff", "[NAME]", "A human agent takes over.", "handoff_completed", "agent"
    ),
    _build_event_command("agent", "TEXT", "The agent writes to the user.", "agent_spoke", "text"),
    SlashCommand("handback", "", "The agent hands back.", _hand_back, "conversation"),
    _build_event_command(
        "approve", "[NAME]", "An agent approves the request.", "approved", "agent"
    ),
    _build_event_command(
        "decline", "[REASON]", "An agent declines the request.", "declined", "reason"
    ),
    _build_event_command("ai", "TEXT", "The AI sends free text.", "ai_spoke", "text"),
    SlashCommand("advance", "TIME", "Move the clock, such as by 90s, 2h or 7d.", _advance_clock),
    SlashCommand(
        "send", "EVENT", "Send any event, such as conversation_ended.", _send_event, "chat"
    ),
    SlashCommand("draw", "[FILE]", "Draw the run. A .html file is a player.", _draw_diagram),
    SlashCommand("save", "[FILE]", "Save the run as a scenario with expectations.", save_scenario),
)
