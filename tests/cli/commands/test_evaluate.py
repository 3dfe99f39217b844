"""`phaseline simulate --evaluate`."""

import pytest
from support.cli import write_file

SCENARIO = """
    chart: conversation
    form:
      name: table
      confirm: true
      fields: {guests: {change: key, type: integer}, name: {change: minor}, note: {change: minor}}
      required: [guests, name]
    steps:
      - {say: first, means: {intent: true, fields: {guests: 4}}}
      - {say: second, means: {fields: {name: Li, note: window}}}
      - {say: third, means: {confirmed: false}}
      - {means: {resume: true}}
"""
READERS = """
    TURNS = {
        "first": {"intent": True, "fields": {"guests": "four"}},
        "second": {"intent": True, "fields": {"guests": 4, "name": "Wang", "note": None}},
        "third": {"confirmed": True, "cancel": True},
    }

    def read(text, situation):
        return TURNS[text]

    def time_out(text, situation):
        raise TimeoutError("no answer")
"""
COMMAND = "simulate", "s.yaml", "--evaluate", "--reader"


@pytest.fixture(autouse=True)
def input_files(cli):
    write_file("s.yaml", SCENARIO)
    write_file("readers.py", READERS)


def test_values_are_counted_as_right_missed_or_wrong_by_key(cli):
    result = cli.check(*COMMAND, "readers.py:read", "--json").json

    outcomes = {
        key: [outcome for outcome, count in counts.items() for _ in range(count)]
        for key, counts in result["keys"].items()
    }
    assert outcomes == {
        "intent": ["right"],
        "fields.guests": ["right"],
        "fields.name": ["wrong"],
        "fields.note": ["missed"],
        "confirmed": ["wrong"],
        "cancel": ["wrong"],
    }
    assert (result["turns"], result["right"], result["missed"], result["wrong"]) == (3, 2, 1, 3)


def test_the_text_report_locates_each_error(cli):
    result = cli.check(*COMMAND, "readers.py:read")

    assert "s.yaml:9: second\n  wrong fields.name: Wang, not Li" in result.stdout
    assert result.last_line == "3 turns: 2 right (33.3%), 1 missed (16.7%), 3 wrong (50.0%)"


def test_a_reader_that_raises_misses_everything_and_fails_the_run(cli):
    result = cli.check(*COMMAND, "readers.py:time_out", exit_code=1)

    assert "s.yaml:8: the reader raised TimeoutError" in result.stderr
    assert result.last_line.startswith("3 turns: 0 right (0.0%), 5 missed")


@pytest.mark.parametrize("argument", ["task", "unlabelled.yaml"])
def test_input_with_no_labelled_text_is_a_usage_error(cli, argument):
    write_file("unlabelled.yaml", "chart: conversation\nsteps: [say: hello]")

    assert "`say` and `means`" in cli.check("simulate", argument, "--evaluate", exit_code=2).stderr
