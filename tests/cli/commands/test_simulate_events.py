import io
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from support.cli import COMMAND, write_file

from phaseline.machines import BUILT_IN
from phaseline.persistence import Store

pytestmark = pytest.mark.usefixtures("chart_files")

DOOR = "door.py:DOOR"


def run_on_terminal(*arguments, keys="", **environment):
    master_fd, slave_fd = pty.openpty()
    command = [*COMMAND, *arguments]
    others = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    settings = others | {"TERM": "xterm-256color", "COLUMNS": "100"} | environment
    with subprocess.Popen(command, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd, env=settings):
        os.close(slave_fd)
        os.write(master_fd, keys.encode())
        output = b""
        try:
            while chunk := os.read(master_fd, 65536):
                output += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
    os.close(master_fd)
    return output.decode()


def test_the_transcript_tells_what_moved_was_rejected_and_went_out(cli):
    result = cli.run("simulate", DOOR, "opened", "opened", "rang", "times=2", "+1m")

    assert result.exit_code == 1
    assert result.stdout.splitlines()[2:] == [
        "opened",
        "  door/main opened: SHUT → OPEN",
        "opened",
        "  ✗ door/main rejected opened (wrong_state): it is OPEN, and opened needs SHUT. "
        "Possible now: noted, rang, jammed.",
        "rang {times: 2}",
        "  door/main rang: applied",
        "  ⇒ bell {times: 2}: success",
        "1m later",
        "  door/main swung (timer): OPEN → SHUT",
        "door/main is SHUT",
    ]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_chart_starts_with_no_set_up(cli, name):
    result = cli.run("simulate", name, "+0s", "--json")

    assert (result.exit_code, result.json["state"][:1]) == (0, list(BUILT_IN[name].initial)[:1])


def test_an_event_that_needs_a_payload_takes_its_example(cli):
    result = cli.run("simulate", "task", "started", "evidence_missing", "result_produced")

    assert (result.exit_code, result.last_line) == (0, "task/main is COMPLETED")


@pytest.mark.parametrize(
    "arguments",
    [
        ["noted", "price=1.50", "code=007", "who.name=Li Ming", "tags=[a, b=c]"],
        ["noted price=1.50, code=007 who.name='Li Ming' tags=[a, b=c]"],
        ["noted", "{price: 1.50, code: 007, who: {name: Li Ming}, tags: [a, b=c]}"],
        ['noted@door/main {"price":1.5,"code":"007","who":{"name":"Li Ming"},"tags":["a","b=c"]}'],
    ],
)
def test_a_payload_is_pairs_or_a_mapping(cli, arguments):
    data = cli.run("simulate", DOOR, *arguments, "--json").json["data"]

    assert data == {"price": 1.5, "code": "007", "who": {"name": "Li Ming"}, "tags": ["a", "b=c"]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a=1"], "follows no event"),
        (["opened", "noted", "a=1", "a=2"], "gives a twice"),
        (["opened", "noted", "{a: 1"], "Close the bracket"),
        (["opened", "+5"], "a number and a unit"),
        (["opened@dor/1"], "Did you mean door?"),
        (["opened", "--guard", "x=true"], "no guard called x"),
        (["opened", "--diagram", "run.doc"], "svg"),
    ],
)
def test_a_malformed_argument_is_refused_before_any_event_runs(cli, arguments, message):
    result = cli.run("simulate", DOOR, *arguments)

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_json_gives_each_verdict(cli):
    result = cli.run(
        "simulate", DOOR, "opend", "jammed", "opened", "--data", "locked=true", "--json"
    )

    verdicts = [step["verdict"] for step in result.json["steps"][1:]]
    assert [verdict["code"] for verdict in verdicts] == ["unknown_event", "error", "guard_failed"]
    assert "Did you mean opened?" in verdicts[0]["reason"]
    assert (result.exit_code, result.json["accepted"], result.json["state"]) == (1, False, ["SHUT"])


def test_lang_picks_labels_and_replies(cli):
    out = cli.run("simulate", "conversation", "user_spoke", "intent=true", "--lang", "zh").stdout

    reply = next(line for line in out.splitlines() if "assistant:" in line)
    assert "未触发 → 收集中" in out
    assert not reply.isascii()


