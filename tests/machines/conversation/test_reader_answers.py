"""Typed answers, confirmations and the choice of a form. The sentences are model-labelled."""
# ruff: noqa: E501

from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pytest

from phaseline.machines import Receipt
from phaseline.machines.conversation import Assistant, conversation_chart, situation
from phaseline.machines.conversation.reader import read
from phaseline.persistence import ManualClock, Store

NOW = datetime(2027, 1, 7, 10, tzinfo=UTC)  # a Thursday
AFTER_SALES = Assistant.load(Path(__file__).parents[3] / "docs/examples/after_sales.yaml")
BOOKING_FIELDS = {
    "guests": {"type": "integer", "label": {"zh": "人数"}},
    "rooms": {"type": "integer", "label": {"zh": "房间"}},
    "day": {"type": "date", "min": "today"},
    "time": {"type": "time"},
    "pickup": {"type": "datetime"},
    "budget": {"type": "number"},
    "size": {"type": "choice", "choices": {"small": {"zh": "小号"}, "large": {"zh": "大号"}}},
    "extras": {"type": "choice", "choices": ["parking", "breakfast", "spa"], "multiple": True},
    "insured": {"type": "boolean", "question": {"en": "Is it insured?", "zh": "有保险吗？"}},
    "notes": {"multiple": True},
    "hours": {"label": {"zh": "营业时间"}},
}
REPAIR = {"fault": "noise", "warranty": False, "day": "2027-01-12", "phone": "020 7946 0958"}
CONFIRMING = {"form": "repair", "fields": REPAIR}
PRECEDING_TURNS = {
    "start": [],
    "which form": [{"intent": True}],
    "warranty": [{"form": "repair", "fields": {"fault": "noise"}}],
    "reason": [{"form": "refund", "fields": {"order": "123456", "amount": 5}}],
    "confirming": [CONFIRMING],
    "revising": [CONFIRMING, {"confirmed": False}],
    "booked": [CONFIRMING, {"confirmed": True}],
    "looked up": [{"form": "order_status", "fields": {"order": "100001"}}],
    "paused": [CONFIRMING, {"defer": "this"}],
}


@cache
def build_situation(name):
    """Return a conversation that asks for the booking field `name`, or is in the state `name`."""
    assistant, turns = AFTER_SALES, PRECEDING_TURNS.get(name)
    if turns is None:
        fields = {key: {"change": "key", **spec} for key, spec in BOOKING_FIELDS.items()}
        form = {"name": "booking", "timezone": "UTC", "fields": fields, "required": [name]}
        assistant, turns = Assistant.parse(form), [{"intent": True}]
    handlers = {"reply": lambda effect: Receipt.success()}
    store = Store(charts=[conversation_chart(assistant)], handlers=handlers, clock=ManualClock(NOW))
    chat = store.open("conversation", "c")
    for turn in turns:
        chat.send("user_spoke", turn).raise_if_rejected()
        store.drain()
    return chat.ask(situation)


def read_turn(text, state_name):
    return read(text, build_situation(state_name))


def read_answer(text, field):
    raw = read_turn(text, field).get("fields", {}).get(field)
    return None if raw is None else build_situation(field).form.parse_value(field, raw, NOW)


def split_sentences(text):
    return text.split("|")


