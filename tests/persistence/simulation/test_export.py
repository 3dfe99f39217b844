"""`export_scenario`, which raises unless the exported scenario reproduces the history."""

import cProfile
import pstats
from datetime import timedelta
from pathlib import Path
from random import Random

import pytest

from phaseline.machines import Chart, Emit, Receipt, Rule
from phaseline.machines.conversation import Assistant, conversation_chart
from phaseline.persistence import Store
from phaseline.persistence.simulation.export import export_scenario

ASSISTANT = Assistant.load(Path(__file__).parents[3] / "docs/examples/after_sales.yaml")
CHAT = conversation_chart(ASSISTANT)
TURNS = [
    {"form": "order_status", "fields": {"order": "123456"}},
    {"form": "refund", "fields": {"order": "654321", "amount": "20", "reason": "cracked"}},
    {"form": "quote", "fields": {"product": "pump", "quantity": 900}},
    {"confirmed": True},
    {"digression": True},
]
EVENTS = [
    *(("user_spoke", {**turn, "text": "some text"}) for turn in TURNS),
    *(("message_received", {"text": text}) for text in ("one", "two")),
    *((name, {"text": "hello"}) for name in ("ai_spoke", "agent_spoke")),
    *((name, {}) for name in ("approved", "handoff_completed", "handed_back")),
]
RECEIPTS = [Receipt.unknown(), Receipt.failure("no", final=True), Receipt.dropped("overtaken")]

BELL = Chart("bell", ["ON"], [Rule("ON", "pressed", actions=lambda data, event: Emit("ring"))])


@pytest.mark.parametrize("seed", range(6))
def test_a_random_conversation_with_an_assistant_is_exported(clock, seed):
    random = Random(seed)

    def handle_effect(effect):
        results = {"extract_turn": random.choice(TURNS), "lookup": {"status": "lost"}}
        is_success = random.random() < 0.8
        return Receipt.success(results.get(effect.name)) if is_success else random.choice(RECEIPTS)

    handlers = {name: handle_effect for chart in (CHAT, *CHAT.parts) for name in chart.effects}
    with Store(charts=[CHAT], handlers=handlers, clock=clock) as store:
        conversation = store.create(CHAT, "c")
        for _ in range(20):
            conversation.send(*random.choice(EVENTS))
            clock.advance(timedelta(seconds=random.choice([0, 1, 400])))
            if random.random() < 0.7:
                store.drain()

        steps = export_scenario(store, conversation.ref, [CHAT]).steps

    assert sum(step.action in ("say", "means", "send") for step in steps) == 20


@pytest.mark.parametrize("deliver", [True, False], ids=["delivered at once", "backlog"])
def test_the_work_of_an_export_is_proportional_to_the_history(clock, deliver):
    def count_calls(event_count):
        handlers = {"ring": lambda effect: Receipt.success({"number": effect.number})}
        with Store(charts=[BELL], handlers=handlers, clock=clock) as store:
            bell = store.create(BELL, "b")
            for _ in range(event_count):
                bell.send("pressed", deliver=deliver)
            store.drain()
            profile = cProfile.Profile()
            profile.runcall(export_scenario, store, bell.ref, [BELL])
        return pstats.Stats(profile).total_calls

    count_calls(1)  # imports and caches
    assert count_calls(160) < 8.5 * count_calls(20)
