"""The `cli` fixture, which runs the `phaseline` command in the test's process."""

import io
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest

lazy from phaseline.cli.main import main

COMMAND = (sys.executable, "-m", "phaseline.cli")  # for tests that need a child process

_STORE_VARIABLES = ("DB", "CHARTS", "FORM", "NAMESPACE", "MODEL")
_TERMINAL_VARIABLES = ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE")


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def last_line(self):
        return self.stdout.splitlines()[-1]


class CommandRunner:
    """Runs commands. An exception that would print a traceback fails the test."""

    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys

    def run(self, *arguments):
        with pytest.raises(SystemExit) as exit_info:
            main(list(map(os.fspath, arguments)))
        return CommandResult(exit_info.value.code or 0, *self._capsys.readouterr())

    def check(self, *arguments, exit_code=0):
        """Run a command and assert that it exits with `exit_code`."""
        result = self.run(*arguments)
        assert result.exit_code == exit_code, result.stdout + result.stderr
        return result

    def pipe(self, command_line, *lines):
        """Run `command_line`, split at spaces, with `lines` on standard input."""
        self._monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        return self.run(*command_line.split())


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """A `CommandRunner` in an empty working directory, with no Phaseline variables set."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in (*(f"PHASELINE_{name}" for name in _STORE_VARIABLES), *_TERMINAL_VARIABLES):
        monkeypatch.delenv(name, raising=False)
    initial_modules = set(sys.modules)
    yield CommandRunner(monkeypatch, capsys)
    for name in sys.modules.keys() - initial_modules:
        if str(vars(sys.modules[name]).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def write_file(name, text):
    """Write dedented `text` to the relative path `name`, and return `name`."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return name


def assert_in_order(text, *parts):
    """Assert that each of `parts` occurs in `text`, after the part before it."""
    remainder = text
    for part in parts:
        assert part in remainder, f"{part!r} is missing or out of order in:\n{text}"
        remainder = remainder.partition(part)[2]
