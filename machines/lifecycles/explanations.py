"""The texts that tell a user why a task or group has no full answer, in English and Chinese."""

_TEMPLATES = {
    "failure": {"en": "This could not be answered: {cause}.", "zh": "本次无法回答：{cause}。"},
    "root_cause": {"en": " Cause in {task}: {cause}.", "zh": "{task} 的原因：{cause}。"},
    "no_cause": {"en": "no cause was reported", "zh": "未报告原因"},
    "deadline": {"en": "it was not finished in time", "zh": "未能按时完成"},
    "cancelled": {"en": "it was cancelled", "zh": "任务已取消"},
    "interrupted": {
        "en": "it was interrupted, and its outcome is unknown",
        "zh": "执行中断，结果未知",
    },
    "invalid_result": {"en": "its result was invalid ({error})", "zh": "结果无效（{error}）"},
    "prerequisite_lost": {
        "en": "it requires {task}, which did not complete",
        "zh": "所依赖的 {task} 未完成",
    },
    "merge_failed": {
        "en": "the results could not be merged, because {cause}",
        "zh": "结果未能合并，原因是{cause}",
    },
    "incomplete_task": {"en": "{task} did not complete", "zh": "{task} 未完成"},
    "incomplete_input": {"en": "a task that it uses did not complete", "zh": "所使用的任务未完成"},
    "missing_evidence": {"en": "some evidence was missing", "zh": "部分证据缺失"},
}


def format_text(key: str, lang: str | None, **values: str) -> str:
    """Return the template `key` in `lang` (English for None), filled with `values`.

    A `cause` or `error` loses its closing full stop, since it becomes part of a sentence.
    """
    clauses = {name: values[name].rstrip(".。") for name in ("cause", "error") if name in values}
    return _TEMPLATES[key][lang or "en"].format(**values | clauses)
