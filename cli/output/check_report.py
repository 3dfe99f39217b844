"""Prints the checker's report on one chart."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from phaseline.machines.checker import Coverage, Decision, Report
from phaseline.machines.scenarios.yaml_writer import format_flow, format_scenario

from ..console import build_table, build_text, format_count, print_blocks, print_line

_STYLES = {
    "passed": "green",
    "failed": "bold red",
    "error": "bold red",
    "warning": "yellow",
    "inconclusive": "yellow",
}


def print_report(report: Report, outcome: str) -> None:
    """Print `outcome`, the coverage of each world, the findings with their scenarios, and gaps."""
    state_count = format_count(report.states, "state")
    print_line((report.chart, "bold"), ": ", (outcome, _STYLES[outcome]), f", {state_count}")
    shared_bounds = _find_shared_bounds(report.worlds)
    for coverage in report.worlds:
        summary = _format_coverage(coverage, shared_bounds)
        print_blocks(build_text(f"  {coverage.name}: ", (summary, "dim")))
    if shared_bounds:
        print_blocks(build_text("  in every world: ", ("; ".join(shared_bounds), "dim")))
    for finding in report.findings:
        label = f"{finding.severity} ({finding.code})", _STYLES[finding.severity]
        print_blocks(build_text("  ", label, f": {finding.message}"))
        if finding.scenario:
            for line in format_scenario(**finding.scenario).splitlines():
                print_line(f"      {line}")
    for gap in report.gaps:
        print_blocks(build_text("  ", ("inconclusive", _STYLES["inconclusive"]), f": {gap}"))


def print_tables(report: Report) -> None:
    """Print the decision table of each chart, and the cases of each world that has `tabulate`."""
    for chart_name, decisions in groupby(report.table, attrgetter("chart")):
        headings = [f"State of {chart_name}", "Event", "When", "Outcome"]
        print_blocks("", build_table(headings, _build_decision_rows(decisions)))
    for coverage in report.worlds:
        rows = [
            (format_flow(case.step.get("data") or case.step), case.outcome)
            for case in coverage.cases
        ]
        if rows:
            print_blocks("", build_table([coverage.name, "Outcome"], rows))
    print_line()


def _find_shared_bounds(worlds: Sequence[Coverage]) -> list[str]:
    first, *others = worlds
    if not others:
        return []
    return [bound for bound in first.bounds if all(bound in other.bounds for other in others)]


def _format_coverage(coverage: Coverage, shared_bounds: Sequence[str]) -> str:
    states, steps = format_count(coverage.states, "state"), format_count(coverage.steps, "step")
    parts = [f"{states}, {steps}, depth {coverage.depth}"]
    if not coverage.complete:
        parts.append("stopped early")
    parts += [bound for bound in coverage.bounds if bound not in shared_bounds]
    return "; ".join(parts)


def _build_decision_rows(decisions: Iterable[Decision]) -> Iterator[tuple[str, str, str, str]]:
    """Yield a row per decision, and one row for all the events that a state does not handle."""
    for state, state_decisions in groupby(decisions, attrgetter("state")):
        unhandled_label, unhandled_code = "any", None
        for decision in state_decisions:
            if not decision.rules and not decision.when:
                unhandled_code = decision.code
                continue
            unhandled_label, outcome = "any other", decision.code
            if decision.rules:
                outcome = "stays" if decision.after == state else f"-> {decision.after}"
            yield state, decision.event, decision.when, outcome
        if unhandled_code:
            yield state, unhandled_label, "", unhandled_code
