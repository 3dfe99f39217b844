"""The sentences here are model-labelled."""
# ruff: noqa: E501

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phaseline.machines import BadInput
from phaseline.machines.conversation import DEFAULT_FORM, Form, conversation_chart, situation
from phaseline.machines.conversation.reader import MAX_LENGTH, read
from phaseline.persistence import Store

VALUES = {
    "category": "pump",
    "need": "50 m3/h",
    "organization": "Acme",
    "contact": "Li",
    "phone": "13900139000",
}
NOISE = st.text(st.characters(min_codepoint=1, exclude_categories=["Cs"]), max_size=6)
IRREVERSIBLE_KEYS = {"cancel", "refused", "retracted", "permissions"}


def build_situation(*turns, form=DEFAULT_FORM):
    chat = Store(charts=[conversation_chart(form)]).open("conversation", "c")
    for turn in turns:
        chat.send("user_spoke", turn).raise_if_rejected()
    return chat.ask(situation)


@cache
def get_situation(stage):
    """The start, the question for a field, all fields given, or two requirements."""
    full = {"intent": True, "fields": VALUES}
    second = {"new_requirement": True, "fields": {"category": "gate valve"}}
    if stage in VALUES:
        known_names = list(VALUES)[: list(VALUES).index(stage)]
        return build_situation(
            {"intent": True, "fields": {name: VALUES[name] for name in known_names}}
        )
    turns = {"start": [], "full": [full], "two": [full, second]}
    return build_situation(*turns.get(stage, [full, second, {"cancel": True}]))


def build_fields(**values):
    return {"fields": values}


def build_denial(*channels):
    return {"permissions": dict.fromkeys(channels, "DENIED")}


def build_grant(*channels):
    return {"permissions": dict.fromkeys(channels, "GRANTED")}


INTENT, ANOTHER = {"intent": True}, {"new_requirement": True}
PHONE = build_fields(phone="13800138000")

