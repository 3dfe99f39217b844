"""Drives one conversation, and records what its handlers receive."""

from collections import defaultdict
from datetime import timedelta

from phaseline.machines import Receipt
from phaseline.machines.conversation import situation

COMPLETE = {
    "category": "pump",
    "need": "two units",
    "organization": "Acme",
    "contact": "Li Ming",
    "phone": "13800138000",
}


class Driver:
    """`outcomes` maps an effect's name to an outcome, receipt or handler. By default, success."""

    def __init__(self, open_store, clock, *charts, data=None):
        self.open_store, self.clock, self.charts = open_store, clock, charts
        self.outcomes = {}
        self.calls = defaultdict(list)  # (outcome, effect) by effect name
        self.new_replies = []  # those that the last step delivered
        self.restart_store(data)

    def restart_store(self, data=None):
        names = [
            "reply",
            "service_request",
            "notify_agent",
            "lookup",
            "extract_turn",
            "answer_question",
        ]
        self.store = self.open_store(
            *self.charts, handlers=dict.fromkeys(names, self.handle_effect)
        )
        self.chat = self.store.open("conversation", "c", data)

    def handle_effect(self, effect):
        receipt = self.outcomes.get(effect.name, "success")
        if callable(receipt):
            receipt = receipt(effect)
        if isinstance(receipt, str):
            receipt = Receipt(receipt)
        self.calls[effect.name].append((receipt.outcome, effect))
        return receipt

    def drain_store(self):
        reply_count = len(self.replies)
        self.store.drain()
        self.new_replies = self.replies[reply_count:]

    def send_event(self, event, data=None, **options):
        verdict = self.chat.send(event, data, **options)
        self.drain_store()
        return verdict

    def send_turn(self, **turn):
        return self.send_event("user_spoke", turn)

    def queue_turn(self, **turn):
        """Send a turn and deliver nothing."""
        return self.chat.send("user_spoke", turn)

    def give_fields(self, **fields):
        return self.send_turn(fields=fields)

    def start_request(self, without=(), **fields):
        values = {name: value for name, value in (COMPLETE | fields).items() if name not in without}
        return self.send_turn(intent=True, fields=values)

    def resolve_request(self, outcome):
        [effect] = self.store.effects(name="service_request", status="unknown")
        verdict = self.store.resolve(effect.id, Receipt(outcome))
        self.drain_store()
        return verdict

    def advance_clock(self, **delay):
        end = self.clock.now + timedelta(**delay)
        while (due := self.store.next_due()) and due <= end:
            self.clock.now = max(due, self.clock.now)
            self.drain_store()
        self.clock.now = end

    def get_delivered(self, name):
        return [effect.data for outcome, effect in self.calls[name] if outcome == "success"]

    @property
    def replies(self):
        return self.get_delivered("reply")

    @property
    def notifications(self):
        return self.get_delivered("notify_agent")

    @property
    def reasons(self):
        return [notification["reason"] for notification in self.notifications]

    @property
    def service_calls(self):
        return self.calls["service_request"]

    @property
    def situation(self):
        return self.chat.ask(situation)

    @property
    def new_kinds(self):
        return [reply["kind"] for reply in self.new_replies]

    @property
    def new_texts(self):
        return [reply["text"] for reply in self.new_replies]

    @property
    def asked_field(self):
        return next((reply["field"] for reply in self.new_replies if "field" in reply), None)

    @property
    def operations(self):
        return [
            call.data["operation"] for outcome, call in self.service_calls if outcome != "failure"
        ]

    @property
    def last_call(self):
        return self.service_calls[-1][1].data

    def count_replies(self, kind):
        return sum(reply["kind"] == kind for reply in self.replies)

    def get_requirement(self, number=1):
        return self.store.get("requirement", f"c.{number}")

    def get_state(self, number=1):
        state = self.get_requirement(number).state
        return state["phase"], state["control_mode"]

    def get_status(self, name, number=1):
        return self.get_requirement(number).data.fields[name].status

    def get_value(self, name, number=1):
        return self.get_requirement(number).data.fields[name].value


def get_rejection_codes(verdict):
    return [entry.code for entry in verdict.rejections]
