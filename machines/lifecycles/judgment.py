"""The `judgment` chart: a thesis that the user has confirmed, which is monitored and reviewed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from ..engine import (
    ALWAYS,
    BadInput,
    Chart,
    Context,
    Create,
    EffectType,
    Erase,
    EventType,
    Outcome,
    Outcomes,
    Raise,
    Refuse,
    Rule,
    State,
    Update,
)
from . import judgment_signals as signals
from .chart_helpers import (
    add_data_fields,
    build_labels,
    get_extra_field_names,
    get_worlds,
    serialize_fields,
    validate_extra_keys,
    validate_model_class,
)
from .conditions import ConditionKind, validate_kinds
from .examples import EDIT_EXAMPLE, JUDGMENT_EXAMPLE
from .judgment_models import (
    EditedStatement,
    Judgment,
    NewJudgment,
    Review,
    Revision,
    parse_statement,
)
from .observations import MARKET_OBSERVED
from .references import (
    MAX_BASE_ID_LENGTH,
    RELATED,
    create_missing,
    create_missing_default_session,
    erase_content,
    get_existing,
    get_open_session,
    resolve_user,
)
from .senders import USER

_SUCCESSOR_SUFFIX = re.compile(r"\.v(?:[2-9]|[1-9][0-9]+)$")


def has_no_pending_candidate(judgment: Judgment, event: Context[Any]) -> bool:
    """A judgment that belongs to a candidate is confirmed or rejected through that candidate."""
    if judgment.candidate is None:
        return True
    candidate = event.get(f"candidate/{judgment.candidate}")
    return candidate is not None and candidate.state.final


def has_condition(judgment: Judgment, event: Context[Any]) -> bool:
    """Only a judgment with a condition can be monitored."""
    return bool(judgment.holds_while or judgment.invalid_if)


def initialize_links(judgment: Judgment, event: Context[NewJudgment]) -> Iterator[Outcome]:
    """Derive the links from the object that creates the judgment, so no caller can forge one."""
    conditions = [*judgment.holds_while, *judgment.invalid_if]
    validate_kinds(conditions, event.settings["condition_kinds"])
    creator = event.get(event.sender) if event.sender else None
    if creator and creator.ref.startswith("judgment/") and creator.data.successor == event.id:
        previous: Judgment = creator.data
        yield Update(chain=previous.chain, version=previous.version + 1, previous=creator.id)
        yield Update(readings=previous.readings)
        yield Raise("confirmed")
        return
    _validate_first_version_id(event.id)
    yield Update(chain=event.id)
    if event.sender == f"candidate/{event.id}":
        yield Update(candidate=event.id)
        return
    if judgment.thesis is None:
        raise Refuse("thesis: Field required.")
    if judgment.session:
        get_open_session(judgment.session, event)
    yield Update(user=resolve_user(judgment.user, judgment.session, event))
    yield from create_missing("fin_object", [judgment.fin_object], event)


def _validate_first_version_id(judgment_id: str) -> None:
    if _SUCCESSOR_SUFFIX.search(judgment_id):
        raise Refuse("an id that ends in .v2, .v3 and so on is kept for a judgment's next version.")
    if len(judgment_id) > MAX_BASE_ID_LENGTH:
        raise Refuse(
            f"a judgment's id has at most {MAX_BASE_ID_LENGTH} characters, so that a version "
            "suffix such as .v2 fits."
        )


def _set_statement(payload: dict[str, Any], event: Context[Any]) -> Outcomes:
    statement = parse_statement(payload, event)
    return [Update(**statement), *create_missing("fin_object", [statement["fin_object"]], event)]


def copy_candidate_payload(judgment: Judgment, event: Context[Any]) -> Outcomes:
    if judgment.candidate is None:
        return None
    candidate = get_existing(f"candidate/{judgment.candidate}", event)
    return _set_statement(candidate.data.payload, event)


def apply_edits(judgment: Judgment, event: Context[EditedStatement]) -> Outcomes:
    return _set_statement(event.data.payload.model_dump(mode="json"), event)


def ensure_default_session(judgment: Judgment, event: Context[Any]) -> Outcomes:
    return create_missing_default_session(judgment.user, event)


def record_review(judgment: Judgment, event: Context[Review]) -> Update:
    return Update(note=event.data.note or None, signalled=[], invalidated=False)


def create_successor(judgment: Judgment, event: Context[Revision]) -> Outcomes:
    """Create the next version, with the revised fields and this version's other content."""
    revision = event.data
    extra_names = get_extra_field_names(event.chart("judgment"), Judgment)
    validate_extra_keys(revision, extra_names)
    if revision.fin_object not in (None, judgment.fin_object):
        raise Refuse("fin_object: a review keeps its Fin Object. Make a new judgment for another.")
    inherited = judgment.model_dump(mode="json", include=set(NewJudgment.model_fields))
    inherited |= serialize_fields(judgment, extra_names)
    revised = revision.model_dump(mode="json", exclude={"note"}, exclude_none=True)
    successor_id = f"{judgment.chain}.v{judgment.version + 1}"
    return [Update(successor=successor_id), Create(f"judgment/{successor_id}", inherited | revised)]


