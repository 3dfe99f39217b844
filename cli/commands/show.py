"""`phaseline show`: prints a stored object's current snapshot."""

from collections.abc import Sequence
from datetime import datetime

from phaseline.machines import Effect, Snapshot
from phaseline.machines.engine import OPEN_STATUSES, serialize_data
from phaseline.machines.scenarios.yaml_writer import format_flow

from .. import arguments, options
from ..console import build_text, print_blocks, print_json, print_line
from ..output.formatting import describe_effect_progress, format_state

MAX_PRINTED_EFFECTS = 100


def run_show(
    ref: arguments.Ref,
    lang: options.Lang = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Show an object's state, data, timers and open effects, and the events possible now."""
    with store_options.open_store() as store:
        chart = arguments.get_chart_for_ref(store, ref)
        target = store.get(ref)
        now, snapshot, allowed = store.clock(), target.snapshot, target.allowed()
        effect_limit = None if json else MAX_PRINTED_EFFECTS
        effects = store.effects(ref, status=OPEN_STATUSES, limit=effect_limit)
    data = serialize_data(snapshot.data)
    tags, history = sorted(snapshot.state.tags), snapshot.history or {}
    invocations = snapshot.invocations or {}
    if json:
        result = {"ref": ref, "state": snapshot.state.names, "data": data, "allowed": allowed}
        result |= {name: getattr(snapshot, name) for name in ("seq", "halted", "erased", "timers")}
        result |= {"tags": tags, "history": history, "invocations": invocations}
        print_json(result | {"effects": effects})
        return
    print_line(f"{ref} is ", (format_state(chart, snapshot.state, lang), "bold green"))
    if tags:
        print_line(("Tags: ", "bold"), ", ".join(tags))
    if snapshot.halted:
        print_line(("Halted: ", "bold red"), snapshot.halted)
    if snapshot.erased:
        print_line("Its content is erased.")
    else:
        _print_section("Data", [f"{name}: {format_flow(value)}" for name, value in data.items()])
    _print_section(
        "History", [f"{state}: {', '.join(leaves)}" for state, leaves in history.items()]
    )
    _print_section("Invoked", [f"{state}: {effect_id}" for state, effect_id in invocations.items()])
    _print_timers(snapshot, now)
    _print_effects(effects, now)
    print_blocks(build_text(("Possible now: ", "bold"), ", ".join(allowed) or "nothing"))


def _print_section(heading: str, lines: Sequence[str]) -> None:
    if lines:
        print_blocks(build_text(heading, style="bold"), *(f"  {line}" for line in lines))


def _print_timers(snapshot: Snapshot, now: datetime) -> None:
    lines = [
        f"{timer.event} at {timer.due:%F %T} UTC{' (overdue)' if timer.due <= now else ''}"
        for timer in snapshot.timers
    ]
    _print_section("Timers", lines)


def _print_effects(effects: Sequence[Effect], now: datetime) -> None:
    heading = "Open effects"
    if len(effects) == MAX_PRINTED_EFFECTS:
        heading = f"The first {MAX_PRINTED_EFFECTS} open effects"
    lines = [
        f"{effect.id} is {effect.status}: {describe_effect_progress(effect, now)}"
        for effect in effects
    ]
    _print_section(heading, lines)
