import pytest

from phaseline.machines import Rejected
from phaseline.machines.lifecycles import Output, predecessors, startable_tasks, visible_output

PROPOSAL = {"kind": "watchlist", "user": "ann", "payload": {"fin_object": "ACME"}}


@pytest.fixture
def task(store):
    return store.create("task", "t")


@pytest.fixture
def create_group(store):
    """Return a function that creates task_group/g, with its last task as the main one."""

    def create_group(max_concurrency=None, session=None, **tasks):
        data = {"main": [*tasks][-1], "tasks": tasks, "max_concurrency": max_concurrency}
        group = store.create("task_group", "g", {**data, "session": session})
        return group, *(store.get("task", f"g.{name}") for name in tasks)

    return create_group


def complete_task(task, **data):
    task.send("started").raise_if_rejected()
    return task.send("result_produced", {"result": task.id, **data})


def test_a_degraded_task_completes_flagged_with_its_gaps(task):
    task.send("started")
    for gap in ("no news", "no filings", "no news"):
        task.send("evidence_missing", {"gap": gap})
    assert task.ask(visible_output) is None

    task.send("result_produced", {"result": {"answer": 42}})

    gaps = ["no news", "no filings"]
    assert task.ask(visible_output) == Output("partial", {"answer": 42}, gaps, None)


@pytest.mark.parametrize(
    ("data", "explanation"),
    [
        ({"explanation": "The market is closed."}, "The market is closed."),
        ({"explanation": " ", "cause": "no quotes."}, "This could not be answered: no quotes."),
        (None, "This could not be answered: no cause was reported."),
    ],
)
def test_a_failed_task_always_has_an_explanation(data, explanation, task):
    task.send("failed", data)

    assert task.ask(visible_output) == Output("failed", None, [], explanation)


def test_a_deadline_runs_from_creation_and_needs_no_worker(store, advance_clock):
    task = store.create("task", "t", {"deadline": 60})
    advance_clock(seconds=59)
    assert task.send("started")
    advance_clock(seconds=1)

    assert task.send("result_produced", {"result": 1}).code == "final_state"
    assert "not finished in time" in task.ask(visible_output).explanation


def test_only_a_task_that_had_started_is_signalled_to_stop(store, task):
    store.create("task", "idle").send("cancelled")
    task.send("started")

    task.send("cancelled")

    assert [(e.name, e.data) for e in store.effects()] == [("cancel_task", {"task": "t"})]


def test_a_cancelled_tasks_evidence_is_kept_but_never_shown(task):
    task.send("started")
    task.send("evidence_recorded", {"source": "filings", "pages": [3]})

    task.send("cancelled")

    assert task.history()[2].data == {"source": "filings", "pages": [3]}
    assert task.ask(visible_output) is None


def test_a_task_with_no_group_publishes_its_candidates_as_it_completes(store, task):
    verdict = complete_task(task, candidates=[PROPOSAL])

    assert "candidate/t.c1" in [entry.ref for entry in verdict.entries]
    assert [c.id for c in store.find("candidate", "PENDING", task="t")] == ["t.c1"]


def test_a_bad_candidate_is_refused_while_it_can_be_corrected(create_group):
    _, a = create_group(a={})

    verdict = complete_task(a, candidates=[PROPOSAL, {**PROPOSAL, "payload": {"fin_obj": "ACME"}}])

    assert (verdict.code, verdict.reason[:12]) == ("invalid_data", "candidates.1")
    assert "EXECUTING" in a.state


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"main": "b", "tasks": {"a": {}}}, "main: the plan has no task 'b'"),
        ({"main": "a", "tasks": {}}, "main: the plan has no task 'a'"),
        ({"main": "news", "tasks": {"news": {"uses": ["new"]}}}, "no task 'new'.*news"),
        ({"main": "a", "tasks": {"a": {"requires": ["a"]}}}, "cycle: a waits for a"),
        ({"main": "a", "tasks": {"a": {"uses": ["b"]}, "b": {"requires": ["a"]}}}, "cycle"),
        ({"main": "a", "tasks": {"a": {"require": ["b"]}}}, "require"),
        ({"main": "a", "tasks": {"a": {}}, "max_concurrency": 0}, "max_concurrency"),
        ({"main": "a", "tasks": {"a": {}, "taken": {}}}, "task/g.taken.*exists already"),
    ],
)
def test_an_invalid_plan_stores_nothing_but_its_rejection(data, cause, store):
    taken = store.create("task", "g.taken")

    with pytest.raises(Rejected, match=cause):
        store.create("task_group", "g", data)

    assert (store.find("task"), store.find("task_group")) == ([taken], [])
    assert [entry.kind for entry in store.log()] == ["created", "transition_rejected"]


