"""All the objects under random events, with assertions that are independent of the charts."""

import re
from datetime import timedelta
from itertools import count
from random import Random

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from phaseline.machines import BUILT_IN, Event, Receipt
from phaseline.machines.lifecycles import review_chain, startable_tasks, visible_output
from phaseline.persistence import ManualClock, Store

CHARTS = ("session", "task", "task_group", "candidate", "judgment", "provider", "provider_pool")
RECORDS = ("watchlist", "profile", "fin_object")
EFFECTS = ("compress_context", "cancel_task", "judgment_signal", "tier_changed")
KINDS = ("judgment", "judgment", "watchlist", "profile_signal", "session_rename")
TIERS = ("PRIMARY", "BACKUP", "CACHE")
ENDINGS = ("deleted", "cancelled", "failed", "rejected", "superseded", "disabled", "auth_rejected")
FAULTY_RECEIPTS = (Receipt.failure("down"), Receipt.unknown(), Receipt.success())
# Hypothesis repeats small seeds, so each is mixed with the length of the run so far.
SEEDS = st.integers(0, 2**32)


class Assistant(RuleBasedStateMachine):
    def __init__(self, database, visited_states):
        super().__init__()
        self.visited_states, self.clock, self.numbers = visited_states, ManualClock(), count()
        handlers = dict.fromkeys(EFFECTS, lambda effect: Receipt.success())
        handlers |= {"run_task": self.run_task, "merge_results": self.merge_results}
        self.store = Store(database, clock=self.clock, handlers=handlers)
        self.plans, self.ended, self.texts = {}, {}, {}
        self.store.create("session", "s", {"user": "ann", "budget": 1000})
        self.store.create("judgment", "j", BUILT_IN["judgment"].example).send("confirmed")
        for _ in range(2):  # the second is held, so that a snapshot is one step away
            self.send_event("session/s", "message_added", {"tokens": 600})
        self.store.create("provider_pool", "p", {tier.lower(): {"id": tier} for tier in TIERS})

    def run_task(self, effect):
        report = {"result": 1, "candidates": [self.build_proposal(self.create_random(effect.id))]}
        receipts = [Receipt.success(report), Receipt.success({"result": 1, "gaps": "news"})]
        return self.create_random(effect.id).choice([*receipts * 2, *FAULTY_RECEIPTS])

    def merge_results(self, effect):
        return self.create_random(effect.id).choice(
            [*[Receipt.success({"output": 1})] * 4, *FAULTY_RECEIPTS]
        )

    def create_random(self, seed):
        return Random(f"{seed} {next(self.numbers)}")

    def find_snapshots(self, chart, state=(), **keys):
        return [handle.snapshot for handle in self.store.find(chart, state, **keys)]

    def send_event(self, ref, event, data=None):
        [verdict] = self.store.send_many([Event(ref, event, data)])
        assert verdict.code not in ("error", "halted"), verdict
        self.visited_states.update(
            (entry.ref.split("/")[0], *entry.after[-1:]) for entry in verdict.entries
        )
        return verdict

    def create_object(self, random, chart, **data):
        id = f"{chart[0]}{next(self.numbers)}"
        if chart != "session":
            data["session"] = random.choice(
                [None, *[snapshot.id for snapshot in self.find_snapshots("session")] * 2]
            )
        return id if self.send_event(f"{chart}/{id}", "created", data) else None

    def build_payload(self, random, kind):
        fin_object, text = random.choice(["ACME", "BANK"]), f"text {next(self.numbers)}."
        conditions = {
            "holds_while": random.choice([[], [{"metric": "price", "above": 110}]]),
            "invalid_if": random.choice([[], [{"metric": "price", "below": 100}]]),
        }
        operation = random.choice(["add", "add", "remove", "archive"])
        return {
            "judgment": {"fin_object": fin_object, "thesis": text, **conditions},
            "watchlist": {"fin_object": fin_object, "operation": operation},
            "profile_signal": {"field": "risk", "value": text},
            "session_rename": {"title": text},
        }[kind]

    def build_proposal(self, random):
        kind = random.choice(KINDS)
        return {"kind": kind, "user": "ann", "payload": self.build_payload(random, kind)}

    def build_event_data(self, random, target, event):
        if event == "result_produced":
            return {
                "result": 1,
                "candidates": [self.build_proposal(random)][: random.randint(0, 1)],
            }
        if event == "confirmed_with_edits":
            return {"payload": self.build_payload(random, getattr(target.data, "kind", "judgment"))}
        return random.choice(target.chart.events[event].examples or [None])

    @rule(seed=SEEDS)
    def create_random_object(self, seed):
        random = self.create_random(seed)
        chart, data = random.choice(
            [
                ("session", {"user": random.choice(["ann", "ann", "bob"]), "budget": 1000}),
                ("task", {"deadline": random.choice([None, 60])}),
                ("judgment", self.build_payload(random, "judgment")),
                *[("candidate", self.build_proposal(random))] * 2,
            ]
        )
        self.create_object(random, chart, **data)

    @rule(seed=SEEDS, limit=st.sampled_from([None, 1, 2]), auto_start=st.booleans())
    def create_group(self, seed, limit, auto_start):
        random = self.create_random(seed)
        tasks = {}
        for name in random.sample("abcde", random.randint(1, 5)):
            edges = {
                key: [t for t in tasks if random.random() < 0.3] for key in ("requires", "uses")
            }
            tasks[name] = {**edges, "deadline": random.choice([None, None, None, 60, 120])}
        main = random.choice([*tasks])
        plan = {"main": main, "tasks": tasks, "max_concurrency": limit, "auto_start": auto_start}
        if id := self.create_object(random, "task_group", **plan):
            self.plans[id] = tasks

    @rule(seed=SEEDS)
    def send_likely_events(self, seed):
        random = self.create_random(seed)
        for chart in random.choices(
            [*CHARTS, *RECORDS, *["task"] * 5, "judgment", "provider"], k=20
        ):
            if targets := [
                snapshot for snapshot in self.find_snapshots(chart) if snapshot.state.events
            ]:
                target = random.choice(targets)
                events = target.state.events
                [event] = random.choices(events, [1 if e in ENDINGS else 4 for e in events])
                self.send_event(target.ref, event, self.build_event_data(random, target, event))

    @rule(seed=SEEDS)
    def send_any_events_and_erase(self, seed):
        random = self.create_random(seed)
        everything = [snapshot for chart in CHARTS for snapshot in self.find_snapshots(chart)]
        *targets, last = random.choices(everything, k=5)
        for target in targets:
            event = random.choice([*target.chart.events])
            self.send_event(target.ref, event, self.build_event_data(random, target, event))
        if random.random() < 0.5:
            self.store.erase(last.ref)

    @rule(seconds=st.sampled_from([1, 60, 300, 7 * 86400]), drain=st.booleans())
    def advance_clock(self, seconds, drain):
        self.clock.advance(timedelta(seconds=seconds))
        if drain:
            self.store.drain()

    @invariant()
    def nothing_halts_and_final_states_absorb(self):
        for snapshot in (
            snapshot for chart in (*CHARTS, *RECORDS) for snapshot in self.find_snapshots(chart)
        ):
            assert not snapshot.halted
            if snapshot.state.final or snapshot.ref in self.ended:
                assert self.ended.setdefault(snapshot.ref, snapshot.state) == snapshot.state

    @invariant()
    def sessions_keep_their_budget_default_and_closure(self):
        for session in self.find_snapshots("session"):
            live = self.find_snapshots("task", "LIVE", session=session.id)
            if session.erased:
                assert not live and not self.find_snapshots(
                    "task_group", "OPEN", session=session.id
                )
                assert not self.find_snapshots("candidate", "PENDING", session=session.id)
            else:
                assert session.data.tokens <= session.data.budget
                assert not (live and "ARCHIVED" in session.state)
                assert "LISTED" in self.store.get("session", f"{session.data.user}.default").state

    @invariant()
    def groups_agree_with_their_tasks_and_plans(self):
        for group in self.find_snapshots("task_group"):
            plan = self.plans[group.id]
            tasks = {name: self.store.get("task", f"{group.id}.{name}").snapshot for name in plan}
            live = {name for name, task in tasks.items() if "LIVE" in task.state}
            running = {name for name in live if "STARTED" in tasks[name].state}
            incomplete = {name for name in {*plan} - live if "COMPLETED" not in tasks[name].state}
            assert ("UNDER_WAY" in group.state) == bool(live)
            assert len(running) <= (group.data.max_concurrency or len(plan))
            if live:
                impaired = incomplete or any(
                    t.data.degraded and "CREATED" not in t.state for t in tasks.values()
                )
                assert ("PARTIALLY_DEGRADED" in group.state) == bool(impaired)
            if group.data.auto_start and len(running) != group.data.max_concurrency:
                assert all(tasks[name].data.waits_for for name in live - running)
            for name in live:
                assert not incomplete & {*plan[name]["requires"]}
            for name in running:
                assert not live & {*plan[name]["requires"], *plan[name]["uses"]}
                assert "DEGRADED" in tasks[name].state or not incomplete & {*plan[name]["uses"]}
            if "MERGED" not in group.state:
                assert not any(
                    self.find_snapshots("candidate", task=task.id) for task in tasks.values()
                )
                # With `auto_start`, an overdue timer may end the group in the query's view.
                assert group.data.auto_start or not self.store.get(group.ref).ask(visible_output)

    @invariant()
    def judgments_follow_their_candidates_and_chains(self):
        for candidate in self.find_snapshots("candidate", kind="judgment"):
            state = self.store.get("judgment", candidate.id).state
            assert ("CANDIDATE" in state) == ("PENDING" in candidate.state)
            assert ("REJECTED" in state) == (str(candidate.state) in ("REJECTED", "EXPIRED"))
        for judgment in self.store.find("judgment", "KEPT"):
            chain = judgment.ask(review_chain)
            assert [snapshot.data.successor for snapshot in chain] == [e.id for e in chain[1:]] + [
                None
            ]
            assert not any("CURRENT" in snapshot.state for snapshot in chain[:-1])

    @invariant()
    def the_pool_is_on_its_best_tier(self):
        if not (pool := self.store.get("provider_pool/p").snapshot).erased:
            usable = {
                snapshot.id
                for snapshot in self.find_snapshots("provider", "USABLE")
                if not snapshot.erased
            }
            tiers = [tier for tier in TIERS if usable & {*pool.data.tiers[tier]}]
            assert [*tiers, "EXPLANATION_ONLY"][0] in pool.state

    @invariant()
    def what_is_discarded_leaves_no_copy(self):
        for snapshot in (
            *self.find_snapshots("candidate", "PENDING"),
            *self.find_snapshots("judgment", "KEPT"),
        ):
            self.texts.setdefault(snapshot.ref, re.findall(r"text \d+\.", str(snapshot.data)))
        discarded = self.find_snapshots("candidate", ["REJECTED", "EXPIRED"]) + self.find_snapshots(
            "judgment", "DELETED"
        )
        if texts := [text for snapshot in discarded for text in self.texts.pop(snapshot.ref, ())]:
            stored = str(
                [self.store.log(), self.store.effects(), *map(self.find_snapshots, CHARTS)]
            )
            assert not [text for text in texts if text in stored]

    def teardown(self):
        """Whatever has happened, every open group reaches its merge, by itself or by a host."""
        with self.store as store:
            for _ in range(30):  # for retries and timeouts, task after task
                if any(group.data.auto_start for group in store.find("task_group", "OPEN")):
                    self.clock.advance(timedelta(minutes=5))
                    store.drain()
            assert not any(group.data.auto_start for group in store.find("task_group", "OPEN"))
            store.drain()
            for task in store.find("task", "STARTED"):
                self.send_event(task.ref, "result_produced", {"result": 1})
            for group in store.find("task_group", "OPEN"):
                while ids := group.ask(startable_tasks):
                    assert all(self.send_event(f"task/{id}", "started") for id in ids)
                    assert all(
                        self.send_event(f"task/{id}", "result_produced", {"result": 1})
                        for id in ids
                    )
                assert self.send_event(group.ref, "merge_committed", {"output": 1})
            store.drain()
            assert store.verify().differences == []
            for entry in store.log():
                if entry.after[-1:] == ("DELETED",) and entry.before != entry.after:
                    assert entry.event == "deleted" and (entry.actor, entry.cause) == ("user", None)


@pytest.mark.parametrize(
    ("on_disk", "examples"), [(False, 60), (True, 4)], ids=["memory", "sqlite"]
)
def test_no_run_of_events_breaks_a_rule_or_leaves_a_group_stuck(on_disk, examples, tmp_path):
    visited_states, files = set(), (tmp_path / f"{number}.db" for number in count())

    run_state_machine_as_test(
        lambda: Assistant(next(files) if on_disk else None, visited_states),
        settings=settings(max_examples=examples, stateful_step_count=40, phases=[Phase.generate]),
    )

    deep_states = {("session", "SNAPSHOTTED"), ("judgment", "TRIGGERED"), ("judgment", "UPDATED")}
    assert ("task_group", "MERGED") in visited_states and (on_disk or deep_states <= visited_states)
