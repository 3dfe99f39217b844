"""Combines the clauses of a message into a turn, and omits whatever is in doubt."""

import re
from typing import Any

from ..field_specs import Value
from ..gate import Situation
from ..languages import normalize_text
from ..values.parsing import LIST_SEPARATOR
from .certainty import is_certain
from .clause_text import expresses_wish
from .clauses import BARE_VALUE, FIELD_VALUE, Clause, ClauseReader
from .polarity import find_disputed_field, read_boolean, read_confirmation
from .selection import select_form
from .sentences import Segment, split_message
from .state import ReaderState
from .typed_answers import find_typed_values

MAX_LENGTH = 1000  # characters

_QUOTED = re.compile(r"\"([^\"]*)\"|“([^”]*)”|「([^」]*)」|'([^']*)'")
_PERMISSIONS = {"deny": "DENIED", "grant": "GRANTED"}
_FIELD_LIST_KEYS = {"refuse": "refused", "retract": "retracted"}
_CONFIRMATION_OVERRIDES = {"fields", "cancel", "defer", "retracted", "refused", "wants_human"}

type TurnData = dict[str, Any]


def read(text: str, situation: Situation) -> TurnData:
    """Return the turn that a message means, as the payload of `user_spoke` without its `text`.

    Args:
        text: The user's message. One longer than `MAX_LENGTH` is not read.
        situation: The conversation, from `chat.ask(situation)`.

    Returns:
        The parts of the turn that are certain, which may be none. Values are as typed.
    """
    return read_message(text, ReaderState.from_situation(situation))


def read_message(text: str, state: ReaderState) -> TurnData:
    """Return the turn that `text` means in `state`, as `read` does."""
    if len(text) > MAX_LENGTH:
        return {}
    reader = ClauseReader(state)
    retractions = reader.grammar.find_spans("take_back", text)
    text = text[max((span.end for span in retractions), default=0) :]
    segments = split_message(text, reader)
    turn, target_state = _read_target(segments, reader)
    if target_state is not state:
        reader = ClauseReader(target_state)
        segments = split_message(text, reader)
    certain_segments = [segment for segment in segments if is_certain(segment, segments, reader)]
    # Until a form is chosen, it is not known whose fields the values are meant for.
    has_form = state.is_triggered or "form" in turn or len(state.assistant.forms) == 1
    if has_form and (fields := _read_fields(segments, certain_segments, reader)):
        turn["fields"] = fields
    for segment in certain_segments:
        _apply_act(turn, segment.clause)
    if reader.state.needs_confirmation and not turn.keys() & _CONFIRMATION_OVERRIDES:
        if wrong_field := find_disputed_field(segments, reader):
            turn["retracted"] = [wrong_field]  # so that it is asked for again
        elif (confirmed := read_confirmation(segments, reader)) is not None:
            turn["confirmed"] = confirmed
            turn.pop("resume", None)  # "go ahead" is the answer here
    if _is_intent_redundant(turn, state):
        turn.pop("intent", None)
    numbers = {segment.clause.requirement for segment in certain_segments} - {None}
    if len(numbers) > 1:
        return {}  # a turn is about one requirement
    return {"requirement": numbers.pop(), **turn} if numbers else turn


def _read_target(segments: list[Segment], reader: ClauseReader) -> tuple[TurnData, ReaderState]:
    """Return the keys that open or name a requirement, and the state in which to read the rest."""
    state = reader.state
    free_texts = [
        segment.clause.text
        for segment in segments
        if _is_free_text(segment.clause)
        and not reader.grammar.contains_any(segment.preceding_text, "supposition")
    ]
    form = select_form(state, free_texts)
    turn: TurnData = {"form": form.name} if form else {}
    wants_another = _has_wish("new_requirement", segments, reader)
    if wants_another and state.is_triggered:
        turn["new_requirement"] = True
    elif form is None and (wants_another or _has_wish("intent", segments, reader)):
        turn["intent"] = True
    form = form or state.form
    if form is state.form and "new_requirement" not in turn:
        return turn, state
    requirements = [item for item in state.requirements if item.form is form]
    if requirements and "new_requirement" not in turn:
        return turn, state.switch_requirement(form, max(requirements).values)
    # A request for another form may replace a shared value: "a refund for order 123456".
    inherited_values = state.known_values if form is state.form else {}
    shared_values = {
        name: value for name, value in inherited_values.items() if form.fields[name].shared
    }
    return turn, state.switch_requirement(form, shared_values)


def _is_free_text(clause: Clause) -> bool:
    return clause.has_no_act or (clause.act == FIELD_VALUE and not clause.is_explicit)


def _has_wish(group: str, segments: list[Segment], reader: ClauseReader) -> bool:
    """Return whether a clause, alone or after the previous one, is a phrase of `group`."""
    for index, segment in enumerate(segments):
        is_conditional = reader.grammar.contains_any(segment.sentence, "condition")
        if not _is_free_text(segment.clause) or (is_conditional and group != "intent"):
            continue
        texts = [segment.clause.text]
        if index:  # as in "Also, we need a valve"
            texts.append(f"{segments[index - 1].clause.text} {segment.clause.text}")
        if any(expresses_wish(reader.grammar, group, text) for text in texts):
            return True
    return False


def _is_intent_redundant(turn: TurnData, state: ReaderState) -> bool:
    """Return whether `intent` would needlessly open a requirement or ask for a form."""
    if turn.keys() & {"cancel", "confirmed", "retracted"}:
        return True
    is_answering = state.is_triggered and ("fields" in turn or state.asked_field is not None)
    return is_answering and len(state.assistant.forms) > 1