def test_a_task_cannot_join_a_group_by_itself(store, create_group):
    create_group(a={})

    with pytest.raises(Rejected, match="only a group"):
        store.create("task", "g.b", {"place": {"group": "g"}})


def test_a_task_waits_for_its_predecessors_and_for_a_slot(create_group):
    group, a, b, c, d = create_group(2, a={}, b={}, c={}, d={"requires": ["a"], "uses": ["b"]})
    assert group.ask(startable_tasks) == ["g.a", "g.b"]
    assert "It waits for a, b." in d.send("started").reason

    assert a.send("started") and b.send("started")
    assert group.ask(startable_tasks) == []
    assert "has_free_slot" in c.send("started").reason

    for task in (a, b):
        task.send("result_produced", {"result": task.id})
    assert group.ask(startable_tasks) == ["g.c", "g.d"]
    inputs = d.ask(predecessors)
    assert {name: snapshot.data.result for name, snapshot in inputs.items()} == {
        "a": "g.a",
        "b": "g.b",
    }


def test_a_group_follows_its_tasks_in_the_same_commit(create_group):
    _, a, b = create_group(a={}, b={})
    verdicts = [
        a.send("started"),
        a.send("evidence_missing"),
        a.send("result_produced", {"result": 1}),
        b.send("cancelled"),
    ]

    assert [(v.entries[1].ref, v.entries[1].after[-1]) for v in verdicts] == [
        ("task_group/g", state)
        for state in ("RUNNING", "PARTIALLY_DEGRADED", "PARTIALLY_DEGRADED", "ALL_COMPLETED")
    ]


@pytest.mark.parametrize("end", ["failed", "cancelled"])
def test_a_loss_fails_what_requires_it_degrades_what_uses_it_and_blocks_no_other(end, create_group):
    group, a, b, c, free, user = create_group(
        a={}, b={"requires": ["a"]}, c={"requires": ["b"]}, free={}, user={"uses": ["a", "c"]}
    )

    assert a.send(end).rejections == []

    assert "it requires a" in b.data.explanation and "it requires b" in c.data.explanation
    assert "PARTIALLY_DEGRADED" in group.state
    assert group.ask(startable_tasks) == ["g.free", "g.user"]
    assert free.send("started") and "EXECUTING" in free.state
    assert user.send("started") and "DEGRADED" in user.state
    assert user.data.gaps == ["a did not complete", "c did not complete"]


@pytest.mark.parametrize("needs", [{}, {"uses": ["a"]}])
def test_a_missed_deadline_frees_the_slot_and_what_waited_even_with_no_worker(
    needs, create_group, advance_clock
):
    group, a, b = create_group(1, a={"deadline": 60}, b=needs)
    a.send("started")

    advance_clock(seconds=60)

    assert group.ask(startable_tasks) == ["g.b"]
    assert b.send("started")


@pytest.mark.parametrize(
    ("lost", "outcome", "gaps"),
    [
        ("", "full", []),
        ("a", "partial", ["a did not complete"]),
        ("b", "failed", ["b did not complete"]),
    ],
)
def test_only_the_merged_output_is_shown(lost, outcome, gaps, create_group):
    group, *tasks = create_group(a={}, b={})
    for task in tasks:
        task.send("failed", {"explanation": "No data."}) if task.id[2] == lost else complete_task(
            task
        )
    assert [work.ask(visible_output) for work in (group, *tasks)] == [None] * 3

    group.send("merge_committed", {"output": "merged"})

    explanation = "No data." if outcome == "failed" else None
    assert group.ask(visible_output) == Output(outcome, "merged", gaps, explanation)
    assert group.data.outcome == outcome