def erase_copies(judgment: Judgment, event: Context[Any]) -> Iterator[Erase]:
    """Erase the candidate or the review from which the judgment's content came."""
    if judgment.candidate:
        yield Erase(f"candidate/{judgment.candidate}")
    if judgment.previous:
        yield Erase(f"judgment/{judgment.previous}", "reviewed_updated", ("note",))


def placeholder_is_empty(judgment: Judgment, event: Context[Any]) -> bool:
    """Nothing of a candidate is in its judgment until the user confirms it."""
    if not judgment.candidate or "CANDIDATE" not in event.state:
        return True
    return not (judgment.thesis or judgment.fin_object or has_condition(judgment, event))


def confirmed_has_thesis(judgment: Judgment, event: Context[Any]) -> bool:
    """Every judgment in the confirmed store has a thesis."""
    return bool(judgment.thesis) or "KEPT" not in event.state


def conditions_are_monitored(judgment: Judgment, event: Context[Any]) -> bool:
    """A current judgment is monitored exactly if it has a condition."""
    is_monitored = "MONITORED" in event.state
    return "CURRENT" not in event.state or is_monitored == has_condition(judgment, event)


def updated_has_successor(judgment: Judgment, event: Context[Any]) -> bool:
    """A judgment has a successor exactly if it was updated."""
    return ("UPDATED" in event.state) == bool(judgment.successor) or "DELETED" in event.state


STATES = [
    State("CANDIDATE", labels=build_labels("Candidate", "待确认")),
    State("KEPT", labels=build_labels("In the confirmed store", "已入库"),
          on_entry=[ensure_default_session], children=[
        State("CURRENT", labels=build_labels("Current", "现行"), children=[
            State("CONFIRMED", labels=build_labels("Confirmed", "已确认")),
            State("CONFIRMED_EDITED", labels=build_labels("Confirmed with edits", "编辑后确认")),
            State("MONITORED", labels=build_labels("Monitored", "监控中"), children=[
                State("ACTIVE", labels=build_labels("Active", "生效中")),
                State("TRIGGERED", labels=build_labels("Triggered", "已触发")),
            ]),
            State("REVIEWED_UNCHANGED", labels=build_labels("Reviewed, unchanged", "复盘后不变")),
        ]),
        State("UPDATED", labels=build_labels("Updated", "已更新")),
        State("SUPERSEDED", labels=build_labels("Superseded", "已失效")),
    ]),
    State("REJECTED", final=True, labels=build_labels("Rejected", "已拒绝")),
    State("DELETED", final=True, labels=build_labels("Deleted", "已删除")),
]  # fmt: skip

