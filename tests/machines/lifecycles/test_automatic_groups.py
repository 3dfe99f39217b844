"""Tasks and groups with `auto_start`, which handlers run."""

from datetime import timedelta

import pytest

from phaseline.machines import Receipt
from phaseline.machines.lifecycles import Output, evidence_packets, visible_output
from phaseline.persistence import Handler

PROPOSAL = {"kind": "watchlist", "user": "ann", "payload": {"fin_object": "ACME"}}
TASKS = {"quotes": {"input": "ACME"}, "news": {}}
TASKS["report"] = {"requires": ["quotes"], "uses": ["news"]}
MEMORY_ONLY = pytest.mark.parametrize("database", [None])


class FakeHandlers:
    """Records each effect's data. `receipts` has answers by task name or effect name."""

    def __init__(self):
        self.calls, self.receipts = [], {}

    def __call__(self, effect):
        key = effect.data["name"] if effect.name == "run_task" else effect.name
        self.calls.append((key, effect.data))
        default = {"output": "merged"} if key == "merge_results" else {"result": f"{key} result"}
        return self.receipts.get(key, Receipt.success(default))

    def get_calls(self, key):
        return [data for call_key, data in self.calls if call_key == key]


@pytest.fixture
def handlers():
    return FakeHandlers()


@pytest.fixture
def store(open_store, handlers):
    names = ("run_task", "merge_results", "cancel_task", "show_output")
    store = open_store(handlers=dict.fromkeys(names, handlers))
    yield store
    assert store.verify().differences == []


def create_group(store, tasks=TASKS, **options):
    plan = {"main": [*tasks][-1], "tasks": tasks, "auto_start": True}
    return store.create("task_group", "g", plan | options)


def find_running_ids(store):
    return [task.id for task in store.find("task", "STARTED")]


def resolve_job(store, ref, receipt):
    job = next(effect for effect in store.effects(ref) if effect.name != "cancel_task")
    return store.resolve(job.id, receipt)


def test_handlers_get_inputs_and_results_and_the_group_merges(store, session, handlers):
    handlers.receipts["report"] = Receipt.success({"result": "R", "candidates": [PROPOSAL]})
    group = create_group(store, session="s", input="Will margins recover?", notify=True)

    assert store.drain().unhandled == []

    assert handlers.get_calls("quotes")[0]["input"] == "ACME"
    results = {"news": "news result", "quotes": "quotes result"}
    common = {"group": "g", "session": "s", "lang": "en", "input": "Will margins recover?"}
    common |= {"gaps": [], "extra": {}}
    task_keys = {"task": "g.report", "name": "report", "fin_object": None, "due": None}
    assert handlers.get_calls("report") == [common | task_keys | {"results": results}]
    assert handlers.get_calls("merge_results") == [
        common | {"main": "report", "results": results | {"report": "R"}}
    ]
    output = Output("full", "merged", [], None)
    assert group.ask(visible_output) == output
    assert handlers.get_calls("show_output") == [{"group": "g", "session": "s", **vars(output)}]
    assert [candidate.id for candidate in store.find("candidate")] == ["g.report.c1"]
    assert not handlers.get_calls("cancel_task") and not store.log(rejected=True)


@MEMORY_ONLY
def test_a_group_without_auto_start_emits_nothing(store):
    group = create_group(store, {"a": {}}, auto_start=False)

    assert store.get("task/g.a").send("started")
    assert store.get("task/g.a").send("result_produced", {"result": 1})

    assert "ALL_COMPLETED" in group.state and store.effects() == []


def test_tasks_start_as_slots_become_free(store):
    create_group(store, {"a": {}, "b": {"requires": "a"}, "c": {}, "d": {}}, max_concurrency=2)
    assert find_running_ids(store) == ["g.a", "g.c"]

    resolve_job(store, "task/g.a", Receipt.success({"result": 1}))
    assert find_running_ids(store) == ["g.b", "g.c"]

    store.get("task/g.c").send("cancelled")
    assert find_running_ids(store) == ["g.b", "g.d"]


