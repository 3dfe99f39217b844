import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
UNSET_VARIABLES = ("PHASELINE_DB", "PHASELINE_MODEL", "FORCE_COLOR")
# The after-sales application is a server, which test_after_sales_example.py runs.
NON_SCRIPTS = {ROOT / "docs/examples/draw_images.py", *ROOT.glob("docs/examples/after_sales_*.py")}
SCRIPTS = sorted(set(ROOT.glob("docs/examples/*.py")) - NON_SCRIPTS)


def run_python(*arguments, directory, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES}
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=directory,
        env={**environment, "PATH": path, "COLUMNS": "100", **variables},
        capture_output=True,
        encoding="utf-8",
        timeout=240,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_block_of_the_page_runs_and_prints_what_it_shows(page, tmp_path, request):
    variables = {}
    if "DATABASE_URL" in page.read_text(encoding="utf-8"):
        variables["DATABASE_URL"] = str(request.getfixturevalue("postgres_url"))

    run_python(Path(__file__).with_name("run_page.py"), page, directory=tmp_path, **variables)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_every_example_runs(script, tmp_path):
    assert run_python(script, directory=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_has_a_target(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    listed_pages = re.findall(r"^\| \[.*?\]\((docs/.*?)\)", readme, re.M)

    assert {ROOT / path for path in listed_pages} == set(ROOT.glob("docs/*.md"))


@pytest.mark.parametrize(("page", "lang"), [("README.md", "en"), ("docs/quickstart.zh.md", "zh")])
def test_the_page_shows_the_assistant_file_that_the_demo_runs(page, lang):
    assistant_file = (ROOT / f"cli/demo/assistant.{lang}.yaml").read_text(encoding="utf-8")

    assert assistant_file in (ROOT / page).read_text(encoding="utf-8")