RULES = [
    Rule("CANDIDATE", "confirmed", "CONFIRMED", guard=has_no_pending_candidate,
         actions=copy_candidate_payload),
    Rule("CANDIDATE", "confirmed_with_edits", "CONFIRMED_EDITED", guard=has_no_pending_candidate,
         actions=apply_edits),
    Rule("CANDIDATE", "rejected", "REJECTED", guard=has_no_pending_candidate,
         actions=erase_content),
    Rule(["CONFIRMED", "CONFIRMED_EDITED", "REVIEWED_UNCHANGED"], ALWAYS, "ACTIVE",
         guard=has_condition),
    Rule("ACTIVE", "market_observed", "TRIGGERED", guard=signals.touches_armed_condition,
         actions=[signals.record_observation, signals.emit_signal]),
    Rule("ACTIVE", "market_observed", actions=signals.rearm_cleared_conditions),
    Rule("ACTIVE", ALWAYS, "TRIGGERED", guard=signals.has_unsignalled_condition,
         actions=signals.emit_signal),
    Rule("TRIGGERED", "market_observed", guard=signals.is_first_invalidation,
         actions=[signals.record_observation, signals.emit_signal]),
    Rule("TRIGGERED", "market_observed", actions=signals.record_observation),
    Rule("TRIGGERED", "signal_failed", "ACTIVE", guard=signals.was_only_signal,
         actions=signals.rearm_conditions),
    Rule("KEPT", "signal_failed", actions=signals.rearm_conditions),
    Rule("KEPT", "signal_unknown", actions=signals.fail_unless_retried),
    Rule("CURRENT", "reviewed_unchanged", "REVIEWED_UNCHANGED", actions=record_review),
    Rule("CURRENT", "reviewed_updated", "UPDATED", actions=[record_review, create_successor]),
    Rule("CURRENT", "superseded", "SUPERSEDED", actions=record_review),
    Rule("KEPT", "deleted", "DELETED", actions=erase_content),
]  # fmt: skip

EVENTS = [
    EventType("confirmed", senders=USER),
    EventType("confirmed_with_edits", EditedStatement, senders=USER, examples=[EDIT_EXAMPLE]),
    EventType("rejected", senders=USER),
    MARKET_OBSERVED,
    EventType("reviewed_unchanged", Review, senders=USER),
    EventType("reviewed_updated", Revision, senders=USER,
              examples=[{"thesis": "Recovery is a year later"}]),
    EventType("superseded", Review, senders=USER),
    EventType("deleted", senders=USER, direct=True),
]  # fmt: skip

JUDGMENT_SIGNAL = EffectType(
    "judgment_signal",
    condition=signals.is_monitored,
    on_failure="signal_failed",
    on_unknown="signal_unknown",
    on_dropped="signal_failed",
)


def _get_monitored_object(judgment: Judgment, state: Iterable[str]) -> str | None:
    return judgment.fin_object if "MONITORED" in state else None


def judgment_chart(
    *,
    condition_kinds: Iterable[ConditionKind] = (),
    data: type[BaseModel] | None = None,
    version: int = 1,
) -> Chart[Judgment]:
    """Build the `judgment` chart.

    Args:
        condition_kinds: Forms of condition in addition to the built-in ones.
        data: A model with extra data fields, each with a default.
        version: The application's version of this chart.

    Raises:
        BadInput: An argument is invalid.
    """
    kinds: dict[str, ConditionKind] = {}
    for kind in condition_kinds:
        if not isinstance(kind, ConditionKind) or kind.name in kinds:
            raise BadInput(f"condition_kinds takes ConditionKinds with unique names, not {kind!r}.")
        validate_model_class(f"parameters of {kind.name}", kind.parameters)
        kinds[kind.name] = kind
    chart = Chart(
        "judgment",
        STATES,
        RULES,
        description="A thesis that the user has confirmed, which is monitored and reviewed.",
        labels=build_labels("Judgment record", "判断记录"),
        data=Judgment,
        creation=NewJudgment,
        example=JUDGMENT_EXAMPLE,
        on_create=[initialize_links],
        events=EVENTS,
        effects=[JUDGMENT_SIGNAL],
        invariants=[
            placeholder_is_empty,
            confirmed_has_thesis,
            conditions_are_monitored,
            updated_has_successor,
        ],
        indexes={
            "user": lambda judgment, _: judgment.user,
            "session": lambda judgment, _: judgment.session,
            "fin_object": lambda judgment, _: judgment.fin_object,
            "monitored_on": _get_monitored_object,
            "chain": lambda judgment, _: judgment.chain,
        },
        related=RELATED,
        kept=["session", "candidate", "chain", "version", "previous", "successor"],
        on_erase=[erase_copies],
        version=version,
        revision=3,
        settings={"condition_kinds": kinds},
        worlds=get_worlds,
        refers_to=["session", "candidate", "fin_object"],
        creates=["judgment", "fin_object", "session"],
    )
    return add_data_fields(chart, data, requires_defaults=True)


JUDGMENT = judgment_chart()
