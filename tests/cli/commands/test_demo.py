from pathlib import Path

import pytest
from support.cli import assert_in_order

ENGLISH_LINES = (
    "kind: lookup",
    "1. Every event",
    "(invalid_data)",
    "Order 1042 is on its way.",
    "Please check",
    "create demo.1 r1 → UNKNOWN\n  (no reply)",
    "first verdict again",
    "Booked as T-7.",
    "→ HUMAN_HANDOFF",
    "ai_spoke (wrong_state)",
    "Contact: Ms Wang.",
    "5. Charts are checked",
    "passing scenario",
)
CHINESE_LINES = (
    "kind: lookup",
    "1. 每个事件",
    "(invalid_data)",
    "订单 1042 已发货。",
    "请核对",
    "创建 demo.1 r1 → 未知\n  （没有回复）",
    "第一次的裁决",
    "工单号 T-7。",
    "→ 已转人工",
    "ai_spoke (wrong_state)",
    "联系人：王工。",
    "5. 状态图",
    "重放通过",
)


@pytest.mark.parametrize(("lang", "expected"), [("en", ENGLISH_LINES), ("zh", CHINESE_LINES)])
def test_the_demo_shows_its_file_and_five_guarantees_and_draws_its_path(cli, lang, expected):
    stdout = cli.check("demo", "--lang", lang).stdout

    assert_in_order(stdout, *expected)
    assert stdout.count("demo.1 r1") == 1
    assert len(stdout.splitlines()) <= 75
    assert "requirement/demo.1" in Path("phaseline-demo.svg").read_text(encoding="utf-8")


def test_the_demo_writes_a_usable_assistant_file_and_keeps_an_edited_one(cli):
    cli.check("demo")
    path = Path("phaseline-demo.yaml")
    path.write_text(path.read_text().replace("Which day suits you?", "When?"))

    assert "Which day suits you?" in cli.check("demo").stdout
    assert "assistant> When?" in cli.pipe(f"chat --form {path}", "I need a repair").stdout