# The stage, the turn, and sentences that mean it, separated by |.
UNDERSTOOD = [
    ("start", INTENT, "I'd like a quote|Could you send me a quotation?|Please have someone call me"
     "|我想询价|麻烦给我报个价|能安排人联系我吗？"),
    ("start", INTENT | build_fields(category="pump"), "I need a pump|Hi, we're looking for a pump."
     "|I'd like a quote for a pump, please|Hello! I want to buy a pump"),
    ("start", INTENT | build_fields(category="水泵"), "我想买水泵|你好，我们需要一台水泵|我们想采购一批水泵"),
    ("category", build_fields(category="不锈钢阀门"), "不锈钢阀门|是不锈钢阀门|嗯，不锈钢阀门吧"),
    ("category", build_fields(category="well pump"), "well pump|A well pump, please|It's about a well pump"),
    ("need", build_fields(need="50 m3/h, 30 m head"), "50 m3/h, 30 m head|need: 50 m3/h, 30 m head"),
    ("need", build_fields(need="流量 50 方，扬程 30 米"), "流量 50 方，扬程 30 米"),
    ("need", build_fields(need="每小时 50 立方"), "需求：每小时 50 立方|每小时 50 立方"),
    ("need", INTENT | build_fields(need="法兰，要八十片，耐高温"), "需求：法兰，要八十片，耐高温"),
    ("full", build_fields(need="what the old one did if possible"), "need: what the old one did if possible"),
    ("organization", build_fields(organization="Acme Water Co., Ltd"), "Acme Water Co., Ltd."
     "|It's Acme Water Co., Ltd|I work for Acme Water Co., Ltd"),
    ("organization", build_fields(organization="华东水务"), "华东水务|我们是华东水务的|单位：华东水务|单位华东水务"),
    ("contact", build_fields(contact="Ms. Wang"), "Ms. Wang|That would be Ms. Wang|I'm Ms. Wang"),
    ("contact", build_fields(contact="He Wei"), "He Wei"),
    ("contact", build_fields(contact="王工", phone="13800138000"), "王工 13800138000|王工，13800138000"
     "|联系人王工电话13800138000|联系人是王工，手机号是13800138000|找王工就行，电话 13800138000"),
    ("organization", build_fields(organization="华东水务", contact="王工"), "我是华东水务的王工"
     "|单位：华东水务 联系人：王工|华东水务，联系人王工"),
    ("organization", build_fields(organization="Acme Ltd", contact="Li Wei", phone="13800138000"),
     "I'm Li Wei from Acme Ltd and my number is 13800138000"
     "|company: Acme Ltd contact: Li Wei phone: 13800138000"),
    ("full", build_fields(organization="Smith and Sons"), "change the company to Smith and Sons"),
    ("full", build_fields(contact="王工"), "对了，联系人换成王工，他更清楚参数要求|联系人改成王工吧"
     "|把联系人从李工改为王工|能把联系人改成王工吗？|联系人是李四，说错了，联系人是王工"),
    ("full", build_fields(contact="Ms Wang"), "Make Ms Wang the contact|CONTACT : Ms Wang"
     "|Oh, change the contact to Ms Wang, she knows the specs|contact: “Ms Wang”"
     "|Could you change the contact person to Ms Wang?|Ms Wang is the new contact"),
    ("full", build_fields(organization="北方重工"), "公司名写错了，应该是北方重工|单位换成北方重工 之前写错了"),
    ("full", PHONE, "13800138000|You can call me at 13800138000|我的手机号换成13800138000了"
     "|If you need anything, my number is 13800138000|有事打13800138000"),
    ("phone", build_fields(phone="１３８００１３８０００"), "１３８００１３８０００|电话：１３８００１３８０００"),
    ("phone", build_fields(phone="+44 20 7946 0958"), "It's +44 20 7946 0958.|Try +44 20 7946 0958"),
    ("category", build_fields(phone="12"), "phone: 12|电话：12"),
    ("full", {}, "13700137000是我们老板的号，别打这个|13700137000, but don't use that one"),
    ("phone", build_fields(phone="0512-66881234转803"), "0512-66881234转803|打0512-66881234转803"),
    ("category", {}, "200个|200 units|恩，谢谢。|帮我叫个车"),
    ("start", INTENT | build_fields(category="球阀"), "我想买200个球阀"),
    ("start", INTENT, "请问你们有不锈钢球阀吗？想要200个"),
    ("phone", build_fields(phone="12345"), "12345|my phone is 12345"),
    ("phone", build_fields(email="li.wei@acme.cn"), "li.wei@acme.cn|邮箱是li.wei@acme.cn"
     "|Write to li.wei@acme.cn."),
    ("phone", {"refused": ["phone"]}, "I'd rather not say|I don't want to give my phone number"
     "|Sorry, I'm not comfortable sharing that|手机号不方便给|不想留电话|这个不方便透露|电话就不留了"),
    ("full", {"retracted": ["phone"]}, "Please delete my phone number|把我的手机号删掉"),
    ("full", build_denial("PHONE_CALL"), "别给我打电话|Don't call me|dont call me again please"
     "|No phone calls.|Stop calling me!|以后不要再打电话了|Don’t contact me by phone"),
    ("full", build_denial("ALL"), "别再联系我了|别联系我|Do not contact me again"),
    ("full", build_denial("PHONE_CALL", "SMS"), "Don't call or text me|别打电话，也别发短信"),
    ("full", build_grant("PHONE_CALL"), "You can call me|Feel free to call me anytime|可以给我打电话"),
    ("full", {"permissions": {"PHONE_CALL": "DENIED", "EMAIL": "GRANTED"}},
     "Don't call me, email me instead|别打电话，发邮件就行|No calls but email is fine"),
    ("full", {"cancel": True}, "这个需求取消了|这个需求不要了|不要了|算了，不买了|帮我把订单取消掉"
     "|Cancel it|Please cancel my request.|We went with another supplier, so cancel the order"
     "|I'd like to cancel|We don't need it anymore|项目黄了，取消吧|算了不买了|Cancel the order because nobody uses pumps now"),
    ("full", {"defer": "this"}, "这个需求先放放|先放放|Let's put this on hold for now"),
    ("contact", {"defer": "all"}, "先别催我|我刚说过别催|别催|Don't rush me|Let me think about it"
     "|我再考虑一下|I'll get back to you"),
    ("full", {"resume": True}, "Let's go on|OK, let's continue|我们继续吧|继续|Can we carry on?"),
    ("contact", {"wants_human": True}, "转人工|我要找人工客服|能转人工吗？|Can I talk to a real person?"
     "|I don't want a bot, get me a human|agent"),
    ("full", ANOTHER, "I have another request|还有一个需求"),
    ("full", ANOTHER | build_fields(category="valve"), "I also need a valve"),
    ("full", ANOTHER | build_fields(category="阀门"), "另外还需要一批阀门|我还想买阀门"),
    ("two", {"requirement": 2, "cancel": True}, "Cancel the second one|cancel requirement 2"
     "|Cancel the valve order|第二个不要了|取消需求2"),
    ("two", {"requirement": 1} | build_fields(need="80 m3/h"), "For requirement 1, need: 80 m3/h"),
    ("choosing", {"requirement": 1, "cancel": True}, "1|the first one|the pump|第一个"),
]  # fmt: skip

