"""Small charts that expose lost, duplicated or stale writes of a store."""

from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from multiprocessing import get_context

from phaseline.machines import Chart, Emit, Rule, Send, State, Timer, Update

# A multiprocessing context that preloads SQLAlchemy, so that child processes start quickly.
PROCESSES = get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "phaseline.persistence.sql.postgres",
        "phaseline.machines.conversation.default_charts",
        "pytest",
    ]
)

DIALOGUE = [
    {"intent": True, "fields": {"category": "pump", "need": "two, for a cooling loop"}},
    {"fields": {"organization": "Example Works", "contact": "front desk"}},
    {"text": "Ring 138 0013 8000", "fields": {"phone": "138 0013 8000"}},
]


def increment(counter, event):
    return Update(n=counter.get("n", 0) + 1)


def forward_increment(counter, event):
    return Send(f"counter/{event.data['to']}", "added")


def store_payload(counter, event):
    return Update(**event.data)


def send_mail(counter, event):
    return Emit("mail", event.data)


def other_exists(counter, event):
    return event.get(f"counter/{event.data['other']}") is not None


COUNTER = Chart(
    "counter",
    ["ON", State("OFF", final=True)],
    [
        Rule("ON", "added", actions=increment),
        Rule("ON", "passed", actions=[increment, forward_increment]),
        Rule("ON", "noted", actions=store_payload),
        Rule("ON", "mailed", actions=send_mail),
        Rule("ON", "looked", guard=other_exists),
        Rule("ON", "stopped", "OFF"),
    ],
    indexes={"tag": lambda counter, _: counter.get("tag")},
    related=["team"],
)


def is_room_empty(seat, event):
    return not event.find("seat", "TAKEN", room=seat["room"])


def is_every_seat_free(seat, event):
    return not event.find("seat", "TAKEN")


def is_other_free(seat, event):
    other = event.get(f"seat/{event.data['other']}")
    return other is None or "FREE" in other.state


def build_seat_chart(before_write=lambda: None):
    """Return a chart that allows one TAKEN seat. `before_write` runs after the guard's query."""
    guards = {"room": is_room_empty, "anywhere": is_every_seat_free, "other": is_other_free}

    def call_before_write(seat, event):
        before_write()

    return Chart(
        "seat",
        ["FREE", "TAKEN"],
        [
            Rule("FREE", name, "TAKEN", guard=guard, actions=call_before_write)
            for name, guard in guards.items()
        ],
        indexes={"room": lambda seat, _: seat["room"]},
    )


ALARM = Chart(
    "alarm",
    [State("SET", timers=[Timer("rang", timedelta(milliseconds=20))]), "RUNG"],
    [Rule("SET", "rang", "RUNG", actions=increment)],
)


def run_in_subprocess(function, *arguments):
    with ProcessPoolExecutor(1, PROCESSES) as executor:
        return executor.submit(function, *arguments).result()
