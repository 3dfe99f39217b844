"""The results of a check: findings, coverage and the decision table."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

type Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    """A defect in a chart.

    Attributes:
        code: The kind of defect, such as `dead_rule`.
        subject: The state, rule, event, invariant or assertion that it concerns.
        world: The world in which exploration found it. None for static analysis.
        scenario: A shortest scenario that fails while the defect exists. None for static analysis,
            and after the first 100 findings of one code in a world.
    """

    severity: Severity
    code: str
    subject: str
    message: str
    world: str | None = None
    scenario: Mapping[str, Any] | None = None

    @property
    def key(self) -> tuple[str, str]:
        """The identity of the defect, equal for every path that shows it."""
        return self.code, self.subject

    def __str__(self) -> str:
        return f"{self.severity} ({self.code}): {self.message}"


@dataclass(frozen=True)
class Decision:
    """One row of the decision table.

    Attributes:
        when: The guard results under which the row applies.
        code: The verdict's code.
        rules: The rules that fire.
        after: The states that they lead to.
    """

    chart: str
    state: str
    event: str
    when: str
    code: str
    rules: tuple[str, ...] = ()
    after: str = ""


@dataclass(frozen=True)
class Case:
    """A step that directly follows a world's setup, and what `tabulate` returned for it."""

    step: Mapping[str, Any]
    outcome: str


@dataclass
class Coverage:
    """How much of one world was explored. It is `complete` unless the limit stopped the search."""

    name: str
    states: int = 0
    steps: int = 0
    depth: int = 0
    complete: bool = False
    bounds: list[str] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)


@dataclass
class Report:
    """The result for one chart and its parts. It is true only for a conclusive pass.

    Attributes:
        limit: The maximum number of states in one world.
        gaps: The reasons why the check was not exhaustive, each with its remedy.
        table_builders: One function per chart, which generates its rows of `table`.
    """

    chart: str
    limit: int
    findings: list[Finding] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    worlds: list[Coverage] = field(default_factory=list)
    table_builders: list[Callable[[], Iterable[Decision]]] = field(default_factory=list)

    @property
    def table(self) -> list[Decision]:
        """The rules or the rejection for each state, event and combination of guard results."""
        return [row for build_rows in self.table_builders for row in build_rows()]

    @property
    def errors(self) -> list[Finding]:
        """The findings that fail the check."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        """The findings that fail only a strict check."""
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def outcome(self) -> Literal["passed", "failed", "inconclusive"]:
        """`failed` if there are errors, else `inconclusive` if there are gaps, else `passed`."""
        if self.errors:
            return "failed"
        return "inconclusive" if self.gaps else "passed"

    @property
    def states(self) -> int:
        """The number of states in all worlds."""
        return sum(world.states for world in self.worlds)

    def as_json(self, table: bool = False) -> dict[str, Any]:
        """Return the report as JSON values, with the decision table if `table` is true."""
        result = {
            "chart": self.chart,
            "outcome": self.outcome,
            "states": self.states,
            "limit": self.limit,
            "gaps": self.gaps,
            "findings": [asdict(finding) for finding in self.findings],
            "worlds": [asdict(coverage) for coverage in self.worlds],
        }
        if table:
            result["table"] = [asdict(row) for row in self.table]
        return result

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __str__(self) -> str:
        lines = [f"{self.chart}: {self.outcome}, {self.states:,} states"]
        lines += map(str, self.findings)
        lines += [f"inconclusive: {gap}" for gap in self.gaps]
        return "\n".join(lines)

    __repr__ = __str__