DOUBTFUL_SENTENCES = """Don't cancel it|Do not cancel my order|Should I cancel?|Can I cancel the order?
Cancel the order?|can i cancel it|If it's late, cancel the order|Cancel the order, if it's late
Cancel the order. Unless you can ship today.|I might cancel|What happens when I cancel
My boss said, cancel the order|The meeting tomorrow, cancel it|Cancel the meeting|Never mind
Cancel the order, just kidding|I never said cancel it|When the pump is late, cancel the order
Cancel the order. No, don't cancel it.|Cancel the first one, keep the second|Forget it
Cancel the order, or should I wait?|Cancel the order... not|Cancel the order. Actually, don't.
Don't, under any circumstances, cancel the order|Please do not ever, ever, cancel my order
Don't call me Bob|Don't call me before nine|Before nine, don't call me|Why didn't you call me?
Don't call me unless it's urgent|You can call me Bob|Don't forget to call me|Nobody called me
I don't have the number yet|I didn't say I won't give my phone number|Do I have to give my number?
不要取消|别取消这个需求|这个需求不取消了|可以取消吗|取消了吗|这个需求取消了？|要不要取消|算了|不用了
如果太贵，这个需求就取消了|太贵的话，就不要了|再不发货，就取消订单|要不取消吧|明天的会，取消了
发票不要了|他说，这个需求不要了|取消订单，开玩笑的|我没说不要了|取消订单要手续费吗|下周还没到，就取消订单
上午，别给我打电话|别在晚上打电话|别忘了给我打电话|怎么没给我打电话|可以打电话吗|不是不想留电话
你们可以给我打电话？|电话不方便接|不可以，给我打电话
之前的订单取消了，这次重新买|那个订单取消了，所以来找你们|我在想，取消订单|取消订单，还是改地址，我还没想好|不说了
Don't call me right now|Don't call me, call Mr Wang|I can't give my number right now|Cancel the order, no
My order was cancelled. Why?|Forget the email, call me|不要 取消订单|他说 这个需求不要了|现在别给我打电话"""

NO_ANSWER = """Hello|thanks!|ok|lol|How much is it?|what do you mean|Nice weather today|I don't know
Is it waterproof|Acme?|not sure yet|Sorry, busy day, what was that?|Let me check|Maybe Wang|...
The contact is on holiday|The contact is not Wang|Who is the contact?|contract: Wang|I'm tired
If Li is away, the contact is Wang|My phone is broken|My order number is 13800138000|One moment
Don't use 13800138000|Is 13800138000 your number?|I don't want to talk to a human|Are you a human?
你好|谢谢|今天天气不错|这个泵的扬程是多少|多少钱|哈哈哈|我问一下|还没定|稍等一下|联系人是谁|好的
联系人不是王工|你是真人吗|不用转人工|订单号是13800138000|在开会|联系人待定|联系人写错了|单位找到了"""


def split_sentences(text):
    return text.replace("\n", "|").split("|")


