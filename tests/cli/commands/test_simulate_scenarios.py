from pathlib import Path

import pytest
from support.cli import write_file

from phaseline.cli.scenario_files import load_scenarios
from phaseline.persistence.simulation.runner import run_scenario

pytestmark = pytest.mark.usefixtures("chart_files")

DOOR = "chart: door.py:DOOR\nsteps:\n"
SUMMARIZED = """
chart: conversation
steps:
  - means: {intent: true, fields: {category: pump, need: "2", organization: Acme, contact: Li, email: li@example.com}}
    expect:
      %s
"""  # noqa: E501


def test_a_failed_expectation_shows_file_line_expected_and_actual(cli):
    write_file(
        "s.yaml", f"title: It opens\n{DOOR}  - send: opened\n    expect:\n      state: SHUT\n"
    )

    result = cli.run("simulate", "s.yaml")

    assert result.exit_code == 1
    assert result.stdout.splitlines()[-6:] == [
        "✗ It opens",
        "s.yaml:6: state",
        "  expected: SHUT",
        "  actual:   door/main is OPEN",
        "",
        "0 passed, 1 failed",
    ]


@pytest.mark.parametrize(
    ("expectation", "actual"),
    [
        ("rejected: wrong_state", "no rejection"),
        ("duplicate: true", "false"),
        ("state: [SUMMARIZED, PAUSED]", "requirement/main.1 is SUMMARIZED, AI_ACTIVE"),
        ("state: SUMARIZED", "Did you mean SUMMARIZED?"),
        ("states: {requirement/main.1: COLLECTING}", "is SUMMARIZED"),
        ("states: {requirement/main.2: COLLECTING}", "there is no requirement/main.2"),
        ("data: {conversation/main: {count: 2}}", "1"),
        ("data: {conversation/main: {count: true}}", "1"),
        ("data: {conversation/main: {cuont: null}}", "Did you mean count?"),
        ("effects: {service_request: 0}", "1"),
        ("asked: phone", "none"),
        ("said: cancelled", "Acme"),
        ("silent: true", "false"),
        ("confirming: true", "false"),
        ("lookup: {}", "null"),
        ("summaries: 0", "1"),
        ("corrections: 1", "0"),
        ("requests: []", "[create]"),
        ("request: {category: pump}", "organization: Acme"),
        ("fields: {contact: Wang}", "Li"),
        ("fields: {need: 2.0}", '"2"'),
        ("status: {phone: VALID}", "UNKNOWN"),
        ("permissions: {SMS: DENIED}", "null"),
        ("gate: PAUSED", "[ALREADY_SENT]"),
        ("gate: []", "[ALREADY_SENT]"),
    ],
)
def test_every_kind_of_expectation_can_fail(cli, expectation, actual):
    result = cli.run("simulate", write_file("s.yaml", SUMMARIZED % expectation), "--json")

    (failure,) = result.json["scenarios"][0]["failures"]
    assert (result.exit_code, failure["file"], failure["line"]) == (1, "s.yaml", 5)
    assert actual in failure["actual"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{send: swung}", "not_permitted"),
        ("{send: swung, expect: {rejected: wrong_state}}", "not_permitted"),
        ("{send: jammed}", "ZeroDivisionError"),
        ("{send: noted, data: {kicked: true}}", "is_whole"),
        ("{create: door/main}", "exists already"),
        ("{receipt: success}", "no UNKNOWN effect"),
        ("{deliver: bell}", "no open effect bell"),
        ("{send: opened, expect: {asked: none}}", "no conversation"),
        ("{send: rang, expect: {effects: {belll: 0}}}", "Did you mean bell?"),
        ("{send: rang, service: {belll: failure}}", "Did you mean bell?"),
    ],
)
def test_a_step_that_goes_wrong_fails_its_scenario_and_no_other(cli, step, message):
    result = cli.run(
        "simulate", write_file("s.yaml", f"{DOOR}  - {step}\n---\n{DOOR}  - send: opened")
    )

    assert (result.exit_code, result.last_line) == (1, "1 passed, 1 failed")
    assert message in result.stdout.partition("\ns.yaml:3: ")[2]


