"""The bounded worlds in which the lifecycle charts are checked."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from ..engine import Event, Receipt
from ..worlds import World
from . import world_assertions as assertions
from .examples import JUDGMENT_EXAMPLE


def _build_world(name: str, *inputs: Any, ignore: Sequence[str] = (), **options: Any) -> World:
    """Return a world with the shared assertions. Effects succeed at once unless in `late`."""
    options = {"late": {}, **options}
    return World(name, inputs=inputs, promises=assertions.ASSERTIONS, ignore=ignore, **options)


def _list_events(ref: str, *names: str) -> list[Event]:
    return [Event(ref, name) for name in names]


def _build_proposal(kind: str, **payload: Any) -> dict[str, Any]:
    return {"kind": kind, "user": "ann", "payload": payload}


def _build_creation(ref: str, data: Mapping[str, Any], **overrides: Any) -> Event:
    return Event(ref, "created", {**data, **overrides})


def _build_watchlist_world(user: str) -> World:
    setup = [
        _build_creation(
            f"candidate/{operation}",
            _build_proposal("watchlist", fin_object="main", operation=operation),
            user=user,
        )
        for operation in ("add", "remove", "archive")
    ]
    inputs = ("watchlist", Event("candidate", "confirmed"), Event("fin_object", "archived"))
    return _build_world("a Fin Object is added, removed and archived", *inputs, setup=setup)


_SNAPSHOTS = ["session.snapshots", "session.snapshot_count"]
_READINGS = ["judgment.readings", "fin_object.readings"]  # no rule of these worlds reads them
_JUDGMENT = _build_proposal("judgment", **JUDGMENT_EXAMPLE)
_DECISIONS = _list_events("candidate", "confirmed", "rejected")
_SESSION_CHANGES = _list_events("session", "archived", "resumed", "deleted")
_PLAN = {"main": "c", "tasks": {"a": {}, "b": {}, "c": {"requires": ["a"], "uses": ["b"]}}}
_CHAIN = {"main": "c", "tasks": {"a": {}, "b": {"requires": ["a"]}, "c": {"requires": ["b"]}}}
_PAIR = {"main": "b", "tasks": {"a": {}, "b": {"uses": ["a"]}}}
_WORK = [
    *_list_events("task", "started", "failed"),
    Event("task", "result_produced", {"result": 1}),
]
_MERGE = Event("task_group", "merge_committed")
_OUTDATED_FINDING = {"observed_at": "2020-01-01T00:00:00Z"}

_BUDGET_CHANGES = [Event("session/main", "budget_changed", {"budget": n}) for n in (700, 1300)]
_SWAPPED_TIERS = {"primary": "spare", "backup": "live"}

_FAILED = Receipt.failure("down", final=True)
_FAULTS = [Receipt.failure("down"), Receipt.unknown(), Receipt.dropped("obsolete")]
_RESULT = Receipt.success({"result": 1})
_OUTPUT = Receipt.success({"output": 1})
_RUN_RECEIPTS = [_RESULT, Receipt.success({"result": 1, "gaps": ["news"]}), Receipt.success()]
_RUN_RECEIPTS += _FAULTS
_FULL_REPORT = {"result": 1, "candidates": [_JUDGMENT], "evidence": [{"id": "10-K"}]}
_COMPRESSION_RECEIPTS = [
    Receipt.success({"tokens": 200, "anchors": []}),
    Receipt.success(),
    *_FAULTS,
]
_PROBE_RECEIPTS = [
    Receipt.success(),
    Receipt.success({"impaired": True}),
    Receipt.failure("401", final=True, data={"auth_rejected": True}),
    *_FAULTS,
]

WORLDS: Mapping[str, Sequence[World]] = {
    "session": [
        _build_world("a context that fills up", "session/main", ignore=_SNAPSHOTS, timers=(),
                     within=assertions.has_at_most_two_held_messages,
                     goals=[assertions.has_no_held_message]),
        _build_world("compression by a handler",
                     *_list_events("session/main", "message_added", "focus_changed"),
                     late={"compress_context": _COMPRESSION_RECEIPTS}, backlog=1, ignore=_SNAPSHOTS,
                     within=assertions.has_at_most_two_held_messages, timer_races=False),
        _build_world("a budget that changes",
                     *_list_events("session/main", "message_added", "snapshot_committed"),
                     Event("session/main", "resumed"), *_BUDGET_CHANGES,
                     ignore=_SNAPSHOTS, timers=(), within=assertions.has_at_most_two_held_messages,
                     goals=[assertions.has_no_held_message]),
        _build_world("a candidate and its judgment", *_SESSION_CHANGES, "candidate",
                     *_list_events("judgment", "confirmed", "superseded", "deleted"),
                     Event("fin_object", "market_observed"), ignore=_READINGS,
                     setup=[_build_creation("candidate/c", _JUDGMENT, session="main")]),
        _build_world("live work and a watchlist", *_SESSION_CHANGES, *_WORK, *_DECISIONS, _MERGE,
                     _build_creation("task/t", {"session": "main"}),
                     setup=[_build_creation("task_group/g", {"main": "a", "tasks": {"a": {}}},
                                            session="main"),
                            _build_creation("candidate/c",
                                            _build_proposal("watchlist", fin_object="ACME"),
                                            session="main")]),
    ],
    "task": [
        _build_world("a task with a deadline", "task", *_DECISIONS, data={"deadline": "PT1H"}),
        _build_world("tasks that wait for others", *_WORK,
                     setup=[_build_creation("task_group/g", _PLAN)]),
        _build_world("a task that a handler runs", Event("task", "cancelled"), *_DECISIONS,
                     data={"auto_start": True, "deadline": "PT1H"},
                     late={"run_task": [*_RUN_RECEIPTS, Receipt.success(_FULL_REPORT)]}),
    ],
    "task_group": [
        _build_world("three dependent tasks", *_WORK, "task_group",
                     *_list_events("task", "cancelled", "evidence_missing"), data=_PLAN),
        _build_world("one task at a time", *_WORK, _MERGE, data={**_PLAN, "max_concurrency": 1},
                     goals=[assertions.is_merged]),
        _build_world("a chain of tasks", *_WORK, _MERGE,
                     *_list_events("task", "cancelled", "evidence_missing"), data=_CHAIN,
                     goals=[assertions.is_merged]),
        _build_world("two deadlines", *_WORK, _MERGE, goals=[assertions.is_merged],
                     data={"main": "b", "tasks": {"a": {"deadline": 60},
                                                  "b": {"uses": ["a"], "deadline": 120}}}),
        _build_world("handlers run three tasks, one at a time", Event("task", "cancelled"),
                     data={**_PLAN, "auto_start": True, "max_concurrency": 1},
                     late={"run_task": [_RESULT, _FAILED], "merge_results": [_OUTPUT]},
                     goals=[assertions.is_merged]),
        _build_world("handlers fail, and the user cancels", Event("task_group", "cancelled"),
                     data={**_PAIR, "auto_start": True, "notify": True}, timer_races=False,
                     late={"run_task": _RUN_RECEIPTS,
                           "merge_results": [_OUTPUT, Receipt.success(), *_FAULTS]}),
    ],
    "candidate": [
        _build_world("a judgment is proposed", "candidate", "judgment", "fin_object",
                     Event("candidate", "confirmed", actor="ai"),
                     ignore=_READINGS,
                     within=assertions.has_at_most_two_versions),
        _build_world("a title is proposed", *_DECISIONS,
                     *_list_events("session/s", "archived", "resumed", "renamed", "deleted"),
                     setup=[_build_creation("session/s", {"user": "ann"}),
                            _build_creation("candidate/c",
                                            _build_proposal("session_rename", title="Banks"),
                                            session="s", expires_after=60)]),
    ],
    "judgment": [
        _build_world("a monitored judgment", "judgment", "fin_object",
                     Event("judgment", "deleted", actor="ai"), ignore=_READINGS,
                     within=assertions.has_at_most_two_versions),
        _build_world("signals that fail", Event("judgment", "market_observed"),
                     *_list_events("judgment", "reviewed_unchanged", "superseded"),
                     setup=[Event("judgment/main", "confirmed")], ignore=_READINGS, backlog=1,
                     late={"judgment_signal": [Receipt.success(), *_FAULTS]}),
        _build_world("a judgment with no condition", "judgment", data={"thesis": "Margins recover"},
                     ignore=_READINGS,
                     within=assertions.has_at_most_two_versions),
    ],
    "provider": [
        _build_world("probes, calls and an operator", "provider",
                     Event("provider", "probe_succeeded", _OUTDATED_FINDING), timedelta(minutes=3),
                     ignore=["provider.configured_at"], distinguish=assertions.was_reconfigured,
                     goals=[assertions.is_ready],
                     ordered=["probe_succeeded", "call_succeeded", "probe_failed", "call_failed"],
                     # These two rules apply only with provider_chart(failures=1).
                     spare=["READY: probe_failed", "READY: call_failed"]),
        _build_world("probes by a handler",
                     *_list_events("provider", "config_changed", "disabled", "enabled"),
                     data={"probe_interval": 60}, late={"probe_provider": _PROBE_RECEIPTS},
                     backlog=1, timers=["probe_due"], timer_races=False,
                     ignore=["provider.configured_at", "provider.probe_number",
                             "probe_provider.number"],
                     distinguish=assertions.list_current_probes, goals=[assertions.is_ready],
                     ordered=["probe_succeeded", "probe_failed"]),
    ],
    "provider_pool": [
        _build_world("three tiers", "provider_pool", Event("provider", "probe_succeeded"),
                     Event("provider/live", "config_changed"),
                     Event("provider/spare", "config_changed"),
                     Event("provider_pool", "members_changed", _SWAPPED_TIERS),
                     ignore=["provider.configured_at"]),
    ],
    "watchlist": [_build_watchlist_world("main")],
    "profile": [
        _build_world("two signals for one field", "profile", *_DECISIONS,
                     within=assertions.has_at_most_three_revisions,
                     setup=[_build_creation(f"candidate/{value}",
                                            _build_proposal("profile_signal", field="risk",
                                                            value=value), user="main")
                            for value in ("low", "high")]),
    ],
    "fin_object": [
        _build_watchlist_world("ann"),
        _build_world("the market reaches two judgments", "fin_object",
                     *_list_events("judgment", "confirmed", "superseded"),
                     ignore=_READINGS,
                     setup=[_build_creation(f"judgment/{name}", JUDGMENT_EXAMPLE, fin_object="main")
                            for name in "ab"]),
    ],
}  # fmt: skip
