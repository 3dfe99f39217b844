"""The built-in reply texts, in English and Chinese. A form's `replies` can replace any of them."""

import re
from collections.abc import Mapping
from string import Template
from typing import NamedTuple


class ReplyTemplate(Template):
    """`$name`, `${any name}` and `$result.key.key`."""

    flags = re.IGNORECASE | re.ASCII
    idpattern = r"result(?:\.\w+)+|[_a-z]\w*"
    braceidpattern = r"[^{}]+"


class BuiltInText(NamedTuple):
    """One text in each built-in language."""

    en: str
    zh: str


_TEXTS = {
    # Questions
    "question": ("Could you tell me the $label?", "请问$label是什么？"),
    "confirmation": ("Please check: $fields. Is that correct?", "请核对：$fields。是否正确？"),
    "what_to_change": ("What would you like to change?", "请问需要修改哪一项？"),
    "which_form": ("What can I help you with? $options.", "请问您要办理哪一项？$options。"),
    "which_requirement": ("Which one should I cancel? $options.", "您要取消哪一个？$options。"),
    "reminder": ("Are you still there? $question", "您还在吗？$question"),
    "returning": ("Back to your earlier request$title. ", "回到您之前的需求$title。"),
    # Outcomes. None claims more than a receipt has proven when it is sent.
    "summary": ("Your request has been submitted. $fields.", "您的需求已提交。$fields。"),
    "updated_summary": ("Your request has been updated. $fields.", "您的需求已更新。$fields。"),
    "correction": ("Your request has been updated. $fields.", "您的需求已更正。$fields。"),
    "unchanged": (
        "That is as in the summary you already have, so your request stands as it was.",
        "这与之前的摘要一致，您的需求保持不变。",
    ),
    "result": ("Here is what I found. $result.", "查询结果如下。$result。"),
    "no_result": ("I looked that up, and found nothing to report.", "已查询，没有相关结果。"),
    "lookup_failed": (
        "Sorry, I could not look that up. I am passing this to a colleague.",
        "抱歉，这次没能查到，正在转告同事。",
    ),
    "awaiting_approval": (
        "A colleague has to approve this. I will let you know the outcome.",
        "这需要同事审批，有结果后我会告诉您。",
    ),
    "declined": ("Sorry, a colleague has declined your request.", "抱歉，您的需求未通过审批。"),
    "request_failed": (
        "Sorry, that did not reach our service. I am passing this to a colleague.",
        "抱歉，这次没能提交到服务系统，正在转告同事。",
    ),
    "request_rejected": ("Sorry, our service declined that.", "抱歉，服务系统拒绝了这次提交。"),
    "cancel_failed": (
        "Sorry, I could not cancel your request, so it stands. I am passing this to a colleague.",
        "抱歉，这次没能取消，您的需求仍然有效，正在转告同事。",
    ),
    "request_delayed": (
        "Our service has not answered yet. Your request is being checked by a colleague.",
        "服务系统还没有答复，同事正在核实您的需求。",
    ),
    # Responses to a turn
    "invalid_value": (
        "That does not look like a valid $label, so I have not taken it.$hint",
        "这个$label似乎不对，我没有采用。$hint",
    ),
    "out_of_range": (
        "That $label is outside the allowed range, so I have not taken it.$hint",
        "这个$label超出了允许的范围，我没有采用。$hint",
    ),
    "value_omitted": (
        "I am leaving out what no longer applies: $label.",
        "以下信息不再适用，我不会提交：$label。",
    ),
    "no_alternative": (
        "Without the $label I cannot submit your request. I am passing this to a colleague.",
        "缺少$label，我无法提交您的需求，正在转告同事。",
    ),
    "still_needed": (
        "To go on I still need: $label. Tell me whenever you are ready.",
        "还需要以下信息才能继续：$label。您方便时告诉我就好。",
    ),
    "cancelled": ("Understood. I am cancelling this requirement.", "好的，正在为您取消这个需求。"),
    "cancel_forwarded": (
        "I cannot cancel a request from an earlier conversation, so it stands for now. "
        "I am passing this to a colleague.",
        "我无法取消之前会话中的需求，它目前仍然有效，正在转告同事。",
    ),
    "deferred": ("No rush. Tell me when you want to go on.", "不着急，您想继续时告诉我就好。"),
    "permissions": ("Noted. $options.", "已记录。$options。"),
    "human_requested": ("I am asking a colleague to join us.", "正在为您联系人工客服。"),
    "handoff_delayed": (
        "Sorry for the wait. I have asked my colleagues again.",
        "抱歉让您久等，我已再次联系人工客服。",
    ),
    "no_answer": (
        "Sorry, I cannot answer that now. I am passing it to a colleague.",
        "抱歉，我暂时无法回答，正在转告同事。",
    ),
    "not_understood": (
        "Sorry, I could not process your message. I am passing it to a colleague.",
        "抱歉，我没能处理您的消息，正在转告同事。",
    ),
    "requirement_ended": (
        "You asked to cancel that requirement, so it cannot be changed. You can start a new one.",
        "您已要求取消这个需求，无法再修改。您可以提一个新需求。",
    ),
    "conversation_ended": (
        "This conversation has ended, so I cannot do that here.",
        "本次会话已结束，无法再处理。",
    ),
    "no_such_requirement": ("I have no such requirement.", "没有找到这个需求。"),
    # Fragments, which a language other than English and Chinese also has to supply
    "colon": (": ", "："),
    "and": ("; ", "；"),
    "or": (" or ", "或"),
    "space": (" ", ""),
    "none": ("none", "无"),
    "numbered": ("($subject) ", "（$subject）"),
    "latest_request": ("your latest request", "您最新的需求"),
    "earlier_request": ("your earlier request", "您之前的需求"),
    "request_stands": (" Your earlier request stands.", "您之前的需求仍然有效。"),
    "expired_value": ("The $label, $value, is no longer possible.", "$label（$value）已不可选。"),
    "title": (" ($form)", "（$form）"),
    "your_confirmation": ("your confirmation", "您的确认"),
    "choice": (" It can be $options.", "可选：$options。"),
    "date": (" For example: 2030-03-25.", "例如：2030-03-25。"),
    "min": (" The minimum is $limit.", "最小为$limit。"),
    "max": (" The maximum is $limit.", "最大为$limit。"),
    "earliest": (" The earliest is $limit.", "最早为$limit。"),
    "latest": (" The latest is $limit.", "最晚为$limit。"),
    "pattern": (" It is not in the expected format.", "格式不符合要求。"),
    "ambiguous": (" It could mean $options.", "它可能是$options。"),
    "multiple": (" I can take only one.", "只能填写一个。"),
    "relative": (" Please give the full date.", "请提供完整的日期。"),
    "PHONE_CALL": ("Phone calls", "电话"),
    "SMS": ("Text messages", "短信"),
    "EMAIL": ("Email", "邮件"),
    "GRANTED": ("allowed", "允许"),
    "DENIED": ("not allowed", "不允许"),
}

TEMPLATES: Mapping[str, BuiltInText] = {key: BuiltInText(*pair) for key, pair in _TEXTS.items()}

_OPTIONAL_PLACEHOLDERS = {
    **dict.fromkeys(["summary", "updated_summary", "correction", "result"], ("fields", "result")),
    **dict.fromkeys(["awaiting_approval", "no_result"], ("fields",)),
    **dict.fromkeys(["request_rejected", "declined", "lookup_failed"], ("fields", "reason")),
    "cancel_failed": ("reason",),
    "numbered": ("number",),
    "pattern": ("limit",),
}

# The placeholders that each template may use. `fields` also allows each field's own name.
PLACEHOLDERS: Mapping[str, frozenset[str]] = {
    key: frozenset(
        [*ReplyTemplate(text.en).get_identifiers(), *_OPTIONAL_PLACEHOLDERS.get(key, ())]
    )
    for key, text in TEMPLATES.items()
}