def test_a_groups_candidates_wait_for_the_merge(store, session, create_group):
    group, a = create_group(session="s", a={})
    complete_task(a, candidates=[PROPOSAL])
    assert store.find("candidate") == []
    assert "has_no_open_group" in session.send("archived").reason

    group.send("merge_committed", {"output": "merged"})

    assert [c.id for c in store.find("candidate", "PENDING", session="s")] == ["g.a.c1"]


def test_cancelling_a_group_stops_the_rest_and_keeps_finished_results(store, create_group):
    group, finished, running, waiting = create_group(a={}, b={}, c={"requires": ["b"]})
    complete_task(finished, candidates=[PROPOSAL])
    running.send("started")

    assert group.send("cancelled").rejections == []

    assert "CANCELLED" in running.state and "CANCELLED" in waiting.state
    assert [effect.owner for effect in store.effects(name="cancel_task")] == [running.ref]
    assert finished.data.result == "g.a"
    assert (group.ask(visible_output), finished.ask(visible_output)) == (None, None)
    assert store.find("candidate") == []


def test_erasing_a_live_task_does_not_leave_its_group_waiting(store, create_group):
    group, a, b = create_group(1, a={}, b={"uses": ["a"]})
    a.send("started")

    store.erase(a.ref)

    assert complete_task(b)
    assert group.send("merge_committed", {"output": "merged"})


def test_missed_deadlines_reach_the_group_with_no_worker(create_group, advance_clock):
    group, a, b, c = create_group(None, a={"deadline": 60}, b={"uses": ["a"]}, c={"deadline": 120})

    advance_clock(seconds=60)
    assert sorted(group.ask(startable_tasks)) == [b.id, c.id]
    b.send("started")
    b.send("result_produced", {"result": 1})
    advance_clock(seconds=60)

    assert group.send("merge_committed", {"output": 1})
    assert a.state == c.state == "FAILED"


@pytest.mark.parametrize("blank", ["", " \n", None])
def test_a_result_or_output_cannot_be_blank(blank, create_group):
    group, a = create_group(a={})

    assert complete_task(a, result=blank).code == "invalid_data"
    assert a.send("result_produced", {"result": []})
    assert group.send("merge_committed", {"output": blank}).code == "invalid_data"


def test_a_failed_group_shows_its_root_causes_and_needs_no_output(create_group):
    group, quotes, filings, _, news, _ = create_group(
        quotes={},
        filings={},
        chart={"requires": ["quotes"]},
        news={},
        report={"requires": ["chart", "filings"], "uses": ["news"]},
    )
    quotes.send("failed", {"explanation": "The quote feed timed out."})
    filings.send("cancelled")
    news.send("failed", {"cause": "not a cause of the main task's failure"})

    assert group.send("merge_committed", {"output": None})

    output = group.ask(visible_output)
    assert (output.outcome, output.result) == ("failed", None)
    assert output.explanation == (
        "This could not be answered: it requires chart, which did not complete. "
        "Cause in filings: it was cancelled. Cause in quotes: The quote feed timed out."
    )


def test_explanations_are_in_the_language_of_the_session(store, create_group):
    store.create("session", "s", {"lang": "zh-CN"})
    group, a, _ = create_group(session="s", a={}, b={"requires": ["a"]})
    english_task = store.create("task", "en", {"session": "s", "lang": "en"})
    chinese_task = store.create("task", "zh", {"session": "s"})

    a.send("failed", {"cause": "行情源超时。"})
    group.send("merge_committed", {"output": None})
    for task in (english_task, chinese_task):
        task.send("failed")

    explanation = "本次无法回答：所依赖的 a 未完成。a 的原因：行情源超时。"
    assert group.ask(visible_output) == Output(
        "failed", None, ["a 未完成", "b 未完成"], explanation
    )
    assert english_task.data.explanation.startswith("This could not be answered")
    assert chinese_task.data.explanation == "本次无法回答：未报告原因。"