@pytest.mark.parametrize(
    ("stage", "turn", "text"),
    [(stage, turn, text) for stage, turn, texts in UNDERSTOOD for text in split_sentences(texts)],
)
def test_a_sentence_is_understood(stage, turn, text):
    assert read(text, get_situation(stage)) == turn


@pytest.mark.parametrize("text", split_sentences(DOUBTFUL_SENTENCES))
def test_a_sentence_in_doubt_never_cancels_refuses_or_sets_a_permission(text):
    for stage in ("phone", "full", "two"):
        assert not IRREVERSIBLE_KEYS & read(text, get_situation(stage)).keys()


@pytest.mark.parametrize("text", split_sentences(NO_ANSWER))
def test_a_question_or_small_talk_is_not_an_answer(text):
    for stage in VALUES:
        assert read(text, get_situation(stage)) == {}


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(NOISE | st.sampled_from(split_sentences(DOUBTFUL_SENTENCES + "|" + NO_ANSWER))))
def test_any_text_gives_a_turn_that_the_conversation_takes(pieces):
    assert build_situation({"intent": True}, read(" ".join(pieces), get_situation("category")))


def test_a_phrase_with_several_wildcards_matches_a_long_message_and_a_repeated_keyword():
    phrases = ["... 的 ... 的 ... {value} ... 价格", "... to {name}"]
    fields = {"a": {"change": "key", "phrases": phrases}}
    start = build_situation(form=Form.parse({"name": "f", "fields": fields, "required": ["a"]}))

    assert read("价格" + "的" * (MAX_LENGTH - 2), start) == {}  # backtracking would take hours
    assert read("I plan to travel to Leeds", start) == build_fields(a="Leeds")


def test_a_message_past_the_limit_is_not_read():
    assert read("Cancel the order." + " " * MAX_LENGTH, get_situation("full")) == {}


BOOKING = {
    "name": "booking",
    "phone_region": "CN",
    "fields": {
        "guests": {"change": "key", "type": "number", "phrases": "a table for {value}"},
        "terrace": {"change": "minor", "type": "choice", "choices": ["yes", "no"]},
        "day": {"change": "key", "type": "date", "label": {"zh": "日期"}, "aliases": "arrival"},
        "callback": {"change": "minor", "type": "phone"},
    },
    "required": ["terrace", "guests", "day"],
    "phrases": {"cancel": ["(we are|were) not coming"], "intent": "a table ..."},
}


@pytest.mark.parametrize(
    ("text", "turn"),
    [
        ("No", build_fields(terrace="No")),
        ("A table for 4, please", INTENT | build_fields(guests="4")),
        ("日期改成2027年3月1日", build_fields(day="2027年3月1日")),
        ("arrival: 2027-03-01 guests 6", build_fields(day="2027-03-01", guests="6")),
        ("my mobile is 13800138000", build_fields(callback="13800138000")),
        ("Sorry, we're not coming", {"cancel": True}),
        ("If it rains, we're not coming", {}),
        ("Cancel my booking", {"cancel": True}),
    ],
)
def test_a_form_has_the_built_in_phrases_and_its_own(text, turn):
    current = build_situation({"intent": True, "fields": {"guests": 2}}, form=Form.parse(BOOKING))
    start = build_situation(form=Form.parse(BOOKING))
    assert read(text, start if "table" in text else current) == turn


@pytest.mark.parametrize(
    ("phrases", "message"),
    [
        ({"cancle": "drop it"}, "there is no phrase cancle. Did you mean cancel"),
        ({"cancel": "drop {ordr}"}, "refers to {ordr}. Did you mean order"),
        ({"cancel": "drop (it|that"}, r"lacks a closing \)"),
        ({"cancel": "drop it]"}, "has a stray ]"),
        ({"cancel": "..."}, "has no words"),
        ({"set": "{label} equals"}, "needs {value}"),
    ],
)
def test_an_invalid_phrase_is_an_error(phrases, message):
    with pytest.raises(BadInput, match=message):
        Form.parse(BOOKING | {"phrases": phrases})
