"""Runs the blocks of one page of the manual, in order, in the current directory.

A `python` or `sh` block is run. A block with `title="name"` is written to that file. A `text`
block straight after another is its output: each line must appear, in order; `…` matches anything.
A block marked `checkout` needs the repository, and is left to `test_installation.py`.
"""

import io
import re
import subprocess
import sys
import types
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

FENCE = re.compile(r"^```(\w*)(.*?)\n(.*?)^```\n(?:\s*^```text\n(.*?)^```\n)?", re.M | re.S)


class Block(NamedTuple):
    line: int
    language: str
    info: str
    code: str
    output: str


def parse_blocks(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(text.count("\n", 0, match.start()) + 1, *match.groups(""))
        for match in FENCE.finditer(text)
    ]


def find_missing_line(expected, actual):
    lines = iter(" ".join(line.split()) for line in actual.splitlines())
    for expected_line in filter(str.strip, expected.splitlines()):
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected_line.split("…"))
        if expected_line.strip() != "…" and not any(re.fullmatch(pattern, line) for line in lines):
            return expected_line
    return None


def run_block(block, page, namespace):
    if title := re.search(r'title="(.+?)"', block.info):
        Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
        Path(title[1]).write_text(block.code, encoding="utf-8")
        return ""
    if block.language == "python":
        with redirect_stdout(io.StringIO()) as stdout:
            exec(compile("\n" * block.line + block.code, str(page), "exec"), namespace)
        return stdout.getvalue()
    assert block.language == "sh", f"{page}:{block.line}: nothing runs or checks this block"
    result = subprocess.run(
        ["bash", "-ec", block.code],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert result.returncode == 0, (
        f"{page}:{block.line}: exit code {result.returncode}\n{result.stdout}"
    )
    return result.stdout


if __name__ == "__main__":
    page = Path(sys.argv[1])
    sys.path[0] = str(Path.cwd())
    script = sys.modules["page"] = types.ModuleType("page")
    for block in parse_blocks(page):
        if "checkout" not in block.info:
            output = run_block(block, page, vars(script))
            missing_line = find_missing_line(block.output, output)
            assert missing_line is None, (
                f"{page}:{block.line}: no line {missing_line!r} in\n{output}"
            )