def test_a_long_run_shows_only_what_fails_unless_asked(cli):
    write_file("s.yaml", f"{DOOR}  - send: opened\n---\n" * 21)

    assert cli.run("simulate", "s.yaml").stdout == "21 passed, 0 failed\n"
    assert cli.run("simulate", "s.yaml", "-v").stdout.count("SHUT → OPEN") == 21


def test_coverage_lists_the_rules_that_no_scenario_fired(cli):
    write_file("s.yaml", f"{DOOR}  - send: opened\n  - advance: 1m\n---\n{DOOR}  - send: noted")

    assert cli.run("simulate", "s.yaml", "--coverage", "-q").stdout.splitlines() == [
        "door: 3 of 5 rules fired. Never fired:",
        "  *: rang",
        "  *: jammed",
        "",
        "2 passed, 0 failed",
    ]


def test_receipts_come_oldest_first_or_in_any_named_order(database):
    text = """
        chart: door.py:DOOR
        service: {bell: unknown}
        steps:
          - create: door/a
          - {send: rang}
          - {send: rang, to: door/a}
          - {send: rang}
          - {receipt: success, effect: "door/main#bell.2"}
          - restart: true
          - receipt: success
          - {receipt: success, expect: {effects: {bell: 3}}}
    """

    run = run_scenario(*load_scenarios(write_file("s.yaml", text)), db=database)

    settled = [
        step.entries[0].data["effect"] for step in run.simulation.history[5:] if step.entries
    ]
    assert run.passed
    assert settled == ["door/main#bell.2", "door/main#bell.1", "door/a#bell.1"]


def test_a_halted_object_can_be_released_and_erased(cli):
    steps = """\
  - {send: noted, data: {kicked: true}, expect: {rejected: halted}}
  - release: door/main
  - {send: noted, data: {price: 1.50}, expect: {data: {door/main: {price: 1.5}}}}
  - erase: door/main
  - {send: opened, expect: {rejected: final_state}}
"""

    assert cli.run("simulate", write_file("s.yaml", DOOR + steps)).last_line == "1 passed, 0 failed"


def test_a_step_overrides_the_answer_of_an_imported_guard_for_itself_only(cli):
    text = """
        chart: turnstile.yaml
        guards: {is_real: true}
        steps:
          - {send: coin, guards: {is_real: false}, expect: {rejected: guard_failed}}
          - {send: coin, expect: {state: free}}
    """

    assert cli.run("simulate", write_file("s.yaml", text)).last_line == "1 passed, 0 failed"


def test_a_sentence_is_read_by_the_phrase_reader_or_by_ones_own(cli):
    write_file(
        "s.yaml",
        "chart: conversation\nsteps: [{say: 'contact: Li', expect: {fields: {contact: Li}}}]",
    )
    readers = """
        def shouting(text, situation):
            return {"fields": {list(situation.form.fields)[4]: text.upper()}}
        def broken(text, situation):
            raise TimeoutError("no answer")
    """
    write_file("readers.py", readers)

    assert cli.run("simulate", "s.yaml").exit_code == 0
    assert "CONTACT: LI" in cli.run("simulate", "s.yaml", "--reader", "readers.py:shouting").stdout
    broken = cli.run("simulate", "s.yaml", "--reader", "readers.py:broken")
    assert "s.yaml:2: the reader raised TimeoutError: no answer" in broken.stdout


def test_one_scenario_of_several_is_chosen_by_title_and_drawn(cli):
    write_file(
        "s.yaml", f"title: Opens\n{DOOR}  - send: opened\n---\ntitle: Rings\n{DOOR}  - send: rang"
    )

    assert "--match" in cli.run("simulate", "s.yaml", "--diagram", "run.html").stderr
    result = cli.run("simulate", "s.yaml", "--diagram", "run.html", "-k", "rings")

    assert result.last_line == "1 passed, 0 failed"
    assert "Rings" in Path("run.html").read_text(encoding="utf-8")


def test_a_service_step_for_an_effect_with_swapped_letters_fails(cli):
    write_file("s.yaml", "chart: door.py:DOOR\nsteps: [{service: {blel: failure}}, {send: rang}]")

    result = cli.run("simulate", "s.yaml")

    assert result.exit_code == 1
    assert "there is no effect blel. Did you mean bell?" in result.stdout