def test_a_run_with_db_leaves_the_stored_object_of_that_name_alone(cli):
    with Store("a.db") as store:
        store.create("conversation", "main").send("user_spoke", {"intent": True})
        before = store.log(), store.effects()

        for _ in range(2):
            result = cli.run(
                "simulate", "conversation", "conversation_ended", "+9d", "--db", "a.db"
            )
            assert result.exit_code == 0

        assert (store.log(), store.effects()) == before


def test_an_imported_guard_takes_its_answer_from_an_option(cli):
    def run(*options):
        return cli.run("simulate", "turnstile.yaml", "coin", *options)

    assert run("--guard", "is_real=true").last_line == "turnstile/main is free"
    assert "guard_failed" in run("--guard", "is_real=false").stdout
    assert (run().exit_code, "--guard is_real=true" in run().stderr) == (2, True)


def test_an_imported_guard_is_asked_for_at_a_terminal():
    output = run_on_terminal(
        "simulate", "turnstile.yaml", "coin", "coin", keys="n\ny\n", NO_COLOR="1"
    )

    assert output.count("Does is_real hold?") == 2
    assert output.index("guard_failed") < output.index("locked → free")


def test_users_text_stays_text_on_a_terminal_and_no_color_is_heeded():
    control_text = "text=a [/bold] :lock: \x1b]0;title\x07 \x9b2J\nPASS"
    coloured = run_on_terminal("simulate", DOOR, "rang", control_text, "\x1b[2J")
    plain = run_on_terminal("simulate", DOOR, "rang", control_text, NO_COLOR="1")

    assert "[/bold] :lock:" in coloured
    assert not any(code in coloured for code in ("\x1b]", "\x07", "\x9b", "\x1b[2J", "\nPASS"))
    assert "\x1b[32m" in coloured
    assert "\x1b[32m" not in plain


def test_a_long_run_shows_a_progress_bar_and_its_failures_on_a_terminal():
    passing = "chart: door.py:DOOR\nsteps: [send: opened]\n---\n"
    write_file("many.yaml", passing * 30 + "chart: door.py:DOOR\nsteps: [send: swung]")

    output = run_on_terminal("simulate", "many.yaml")

    assert "31/31" in output
    assert "30 passed, 1 failed" in output
    assert "\x1b[2K" in output.partition("FAIL")[0].rpartition("/31")[2]  # the bar is wiped first
    assert "PASS" not in output


def test_a_run_can_be_drawn(cli):
    assert cli.run("simulate", DOOR, "opened", "--diagram", "run.svg").exit_code == 0
    assert "SHUT" in Path("run.svg").read_text(encoding="utf-8")


def test_the_transcript_tells_which_values_were_kept_and_which_were_lost(cli):
    turns = "user_spoke fields.category=pump fields.need=two", "user_spoke fields.category=valve"

    lines = cli.run("simulate", "conversation", *turns).stdout.splitlines()

    assert lines[4] == "  no reply, and the values are kept"
    assert lines[6] == "  requirement/main.1 fields_changed: need is STALE"
    assert lines[7] == "requirement/main.1 is UNTRIGGERED, AI_ACTIVE"


def test_piped_events_can_give_json(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("noted a=1\n\nopened\n"))

    result = cli.run("simulate", DOOR, "--json").json

    assert (result["state"], result["data"]) == (["OPEN"], {"a": 1})


def test_a_rejected_creation_is_shown_with_its_cause(cli):
    result = cli.run("simulate", "session", "--data", "usr=ann", "message_added", "tokens=1")

    assert (result.exit_code, "Did you mean user?" in result.stdout) == (1, True)


def test_an_emoji_may_be_escaped_as_json_writes_it(cli):
    result = cli.run("simulate", DOOR, "noted", r'{"text": "\ud83d\ude00"}', "--json").json

    assert result["data"] == {"text": "😀"}


def test_receipts_that_keep_causing_effects_are_stopped(cli, tmp_path):
    (tmp_path / "echo.py").write_text(
        "from phaseline.machines import Chart, EffectType, Emit, Rule\n"
        "ECHO = Chart('echo', ['ON'], [Rule('ON', ['go', 'back'], actions=lambda *_: Emit('c'))],"
        " effects=[EffectType('c', on_success='back')])"
    )

    result = cli.run("simulate", f"{tmp_path}/echo.py:ECHO", "go")

    assert (result.exit_code, "keep causing each other" in result.stderr) == (2, True)