def test_a_receipt_with_gaps_degrades_its_task_and_records_its_evidence(store, handlers):
    evidence = [{"id": "ratio", "depends_on": "10-K"}, {"id": "10-K", "page": 3}]
    report = {"result": 1, "gaps": ["no filings", "no news"], "evidence": evidence}
    handlers.receipts["t"] = Receipt.success(report)
    task = store.create("task", "t", {"auto_start": True})

    store.drain()

    assert task.ask(visible_output) == Output("partial", 1, ["no filings", "no news"], None)
    assert "DEGRADED" in [entry.after[-1] for entry in task.history()]
    assert [packet.id for packet in task.ask(evidence_packets)] == ["10-K", "ratio"]


@MEMORY_ONLY
def test_a_task_runs_degraded_without_an_input_that_failed(store, handlers):
    handlers.receipts["news"] = Receipt.failure("the feed is down", final=True)
    group = create_group(store)

    store.drain()

    [job] = handlers.get_calls("report")
    assert (list(job["results"]), job["gaps"]) == (["quotes"], ["news did not complete"])
    assert group.ask(visible_output) == Output("partial", "merged", job["gaps"], None)


def test_a_failed_group_shows_its_root_cause_with_no_merge(store, handlers, advance_clock):
    handlers.receipts["quotes"] = Receipt.failure("the feed timed out")
    group = create_group(store, notify=True)

    for _ in range(4):
        assert group.ask(visible_output) is None
        store.drain()
        advance_clock(seconds=10)

    output = group.ask(visible_output)
    assert (output.outcome, output.result) == ("failed", None)
    assert output.explanation.endswith("Cause in quotes: the feed timed out.")
    assert (len(handlers.get_calls("quotes")), handlers.get_calls("merge_results")) == (4, [])
    assert handlers.get_calls("show_output")[0]["explanation"] == output.explanation


@MEMORY_ONLY
@pytest.mark.parametrize(
    ("report", "error"),
    [
        (None, "result"),
        ({"result": " "}, "empty text"),
        ({"result": 1, "gap": "x"}, "gaps"),
        ({"result": float("nan")}, "NaN"),
        ({"result": 1, "candidates": {"kind": "watchlist", "payload": {}}}, "candidates.0"),
        ({"result": 1, "evidence": {"depends_on": "x"}}, "no evidence packet 'x'"),
        ({"result": 1, "evidence": [{"id": a, "depends_on": b} for a, b in ("xy", "yx")]}, "cycle"),
    ],
)
def test_an_invalid_report_fails_its_task_with_the_cause(report, error, store, handlers):
    handlers.receipts["t"] = Receipt.success(report)
    task = store.create("task", "t", {"auto_start": True})

    store.drain()

    assert "FAILED" in task.state and error in task.data.explanation


@MEMORY_ONLY
@pytest.mark.parametrize(
    ("receipt", "cause"),
    [
        (Receipt.failure("the model is down", final=True), "the model is down"),
        (Receipt.success({"answer": 1}), "invalid"),
        (Receipt.unknown(), "interrupted"),
    ],
)
def test_a_merge_that_fails_ends_the_group_with_an_explanation(
    receipt, cause, store, handlers, advance_clock
):
    handlers.receipts["merge_results"] = receipt
    group = create_group(store)

    store.drain()
    advance_clock(minutes=5)

    output = group.ask(visible_output)
    assert output.outcome == "failed" and cause in output.explanation
    assert len(handlers.get_calls("merge_results")) == 1


def test_cancelling_signals_running_tasks_drops_queued_jobs_and_ignores_late_receipts(
    store, handlers
):
    handlers.receipts["news"] = Receipt.unknown()
    group = create_group(store, {"news": {}, "quotes": {"uses": "news"}}, max_concurrency=1)
    store.drain()
    queued_task = store.create("task", "queued", {"auto_start": True})

    group.send("cancelled")
    queued_task.send("cancelled")
    store.drain()
    resolve_job(store, "task/g.news", Receipt.success({"result": "late"}))

    assert {"task": "g.news"} in handlers.get_calls("cancel_task")
    assert {key for key, _ in handlers.calls} == {"news", "cancel_task"}
    assert store.get("task/g.news").data.result is None


