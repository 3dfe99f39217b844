"""The simulator as a child process on a real pseudo-terminal."""

import os
import re
import select
import subprocess

import pytest
from support.cli import COMMAND

pty = pytest.importorskip("pty")

ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
COLOUR = re.compile(r"\x1b\[(?:[0-9]+;)*(?:3[0-8]|4[0-8]|9[0-7])[;m]")


class Terminal:
    def __init__(self, command, **environment):
        self.fd, child = pty.openpty()
        self.raw, self.read_offset = b"", 0
        self.process = subprocess.Popen(
            [*COMMAND, *command.split()],
            stdin=child,
            stdout=child,
            stderr=child,
            env=os.environ | {"TERM": "xterm-256color", "PYTHONUTF8": "1"} | environment,
        )
        os.close(child)

    @property
    def text(self):
        return self.raw.decode(errors="ignore")

    def wait_for(self, pattern):
        """Waits for the pattern, in what has come since the last that was waited for."""
        while not (
            matches := re.compile(pattern).search(ESCAPE.sub("", self.text), self.read_offset)
        ):
            assert select.select([self.fd], [], [], 60)[0], f"no {pattern} in {self.text}"
            self.raw += (chunk := os.read(self.fd, 65536))
            if b"\x1b[6n" in chunk:  # the prompt asks where the cursor is
                self.send_keys("\x1b[1;1R")
        self.read_offset = matches.end()
        return matches

    def send_keys(self, keys):
        os.write(self.fd, keys.encode())


@pytest.fixture
def start_terminal(cli, tmp_path):
    started = []

    def start(command, **environment):
        started.append(Terminal(command, TMPDIR=str(tmp_path), **environment))
        return started[-1]

    yield start
    for terminal in started:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.fd)


@pytest.mark.parametrize(("key", "no_color"), [("\x04", ""), ("\x03", "1")])
def test_leaving_a_chat_by_a_control_key_loses_nothing(start_terminal, cli, key, no_color):
    terminal = start_terminal("chat", NO_COLOR=no_color)
    terminal.wait_for(r"UNTRIGGERED · AI_ACTIVE \| fields 0/5")
    terminal.send_keys("half a sentence\x03")
    terminal.wait_for(r"half a sentence[\s\S]*fields 0/5")
    terminal.send_keys("我想买水泵\r")
    terminal.wait_for("助手：请问具体需求是什么？")
    terminal.wait_for(r"收集中 · AI 主动 \| 字段 1/5 \| 剩余询问: 需求 2")
    terminal.send_keys(key)
    saved = terminal.wait_for(r"simulate\s+(\S+run\.yaml)")[1]
    assert terminal.process.wait(60) == 0
    assert bool(COLOUR.search(terminal.text)) != bool(no_color)
    in_file = cli.pipe(f"simulate {saved}")
    assert (in_file.exit_code, "水泵" in in_file.stdout) == (0, True)


def test_sentences_that_are_pasted_together_get_one_reply(start_terminal):
    terminal = start_terminal("chat")
    terminal.wait_for("fields 0/5")
    terminal.send_keys("\x1b[200~I need a pump\rhello?\rSpec: 50 m3/h\x1b[201~\r")
    terminal.wait_for("fields 2/5")
    assert terminal.text.count("assistant>") == 1


def test_tab_completes_the_events_possible_now_and_their_keys(start_terminal):
    terminal = start_terminal("simulate task")
    terminal.wait_for(r"task/main \| CREATED")
    terminal.send_keys("sta")
    terminal.wait_for("started")
    terminal.send_keys("\t\r")
    terminal.wait_for("CREATED → EXECUTING")
    terminal.wait_for(r"task/main \| EXECUTING")
    terminal.send_keys("failed ")
    terminal.wait_for("explanation=")
    terminal.send_keys("explanation=late\r")
    terminal.wait_for("{explanation: late}")
    terminal.wait_for(r"task/main \| ")
    terminal.send_keys("/quit\r")
    terminal.wait_for("/quit")
    assert terminal.process.wait(60) == 0


def test_tab_completes_the_events_of_other_objects(start_terminal):
    terminal = start_terminal("simulate task_group")
    terminal.wait_for(r"task_group/main \| ")
    terminal.send_keys("started@task/main.q")
    terminal.wait_for("uotes")
    terminal.send_keys("\t\r")
    terminal.wait_for("CREATED → EXECUTING")


def test_a_guard_that_has_only_a_name_is_asked_about(start_terminal, tmp_path):
    (tmp_path / "gate.yaml").write_text(
        "{states: [shut, free], initial: shut,"
        " transitions: [{trigger: coin, source: shut, dest: free, conditions: is_real}]}"
    )
    terminal = start_terminal("simulate gate.yaml")
    for answer, outcome in ("n", "guard_failed"), ("y", "shut → free"):
        terminal.wait_for(r"\| shut \|")
        terminal.send_keys("coin\r")
        terminal.wait_for("Does is_real hold")
        terminal.send_keys(f"{answer}\r")
        terminal.wait_for(outcome)
