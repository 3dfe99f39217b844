"""The machines that the importer's tests share, and functions that inspect their charts."""

import pytest
from transitions import Machine
from transitions.extensions.states import add_state_features

from phaseline.machines import BadInput, Chart
from phaseline.machines.importing import NotCarriedOver
from phaseline.persistence import Store

DOOR = {
    "states": ["shut", "open"],
    "transitions": [
        ["push", "shut", "open"],
        {"trigger": "pull", "source": "open", "dest": "shut"},
    ],
    "initial": "shut",
}
DOOR_RULES = ["shut: push -> open", "open: pull -> shut"]


def list_rule_ids(source):
    return [edge.id for edge in Chart.from_transitions(source).edges]


def open_object(source, **guards):
    return Store().open(Chart.from_transitions(source, guards=guards), "1")


def run_events(source, *events):
    """Return the state of a new object of `source` after `events`, which must be accepted."""
    handle = open_object(source)
    for event in events:
        handle.send(event).raise_if_rejected()
    return handle.state


def list_effect_names(entries):
    """Return the names of the effects of a verdict or a list of entries, in emission order."""
    effect_ids = [id for entry in getattr(entries, "entries", entries) for id in entry.effects]
    return [effect_id.partition("#")[2].rpartition(".")[0] for effect_id in effect_ids]


def import_with_warning(source):
    """Return the chart of `source`, and the text of its only warning."""
    with pytest.warns(NotCarriedOver) as caught:
        chart = Chart.from_transitions(source)
    (warning,) = caught
    return chart, str(warning.message)


def get_import_error(source, **options):
    with pytest.raises(BadInput) as caught:
        Chart.from_transitions(source, **options)
    return str(caught.value)


def add_features(*features, cls=Machine):
    return add_state_features(*features)(type("Featured", (cls,), {}))


def fail_if_called(*_):
    raise AssertionError("the importer called the machine's code")


def build_parallel_config(*transitions, local_transitions=()):
    """Return a machine with the parallel state P, of regions A and B, and the state X."""
    regions = [{"name": name, "children": ["1", "2"], "initial": "1"} for name in "AB"]
    states = [{"name": "P", "parallel": regions, "transitions": list(local_transitions)}, "X"]
    return {"states": states, "transitions": list(transitions), "initial": "P"}
