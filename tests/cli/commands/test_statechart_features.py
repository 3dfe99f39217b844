"""Eventless rules, history, invoked jobs, tags and adoption, through the commands."""

import json

import pytest
from support.cli import assert_in_order, write_file

from phaseline.cli.loading import load_chart
from phaseline.machines import Receipt
from phaseline.persistence import Store

PRINTER = """
    from phaseline.machines import ALWAYS, DONE, Chart, History, Invoke, Rule, State

    JOB = Invoke("print_job", on_success="printed", on_cancel="abort_job")
    STEPS = ["IDLE", "CHOICE", State("BUSY", invoke=JOB, tags=["noisy"]), State("END", final=True)]
    PRINTER = Chart(
        "printer",
        [State("ON", STEPS, meta={"led": "green"}), "OFF", "EMPTY"],
        [
            Rule("IDLE", "started", "CHOICE"),
            Rule("CHOICE", ALWAYS, "BUSY"),
            Rule("BUSY", "printed", "END"),
            Rule("ON", DONE, "EMPTY"),
            Rule("ON", "unplugged", "OFF"),
            Rule("OFF", "plugged", History("ON")),
        ],
    )
"""
CHART = "printer.py:PRINTER"
XSTATE = {
    "id": "lamp",
    "initial": "off",
    "states": {"off": {"on": {"TOGGLE": "on"}}, "on": {"on": {"TOGGLE": "off"}}},
}


@pytest.fixture(autouse=True)
def printer_chart(db, monkeypatch):
    write_file("printer.py", PRINTER)
    monkeypatch.setenv("PHASELINE_CHARTS", CHART)


def test_describe_shows_each_feature(cli):
    stdout = " ".join(cli.check("describe", CHART).stdout.split())

    assert_in_order(
        stdout,
        "meta {led: green}",
        "invokes print_job (success: printed, cancel: abort_job), #noisy",
        "CHOICE (always) BUSY",
        "ON (done) EMPTY",
        "OFF plugged shallow history of ON",
    )


def test_simulate_shows_eventless_and_completion_steps(cli):
    result = cli.check("simulate", CHART, "started")

    assert_in_order(result.stdout, "→ BUSY", "⇒ print_job: success", "(done)")
    assert result.last_line == "printer/main is EMPTY"


def test_show_and_log_report_tags_jobs_history_and_adoption(cli):
    cli.check("create", "printer/p", "--state", "OFF")
    for event in ("plugged", "started"):
        cli.check("send", "printer/p", event)
    while_busy = cli.check("show", "printer/p").stdout
    cli.check("send", "printer/p", "unplugged")

    assert_in_order(while_busy, "Tags: noisy", "Invoked", "BUSY: printer/p#print_job.1")
    assert cli.check("show", "printer/p", "--json").json["history"] == {"ON": ["BUSY"]}
    assert_in_order(cli.check("log").stdout, "created: OFF (adopted)", "(always)", "unplugged")
    assert (
        "Did you mean OFF?" in cli.check("create", "printer/q", "--state", "OF", exit_code=2).stderr
    )


def test_an_adopted_object_with_a_cancelled_job_is_exported(db, export_and_run):
    def print_job(effect):
        if effect.number == 1:
            printer.send("unplugged")
        return Receipt.success()

    with Store(db, charts=[load_chart(CHART)], handlers={"print_job": print_job}) as store:
        printer = store.create("printer", "p", state="OFF")
        for event in ("plugged", "started", "plugged"):
            assert printer.send(event)
            store.drain()

    text = export_and_run("printer/p")

    assert_in_order(text, 'initial_state: ["OFF"]', "deliver:", "unplugged", "receipt:", "EMPTY")


def test_an_xstate_file_is_a_chart_in_every_command(cli, export_and_run):
    path = write_file("lamp.json", json.dumps(XSTATE))
    cli.check("create", "lamp/l", "--chart", path)
    cli.check("send", "lamp/l", "TOGGLE", "--chart", path)

    assert cli.check("simulate", path, "TOGGLE").last_line == "lamp/main is on"
    assert len(cli.check("describe", path, "--json").json["rules"]) == 2
    assert cli.check("list", path, "--json").json[0]["state"] == ["on"]
    assert "TOGGLE" in export_and_run("lamp/l", "--chart", path)


def test_a_module_with_bare_lists_is_a_chart(cli):
    source = "states = ['a', 'b']\ninitial = 'a'\ntransitions = [['go', 'a', 'b']]"

    assert cli.check("simulate", write_file("bare.py", source), "go").last_line.endswith(" is b")
