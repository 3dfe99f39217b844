"""Names, reasons and forms whose phrases overlap. The sentences are model-labelled."""
# ruff: noqa: E501

from datetime import UTC, datetime
from functools import cache

import pytest

from phaseline.machines import Receipt
from phaseline.machines.conversation import Assistant, conversation_chart, situation
from phaseline.machines.conversation.reader import read
from phaseline.persistence import ManualClock, Store

NOW = datetime(2027, 1, 7, 10, tzinfo=UTC)


def build_form(phrases, **fields):
    specs = {name: {"change": "key", **spec} for name, spec in fields.items()}
    return {"phrases": phrases, "fields": specs, "required": list(fields)}


REFERENCE = {"pattern": "B[0-9]{4}", "label": {"zh": "预约号"}}
FORMS = {
    "book": build_form(
        ["(appointment|booking|预约|挂号)"],
        department={"type": "choice", "choices": {"dental": {"zh": "牙科"}, "general": {}}},
        day={"type": "date", "min": "today"},
        time={"type": "time", "min": "08:00", "max": "18:00"},
        insured={"type": "boolean", "question": "Do you have insurance?"},
        patient={"label": {"en": "name", "zh": "姓名"}},
        phone={"type": "phone"},
    ),
    "status": build_form(["check my appointment", "(查|查询|查一下) [我的] 预约"], reference=REFERENCE),
    "refund": build_form(["(refund|退款)"], reference=REFERENCE, reason={"question": "Why?"}),
    "ride": build_form(
        ["taxi"],
        origin={"question": "Where are you leaving from?"},
        destination={"question": "Where are you going?"},
    ),
    "cancellation": build_form(["cancel my (appointment|booking)", "取消预约"], reference=REFERENCE),
}  # fmt: skip
BOOKING = {"department": "dental", "day": "2027-01-12", "time": "10:00", "insured": False}


def build_booking_turn(value_count):
    return {"form": "book", "fields": dict(list(BOOKING.items())[:value_count])}


PRECEDING_TURNS = {
    "start": [],
    "day": [build_booking_turn(1)],
    "time": [build_booking_turn(2)],
    "insured": [build_booking_turn(3)],
    "patient": [build_booking_turn(4)],
    "reference": [{"form": "refund"}],
    "reason": [{"form": "refund", "fields": {"reference": "B1234"}}],
    "origin": [{"form": "ride"}],
    "destination": [{"form": "ride", "fields": {"origin": "Leeds"}}],
    "two forms": [build_booking_turn(1), {"form": "refund"}],
}


def open_conversation(turns, **settings):
    """Return the conversation after `turns`, and the texts of its replies."""
    header = {"name": "clinic", "timezone": "UTC", "phone_region": "CN"}
    chart = conversation_chart(Assistant.parse({**header, "forms": FORMS, **settings}))
    texts = []

    def record_reply(effect):
        texts.append(effect.data["text"])
        return Receipt.success()

    store = Store(charts=[chart], handlers={"reply": record_reply}, clock=ManualClock(NOW))
    chat = store.open("conversation", "c")
    for turn in turns:
        chat.send("user_spoke", turn).raise_if_rejected()
        store.drain()
    return chat, texts


@cache
def build_situation(state_name):
    chat, _ = open_conversation(PRECEDING_TURNS[state_name])
    return chat.ask(situation)


