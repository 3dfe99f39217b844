"""Formats rule coverage."""

from collections.abc import Iterator

from rich.text import Text

from phaseline.persistence.simulation.coverage import RuleCoverage

from ..console import build_text


def format_coverage(coverage: RuleCoverage) -> Iterator[Text]:
    """Yield a summary line for each chart, followed by its rules that never fired."""
    for name, chart_coverage in coverage.build_report().items():
        summary = f": {chart_coverage.fired} of {chart_coverage.rules} rules fired."
        yield build_text((name, "bold"), summary, " Never fired:" if chart_coverage.unfired else "")
        for rule_id in chart_coverage.unfired:
            yield build_text(f"  {rule_id}", style="yellow")
