"""The receipt data that a simulation makes up for the effects of a conversation."""

from typing import Any

from phaseline.machines import Chart, Effect
lazy from phaseline.machines.conversation.languages import select_text
lazy from phaseline.machines.conversation.reply_templates import ReplyTemplate

_SIMULATED_ANSWER = {
    "en": "(Your application answers the question here.)",
    "zh": "（这里由您的应用回答问题。）",
}


def build_placeholder_result(chart: Chart[Any], effect: Effect) -> dict[str, Any] | None:
    """Return data with `<key>` for each `$result.key` in the replies of the effect's form."""
    form = getattr(chart.settings, "forms", {}).get(effect.data.get("form"))
    result: dict[str, Any] = {}
    for texts in form.replies.values() if form else ():
        for text in texts.values():
            for identifier in ReplyTemplate(text).get_identifiers():
                root, *path = identifier.split(".")
                if root == "result" and path:
                    _add_placeholder(result, path)
    return result or None


def _add_placeholder(result: dict[str, Any], path: list[str]) -> None:
    key, *child_path = path
    if not child_path:
        result.setdefault(key, f"<{key}>")
    elif isinstance(child := result.setdefault(key, {}), dict):
        _add_placeholder(child, child_path)


def build_simulated_answer(effect: Effect) -> dict[str, Any]:
    """Return the receipt data of an `answer_question` effect, in the effect's language."""
    text = select_text(_SIMULATED_ANSWER, effect.data.get("lang", "en"))
    return {"text": text or _SIMULATED_ANSWER["en"]}