TURNS = [
    ("patient", {"fields": {"patient": "王小明"}}, "王小明|我叫王小明|我是王小明|你好，我叫王小明|她叫王小明"),
    ("patient", {"fields": {"patient": "Tom Lee"}}, "Tom Lee|I'm Tom Lee|This is Tom Lee|It's Tom Lee"),
    ("patient", {"fields": {"patient": "张三"}}, "张三|我叫张三"),
    ("origin", {"fields": {"origin": "San Diego"}}, "San Diego|From San Diego|from San Diego please"),
    ("reason", {"fields": {"reason": "the doctor never showed up"}}, "the doctor never showed up"
     "|because the doctor never showed up|well, the doctor never showed up"),
    ("reason", {"fields": {"reason": "医生没来"}}, "医生没来|因为医生没来|医生没来啊"),
    ("day", {"fields": {"day": "next tuesday", "time": "at 10am"}}, "next tuesday at 10am"),
    ("day", {"fields": {"day": "明天", "time": "下午三点"}}, "明天下午三点|那就明天下午三点吧"),
    ("day", {"fields": {"day": "Tuesday"}}, "Tuesday, I finish work at 5pm|Tuesday after 10am"
     "|Tuesday at 10am or 11am"),
    ("start", {"form": "book", "fields": {"department": "dental", "day": "明天", "time": "下午三点"}},
     "我想挂号，明天下午三点看牙科"),
    ("start", {"form": "book", "fields": {"day": "next tuesday", "time": "at 10am"}},
     "I need an appointment, next tuesday at 10am"),
    ("start", {"form": "book"}, "预约|我要预约|I need an appointment, I finish work tomorrow at 5pm"),
    ("start", {"form": "status"}, "查询预约|帮我查一下我的预约|please check my appointment"),
    ("start", {}, "不用查询预约|don't cancel my appointment"),
    ("reference", {"fields": {"reference": "B1234"}}, "预约号是B1234"),
    ("insured", {"fields": {"insured": True}}, "yeah i do|yes I have one|I do"),
    ("start", {"form": "cancellation"}, "cancel my appointment|cancel my booking|取消预约"),
    ("reference", {"form": "cancellation"}, "cancel my appointment|cancel my booking|取消预约"),
    ("two forms", {"requirement": 1, "cancel": True}, "cancel my appointment|cancel the booking"),
    ("reference", {}, "cancel the booking|把预约取消"),
]  # fmt: skip

NON_ANSWERS = [
    ("patient", "手机一三八零零一三八零零零|一三八零零一三八零零零|幺三八零零幺三八零零零|手机138****8000|手机同号"
     "|one three eight zero zero one three eight|1380013|下午三点|牙科|dental|我叫救护车|我叫他过来|我是病人"
     "|I'm Sorry|I'm not sure|For Tom Lee"),
    ("destination", "From San Diego|Near San Diego|Leaving San Diego|从北京出发|电话一三八零零一三八零零零"),
    ("reason", "it doesn't matter|I don't know|I already told you|it's not your business|hang on"
     "|the reason is not important|the weather is not great|the refund isn't right|I don't understand"
     "|is the doctor not in?|it's not a big deal|it's not ok|because I said so|the reference is wrong"
     "|if the doctor never comes|不知道|我不想说|这个不重要|我也不清楚|今天天气不错|预约号不对|医生没来吗|没什么"
     "|我现在没空|好的没问题|我还没看到|这样不行"),
]  # fmt: skip


def expand_cases(table):
    return [(*row[:-1], text) for row in table for text in row[-1].split("|")]


@pytest.mark.parametrize(("state_name", "expected", "text"), expand_cases(TURNS))
def test_a_message_gives_the_expected_turn(state_name, expected, text):
    assert read(text, build_situation(state_name)) == expected


@pytest.mark.parametrize(("field", "text"), expand_cases(NON_ANSWERS))
def test_a_text_about_another_subject_does_not_fill_the_asked_field(field, text):
    assert field not in read(text, build_situation(field)).get("fields", {})


@pytest.mark.parametrize(
    ("time", "replies", "expected"),
    [
        ("7pm", {}, "That time is outside the allowed range, so I have not taken it. The latest is 18:00."),
        ("7am", {}, "That time is outside the allowed range, so I have not taken it. The earliest is 08:00."),
        ("7pm", {"invalid_value": "No.$hint"}, "No. The latest is 18:00."),
        ("7pm", {"invalid_value": "No.", "out_of_range": "Closed.$hint"}, "Closed. The latest is 18:00."),
        ("25:99", {}, "That does not look like a valid time, so I have not taken it."),
    ],
)  # fmt: skip
def test_the_reply_distinguishes_a_missed_limit_from_a_malformed_value(time, replies, expected):
    turns = [*PRECEDING_TURNS["time"], {"fields": {"time": time}}]
    _, texts = open_conversation(turns, replies=replies)
    assert expected in texts