ANSWERS = [
    ("guests", 4, "4|Four.|There will be four of us|Could you make it for 4 people?"
     "|2 rooms for 4 guests|4 of us, on March 10th at 6 pm|not 3, 4|四个人|我们一共4位|大概四个人吧"
     "|人数是4|嗯，四位|就4个吧，谢谢"),
    ("guests", 1, "one|Just one, thanks|one person|就我一个|一位"),
    ("guests", 120, "one hundred and twenty|一百二十人|要来一百二吧"),
    ("budget", 30000, "3万|预算大概三万块|We can spend $30,000 on it|around 30k|三万左右"),
    ("day", "2027-01-12", "Next Tuesday, please|I'd like to come on the 12th|How about Tuesday?"
     "|Tuesday, January 12th|Jan 12, 2027 would suit us|I'm away on Monday, so Tuesday"
     "|Monday doesn't work, make it Tuesday|下周二吧|我想约1月12号|下周二可以吗？|那就下个礼拜二上午"
     "|明天不行，下周二吧|12号我有空|安排在下周二就行"),
    ("time", "18:30", "6:30 pm|At half past six in the evening|Let's say 18:30|6.30 p.m. works"
     "|晚上六点半|就定在下午6点半吧|明天晚上6:30"),
    ("pickup", "2027-01-08T15:00:00+00:00", "Please come tomorrow at 3 pm|明天下午三点来接吧"),
    ("size", "large", "Large|I'll take a large one|Not small, large|要大号的|给我来个大号吧|不要小号，要大号"),
    ("extras", ("parking", "spa"), "parking and spa|I'd like parking, and the spa too"),
    ("notes", ("ramp", "cot"), "ramp and cot|ramp, cot"),
    ("insured", True, "Yes|Yes, it is|yep, fully insured|It is insured|是的|有的|嗯，有保险|对，去年买的"),
    ("insured", False, "No|Nope, sorry|It isn't insured|No, it ran out|没有|没有保险|不是，过期了"),
    ("hours", "9:00 - 17:00", "9:00 - 17:00|营业时间是9:00 - 17:00"),
    ("hours", "周一～周五", "周一～周五|营业时间：周一～周五|营业时间是周一～周五"),
]  # fmt: skip

NON_ANSWERS = [
    ("guests", "Four or five|4 to 6 people|between 4 and 6|more than 4|Not 4|Maybe 4|We need 2 rooms"
     "|one moment|I like that one|It's for 3 nights|My budget is $400|Do you charge for 4?"
     "|I live at 16 Mill Road|The model is DN50|If we are 4, is it cheaper?|4, or 5|三四个人|三到五个人"
     "|十几个人|20多个人|等一下|我有一个问题|不是四个人|住3天|至少四个人|四个人的话多少钱|2个房间|十分感谢"),
    ("budget", "two point five thousand|under $500|We have 3 offices|五千以内|三万或者四万|3到5万"),
    ("day", "Not tomorrow|Tomorrow doesn't work|Monday or Tuesday|Monday, or Tuesday|after Monday"
     "|Any day except Friday|I'm busy tomorrow|It broke on Monday|Are you open on Sunday?"
     "|I'll tell you tomorrow|a week from Friday|Lovely weather today|We're on the 2nd floor"
     "|Monday - Friday|明天不行|周一或者周二|我明天要出差|周五之前|明天再说|昨天坏的|下周，周二|周一到周五|3号楼"),
    ("time", "between 5 pm and 6 pm|5 to 6 pm|after 5 pm|In the evening, 10:30|a table for 4"
     "|早一点吧|快一点|下午三点以后|三点到五点"),
    ("size", "small or large|Not large|What does large cost?|不要大号|大号多少钱|大号还是小号|大号能放几件|大号有货的话再看"),
    ("insured", "I don't know|No idea|Maybe|ok|Is that needed?|Yes, but not any more|no problem"
     "|I think it was insured|不知道|好的|可能有吧|有什么区别|没问题|不清楚，应该有"),
    ("hours", "恩，谢谢。|好的谢谢|帮我叫个车|叫辆出租车|200个|thx|okay thanks a lot|嗯嗯，多谢啦"),
]  # fmt: skip

