from pathlib import Path

import pytest
from support.cli import write_file
from support.shop import SHOP

from phaseline.machines import Receipt
from phaseline.persistence import Store

DOOR = '''
from datetime import timedelta
from phaseline.machines import Chart, Emit, Rule, State, Timer, Update

def store_data(door, event):
    return Update(**event.data)

def ring_bell(door, event):
    return Emit("bell", event.data)

def raise_error(door, event):
    return 1 / 0

def is_unlocked(door, event):
    """The key has not been turned."""
    return not door.get("locked")

def is_whole(door, event):
    """Nobody has kicked it in."""
    return not door.get("kicked")

DOOR = Chart(
    "door",
    [
        State("SHUT", labels={"zh": "关"}),
        State("OPEN", labels={"zh": "开"}, timers=[Timer("swung", timedelta(minutes=1))]),
    ],
    [
        Rule("SHUT", "opened", "OPEN", guard=is_unlocked),
        Rule("OPEN", "swung", "SHUT"),
        Rule("*", "noted", actions=store_data),
        Rule("*", "rang", actions=ring_bell),
        Rule("*", "jammed", actions=raise_error),
    ],
    invariants=[is_whole],
)
'''

TURNSTILE = """
states: [locked, free]
initial: locked
transitions:
  - {trigger: coin, source: locked, dest: free, conditions: is_real}
  - {trigger: push, source: free, dest: locked}
"""


@pytest.fixture
def chart_files(cli):
    """Writes door.py and turnstile.yaml in the working directory."""
    write_file("door.py", DOOR)
    write_file("turnstile.yaml", TURNSTILE)


@pytest.fixture
def db(cli, tmp_path, monkeypatch):
    """The path of a SQLite file. The environment names it, and the shop's charts."""
    path = str(tmp_path / "shop.db")
    monkeypatch.setenv("PHASELINE_DB", path)
    monkeypatch.setenv("PHASELINE_CHARTS", "support.shop:ORDER support.shop:CUSTOMER")
    return path


@pytest.fixture
def shop(db):
    """A store on `db`, in which every charge ends as UNKNOWN."""
    with Store(db, charts=SHOP, handlers={"charge": lambda _: Receipt.unknown("lost")}) as store:
        yield store


@pytest.fixture
def export_and_run(cli, monkeypatch):
    """Exports an object's history, asserts that it passes in memory, and returns its text."""

    def export_and_run(ref, *options):
        text = cli.check("log", ref, "--scenario", *options).stdout
        Path("exports").mkdir(exist_ok=True)
        Path("exports/incident.yaml").write_text(text, encoding="utf-8")
        with monkeypatch.context() as patch:
            patch.delenv("PHASELINE_DB")
            assert cli.check("simulate", "exports/incident.yaml").last_line == "1 passed, 0 failed"
        return text

    return export_and_run