def _apply_act(turn: TurnData, clause: Clause) -> None:
    if clause.act in _PERMISSIONS:
        permissions = turn.setdefault("permissions", {})
        for channel in clause.names:
            if permissions.get(channel) != "DENIED":  # a denial overrides a grant in one message
                permissions[channel] = _PERMISSIONS[clause.act]
    elif key := _FIELD_LIST_KEYS.get(clause.act):
        turn[key] = list(dict.fromkeys([*turn.get(key, ()), *clause.names]))
    elif clause.act in ("cancel", "cancel_it", "resume", "wants_human"):
        turn[clause.act.removesuffix("_it")] = True
    elif clause.act.startswith("defer_") and turn.get("defer") != "this":
        turn["defer"] = clause.act.removeprefix("defer_")


def _read_fields(
    segments: list[Segment], certain_segments: list[Segment], reader: ClauseReader
) -> dict[str, Any]:
    state = reader.state
    phrase_values = _read_phrase_values(segments, certain_segments, reader)
    text_answer = _read_text_answer(segments, certain_segments, reader)
    # A number or date inside a text value is part of that text.
    typed_segments = [
        segment
        for segment in segments
        if not text_answer
        and (segment.clause.has_no_act or _gives_typed_value(segment.clause, state))
    ]
    typed_values = find_typed_values(state, typed_segments)
    has_unread_clause = any(segment.clause.has_no_act for segment in segments)
    for segment in typed_segments:
        # In "Monday, or Tuesday" only the mentions show that the first clause is not the answer.
        if has_unread_clause and reader.is_bare_typed_value(segment.clause):
            phrase_values.pop(segment.clause.names[0], None)
    values: dict[str, Value] = {**typed_values, **phrase_values, **text_answer}
    values |= {name: value for name, value in typed_values.items() if isinstance(value, tuple)}
    asked_field = state.asked_field
    if asked_field and state.form.fields[asked_field].type == "boolean":
        answer = read_boolean(asked_field, segments, reader)
        values |= {} if answer is None else {asked_field: answer}
    return {name: _split_list(name, value, state) for name, value in values.items()}


def _gives_typed_value(clause: Clause, state: ReaderState) -> bool:
    if clause.act != FIELD_VALUE:
        return False
    spec = state.form.fields[clause.names[0]]
    return spec.type not in ("phone", "email") and (spec.type != "text" or bool(spec.pattern))


def _read_phrase_values(
    segments: list[Segment], certain_segments: list[Segment], reader: ClauseReader
) -> dict[str, str]:
    """Return the values that clauses give to a named field. One with two values gets none."""
    values: dict[str, set[str]] = {}
    for segment in certain_segments:
        if segment.clause.act == FIELD_VALUE:
            name, value = segment.clause.names[0], segment.clause.value
            spec = reader.state.form.fields[name]
            for following in segments[segments.index(segment) + 1 :] if spec.type == "text" else ():
                if not _continues_text(segment, following, is_shared=spec.shared):
                    break
                value += following.separator + following.clause.value
            values.setdefault(name, set()).add(_remove_quotes(value))
    return {name: candidates.pop() for name, candidates in values.items() if len(candidates) == 1}


def _continues_text(first: Segment, following: Segment, *, is_shared: bool) -> bool:
    """Return whether `following` is the rest of the text value that `first` gives."""
    is_bare_value = following.clause.act == BARE_VALUE and not following.is_question
    if not is_bare_value or following.sentence != first.sentence:
        return False
    if not re.search("[,，]", following.separator):
        return not is_shared or not following.separator.isspace()
    has_digit = bool(re.search(r"\d", following.clause.text))
    return not is_shared and (first.clause.is_explicit or has_digit)


def _read_text_answer(
    segments: list[Segment], certain_segments: list[Segment], reader: ClauseReader
) -> dict[str, str]:
    """Return the bare words that answer the open question, if only values follow them."""
    name, grammar = reader.state.asked_field, reader.grammar
    if name is None or (spec := reader.state.form.fields[name]).type != "text":
        return {}
    parts: list[Segment] = []
    relevant = [item for item in segments if item.clause.act != "small_talk" or item.is_question]
    for index, segment in enumerate(relevant):
        clause = segment.clause
        if clause.act == BARE_VALUE:
            is_wish = expresses_wish(grammar, "intent", clause.text)
            if segment.is_question or index > len(parts) or is_wish:
                return {}
            parts.append(segment)
        elif clause.act != FIELD_VALUE or segment not in certain_segments:
            return {}
        elif clause.names == (name,):
            if spec.shared or grammar.find_labeled_fields(clause.text):
                return {}
            parts.append(segment)
    if not parts or (len(parts) == 1 and not _is_acceptable(name, parts[0].clause, reader)):
        return {}
    rest = "".join(segment.separator + segment.clause.value for segment in parts[1:])
    return {name: _remove_quotes(parts[0].clause.value + rest)}


def _is_acceptable(name: str, clause: Clause, reader: ClauseReader) -> bool:
    return clause.act == FIELD_VALUE or reader.value_finder.suits_field(name, clause.value)


def _split_list(name: str, value: Value, state: ReaderState) -> Any:
    """Return the value of a `multiple` field as a list, and any other value unchanged."""
    if isinstance(value, tuple):
        return list(value)
    spec = state.form.fields[name]
    if spec.multiple and spec.type == "text":
        return [item for item in LIST_SEPARATOR.split(normalize_text(value)) if item]
    return value


def _remove_quotes(value: str) -> str:
    match = _QUOTED.fullmatch(value)
    return match[match.lastindex or 0] if match else value
