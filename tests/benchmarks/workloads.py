"""The benchmark's charts, and Phaseline's workloads on them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, islice

from measurement import Workload

from phaseline.machines import Chart, EffectType, Emit, Event, Receipt, Region, Rule, State, Update
from phaseline.persistence import AsyncStore, Store

# Each cycle makes one summary, so the count of summaries gives the count of events.
EVENT_CYCLE = ["summarize", "defer", "change", "resume", "handoff", "hand_back"]
BATCH_OBJECT_COUNT = 100


def generate_events(event_count):
    return islice(cycle(EVENT_CYCLE), event_count)


def is_complete(data, event):
    return data["summaries"] >= 0


def count_summary(data, event):
    return Update(summaries=data["summaries"] + 1)


CASE = Chart(
    "case",
    regions=[
        Region("phase", [State("live", ["collecting", "summarized"]), State("ended", final=True)]),
        Region("control", ["active", "paused", "human"]),
    ],
    rules=[
        Rule("collecting", "summarize", "summarized", guard=is_complete, actions=count_summary),
        Rule("summarized", "change", "collecting"),
        Rule("live", "cancel", "ended"),
        Rule("active", "defer", "paused"),
        Rule("paused", "resume", "active"),
        Rule("active", "handoff", "human"),
        Rule("human", "hand_back", "active"),
    ],
)


def call_service(data, event):
    return Emit("call")


def count_call(data, event):
    return Update(calls=data.get("calls", 0) + 1)


JOB = Chart(
    "job",
    ["IDLE", "CALLING"],
    [
        Rule("IDLE", "started", "CALLING", actions=call_service),
        Rule("CALLING", "finished", "IDLE", actions=count_call),
    ],
    effects=[EffectType("call", on_success="finished")],
)

# Six turns: five questions, then one submission and its summary. Each turn gets one reply.
DIALOGUE = [
    {"text": "I would like a quote", "intent": True},
    {"text": "A pump", "fields": {"category": "pump"}},
    {"text": "Two, for a cooling loop", "fields": {"need": "two, for a cooling loop"}},
    {"text": "Example Works", "fields": {"organization": "Example Works"}},
    {"text": "The front desk", "fields": {"contact": "front desk"}},
    {"text": "138 0013 8000", "fields": {"phone": "138 0013 8000"}},
]


def succeed(effect):
    return Receipt.success()


def run_in_threads(function, items):
    """Call `function(item)` for all `items` at once, each in its own thread."""
    with ThreadPoolExecutor(len(items)) as threads:
        list(threads.map(function, items))


def build_cycle_workload(send_event, count_summaries):
    """Return a workload that calls `send_event(name)` round `EVENT_CYCLE`."""

    def send_events(event_count):
        for event in generate_events(event_count):
            send_event(event)

    return Workload(send_events, lambda: count_summaries() * len(EVENT_CYCLE))


def build_send_workload(database=None, object_id="1"):
    case = Store(database).open(CASE, object_id, {"summaries": 0})
    return build_cycle_workload(case.send, lambda: case.data["summaries"])


def open_cases(database, case_count):
    """Return new cases in one store, and a function that counts their applied events."""
    store = Store(database)
    cases = [store.open(CASE, str(index), {"summaries": 0}) for index in range(case_count)]
    return cases, lambda: sum(case.data["summaries"] for case in cases) * len(EVENT_CYCLE)


def build_send_many_workload(database):
    store = Store(database, charts=[CASE])
    cases, count_events = open_cases(database, BATCH_OBJECT_COUNT)

    def send_events(event_count):
        names = generate_events(event_count // len(cases))
        store.send_many(Event(case.ref, name) for name in names for case in cases)

    return Workload(send_events, count_events)


def build_threaded_send_workload(database, thread_count):
    cases, count_events = open_cases(database, thread_count)

    def send_events(event_count):
        names = list(generate_events(event_count // thread_count))
        run_in_threads(lambda case: [case.send(name) for name in names], cases)

    return Workload(send_events, count_events)


def build_step_workload(database, caller_count):
    """One operation stores an event, calls a handler and stores its receipt."""
    store = Store(database, handlers={"call": succeed})
    jobs = [store.create(JOB, str(index)) for index in range(caller_count)]

    def run_steps(step_count):
        steps = range(step_count // caller_count)
        run_in_threads(lambda job: [job.send("started", deliver=True) for _ in steps], jobs)

    return Workload(run_steps, lambda: sum(job.data["calls"] for job in jobs))


class Dialogues:
    """Whole conversations of `DIALOGUE`, from their creation to their delivered summary."""

    def __init__(self):
        self.conversation_ids = map(str, count())
        self.reply_kinds = []
        self.handlers = {"reply": self.send_reply, "service_request": succeed}

    def send_reply(self, effect):
        self.reply_kinds.append(effect.data["kind"])
        return Receipt.success()

    def count_turns(self):
        return self.reply_kinds.count("summary") * len(DIALOGUE)


def build_turn_workload(database, deliver=True):
    dialogues = Dialogues()
    store = Store(database, handlers=dialogues.handlers)

    def send_turns(turn_count):
        for _ in range(turn_count // len(DIALOGUE)):
            conversation = store.open("conversation", next(dialogues.conversation_ids))
            for index, turn in enumerate(DIALOGUE):
                conversation.send("user_spoke", turn, event_id=f"m{index}", deliver=deliver)
                if not deliver:
                    store.drain()

    return Workload(send_turns, dialogues.count_turns)


def make_async(handler):
    async def call_handler(effect):
        return handler(effect)

    return call_handler


def build_async_turn_workload(database):
    """All of a round's conversations run at once, with async handlers."""
    dialogues = Dialogues()
    handlers = {name: make_async(handler) for name, handler in dialogues.handlers.items()}

    async def send_dialogue(store):
        conversation = await store.open("conversation", next(dialogues.conversation_ids))
        for index, turn in enumerate(DIALOGUE):
            await conversation.send("user_spoke", turn, event_id=f"m{index}", deliver=True)

    async def send_turns(turn_count):
        async with AsyncStore(database, handlers=handlers) as store:
            dialogue_count = turn_count // len(DIALOGUE)
            await asyncio.gather(*(send_dialogue(store) for _ in range(dialogue_count)))

    return Workload(lambda turn_count: asyncio.run(send_turns(turn_count)), dialogues.count_turns)
