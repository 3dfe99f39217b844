"""Reports the defects that a chart's reachable configurations show without any data."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from ..engine import ALWAYS, DONE, Configuration, Edge, Node, Unbound
from .report import Finding, Severity
from .static_analysis import Branch, StaticAnalysis, format_configuration, infer_guard_result

type ConfigurationIndex = Mapping[Node, Sequence[Configuration]]  # those in which a node is active


def find_static_defects(analysis: StaticAnalysis, ordered_events: Collection[str]) -> list[Finding]:
    """Return the findings of a complete `analysis`, one for each `Finding.key`.

    Args:
        ordered_events: Events whose rules are intended to compete.
    """
    index: dict[Node, list[Configuration]] = {}
    for configuration in analysis.branches:
        for node in configuration.nodes:
            index.setdefault(node, []).append(configuration)
    findings: dict[tuple[str, str], Finding] = {}
    for finding in (
        *_find_unreachable_states(analysis, index),
        *_find_unhandled_events(analysis, index),
        *_find_dead_rules(analysis, index),
        *_find_dead_ends(analysis),
        *_find_unhandled_timers(analysis, index),
        *_find_undefined_conditions(analysis),
        *_find_unfinished_regions(analysis),
        *_find_conflicting_rules(analysis, ordered_events),
    ):
        findings.setdefault(finding.key, finding)
    return list(findings.values())


def find_idle_rules(
    analysis: StaticAnalysis, fired_rules: Collection[tuple[str, str]], optional_rules: set[str]
) -> Iterator[Finding]:
    """Yield a warning for each rule that can fire statically, but fired in no world.

    Args:
        fired_rules: (chart name, rule id) for each rule that fired.
        optional_rules: The `spare` rules of the worlds.
    """
    chart = analysis.chart
    for edge in chart.edges:
        if edge not in analysis.live_edges or (chart.name, edge.id) in fired_rules:
            continue
        if optional_rules.isdisjoint((edge.event, f"{edge.source.id}: {edge.event}")):
            message = (
                f"the rule {edge.id!r} of {chart.name} fired in no world: its guard is never true, "
                "or no input leads to it."
            )
            yield Finding("warning", "idle_rule", f"{chart.name}: {edge.id}", message)


def _find_unreachable_states(
    analysis: StaticAnalysis, index: ConfigurationIndex
) -> Iterator[Finding]:
    chart = analysis.chart
    for node in chart.states:
        if node not in index and node.parent in index:
            message = f"nothing leads from the initial state of {chart.name} to {node.id}."
            yield Finding("error", "unreachable_state", node.id, message)


def _find_unhandled_events(
    analysis: StaticAnalysis, index: ConfigurationIndex
) -> Iterator[Finding]:
    sources_by_event: dict[str, list[Node]] = defaultdict(list)
    for edge in analysis.chart.edges:
        sources_by_event[edge.event].append(edge.source)
    for event in analysis.chart.events:
        sources = sources_by_event[event]
        if sources and not any(source in index for source in sources):
            names = " or ".join(dict.fromkeys(source.id for source in sources))
            message = f"nothing handles {event}: it needs {names}, which is never reached."
            yield Finding("warning", "unhandled_event", event, message)


def _find_dead_rules(analysis: StaticAnalysis, index: ConfigurationIndex) -> Iterator[Finding]:
    for edge in analysis.chart.edges:
        if edge not in analysis.live_edges and (configurations := index.get(edge.source)):
            cause = "an earlier rule, or one of an inner state, always handles the event"
            if all(configuration.final for configuration in configurations):
                cause = f"the chart has ended whenever {edge.source.id} is active"
            elif edge.event != ALWAYS and all(map(analysis.is_transient, configurations)):
                cause = f"an eventless rule always leaves {edge.source.id} first"
            elif edge.event == DONE and not any(
                edge.trigger in analysis.branches[configuration] for configuration in configurations
            ):
                cause = f"{edge.source.id} never completes"
            message = f"the rule {edge.id!r} can never fire: {cause}."
            yield Finding("error", "dead_rule", edge.id, message)


def _find_dead_ends(analysis: StaticAnalysis) -> Iterator[Finding]:
    if len(analysis.branches) == 1:
        return
    for configuration in analysis.branches:
        is_final = configuration.final or all(leaf.state.final for leaf in configuration.leaves)
        if not is_final and not analysis.has_exit(configuration):
            state = format_configuration(configuration)
            message = (
                f"there is no way out of {state}, which is not final. Add a rule, or declare it "
                "with final=True."
            )
            yield Finding("warning", "dead_end", state, message)


def _find_unhandled_timers(
    analysis: StaticAnalysis, index: ConfigurationIndex
) -> Iterator[Finding]:
    for node in analysis.chart.states:
        for timer in node.state.timers:
            running = [other for other in index.get(node, ()) if not other.final]
            if running and not any(timer.event in other.handled for other in running):
                message = f"no rule handles {timer.event} in {node.id}, whose timer sends it."
                yield Finding("error", "unhandled_event", timer.event, message)


def _find_undefined_conditions(analysis: StaticAnalysis) -> Iterator[Finding]:
    """Report the conditions of an imported machine that its model does not define."""
    for edge in analysis.chart.edges:
        for guard in edge.guards:
            if isinstance(guard, Unbound) and (reason := getattr(guard, "undefined_reason", "")):
                is_misspelled = getattr(guard, "is_misspelled", False)
                severity: Severity = "error" if is_misspelled else "warning"
                yield Finding(severity, "undefined_condition", guard.name, reason)


def _find_unfinished_regions(analysis: StaticAnalysis) -> Iterator[Finding]:
    """Report a final state that ends the object before another region reaches its own."""
    chart = analysis.chart
    if not chart.root.is_parallel:
        return
    final_states = {
        region: {node for node in region.walk() if node.ends_chart}
        for region in chart.root.children
    }
    for configuration in analysis.branches:
        ending_state = next((leaf for leaf in configuration.leaves if leaf.ends_chart), None)
        for region, states in final_states.items() if ending_state else ():
            # A region with no final state has nothing to finish.
            if ending_state and states and states.isdisjoint(configuration.nodes):
                message = (
                    f"{ending_state.id} ends the whole {chart.name} object while its region "
                    f"{region.id} is in {configuration[region.id]}, which is not final. To wait "
                    "for every region, put the regions in a state and leave it with a DONE rule."
                )
                subject = f"{chart.name}: {ending_state.id} / {region.id}"
                yield Finding("warning", "unfinished_region", subject, message)


def _find_conflicting_rules(
    analysis: StaticAnalysis, ordered_events: Collection[str]
) -> Iterator[Finding]:
    """Report an event for which one region's rule exits the source of another region's rule."""
    edges_by_trigger: dict[tuple[Node, str], list[Edge]] = defaultdict(list)
    for edge in analysis.chart.edges:
        edges_by_trigger[edge.source, edge.trigger].append(edge)
    for configuration, branches_by_event in analysis.branches.items():
        if len(configuration.leaves) == 1:
            continue
        nodes = sorted(configuration.nodes, key=lambda node: node.order)
        for event, branches in branches_by_event.items():
            if event in ordered_events:
                continue
            edges = [edge for node in nodes for edge in edges_by_trigger.get((node, event), ())]
            for branch in branches:
                for exiting in branch.plan.edges:
                    for other in edges:
                        if _is_conflict(exiting, other, branch):
                            yield _report_conflict(exiting, other)


def _is_conflict(exiting: Edge, other: Edge, branch: Branch) -> bool:
    """Return whether `exiting`, which fires in `branch`, exits the region of an enabled `other`."""
    paths = zip(exiting.source.path_from_root, other.source.path_from_root, strict=False)
    own_region = next((own for own, others in paths if own is not others), None)
    if own_region is None or exiting.target is None:
        return False
    affected_nodes = (exiting.target, *exiting.targets, exiting.within or exiting.target)
    if all(map(own_region.contains, affected_nodes)):
        return False
    if other in branch.plan.edges:
        return other.target is not None  # a rule with no target has run, and loses nothing
    is_equivalent = other.target is exiting.target and other.actions == exiting.actions
    is_shadowed = any(other.source.contains(fired.source) for fired in branch.plan.edges)
    is_disabled = any(
        infer_guard_result(guard, branch.guard_results) is False for guard in other.guards
    )
    return not (is_equivalent or is_shadowed or is_disabled)


def _report_conflict(exiting: Edge, other: Edge) -> Finding:
    message = (
        f"{exiting.event} can select conflicting rules in two regions: {exiting.id!r} exits the "
        f"source of {other.id!r}, so the order of the regions decides the result. Move the first "
        "rule to the state that contains both, or list the event in the world's `ordered`."
    )
    subject = " / ".join(sorted((exiting.id, other.id)))
    return Finding("warning", "conflicting_rules", subject, message)
