"""Random turns, receipts, redeliveries and restarts, on two back ends at once."""

import tempfile
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.conversation import COMPLETE, Driver

from phaseline.machines import Receipt
from phaseline.persistence import ManualClock, Store
from phaseline.persistence.memory import Memory

VALUES = [
    ("category", "pump"), ("category", "valve"), ("need", "two units"), ("need", "ten"),
    ("organization", "Acme"), ("contact", "Li Ming"), ("contact", "Ms Wang"),
    ("phone", "13800138000"), ("phone", "12"), ("email", "li@example.com"), ("colour", "red"),
]  # fmt: skip
NAMES = st.lists(st.sampled_from(["need", "contact", "phone", "email"]), min_size=1, max_size=2)
FIELDS = st.lists(st.sampled_from(VALUES), min_size=1, max_size=3).map(dict) | st.just(COMPLETE)
PARTS = st.one_of(
    st.tuples(st.just("fields"), FIELDS),
    st.tuples(st.sampled_from(["refused", "retracted"]), NAMES),
    st.sampled_from(
        [
            ("intent", True), ("resume", True), ("new_requirement", True), ("cancel", True),
            ("defer", "this"), ("defer", "all"), ("requirement", 1), ("requirement", 2),
            ("permissions", {"ALL": "DENIED"}), ("permissions", {"SMS": "GRANTED"}),
            ("confirmed", True), ("digression", True), ("wants_human", True), ("defer", "bad"),
        ]
    ),
)  # fmt: skip


class CheckingDriver(Driver):
    """Checks each reply at the moment that it is delivered."""

    def __init__(self, database):
        clock = ManualClock()
        self.is_under_human, self.proven, self.summaries = False, [], []
        super().__init__(lambda **options: Store(database, clock=clock, **options), clock)

    def handle_effect(self, effect):
        receipt, data = super().handle_effect(effect), effect.data
        is_success = receipt.outcome == "success"
        if effect.name == "service_request" and is_success:
            self.proven.append((data["request"], data["fields"]))
        if effect.name == "reply":
            assert not self.is_under_human, "the AI spoke under a human"
            if data["kind"] == "question":
                assert self.get_status(data["field"], data["requirement"]) != "REFUSED"
            if data["kind"] == "summary" and is_success:
                told = (f"c.{data['requirement']}", data["fields"])
                self.summaries.append(told)
                assert self.summaries.count(told) <= self.proven.count(told), "no SUCCESS for it"
        return receipt

    def resolve_effect(self, effect, outcome):
        self.store.resolve(effect.id, Receipt(outcome))
        if outcome == "success":
            self.proven.append((effect.data["request"], effect.data["fields"]))
        self.calls["service_request"] = [
            (outcome if (earlier, call.id) == ("unknown", effect.id) else earlier, call)
            for earlier, call in self.service_calls
        ]


class Conversations(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.directory = tempfile.TemporaryDirectory()
        self.drivers = [CheckingDriver(Memory()), CheckingDriver(f"{self.directory.name}/c.db")]
        self.sent_events = []

    def teardown(self):
        try:
            memory_trail, sqlite_trail = (driver.store.log() for driver in self.drivers)
            assert memory_trail == sqlite_trail
            assert self.drivers[0].store.verify().differences == []
        finally:
            self.drivers[1].store.close()
            self.directory.cleanup()

    def send_event(self, event, data, should_drain):
        event_id = f"m{len(self.sent_events)}"
        self.sent_events.append((event, data, event_id))
        for driver in self.drivers:
            verdict = driver.chat.send(event, data, event_id=event_id)
            assert verdict or event != "user_spoke"
            if verdict and event in ("handoff_completed", "handed_back"):
                driver.is_under_human = event == "handoff_completed"
            if should_drain:
                driver.drain_store()

    @initialize(outcome=st.sampled_from(["success", "unknown", "failure"]), is_full=st.booleans())
    def start_conversation(self, outcome, is_full):
        self.set_outcomes(outcome, "success")
        self.send_event("user_spoke", {"intent": True, "fields": COMPLETE if is_full else {}}, True)

    @rule(parts=st.lists(PARTS, max_size=3), should_drain=st.booleans())
    def send_turn(self, parts, should_drain):
        self.send_event("user_spoke", dict(parts), should_drain)

    @rule(fields=FIELDS)
    def give_fields(self, fields):
        self.send_event("user_spoke", {"fields": fields}, True)

    @rule(should_drain=st.booleans())
    def change_control(self, should_drain):
        event = "handed_back" if self.drivers[0].is_under_human else "handoff_completed"
        self.send_event(event, None, should_drain)

    @precondition(lambda self: len(self.sent_events) > 8)
    @rule()
    def end_conversation(self):
        self.send_event("conversation_ended", None, True)

    @rule(index=st.integers(0, 100))
    def redeliver_event(self, index):
        event, data, event_id = self.sent_events[index % len(self.sent_events)]
        for driver in self.drivers:
            assert driver.chat.send(event, data, event_id=event_id).duplicate

    @rule(
        service_outcome=st.sampled_from(["success", "failure", "unknown"]),
        reply_outcome=st.sampled_from(["success", "failure"]),
    )
    def set_outcomes(self, service_outcome, reply_outcome):
        for driver in self.drivers:
            driver.outcomes = {"service_request": service_outcome, "reply": reply_outcome}

    @rule(outcome=st.sampled_from(["success", "failure"]))
    def resolve_request(self, outcome):
        for driver in self.drivers:
            for effect in driver.store.effects(name="service_request", status="unknown", limit=1):
                driver.resolve_effect(effect, outcome)
            driver.drain_store()

    @rule(minutes=st.sampled_from([1, 30, 1500]))
    def advance_clock(self, minutes):
        for driver in self.drivers:
            driver.advance_clock(minutes=minutes)
            driver.clock.advance(timedelta(seconds=1))

    @rule()
    def restart_store(self):
        for driver in self.drivers:
            driver.store.close()
            driver.restart_store()

    @invariant()
    def check_nothing_is_created_twice(self):
        calls = [
            call.data for outcome, call in self.drivers[0].service_calls if outcome != "failure"
        ]
        created = [call["request"] for call in calls if call["operation"] == "create"]
        assert len(created) == len(set(created))

    @invariant()
    def check_no_handler_raised_and_nothing_halted(self):
        store = self.drivers[0].store
        assert [effect.reason for effect in store.effects(name="reply", status="unknown")] == []
        assert not [
            entry for entry in store.log(rejected=True) if entry.code in ("halted", "error")
        ]

    @invariant()
    def check_summarized_means_proven(self):
        driver = self.drivers[0]
        for requirement in driver.store.find("requirement", "SUMMARIZED"):
            assert (requirement.id, requirement.data.summarized) in driver.proven


TestConversations = Conversations.TestCase
TestConversations.settings = settings(max_examples=40, stateful_step_count=30)
