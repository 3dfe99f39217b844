"""Formats a conversation's situation: the hint, the status bar, the fields and the gate."""

from collections.abc import Iterator
from functools import partial
from typing import Any

lazy from rich.table import Table
lazy from rich.text import Text

from phaseline.machines import Chart, Configuration
from phaseline.machines.engine import Registry
lazy from phaseline.machines.conversation import Situation

from ..console import build_table, build_text
from ..output.formatting import format_state_label, list_headline_names
from ..output.translations import translate_text

# Sentences that the offline reader understands with any assistant, in English and in Chinese.
_EXAMPLES = {
    "intent": ["I'd like a quote", "我想询价"],
    "yes": ["yes", "是的"],
    "no": ["no", "不对"],
    "value": ["{}: …", "{}：…"],
    "change": ["change the {} to …", "{}改成…"],
    "deny": ["don't call me", "别给我打电话"],
    "defer": ["put this on hold", "先放放"],
    "resume": ["let's go on", "继续"],
    "cancel": ["cancel the request", "取消这个需求"],
    "human": ["talk to a person", "转人工"],
}


def list_openings(situation: Situation, lang: str) -> list[str]:
    """Return sentences that open a requirement."""
    forms = situation.assistant.forms
    if len(forms) > 1:
        return [form.get_title(lang) for form in forms.values()]
    return [_EXAMPLES["intent"][lang == "zh"]]


def quote_examples(examples: list[str], lang: str) -> str:
    """Return `examples` in quotation marks, separated as is usual in `lang`."""
    return ("" if lang == "zh" else ", ").join(f"“{example}”" for example in examples)


def format_hint(situation: Situation, lang: str) -> Text:
    """Return examples of what the user can type in `situation`."""
    requirement, form, question = situation.focus, situation.form, situation.data.question
    field_name = (question and question.field) or [*requirement.wanted, *form.fields][0]
    label = form.get_label(field_name, lang)
    examples = []
    if requirement.state.final or "UNTRIGGERED" in requirement.state:
        examples, keys = list_openings(situation, lang), ["human"]
    elif "PAUSED" in requirement.state:
        keys = ["resume", "value", "cancel", "human"]
    elif requirement.is_confirming:
        keys = ["yes", "no", "change", "cancel"]
    else:
        keys = ["value", "change", "deny", "defer", "cancel", "human"]
    examples += [_EXAMPLES[key][lang == "zh"].format(label) for key in keys]
    hint = translate_text(lang, "You can type {}, or /help.", quote_examples(examples, lang))
    return build_text("  ", hint, style="dim")


def format_states(chart: Chart[Any], state: Configuration, lang: str) -> str:
    """Return the active states, as labels in `lang`."""
    return " · ".join(format_state_label(chart, name, lang) for name in list_headline_names(state))


def format_status(situation: Situation, charts: Registry, lang: str) -> str:
    """Return the form, states, fields and ask budgets of the focused requirement."""
    return " | ".join(_list_status_parts(situation, charts, lang))


def _list_status_parts(situation: Situation, charts: Registry, lang: str) -> Iterator[str]:
    requirement, form, translate = situation.focus, situation.form, partial(translate_text, lang)
    has_several_forms = len(situation.assistant.forms) > 1
    has_form = not (has_several_forms and "UNTRIGGERED" in requirement.state)
    if situation.data.count > 1:
        yield translate("requirement {}", requirement.number)
    if has_several_forms and has_form:
        yield form.get_title(lang)
    yield format_states(charts["requirement"], requirement.state, lang)
    if not has_form:
        return
    required_count = len(form.get_required_groups(requirement.values))
    filled_count = required_count - len(requirement.missing_groups)
    yield f"{translate('fields')} {filled_count}/{required_count}"
    if requirement.wanted and not requirement.state.final:
        budgets = (
            f"{form.get_label(name, lang)} {requirement.get_budget(name)}"
            for name in requirement.wanted
        )
        yield f"{translate('asks left')}: {', '.join(budgets)}"
    elif requirement.request and "UNRESOLVED" in requirement.request.state:
        states = format_states(charts["request"], requirement.request.state, lang)
        yield f"{translate('service')}: {states}"
    else:
        for node in requirement.state.nodes:
            if node.parent and node.parent.id == "COLLECTING":
                yield format_state_label(charts["requirement"], node.id, lang)


def build_fields_table(situation: Situation, lang: str) -> Table:
    """Return the status, value and ask budget of each field of the focused requirement."""
    requirement, form, translate = situation.focus, situation.form, partial(translate_text, lang)
    rows = (
        [
            form.get_label(name, lang),
            build_text((translate(field.status), "green" if field.status == "VALID" else "yellow")),
            "" if field.value is None else form.format_value(name, field.value, lang),
            translate(form.fields[name].change),
            requirement.get_budget(name) if name in requirement.wanted else "",
        ]
        for name, field in requirement.data.fields.items()
    )
    headings = ["field", "status", "value", "change", "asks left"]
    return build_table(list(map(translate, headings)), rows)


def build_gate_table(situation: Situation, lang: str) -> Table:
    """Return the gate's reasons against each action."""
    translate = partial(translate_text, lang)
    reasons_by_action = {"summarize": situation.gate("summarize"), "ask": situation.gate("ask")}
    if situation.form.confirm:
        reasons_by_action["confirm"] = situation.gate("confirm")
    reasons_by_action["speak"] = situation.gate("speak")
    rows = (
        [translate(action), translate(", ").join(map(translate, reasons)) or translate("allowed")]
        for action, reasons in reasons_by_action.items()
    )
    return build_table([translate("action"), translate("reasons against")], rows)
