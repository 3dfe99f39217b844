"""Real installations into new environments. They download packages: run with `-m install`."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
manual = runpy.run_path(str(Path(__file__).with_name("run_page.py")))
CHECKOUT_BLOCKS = [
    pytest.param(block, id=f"{page.stem}:{block.line}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for block in manual["parse_blocks"](page)
    if "checkout" in block.info
]

TYPED_SCRIPT = """
from typing import assert_type

from phaseline.machines import Effect, Receipt, Verdict
from phaseline.machines.conversation import CONVERSATION, Reason, situation
from phaseline.persistence import Store
from refunds import REFUND


def pay(effect: Effect) -> Receipt:
    return Receipt.success({"key": effect.id})


async def notify(effect: Effect) -> Receipt:
    return Receipt.unknown("later")


with Store(handlers={"payment": pay, "notify_agent": notify}) as store:
    refund = store.open(REFUND, "1", {"price": 5})
    assert_type(refund.data.price, int)
    assert_type(refund.send("declined"), Verdict)
    assert_type(store.find(REFUND, "OPEN")[0].data.amount, int)
    assert_type(store.open(CONVERSATION, "1").ask(situation).gate("speak"), list[Reason])
"""

pytestmark = pytest.mark.install


def run_shell(code, directory):
    """Runs it with a bare Python first on the path, as on a new machine."""
    python = Path(sys.base_prefix, "bin")
    path = os.environ["PATH"].replace(str(Path(sys.executable).parent), str(python))
    result = subprocess.run(
        ["bash", "-ec", code],
        cwd=directory,
        env={**os.environ, "PATH": f"{python}{os.pathsep}{path}", "COLUMNS": "100"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    copy = tmp_path_factory.mktemp("clone") / "phaseline"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pyc*")
    )
    run_shell("git init -q; git add .; git -c user.name=t -c user.email=t commit -qm t", copy)
    return copy


@pytest.mark.parametrize("block", CHECKOUT_BLOCKS)
def test_the_manuals_commands_work_in_a_new_clone(block, checkout):
    script = (ROOT / ".ci/run").read_text(encoding="utf-8")
    commands = [
        line for line in block.code.splitlines() if line not in script and line != ".ci/run"
    ]

    assert (
        manual["find_missing_line"](block.output, run_shell("\n".join(commands), checkout)) is None
    )


def test_a_wheel_and_a_git_url_simulate_store_draw_and_carry_types(checkout, tmp_path):
    run_shell("python3 -m venv env", tmp_path)
    run_shell(f"env/bin/pip wheel -q --no-deps '{checkout}'", tmp_path)
    for source in ("phaseline-*.whl", f"'git+{checkout.as_uri()}'"):
        run_shell(f"env/bin/pip uninstall -qy phaseline; env/bin/pip install -q {source}", tmp_path)

        stdout = run_shell(
            """rm -f *.db *.png *.html; PATH=$PWD/env/bin
            phaseline simulate task started result_produced --diagram run.html
            phaseline create conversation/1 --db chat.db
            phaseline send conversation/1 handoff_completed --db chat.db
            phaseline diagram conversation/1 --db chat.db -o chat.png""",
            tmp_path,
        )

        assert "COMPLETED" in stdout and "HUMAN_HANDOFF" in stdout
        assert (tmp_path / "chat.png").read_bytes().startswith(b"\x89PNG")
        assert "<svg" in (tmp_path / "run.html").read_text(encoding="utf-8")

    tutorial = manual["parse_blocks"](ROOT / "docs/charts.md")
    (tmp_path / "refunds.py").write_text(next(b.code for b in tutorial if "refunds.py" in b.info))
    (tmp_path / "script.py").write_text(TYPED_SCRIPT)
    mypy = f"'{sys.executable}' -m mypy --strict --python-executable env/bin/python script.py"
    assert "Success" in run_shell(mypy, tmp_path)
