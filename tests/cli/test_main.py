import json
import os
import subprocess
import sys

import pytest
from support.cli import COMMAND, write_file

from phaseline.cli.main import COMMANDS

pytestmark = pytest.mark.usefixtures("chart_files")

FORM = """
name: trip
fields: {city: {change: key}, nights: {change: minor, type: number}}
required: [city]
"""


def list_imported_modules(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "phaseline.cli", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_help_imports_no_command_and_no_heavy_library():
    assert not {"rich", "pydantic", "yaml", "phaseline.machines"} & list_imported_modules("--help")


def test_a_simulation_without_a_database_does_not_import_sqlalchemy():
    modules = list_imported_modules("simulate", "door.py:DOOR", "opened")

    assert not {"sqlalchemy", "prompt_toolkit", "phaseline.machines.conversation"} & modules


def test_a_turn_with_only_text_values_imports_no_parser_or_model_library():
    modules = list_imported_modules("simulate", "conversation", "user_spoke", "fields.need=pump")

    assert not {"babel", "dateparser", "pydantic_ai", "phaseline.diagrams", "sqlalchemy"} & modules


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_listed_and_has_help(cli, name):
    result = cli.run(name, "--help")

    assert f"\n  {name} " in cli.run("--help").stdout
    assert (result.exit_code, result.stdout.split()[:3]) == (0, ["Usage:", "phaseline", name])


def test_the_version_is_printed(cli):
    assert cli.run("--version").stdout.startswith("phaseline ")


@pytest.mark.parametrize("arguments", [["charts"], ["describe", "conversation", "--json"]])
def test_a_closed_pipe_is_quiet(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, *arguments]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)

    assert result.stderr == b""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulat"], "Did you mean 'simulate'?"),
        (["describe", "conversaton"], "Did you mean conversation?"),
        (["describe", "door.py:DOR"], "Did you mean DOOR?"),
        (["describe", "door.py"], "Write door.py:DOOR"),
        (["describe", "absent.py:X"], "there is no file absent.py"),
        (["describe", "absent:X"], "No module named 'absent'"),
        (["describe", "absent.yaml"], "absent.yaml"),
        (["describe", "faulty.py:X"], "faulty.py, line 2"),
        (["describe", "door:DOOR", "--schema"], "door takes no turns"),
        (["describe", "task", "--form", "form.yaml"], "a form goes with the conversation"),
        (["describe", "conversation", "--lang", "fr"], "--lang"),
        (["simulate", "form.yaml"], "is a form"),
        (["simulate", "task", "started", "--db", "door.py"], "not a SQLite database"),
    ],
)
def test_a_usage_error_gets_a_message_and_exit_code_2(cli, arguments, message):
    write_file("faulty.py", "x = 1\nx = x / 0\n")
    write_file("form.yaml", FORM)

    result = cli.run(*arguments)

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_json_stays_json_where_the_output_is_not_utf_8():
    arguments = "simulate", "door.py:DOOR", "noted", "who=Zoë 😀", "--json"
    command = [*COMMAND, *arguments]

    out = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})

    assert json.loads(out)["data"] == {"who": "Zoë 😀"}