@MEMORY_ONLY
def test_a_missed_deadline_signals_the_running_handler_and_starts_the_next_task(
    store, handlers, advance_clock
):
    handlers.receipts["slow"] = Receipt.unknown()
    group = create_group(store, {"slow": {"deadline": 60}, "report": {"uses": "slow"}})
    store.drain()

    advance_clock(seconds=60)
    store.drain()

    assert handlers.get_calls("cancel_task") == [{"task": "g.slow"}]
    assert group.data.outcome == "partial"


@MEMORY_ONLY
def test_an_unknown_job_can_be_resolved_until_its_timeout_and_is_never_repeated(
    store, handlers, advance_clock
):
    handlers.receipts = dict.fromkeys("ab", Receipt.unknown("Traceback"))
    resolved, abandoned = (store.create("task", name, {"auto_start": True}) for name in "ab")
    store.drain()

    advance_clock(minutes=4)
    resolve_job(store, resolved.ref, Receipt.success({"result": 1}))
    assert abandoned.ask(visible_output) is None
    advance_clock(minutes=1)
    store.drain()

    assert "COMPLETED" in resolved.state
    assert "outcome is unknown" in abandoned.ask(visible_output).explanation
    assert [len(handlers.get_calls(name)) for name in "ab"] == [1, 1]


@MEMORY_ONLY
def test_an_unknown_job_of_an_idempotent_handler_is_repeated_with_no_timeout(
    open_store, handlers, clock
):
    def run_slowly(effect):
        if effect.attempts == 1:
            raise ConnectionError
        clock.advance(timedelta(minutes=10))
        return handlers(effect)

    store = open_store(handlers={"run_task": Handler(run_slowly, idempotent=True)})
    task = store.create("task", "t", {"auto_start": True})

    store.drain()
    clock.advance(timedelta(seconds=2))
    store.drain()

    assert task.data.result == "t result"


@pytest.mark.parametrize("key", ["report", "merge_results"])
def test_a_dropped_job_fails_without_a_retry(key, store, session, handlers):
    handlers.receipts[key] = Receipt.dropped("obsolete")
    group = create_group(store, session="s")

    store.drain()

    output = group.ask(visible_output)
    assert output.outcome == "failed" and "obsolete" in output.explanation
    assert len(handlers.get_calls(key)) == 1
    assert session.send("archived")


@pytest.mark.parametrize("key", ["report", "merge_results"])
@pytest.mark.parametrize(
    "receipt",
    [
        Receipt.failure("503", data={"provider_call": "c"}),
        Receipt.failure("503", final=True, data={"provider_call": "c"}),
        Receipt.success({"provider_call": "c"}),
    ],
    ids=["retried", "final", "invalid_success"],
)
def test_a_failed_attempt_is_found_by_its_provider_call(key, receipt, store, handlers):
    handlers.receipts[key] = receipt
    create_group(store)

    store.drain()

    expected_ref = "task/g.report" if key == "report" else "task_group/g"
    assert expected_ref in {entry.ref for entry in store.log(provider_call="c")}


@pytest.mark.parametrize(
    ("evidence", "expected_ids"),
    [([{"id": "10-K"}], ["10-K"]), ([{"id": "x", "depends_on": ["y"]}], []), (7, [])],
)
def test_a_final_failure_records_its_valid_evidence(evidence, expected_ids, store, handlers):
    handlers.receipts["report"] = Receipt.failure("503", final=True, data={"evidence": evidence})
    create_group(store)

    store.drain()

    task = store.get("task/g.report")
    assert "FAILED" in task.state
    assert [packet.id for packet in task.ask(evidence_packets)] == expected_ids
