"""Parses typed events: `started`, `failed reason=timeout`, `started@task/g.a` and `+7d`."""

import re
from collections.abc import Iterable

from phaseline.machines import BadInput
from phaseline.machines.durations import parse_duration
from phaseline.machines.scenarios.payloads import parse_payload
from phaseline.machines.scenarios.steps import Step
from phaseline.persistence.simulation.simulation import Simulation

_EVENT = re.compile(r"([^\s{@=:]+)(?:@([^\s{/]+/[^\s{]+))?(?:[\s:]+|(?={)|$)(.*)", re.DOTALL)
_PAYLOAD_START = re.compile(r"\s*(?:{|[\w.-]+=)")


def group_arguments(arguments: Iterable[str]) -> list[str]:
    """Return one string per event, joining each payload argument to the event before it."""
    events: list[str] = []
    for argument in arguments:
        if not _PAYLOAD_START.match(argument):
            events.append(argument)
        elif events:
            events[-1] += f" {argument}"
        else:
            raise BadInput(f"{argument} follows no event. Creation data goes with --data.")
    return events


def parse_step(text: str, simulation: Simulation) -> Step:
    """Return the step for one typed event. An unknown event name is left for the verdict.

    Raises:
        BadInput: `text` is not an event, or its payload or duration is malformed.
    """
    text = text.strip()
    if text.startswith("+"):
        try:
            return Step(advance=parse_duration(text[1:]))
        except ValueError as error:
            raise BadInput(f"{text}: {error}.") from None
    if simulation.ref and text in simulation.get_chart(simulation.ref).events:
        return Step(send=text)  # An imported chart's event names may contain spaces.
    if not (match := _EVENT.fullmatch(text)):
        raise BadInput(f"{text!r} is not an event. Write EVENT, EVENT@chart/id or EVENT key=value.")
    name, ref, payload_text = match.groups()
    chart = simulation.get_chart(simulation.resolve_ref(ref))
    data = parse_payload(payload_text, chart, name) if payload_text else None
    return Step(send=name, to=ref, data=data)
