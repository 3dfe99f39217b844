"""`phaseline chat` with an assistant, and with input that is not a plain answer."""

import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support.cli import assert_in_order

ASSISTANT_PATH = Path(__file__).parents[3] / "docs/examples/after_sales.yaml"
CHAT = "chat --form assistant.yaml"
REFUND = "I want a refund", "123456", "20", "reason: cracked", "yes"


@pytest.fixture(autouse=True)
def assistant_file(cli):
    shutil.copy(ASSISTANT_PATH, "assistant.yaml")


def list_replies(result):
    return re.findall("^(?:assistant> |助手：)(.*)", result.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("burst", "question"),
    [
        ("I need a pump | hello? | Spec: 50 m3/h", "Which organization is it for?"),
        ("我想买水泵｜在吗｜规格是每小时 50 方", "单位"),
    ],
)
def test_a_burst_gets_one_question(cli, burst, question):
    result = cli.pipe("chat", f"/burst {burst}")

    [reply] = list_replies(result)
    assert question in reply
    assert "extract_turn" not in result.stdout


@pytest.mark.parametrize(
    "lines",
    [("I need a pump", "nice weather", "let's go on"), ("我想买水泵", "今天天气不错啊", "继续")],
)
def test_a_resume_repeats_the_question_and_does_not_pause(cli, lines):
    replies = list_replies(cli.pipe("chat", *lines))

    assert replies == [replies[0]] * 3


@pytest.mark.parametrize(
    ("lines", "limit"),
    [(("I need a quote", "pump", "900"), "500"), (("我想询价", "水泵", "900"), "500")],
)
def test_an_invalid_value_is_answered_with_its_limit_and_the_question(cli, lines, limit):
    *_, question, explanation, repeated_question = list_replies(cli.pipe(CHAT, *lines))

    assert limit in explanation
    assert repeated_question == question


def test_a_lookup_shows_placeholders_then_the_configured_result_or_a_failure(cli):
    result = cli.pipe(
        CHAT,
        "Where is my order?",
        "123456",
        "/result status=shipped",
        "order: 222222",
        "/service rejected",
        "order: 333333",
    )

    assert_in_order(
        result.stdout,
        "Order 123456 is <status>.",
        "Order 222222 is shipped.",
        "order_status · order = 333333 → REJECTED",
    )


@pytest.mark.parametrize(
    ("command", "expected"),
    [("/approve Sam", "create main.1 r1 → SUCCESS"), ("/decline too late", "→ DECLINED")],
)
def test_an_agent_decides_on_a_confirmed_request(cli, command, expected):
    result = cli.pipe(CHAT, *REFUND, command)

    before, after = result.stdout.split(command)
    assert "approval_requested" in before and "create" not in before
    assert expected in after
    assert result.exit_code == 0


def test_the_agent_speaks_only_under_a_handoff_and_the_ai_only_outside_one(cli):
    lines = "/agent one", "/ai two", "/handoff Sam", "/agent three", "/ai four"

    stdout = cli.pipe(CHAT, *lines).stdout

    expected = (
        "agent_spoke (wrong_state)",
        "assistant> two",
        "agent> three",
        "ai_spoke (wrong_state)",
    )
    assert_in_order(stdout, *expected)


def test_a_saved_chat_with_a_burst_a_lookup_and_an_approval_passes_without_credentials(cli):
    secret = "sk-" + "a1B2" * 10
    burst = f"/burst Where is my order? | my key is {secret}"
    lines = "/result status=lost", burst, "123456", REFUND[0], *REFUND[2:], "/approve", "/save"

    assert "has been submitted" in cli.pipe(CHAT, *lines).stdout

    text = Path("scenario.yaml").read_text(encoding="utf-8")
    assert "confirming: true" in text and "lookup: {order:" in text and secret not in text
    assert cli.check("simulate", "scenario.yaml").last_line == "1 passed, 0 failed"


def test_hints_reasons_and_commands_are_chinese_under_lang_zh(cli):
    lines = "你好", "我要退款", "/state", "/fields", "/gate", "/why handed_back", "/help"

    stdout = cli.pipe(f"{CHAT} --lang zh", *lines).stdout

    assert_in_order(
        stdout,
        "可以输入：“询价”“报修”",
        "收集中 · AI 主动",
        "当前可发送的事件",
        "缺少必填字段",
        "会被拒绝（wrong_state）：当前状态是",
        "坐席批准请求",
    )
    assert not re.search("[A-Za-z]+ [a-z]+ [a-z]+", stdout), "an English sentence remains"


def test_a_stored_chat_fires_its_own_timers_and_has_a_transcript(cli):
    lines = "I want a refund", "/advance 5m", "/handoff Sam", "/agent Hello"
    replies = list_replies(cli.pipe(f"{CHAT} --db a.db --id c1", *lines))
    command = "transcript", "conversation/c1", "--db", "a.db"

    messages = cli.check(*command, "--json").json
    last_page = cli.check(*command, "--after", messages[-2]["id"]).stdout

    assert len(replies) == 2  # the question and its reminder
    assert [(message["speaker"], message["text"]) for message in messages] == [
        ("user", "I want a refund"),
        *(("assistant", reply) for reply in replies),
        ("agent", "Hello"),
    ]
    assert re.fullmatch(r"[-\d]+ [:\d]+  agent.*: Hello\n", last_page)
    assert "there is no" in cli.check("transcript", "c2", *command[2:], exit_code=2).stderr


REPAIR = "I need a repair", "fault: noise", "no", "tomorrow", "020 7946 0958"


def test_the_clock_starts_at_the_real_time(cli):
    earliest = datetime.now(UTC).replace(microsecond=0)
    cli.pipe(CHAT, REPAIR[0], "/save run.yaml")

    [start] = re.findall(r'^start: "(.+)"', Path("run.yaml").read_text(), re.MULTILINE)
    assert earliest <= datetime.fromisoformat(start) <= datetime.now(UTC)


def test_a_saved_scenario_replays_relative_dates_from_its_start(cli):
    result = cli.pipe(f"{CHAT} --start 2031-05-06T09:00+01:00", *REPAIR, "/save run.yaml")

    assert "2031-05-07" in list_replies(result)[-1]
    assert "2031-05-06" in Path("run.yaml").read_text()
    assert "1 passed" in cli.check("simulate", "run.yaml").stdout


@pytest.mark.parametrize(
    "arguments", [("soon",), ("2031-05-06T09:00",), ("2031-05-06T09:00Z", "--db", "chat.db")]
)
def test_an_unusable_start_is_refused(cli, arguments):
    assert "--start" in cli.check("chat", "--start", *arguments, exit_code=2).stderr
