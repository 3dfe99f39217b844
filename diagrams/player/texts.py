"""The player's texts in English and Chinese, and Chinese explanations of rejections."""

from typing import Any

from phaseline.machines import Chart, Entry
from phaseline.machines.engine import get_function_name

from ..builders.chart_lookup import resolve_nodes
from ..model.notation import get_state_label

# Each value is (English, Chinese). The page and its script refer to the keys.
_TEXTS = {
    "timeline": ("Timeline", "时间线"),
    "diagram": ("Diagram", "状态图"),
    "details": ("Details", "详情"),
    "panels": ("Panels", "面板"),
    "active_states": ("Active states", "当前状态"),
    "navigation": ("Steps", "步骤"),
    "first": ("First step (Home)", "第一步（Home）"),
    "back": ("Previous step (←)", "上一步（←）"),
    "next": ("Next step (→)", "下一步（→）"),
    "last": ("Last step (End)", "最后一步（End）"),
    "step": ("Step {}", "第 {} 步"),
    "search": ("Search steps", "搜索步骤"),
    "next_match": ("Next match (Enter)", "下一个结果（Enter）"),
    "match_position": ("{} of {}", "第 {} 个，共 {} 个"),
    "match_count": ("{} found", "共 {} 个"),
    "jump": ("Jump to next", "跳到下一个"),
    "jump_hint": ("Shift goes back", "按住 Shift 向前查找"),
    "transition": ("State change", "状态变化"),
    "rejection": ("Rejection", "拒绝"),
    "handoff": ("Handoff", "转人工"),
    "undelivered": ("Delivery issue", "投递异常"),
    "object": ("Object", "对象"),
    "all_objects": ("All objects", "全部对象"),
    "pin": ("Pin this object with its parts", "固定显示此对象及其部件"),
    "show_rules": ("All rules", "全部规则"),
    "zoom_in": ("Zoom in", "放大"),
    "zoom_out": ("Zoom out", "缩小"),
    "zoom_fit": ("Fit", "适应"),
    "not_created": ("not created yet", "尚未创建"),
    "created": ("new", "新对象"),
    "halted": ("halted", "已停机"),
    "erased": ("erased", "已擦除"),
    "more_lines": ("and {} more", "另有 {} 项"),
    "changes": ("Changed values", "变化的值"),
    "no_changes": ("No value changed.", "没有值发生变化。"),
    "no_value": ("none", "无"),
    "rules": ("Rules applied ({})", "执行的规则（{}）"),
    "effects": ("Effects", "外部操作"),
    "since_step": ("since step {}", "自第 {} 步起"),
    "entries": ("Trail entries and receipts ({})", "原始审计记录与回执（{}）"),
    "all_data": ("All data after this step", "此步之后的全部数据"),
    "scenario_failed": ("Scenario failed at step {}", "场景在第 {} 步失败"),
    "failed_expectation": ("Failed", "未通过"),
    "expected": ("Expected", "预期"),
    "actual": ("Actual", "实际"),
    "rejected_event": ("{} was rejected", "{} 被拒绝"),
    "event_created": ("created", "创建"),
    "event_receipt": ("receipt", "回执"),
    "event_erased": ("erased", "擦除"),
    "event_released": ("released", "解除停机"),
    "event_upgraded": ("upgraded", "升级"),
    "actor_user": ("User", "用户"),
    "actor_assistant": ("Assistant", "助手"),
    "actor_ai": ("AI", "AI"),
    "actor_human": ("Agent", "坐席"),
    "actor_system": ("System", "系统"),
    "actor_operator": ("Operator", "运维"),
    "actor_market": ("Market", "市场"),
    "actor_timer": ("Timer", "定时器"),
    "actor_cascade": ("Cascade", "级联"),
    "status_pending": ("pending", "待投递"),
    "status_delivering": ("delivering", "投递中"),
    "status_retrying": ("failed, will retry", "失败，将重试"),
    "status_unknown": ("outcome unknown", "结果未知"),
    "status_succeeded": ("succeeded", "成功"),
    "status_failed": ("failed", "失败"),
    "status_dropped": ("dropped", "已丢弃"),
}

_CHINESE_REASONS = {
    "wrong_state": "当前状态是{states}，而此事件只能发生在{sources}。",
    "final_state": "对象已经结束（{states}），不再接受此事件。",
    "guard_failed": "条件不成立{guards}。",
    "unknown_event": "状态图中没有这个事件。",
    "not_permitted": "{actor}无权向此对象发送这个事件。",
    "invalid_data": "事件携带的数据无效。",
    "event_id_reused": "这个事件编号已用于另一个事件。",
    "halted": "对象已停机，需要运维人员解除。",
    "error": "条件或动作抛出了异常。",
}
_CHINESE_REASON_WITHOUT_SOURCES = "当前情况下不能处理此事件。"  # An action raised `wrong_state`.


def get_texts(lang: str) -> dict[str, str]:
    """Return the player's texts by key, in Chinese if `lang` is `zh` and otherwise in English."""
    return {key: chinese if lang == "zh" else english for key, (english, chinese) in _TEXTS.items()}


def explain_rejection(chart: Chart[Any] | None, entry: Entry, lang: str) -> str:
    """Return why `entry` was rejected: as recorded, or for `zh` rebuilt from `chart`."""
    template = _CHINESE_REASONS.get(entry.code)
    if lang != "zh" or chart is None or template is None:
        return entry.reason
    edges = [edge for edge in chart.edges if edge.event == entry.event]
    leaves = [node for node in resolve_nodes(chart, entry.before) if not node.children]
    final_leaves = [leaf for leaf in leaves if leaf.ends_chart]
    state_names = [leaf.id for leaf in final_leaves or leaves]
    sources = dict.fromkeys(edge.source.id for edge in edges)
    active_nodes = {chart.root, *(node for leaf in leaves for node in leaf.path_from_root)}
    has_active_rule = any(edge.source in active_nodes for edge in edges)
    if entry.code == "wrong_state" and (has_active_rule or not edges):
        template = _CHINESE_REASON_WITHOUT_SOURCES
    guard_names = dict.fromkeys(get_function_name(guard) for edge in edges for guard in edge.guards)
    failed_guards = "、".join(name for name in guard_names if name in entry.reason)
    return template.format(
        states="、".join(f"“{get_state_label(chart, name, lang)}”" for name in state_names),
        sources="或".join(f"“{get_state_label(chart, name, lang)}”" for name in sources),
        guards=f"：{failed_guards}" if failed_guards else "",
        actor=get_texts(lang).get(f"actor_{entry.actor}", entry.actor),
    )
