"""Chinese translations of the fixed texts in static diagrams."""

_CHINESE = {
    # Statecharts
    "after {}": "{}后",
    "a computed time": "时限到期",
    "{} d": "{} 天",
    "{} h": "{} 小时",
    "{} min": "{} 分钟",
    "{} s": "{} 秒",
    "entry": "进入时",
    "exit": "离开时",
    "on creation": "创建时",
    "every rule": "每条规则",
    "every rule except timeouts": "超时以外的每条规则",
    "invoke": "调用",
    "on success": "成功时",
    "on failure": "失败时",
    "on cancel": "取消时",
    "(always)": "(自动)",
    "(done)": "(完成)",
    "(try {})": "(顺序 {})",
    "(else)": "(否则)",
    "(history)": "(历史)",
    "(deep history)": "(深层历史)",
    "1 state inside": "内含 1 个状态",
    "{} states inside": "内含 {} 个状态",
    # Overlays
    "rejected": "被拒",
    "halted": "已停机",
    "1 object": "1 个对象",
    "{} objects": "{} 个对象",
    "latest of {}": "共 {} 个，此为最近一个",
    # The object map, dependencies and the matrix
    "Objects": "对象关系",
    "refers to": "引用",
    "creates": "创建",
    "sends to": "发送事件",
    "main": "主任务",
    "required by": "必需",
    "used by": "可选",
    "absorbing, whatever the {}": "吸收态，与 {} 无关",
    # Tables
    "From": "起始状态",
    "Event": "事件",
    "Guard": "条件",
    "To": "目标状态",
    "Actions": "动作",
    "State": "状态",
    "Tags": "标签",
    "Invoke": "调用",
    "stays": "不变",
    "any": "任意",
}


def translate_text(lang: str, template: str, *values: object) -> str:
    """Format the English `template`, or its translation if `lang` is `zh`, with `values`."""
    return (_CHINESE[template] if lang == "zh" else template).format(*values)
