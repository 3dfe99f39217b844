"""Reports the results of scenario runs, as text or as JSON."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from phaseline.persistence.simulation.coverage import RuleCoverage
from phaseline.persistence.simulation.runner import Failure, ScenarioRun
from phaseline.persistence.simulation.simulation import StepResult

from ..console import build_text, print_blocks, print_json, print_line
from .coverage import format_coverage
from .transcript import format_step


def format_failure(failure: Failure) -> Iterator[Text]:
    """Yield the location and message of `failure`, then its expected and actual values."""
    first_line, *other_lines = failure.what.splitlines()
    yield build_text((f"{failure.file}:{failure.line}: ", "bold"), first_line)
    yield from map(build_text, other_lines)
    if failure.expected is not None:
        yield build_text("  expected: ", (failure.expected, "green"))
        yield build_text("  actual:   ", (str(failure.actual), "red"))


def format_history(run: ScenarioRun, lang: str = "en") -> Iterator[Text]:
    """Yield the transcript of every step of `run`."""
    for step_result in run.simulation.history:
        yield from format_step(step_result, run.simulation.store.charts, lang)


def format_run(run: ScenarioRun) -> str:
    """Return the transcript and the failures of `run` as plain text."""
    failure_lines = (line for failure in run.failures for line in format_failure(failure))
    return "\n".join(line.plain for line in (*format_history(run), Text(), *failure_lines))


def serialize_step(step_result: StepResult) -> dict[str, Any]:
    """Return the JSON form of `step_result`."""
    verdict = None
    if step_result.verdict is not None:
        keys = ("accepted", "code", "reason", "duplicate")
        verdict = {key: getattr(step_result.verdict, key) for key in keys}
    return {
        "step": step_result.step.to_mapping(),
        "ref": step_result.ref,
        "verdict": verdict,
        "entries": step_result.entries,
        "effects": [
            {"id": effect.id, "name": effect.name, "data": effect.data}
            for effect in step_result.effects
        ],
    }


class ScenarioReport:
    """Prints each run as it ends. A passing run's steps are printed only if `verbose` is set."""

    def __init__(self, lang: str, verbose: bool, json: bool) -> None:
        self.passed_count = 0
        self.failures: list[tuple[str, list[Failure]]] = []  # with each scenario's title
        self._lang, self._verbose, self._json = lang, verbose, json
        self._json_results: list[dict[str, Any]] = []

    def shows_steps(self, run: ScenarioRun) -> bool:
        """Return whether the report includes the steps of `run`."""
        return self._verbose or not run.passed

    def add_run(self, run: ScenarioRun) -> None:
        """Count `run`, and print it unless the report is JSON."""
        title = run.scenario.title
        if run.passed:
            self.passed_count += 1
        else:
            self.failures.append((title, run.failures))
        if self._json:
            self._json_results.append(self._serialize_run(run))
        elif self.shows_steps(run):
            status = ("PASS ", "bold green") if run.passed else ("FAIL ", "bold red")
            lines = (build_text("  ", line) for line in format_history(run, self._lang))
            print_blocks(build_text(status, (title, "bold")), *lines, "")

    def _serialize_run(self, run: ScenarioRun) -> dict[str, Any]:
        document = run.scenario.document
        result = {
            "title": run.scenario.title,
            "file": document.source,
            "line": document.get_line(),
            "passed": run.passed,
            "failures": run.failures,
        }
        if self.shows_steps(run):
            result["steps"] = list(map(serialize_step, run.simulation.history))
        return result

    def print_summary(self, coverage: RuleCoverage | None) -> None:
        """Print the coverage, then the failures and the totals, which stay in view."""
        failed_count = len(self.failures)
        if self._json:
            result: dict[str, Any] = {"passed": self.passed_count, "failed": failed_count}
            result["scenarios"] = self._json_results
            if coverage:
                result["coverage"] = coverage.build_report()
            print_json(result)
            return
        if coverage:
            print_blocks(*format_coverage(coverage), "")
        for title, failures in self.failures:
            lines = (line for failure in failures for line in format_failure(failure))
            print_blocks(build_text(("✗ ", "bold red"), (title, "bold")), *lines, "")
        style = "bold red" if failed_count else "bold green"
        print_line(f"{self.passed_count} passed, {failed_count} failed", style=style)
