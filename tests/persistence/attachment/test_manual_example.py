"""The manual's example of `Store.attach`. `test_manual.py` runs it on SQLite."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def read_manual_section():
    page = (ROOT / "docs/importing.md").read_text(encoding="utf-8")
    return page[page.index("## Attach a model") : page.index("## XState")]


def test_the_example_adds_fewer_than_ten_lines():
    added_code = re.search(r'title="audit.py"\n(.*?)```', read_manual_section(), re.S)[1]
    assert "store.attach(" in added_code
    assert len(added_code.splitlines()) < 10


def test_the_example_runs_on_postgres(postgres_url, tmp_path):
    (tmp_path / "page.md").write_text(read_manual_section(), encoding="utf-8")
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.run(
        [sys.executable, ROOT / "tests/docs/run_page.py", "page.md"],
        cwd=tmp_path,
        env={**os.environ, "PATH": search_path, "SHOP_DB": str(postgres_url)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert not (tmp_path / "shop.db").exists()
