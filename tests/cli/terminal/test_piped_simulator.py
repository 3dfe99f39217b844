from pathlib import Path

import pytest
from support.cli import assert_in_order

from phaseline.persistence import Store

OPENING = "I need a pump", "50 m3/h", "Acme Ltd", "Li Wei"
PHONE = "13800138000"


def test_a_turn_shows_what_was_understood_what_moved_and_what_went_out(cli):
    result = cli.pipe("chat", *OPENING, PHONE, "对了，联系人换成王工")
    assert_in_order(
        result.stdout,
        "intent · category = pump",
        "UNTRIGGERED → COLLECTING",
        "What exactly",
        "create main.1 r1 → SUCCESS",
        "has been submitted",
        "联系人 = 王工",
        "修改 main.1 r2",
        "助手：您的需求已更正。联系人：王工。",
    )
    assert result.exit_code == 0


def test_when_nothing_is_understood_it_says_what_can_be_typed(cli):
    assert_in_order(
        cli.pipe("chat", "I need a pump", "nice weather").stdout, "nothing", "“need: …”"
    )


def test_commands_drive_the_service_the_clock_and_the_agent(cli):
    result = cli.pipe(
        "chat",
        *OPENING,
        "/service failure",
        PHONE,
        "/service unknown",
        "/advance 30s",
        "/gate",
        "/handoff",
        "/why handoff_completed",
        "/receipt success",
        "/state",
        "/handback",
        "/fields",
        "/log 3",
        "/draw",
        "/help",
        "/quit",
        "never read",
    )
    assert_in_order(
        result.stdout,
        "FAILURE",
        "UNKNOWN",
        "REQUEST_UNRESOLVED",
        "would be rejected (wrong_state)",
        "SUMMARIZED · HUMAN_HANDOFF",
        "/handback",
        "has been submitted",
        "VALID",
        "Li Wei",
        "conversation/main#",
        "wrote conversation.svg",
        "/save [FILE]",
    )
    assert (result.exit_code, "never read" in result.stdout) == (0, False)


@pytest.mark.parametrize(
    "line",
    [
        "/",
        "/sav",
        "/service",
        "/receipt success",
        "/advance soon",
        "/log x",
        "/why",
        "/send",
        "/draw x.gif",
        "/save",
        "/save x.txt",
        "/send user_spoke {",
        "/why x@no/such",
    ],
)
def test_a_malformed_command_is_explained_and_the_run_goes_on(cli, line):
    result = cli.pipe("chat", line, "I need a pump")
    assert (
        result.exit_code,
        result.stderr.startswith("error: "),
        "COLLECTING" in result.stdout,
    ) == (1, True, True)


def test_a_saved_chat_passes_as_a_scenario_and_fails_once_the_form_changes(cli):
    form = Path("form.yaml")
    form.write_text("{name: f, fields: {who: {change: minor}}, required: who}")
    lines = (
        "/service unknown",
        "I need a quote",
        "[b]Li[/b]",
        "/receipt success",
        "/service success",
    )
    result = cli.pipe("chat --form form.yaml", *lines, "who: \x1b[2J王", "/save runs/one.yaml")
    assert "\x1b" not in result.stdout
    assert_in_order(result.stdout, "Who: [b]Li[/b].", r"\x1b[2J王")
    assert cli.pipe("simulate runs").stdout.endswith("1 passed, 0 failed\n")
    form.write_text(form.read_text().replace("minor", "key"))
    assert cli.pipe("simulate runs").exit_code == 1


def test_saving_replaces_no_earlier_file_and_keeps_no_credential(cli):
    Path("old.yaml").write_text("mine")
    secret = "sk-" + "a1B2" * 10
    result = cli.pipe("chat", f"need: key {secret}", "/save old.yaml", "/save", "/save")
    assert result.stderr == "error: old.yaml exists already. Give another name.\n"
    assert Path("old.yaml").read_text() == "mine"
    assert secret not in Path("scenario.yaml").read_text(encoding="utf-8")
    assert cli.pipe("simulate scenario.yaml").exit_code == 0


def test_events_can_be_piped_and_saved_with_the_chart_they_ran_on(cli):
    Path("gate.yaml").write_text(
        "{states: [shut, free], initial: shut,"
        " transitions: [{trigger: coin, source: shut, dest: free, conditions: is_real}]}"
    )
    lines = "/why coin", "coin", "# a remark", "coin", "+1h", "/fields", "/save runs/gate.yaml"
    result = cli.pipe("simulate gate.yaml --guard is_real=true", *lines)
    assert_in_order(
        result.stdout, "would be applied: shut → free", "shut → free", "wrong_state", "1h later"
    )
    assert (result.exit_code, cli.pipe("simulate runs").exit_code) == (1, 0)


def test_a_stored_chat_resumes(cli):
    command = "chat --db a.db --id wx-1"
    cli.pipe(command, *OPENING)
    assert_in_order(
        cli.pipe(command, "/service failure", PHONE).stdout, "What phone number", "FAILURE"
    )
    result = cli.pipe(command, "/advance 1m", "/draw", "/log")
    assert (result.exit_code, result.stdout.count("has been submitted")) == (0, 1)
    with Store("a.db") as store:
        assert "SUMMARIZED" in store.get("requirement/wx-1.1").state
    assert cli.pipe("verify --db a.db").exit_code == 0


def test_the_simulated_service_never_answers_for_a_real_conversation(cli, monkeypatch):
    with Store("a.db") as store:
        store.open("conversation", "real").send("user_spoke", {"intent": True})
        before = store.log()
        monkeypatch.setenv("PHASELINE_DB", "a.db")
        cli.pipe("chat", "I need a pump")
        assert store.log() == before
        assert "SUCCESS" in cli.pipe("chat --id mine", *OPENING, PHONE, "/advance 7d").stdout
        result = cli.pipe("chat --id real", "Cancel it")
        assert (result.exit_code, "was not begun by" in result.stderr) == (2, True)
        assert store.log(conversation="real") == before
        assert [effect.status for effect in store.effects("conversation/real")] == ["pending"]


def test_an_own_reader_replaces_the_phrases_and_may_fail(cli):
    Path("terminal_reader.py").write_text(
        "def read(text, situation):\n"
        "    name = next(iter(situation.form.fields))\n"
        "    return {'intent': True, 'fields': {name: text[3:4][0]}}\n"
    )
    result = cli.pipe("chat --reader terminal_reader.py:read", "a", "abcd")
    assert "the reader raised IndexError" in result.stderr
    assert "category = d" in result.stdout


def test_the_events_of_other_objects_are_listed_and_suggested(cli):
    result = cli.pipe("simulate task_group", "/state", "started", "/help", "/service failure")
    assert "started@task/main.quotes" in result.stdout
    assert "Did you mean started@task/main." in result.stderr
    assert ("/advance" in result.stdout, "/handoff" in result.stdout) == (True, False)
    assert "every handler now answers failure" in result.stdout
    assert "@requirement" not in cli.pipe("chat", "I need a pump", "/state").stdout
