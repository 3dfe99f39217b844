"""`phaseline describe`: prints a chart or an assistant as tables."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from phaseline.machines import BadInput
from phaseline.machines.engine import ACTORS
from phaseline.machines.scenarios.payloads import get_assistant
from phaseline.machines.scenarios.yaml_writer import format_flow

from .. import options
from ..console import build_table, build_text, print_blocks, print_json
from ..loading import is_form_file, load_chart, load_form_chart
from ..output.chart_description import Description, describe_assistant, describe_chart
from ..output.formatting import abbreviate_value


def run_describe(
    name: options.ChartName,
    schema: Annotated[
        bool, Option("--schema", help="Print the JSON Schema of a conversation's turn.")
    ] = False,
    strict: Annotated[
        bool, Option("--strict", help="The same, with every key required and nullable.")
    ] = False,
    form: options.FormFile = None,
    lang: options.Lang = None,
    json: options.Json = False,
) -> None:
    """Show the states, events, rules, effects and invariants of a chart and its parts.

    If CHART is an assistant or form file, show its forms and their fields.
    """
    is_assistant_file = form is None and is_form_file(name)
    chart = load_form_chart(Path(name)) if is_assistant_file else load_chart(name, form)
    chart = chart.machine_chart or chart
    assistant = get_assistant(chart)
    if schema or strict:
        if assistant is None:
            raise BadInput(f"{chart.name} takes no turns. --json gives its events' schemas.")
        print_json(assistant.turn_schema(strict=strict))
    elif assistant and is_assistant_file:
        (print_json if json else _print_assistant)(describe_assistant(assistant, lang or "en"))
    else:
        description = describe_chart(chart, lang or "en")
        parts = [describe_chart(part, lang or "en") for part in chart.parts]
        if json:
            print_json(description | {"parts": parts})
        else:
            for chart_description in (description, *parts):
                _print_chart(chart_description)


def _print_title(title: str, description: str | None) -> None:
    print_blocks(build_text((title, "bold underline"), f"  {description}" if description else ""))


def _print_assistant(assistant: Description) -> None:
    _print_title(assistant["name"], assistant["description"])
    keys = ("version", "locale", "timezone", "phone_region")
    timeouts = (f"{name} {timeout}" for name, timeout in assistant["timeouts"].items() if timeout)
    print_blocks(
        ", ".join(f"{key} {assistant[key]}" for key in keys if assistant[key]),
        f"timeouts: {', '.join(timeouts)}",
    )
    for form in assistant["forms"]:
        steps = ["collect"]
        if form["confirm"]:
            steps.append("confirm")
        if form["approval"]:
            steps.append("approval by an agent")
        steps.append("look up" if form["kind"] == "lookup" else "submit")
        label = "" if form["label"] == form["name"].replace("_", " ") else f"{form['label']}: "
        print_blocks("", build_text((form["name"], "bold"), f"  {label}{' → '.join(steps)}"))
        headings = ["Field", "Label", "Change", "Type", "Notes"]
        _print_table(headings, map(_format_field_row, form["fields"]))


def _print_chart(chart: Description) -> None:
    label = "" if chart["label"] == chart["name"] else f" {chart['label']}"
    _print_title(chart["name"] + label, chart["description"])
    if chart["creation"] and (keys := _format_payload_keys(chart["creation"])):
        example = f", for example {format_flow(chart['example'])}" if chart["example"] else ""
        print_blocks(f"Created with {keys}{example}")
    if chart["assistant"]:
        print_blocks("")
        _print_assistant(chart["assistant"])
    external_events = (event for event in chart["events"] if event["senders"])
    documented_guards = (guard.values() for guard in chart["guards"] if guard["meaning"])
    _print_table(["State", "Label", "Notes"], map(_format_state_row, chart["states"]))
    _print_table(["Event", "Sent by", "Data"], map(_format_event_row, external_events))
    _print_table(["From", "Event [guard]", "To", "Actions"], _format_rule_rows(chart["rules"]))
    _print_table(["Guard", "Holds when"], documented_guards)
    _print_table(["Effect", "Delivery", "Reported by"], map(_format_effect_row, chart["effects"]))
    _print_table(["Invariant", "Meaning"], (row.values() for row in chart["invariants"]))
    print_blocks("")


def _print_table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    """Print a table without its empty columns, or nothing if it has no rows."""
    cells = [list(row) for row in rows]
    if indexes := [index for index in range(len(headings)) if any(row[index] for row in cells)]:
        visible_rows = ([row[index] for index in indexes] for row in cells)
        print_blocks("", build_table([headings[index] for index in indexes], visible_rows))


def _format_payload_keys(schema: Description) -> str:
    """Return the keys of a payload, with a question mark after each optional one."""
    if "properties" not in schema:
        return "anything"
    required_keys = schema.get("required", ())
    return ", ".join(key if key in required_keys else f"{key}?" for key in schema["properties"])


def _format_field_row(field: Description) -> list[str]:
    notes = [
        "required" if len(group) == 1 else f"required: {' or '.join(group)}"
        for group in field["required"]
    ]
    if conditions := [
        f"{name} is {' or '.join(map(format_flow, values))}"
        for name, values in field["required_if"].items()
    ]:
        notes.append(f"required if {' and '.join(conditions)}")
    for key in ("default", "min", "max", "pattern"):
        if field[key] is not None:
            notes.append(f"{key} {field[key] if key == 'pattern' else format_flow(field[key])}")
    notes += [key for key in ("multiple", "shared") if field[key]]
    notes += [f"depends on {name}" for name in field["depends_on"]]
    notes += field["channels"]
    label = "" if field["label"] == field["name"] else field["label"]
    type_name = " | ".join(field["choices"]) or field["type"]
    return [field["name"], label, field["change"], type_name, ", ".join(notes)]


def _format_state_row(state: Description) -> list[str]:
    notes = [key for key in ("region", "initial", "final") if state[key]]
    notes += [f"{timer['event']} after {timer['after']}" for timer in state["timers"]]
    notes += [f"{phase}: {name}" for phase in ("entry", "exit") for name in state[f"on_{phase}"]]
    if state["invoke"]:
        notes.append(_format_invoke(state["invoke"]))
    notes += [f"#{tag}" for tag in state["tags"]]
    if state["meta"]:
        notes.append(f"meta {abbreviate_value(state['meta'])}")
    return ["  " * state["depth"] + state["name"], state["label"], ", ".join(notes)]


def _format_invoke(invoke: Description) -> str:
    guard = f" [{invoke['guard']}]" if invoke["guard"] else ""
    outcomes = ", ".join(
        f"{outcome}: {name}"
        for outcome in ("success", "failure", "cancel")
        if (name := invoke[f"on_{outcome}"])
    )
    return f"invokes {invoke['name']}{guard}" + (f" ({outcomes})" if outcomes else "")


def _format_event_row(event: Description) -> list[str]:
    senders = "anyone" if set(event["senders"]) == set(ACTORS) else ", ".join(event["senders"])
    keys = _format_payload_keys(event["payload"]) if event["payload"] else ""
    return [event["name"], senders, keys]


def _format_rule_rows(rules: Sequence[Description]) -> Iterator[list[str]]:
    """Yield a row for each group of rules that differ only in their source."""
    sources_by_cells: dict[tuple[str, str, str], list[str]] = {}
    for rule in rules:
        guards = f" [{', '.join(rule['guards'])}]" if rule["guards"] else ""
        target = ", ".join(rule["targets"]) or "stays"
        if rule["history"]:
            target = f"{rule['history']} history of {rule['target']}"
        cells = rule["event"] + guards, target, ", ".join(rule["actions"])
        sources_by_cells.setdefault(cells, []).append(rule["source"])
    for cells, sources in sources_by_cells.items():
        yield [", ".join(sources), *cells]


def _format_effect_row(effect: Description) -> list[str]:
    notes = [f"{effect['retries']} retries from {effect['backoff']}"]
    notes += [key for key in ("idempotent", "ordered") if effect[key]]
    if effect["strict"]:
        notes.append("an UNKNOWN blocks the next")
    if effect["condition"]:
        notes.append(f"only if {effect['condition']}")
    return [effect["name"], "; ".join(notes), ", ".join(effect["events"])]
