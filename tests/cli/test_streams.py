"""Nothing that the user's code prints reaches a command's standard output."""

import json
import subprocess
from xml.etree import ElementTree

import pytest
from support.cli import COMMAND, write_file

NOISY_MODULE = """
    from phaseline.machines import Chart, Emit, Receipt, Rule

    def is_allowed(data, event):
        print("noise: guard")
        return True

    def ring_bell(data, event):
        print("noise: action")
        return Emit("bell")

    def handle_bell(effect):
        print("noise: handler")
        return Receipt.success()

    RULE = Rule("A", "go", "B", guard=is_allowed, actions=ring_bell)
    CHART = Chart("noisy", ["A", "B"], [RULE])
    HANDLERS = {"bell": handle_bell}
"""
NOISY_IMPORT = """
    import atexit, os, subprocess, sys
    from noisy import CHART

    print("noise: print")
    print("noise: original stream", file=sys.__stdout__)
    os.write(1, b"noise: descriptor\\n")
    subprocess.run(["echo", "noise: child process"])
    atexit.register(print, "noise: exit handler")
"""
STORE_OPTIONS = "--db", "a.db", "--chart", "noisy.py:CHART"


@pytest.fixture(autouse=True)
def noisy_module(cli):
    write_file("noisy.py", NOISY_MODULE)


@pytest.mark.parametrize(
    ("arguments", "parse"),
    [
        (["diagram", "app.py:CHART"], ElementTree.fromstring),
        (["simulate", "app:CHART", "go", "--json"], json.loads),
    ],
)
def test_output_of_the_users_module_goes_to_standard_error(arguments, parse):
    write_file("app.py", NOISY_IMPORT)

    result = subprocess.run([*COMMAND, *arguments], capture_output=True, check=True)

    parse(result.stdout)
    assert b"noise:" not in result.stdout
    for source in ("print", "original stream", "descriptor", "child process", "exit handler"):
        assert f"noise: {source}".encode() in result.stderr


def test_output_of_guards_actions_and_handlers_does_not_corrupt_json_or_yaml(cli):
    cli.check("create", "noisy/a", *STORE_OPTIONS)
    worker = "worker", "--once", "--handlers", "noisy.py:HANDLERS", *STORE_OPTIONS

    sent = cli.check("send", "noisy/a", "go", "--json", *STORE_OPTIONS)
    drained = cli.check(*worker, "--json")
    exported = cli.check("log", "noisy/a", "--scenario", *STORE_OPTIONS)

    assert sent.json["accepted"] and "noise: guard\nnoise: action" in sent.stderr
    assert drained.json["delivered"] == 1 and "noise: handler" in drained.stderr
    assert exported.stdout.startswith("title:") and "noise:" not in exported.stdout
    assert cli.check("check", "noisy.py:CHART", "--json").json["passed"]


def test_a_workers_text_log_includes_what_handlers_print(cli):
    cli.check("create", "noisy/a", *STORE_OPTIONS)
    cli.check("send", "noisy/a", "go", *STORE_OPTIONS)

    result = cli.check("worker", "--once", "--handlers", "noisy.py:HANDLERS", *STORE_OPTIONS)

    assert "noise: handler" in result.stdout
