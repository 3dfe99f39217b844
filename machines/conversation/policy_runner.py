"""Does what is due whatever the policy, then carries out the policy's decisions within the gate."""

from datetime import datetime
from typing import Any

from ..engine import Create, Data, Send
from .budgets import pause_requirement
from .draft import Draft, draft_action
from .field_specs import Values
from .fields import apply_minor_changes, find_changed_fields, find_missing_groups
from .models import Notice, Purpose, Question
from .notice_queue import send_notices
from .policy import Ask, Confirm, Decision, Say, Submit
from .progress import Progress, Reason
from .reply_rendering import ReplyRenderer


class PolicyInput(Data):
    """The turn that the policy responds to, if any."""

    turn: dict[str, Any] | None = None


@draft_action
def run_policy(draft: Draft, payload: Any) -> None:
    respond_to_event(draft)


def respond_to_event(draft: Draft) -> None:
    """Start what is owed downstream, send what is owed to the user, and apply the policy.

    Decisions wait for the inbox to empty: a waiting message may correct the values.
    """
    requirements = draft.requirements
    if draft.event.name != "values_expired" and _expire_values(draft, requirements):
        turn = draft.turn and draft.turn.to_mapping()
        draft.schedule_event("values_expired", {"turn": turn})  # runs this function again
        return
    for requirement in requirements:
        _synchronize_request(draft, requirement)
        if draft.state.final:
            _report_unsent_changes(draft, requirement)
    if draft.under_human:
        return
    may_decide = not (draft.state.final or draft.data.inbox)
    if may_decide:
        _report_unsatisfiable_groups(draft)
    if draft.data.owed and not (draft.data.inbox and draft.turn):
        send_notices(draft)
    if may_decide:
        for requirement in requirements:
            _start_next_step(draft, requirement)
        for decision in dict.fromkeys(type(draft.data).policy(draft.get_situation())):
            _apply_decision(draft, decision)


def _expire_values(draft: Draft, requirements: list[Progress]) -> bool:
    """Make STALE each unsent value that has passed a relative limit. Return whether any has."""
    turn = getattr(draft.event.data, "turn", None) or {}
    now = datetime.fromisoformat(turn["sent_at"]) if "sent_at" in turn else draft.now
    has_expired = False
    for requirement in requirements:
        if names := requirement.find_expired_fields(now):
            renderer, values = ReplyRenderer(draft, requirement.number), requirement.values
            changes = {
                "fields": {name: {"status": "STALE", "value": values[name]} for name in names},
                "errors": {name: renderer.format_expired_value(name) for name in names},
            }
            draft.send_to_requirement(requirement.number, "values_rejected", changes)
            has_expired = True
    return has_expired


def _submit_values(draft: Draft, requirement: Progress, purpose: Purpose, values: Values) -> None:
    ref = f"request/{requirement.id}"
    if requirement.request is None:
        part = {"conversation": draft.event.id, "number": requirement.number}
        draft.outcomes.append(Create(ref, part | {"form_name": requirement.form.name}))
    submission = {"fields": values, "purpose": purpose}
    draft.outcomes.append(Send(ref, "submitted", submission, optional=True))


def _synchronize_request(draft: Draft, requirement: Progress) -> None:
    """Submit a correction or restoration. These are owed under any policy, even after the end."""
    held = requirement.held_values
    if held is None or requirement.halted or any(requirement.find_request_reasons()):
        return
    form, state = requirement.form, requirement.state
    is_restorable = "COLLECTING" in state and requirement.has_values(requirement.data.summarized)
    if requirement.has_values(held):
        if is_restorable:
            draft.send_to_requirement(requirement.number, "summary_restored")
    elif state.final:
        values = apply_minor_changes(form, held, requirement.values)
        if find_changed_fields(form, values, held) and not find_missing_groups(form, values):
            _submit_values(draft, requirement, "correction", values)
    elif Reason.HUMAN_IN_CONTROL in requirement.find_control_reasons():
        return
    elif is_restorable and not requirement.has_unreviewed_key_change:
        _submit_values(draft, requirement, "restoration", requirement.values)
    elif "SUMMARIZED" in state:
        # Until a rejected value is replaced, the service keeps the one that it holds.
        retained = {name: held[name] for name in requirement.data.field_errors if name in held}
        values = requirement.values | retained
        if find_changed_fields(form, values, held):
            _submit_values(draft, requirement, "correction", values)


