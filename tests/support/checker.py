"""Charts and report accessors that the checker's tests share."""

from phaseline.machines import Chart, Data, Rule, State, Update

FINISHED = State("DONE", final=True)


class Counter(Data):
    n: int = 0


def increment_counter(data, event):
    return Update(n=data.n + 1)


def is_small(data, event):
    """The counter is at most 2."""
    return data.n < 3


def build_counter_chart(*rules, **options):
    rules = rules or [Rule("OPEN", "closed", "DONE")]
    rules = [Rule("OPEN", "added", actions=increment_counter), *rules]
    return Chart("c", ["OPEN", FINISHED], rules, data=Counter, **options)


def get_only_finding(report):
    (finding,) = report.findings
    return finding


def summarize_findings(report):
    return [(finding.severity, finding.code, finding.subject) for finding in report.findings]


def summarize_path(finding):
    """Return the event, effect, receipt outcome or duration of each step of the scenario."""
    return [next(iter(step.values())) for step in finding.scenario["steps"]]
