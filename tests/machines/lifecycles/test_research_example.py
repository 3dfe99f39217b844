from pathlib import Path
from runpy import run_path

EXAMPLE = Path(__file__).parents[3] / "docs/examples/research_assistant.py"


def test_the_example_runs_under_a_worker_and_verifies(capsys):
    run_path(str(EXAMPLE), run_name="__main__")

    assert capsys.readouterr().out.splitlines() == [
        "q2 (partial): At 120 (from vendor), margins look set to recover "
        "Gaps: ['no news after Monday']",
        "q3 (failed): 本次无法回答：所依赖的 quotes 未完成。quotes 的原因：查无此代码。 "
        "Gaps: ['no news after Monday', 'quotes 未完成', 'report 未完成']",
        "Outage: vendor serves",
        "Recovery: exchange serves",
        "Cancelled: q1.backtest",
        "Compression keeps: ['ACME', 'q2.report.c1']",
        "Signal: {'price': 102.0}",
        "judgment/q2.report.c1 is UPDATED: Margins recover this year",
        "judgment/q2.report.c1.v2 is ACTIVE: Recovery is a year later",
        "Context: 475 tokens",
        "Differences found by verify: []",
    ]