def _report_unsent_changes(draft: Draft, requirement: Progress) -> None:
    """After the end nothing is summarized, so only an agent can pass a key change on."""
    form, held, number = requirement.form, requirement.held_values, requirement.number
    if held is None or number in draft.data.unsent or any(requirement.find_request_reasons()):
        return
    corrected = apply_minor_changes(form, held, requirement.values)
    final_values = held if find_missing_groups(form, corrected) else corrected
    if names := find_changed_fields(form, final_values, requirement.values):
        fields = {name: requirement.values.get(name) for name in names}
        draft.notify_agent("changes_unsent", number, names=names, fields=fields)
        draft.update(unsent=(*draft.data.unsent, number))


def _report_unsatisfiable_groups(draft: Draft) -> None:
    """Report each group once. A group of shared fields counts once for all requirements."""
    keys: list[str] = []
    for requirement in draft.requirements:
        if "COLLECTING" not in requirement.state:
            continue
        for group in requirement.unsatisfiable_groups:
            is_shared = all(requirement.form.fields[name].shared for name in group)
            key = f"{'' if is_shared else requirement.number}:{'|'.join(group)}"
            if key not in keys and key not in draft.data.dead_ends:
                number = requirement.number
                draft.notify_agent("no_alternative", number, names=group)
                draft.queue_notice(Notice(kind="no_alternative", requirement=number, names=group))
            keys.append(key)
    draft.update(dead_ends=tuple(dict.fromkeys(keys)))


def _start_next_step(draft: Draft, requirement: Progress) -> None:
    """Start a lookup, request an approval, or pause a requirement that inherited no budget."""
    number = requirement.number
    if requirement.is_lookup_due:
        draft.send_to_requirement(number, "lookup_requested")
    elif _is_approval_due(requirement):
        draft.send_to_requirement(number, "approval_requested")
        draft.notify_agent("approval_requested", number, fields=requirement.values)
        _send_notice(draft, Notice(kind="awaiting_approval", requirement=number))
    elif (
        not requirement.next_field
        and requirement.wanted
        and not any(requirement.find_control_reasons())
    ):
        _send_notice(draft, pause_requirement(draft, requirement, requirement.wanted[0]))


def _is_approval_due(requirement: Progress) -> bool:
    return (
        requirement.form.approval is not None
        and ("GATHERING" in requirement.state or "CONFIRMED" in requirement.state)
        and list(requirement.find_summary_reasons()) == [Reason.NOT_APPROVED]
    )


def _send_notice(draft: Draft, notice: Notice) -> None:
    """Emit `notice` now: it becomes true only when the event sent with it applies."""
    draft.emit_reply(ReplyRenderer(draft, notice.requirement).render_notice(notice))


def _apply_decision(draft: Draft, decision: Decision) -> None:
    if reasons := _find_reasons(draft, decision):
        overruled = {"decision": repr(decision), "reasons": reasons}
        draft.outcomes.append(Send(draft.event.ref, "policy_overruled", overruled, optional=True))
        return
    match decision:
        case Submit(number):
            requirement = draft.requirement(number)
            _submit_values(draft, requirement, "summary", requirement.values)
        case Ask(number, field, text):
            _ask_question(draft, number, "question", field, text, {"field": field})
        case Confirm(number) if "REVISING" in draft.requirement(number).state:
            _ask_question(draft, number, "what_to_change", None, None, {})
        case Confirm(number):
            requirement = draft.requirement(number)
            if "CONFIRMING" not in requirement.state:
                draft.send_to_requirement(number, "confirmation_requested")
            _ask_question(draft, number, "confirmation", None, None, {"fields": requirement.values})
        case Say(text):
            draft.emit_reply(ReplyRenderer(draft).build_reply("message", text))


def _find_reasons(draft: Draft, decision: Decision) -> list[str]:
    reasons: list[str]
    match decision:
        case Say():
            return [*draft.gate("speak")]
        case Submit(number):
            return [*draft.gate("summarize", requirement=number)]
        case Ask(number, field):
            reasons = [*draft.gate("ask", requirement=number, field=field)]
        case Confirm(number):
            reasons = [*draft.gate("confirm", requirement=number)]
        case _:
            raise TypeError(f"a policy must yield Submit, Ask, Confirm or Say, not {decision!r}.")
    return reasons if draft.can_ask else [*reasons, "QUESTION_OPEN"]


def _ask_question(
    draft: Draft,
    number: int,
    kind: str,
    field: str | None,
    text: str | None,
    details: dict[str, Any],
) -> None:
    renderer = ReplyRenderer(draft, number)
    if text is None:
        lead_in = "" if number == draft.data.focus else renderer.format_return()
        text = lead_in + renderer.format_question(field)
    question = Question(requirement=number, field=field, number=draft.data.reply_count + 1)
    draft.set_focus(number)
    draft.update(question=question)
    draft.emit_reply(renderer.build_reply(kind, text, **details, question=question.number))