TURNS = [
    ("confirming", {"confirmed": True}, "Yes|Yes, that's right|Looks good, thanks|OK|Go ahead"
     "|Correct. When will he arrive?|yes please|对|好的|没问题，谢谢|确认|是的，提交吧|嗯对的|可以"),
    ("confirming", {"confirmed": False}, "No|No, that's wrong|That's not right|不对|不对，写错了|先别提交"),
    ("confirming", {"fields": {"day": "Friday"}}, "No, make it Friday|Yes, but Friday please"),
    ("confirming", {"fields": {"day": "周五"}}, "改成周五吧|不对，是周五"),
    ("confirming", {"requirement": 1, "cancel": True}, "Cancel the repair|取消报修"),
    ("confirming", {"retracted": ["day"]}, "No, the date is wrong|I want to change the day|日期不对"),
    ("revising", {"retracted": ["phone"]}, "The phone number|电话"),
    ("revising", {"confirmed": True}, "Nothing, it's all correct|不用改了"),
    ("revising", {}, "Yes|No|ok|好的"),
    ("booked", {"fields": {"day": "on the 20th"}}, "Can you come on the 20th instead?"),
    ("booked", {}, "See you on Tuesday|I was there on the 20th|我要修改一下"),
    ("looked up", {"fields": {"order": "100002"}}, "And order 100002?"),
    ("paused", {}, "ok|Yes, thanks|好的"),
    ("paused", {"confirmed": True}, "I confirm|确认"),
    ("start", {"form": "repair"}, "I need a repair|Can you fix my boiler?|我要报修|机器坏了"),
    ("start", {"form": "refund"}, "It's broken, I want a refund|How do I get a refund?|我想退款"
     "|I don't want a repair, give me my money back|不用维修，直接退款吧"),
    ("start", {"form": "order_status", "fields": {"order": "123456"}}, "Where is my order 123456?"
     "|帮我查一下订单123456|订单123456到哪了"),
    ("start", {"form": "quote", "fields": {"product": "pump", "quantity": "5"}},
     "I'd like a quote for 5 pumps"),
    ("start", {"form": "quote", "fields": {"product": "valve", "quantity": "20个"}}, "想买20个阀门"),
    ("start", {}, "I don't want a refund|What is your refund policy?|不用退款|The valve arrived|If it breaks, I'll want a refund"),
    ("which form", {"form": "repair"}, "2|the second one|a repair|第二个|报修"),
    ("reason", {"fields": {"reason": "It arrived broken"}}, "It arrived broken"),
    ("reason", {"form": "repair"}, "Actually I'd like a repair"),
    ("warranty", {"fields": {"warranty": True, "serial": "AB123456"}}, "Yes, the serial number is AB123456"
     "|还在保修期内，序列号AB123456|yes, AB123456"),
    ("warranty", {"fields": {"warranty": False}}, "It's not under warranty|不在保修期了|不在了|过保了"),
]  # fmt: skip

NOT_CONFIRMING = (
    "Yes, but change the address|Yes?|Is that right?|Yes, if it's free|OK, how much is it?|Thanks"
    "|Yes, at the back door|Yes... no|Not sure|Yes, can he come earlier?|I didn't say yes|Right, wait"
    "|Yes. Could you use my other number?|Good morning|Yes, but that's not my number|Sure, later"
    "|对吗|好的，不过电话要改|好像不太对|可以改吗|对了，地址变了|好的我再想想|是的话就提交|嗯，多少钱|不确认"
)


def expand_cases(table):
    return [(*row[:-1], text) for row in table for text in split_sentences(row[-1])]


@pytest.mark.parametrize(("field", "expected", "text"), expand_cases(ANSWERS))
def test_a_typed_value_is_found_anywhere_in_the_answer(field, expected, text):
    assert read_answer(text, field) == expected


@pytest.mark.parametrize(("field", "text"), expand_cases(NON_ANSWERS))
def test_a_range_a_denial_or_another_subject_is_not_an_answer(field, text):
    assert field not in read_turn(text, field).get("fields", {})


@pytest.mark.parametrize(("state_name", "expected", "text"), expand_cases(TURNS))
def test_confirmations_and_forms_are_read(state_name, expected, text):
    assert read_turn(text, state_name) == expected


@pytest.mark.parametrize("text", split_sentences(NOT_CONFIRMING))
def test_a_qualified_yes_does_not_confirm(text):
    assert read_turn(text, "confirming").get("confirmed") is not True
