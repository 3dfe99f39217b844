from datetime import timedelta
from itertools import pairwise

import pytest
from support.pictures import Picture, generate_chart, make_function

from phaseline.diagrams import draw
from phaseline.machines import (
    ALWAYS,
    BUILT_IN,
    DONE,
    BadInput,
    Chart,
    NotFound,
    Region,
    Rule,
    State,
    Timer,
)


def get_declared_rules(chart, lang="en"):
    event_names = {ALWAYS: "(自动)", DONE: "(完成)"} if lang == "zh" else {}
    return {
        (
            edge.source.name,
            edge.target and edge.target.name,
            event_names.get(edge.event, edge.event),
            tuple(guard.__name__ for guard in edge.guards),
            tuple(action.__name__ for action in edge.actions),
        )
        for edge in chart.edges
    }


def expand_to_leaves(chart, rules):
    """A rule that all children have may be drawn on their parent, which means the same."""
    nodes = {node.name: node for node in chart.root.walk()}
    return {
        (inner.name, *rest)
        for source, *rest in rules
        for inner in nodes[source].walk()
        if not inner.children
    }


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_chart_is_drawn_with_exactly_its_rules_and_no_overlaps(name, lang):
    chart = BUILT_IN[name]
    picture = Picture(draw(chart, lang=lang, parts=False))

    assert expand_to_leaves(chart, picture.parse_rules()) == expand_to_leaves(
        chart, get_declared_rules(chart, lang)
    )
    assert picture.find_defects() == set()
    assert picture.find_overlapping_arrowheads() == []
    assert {state.name for state in chart.states} <= set(picture.strings)


@pytest.mark.parametrize("direction", ["across", "down"])
@pytest.mark.parametrize("seed", range(25))
def test_any_chart_is_drawn_with_exactly_its_rules_and_no_overlaps(seed, direction):
    chart = generate_chart(seed, state_count=2 + seed % 11, rule_count=3 + seed % 13)
    picture = Picture(draw(chart, direction=direction))

    assert picture.parse_rules() == get_declared_rules(chart)
    assert picture.find_defects() == set()
    assert picture.find_overlapping_arrowheads() == []


def build_chain_with_back_edges():
    names = [f"S{number}" for number in range(200)]
    pairs = [(a, b) for a, after in pairwise([*names, "S2"]) for b in (after, "S0", "S1")]
    return Chart("chain", names, [Rule(a, f"event_{n}", b) for n, (a, b) in enumerate(pairs)])


@pytest.mark.parametrize("make", [lambda: generate_chart(1, 200, 600), build_chain_with_back_edges])
def test_a_chart_of_200_states_and_600_rules_is_drawn_with_exactly_its_rules(make):
    chart = make()

    assert Picture(draw(chart)).parse_rules() == get_declared_rules(chart)


def test_the_conversation_shows_both_dimensions_as_regions_in_declared_order():
    picture = Picture(draw(BUILT_IN["conversation"], lang="zh", direction="across"))

    regions = [picture.get_box(name).bounds for name in picture.get_names("region")]
    assert {"phase", "control_mode"} <= set(picture.get_names("region"))
    assert all(upper.bottom < lower.top for upper, lower in pairwise(regions))
    assert picture.get_box("phase").bounds.contains_point(*picture.get_box("COLLECTING").bounds[:2])
    assert picture.get_box("control_mode").bounds.contains_point(
        *picture.get_box("PAUSED").bounds[:2]
    )
    assert picture.get_box("COLLECTING").strings[:2] == ["COLLECTING", "收集中"]
    assert picture.find_defects() == set()


ORDER = Chart(
    "order",
    [
        State("LIVE", ["NEW", State("PAID", timers=[Timer("lapsed", timedelta(hours=2))])]),
        State("SHIPPING", regions=[Region("parcel", ["PACKED", "SENT"]), Region("bill", ["OWED"])]),
        State("GONE", final=True),
    ],
    [
        Rule(
            "NEW", "paid", "PAID", guard=make_function("is_enough"), actions=make_function("thank")
        ),
        Rule("NEW", "waived", "PAID"),
        Rule("NEW", "noted"),
        Rule(["NEW", "PAID"], "cancelled", "GONE"),
        Rule("PAID", "lapsed", "SHIPPING"),
        Rule("PACKED", "sent", "SENT"),
    ],
)


def test_shared_rules_leave_the_parent_once_and_parallel_rules_share_an_arrow():
    assert Picture(draw(ORDER)).get_arrows() == {
        ("NEW", "PAID"): ["paid", "[is_enough]", "/ thank", "waived"],
        ("LIVE", "GONE"): ["cancelled"],
        ("PAID", "SHIPPING"): ["lapsed"],
        ("PACKED", "SENT"): ["sent"],
    }


def test_starts_ends_timers_and_internal_rules_are_marked():
    picture = Picture(draw(ORDER))

    assert {picture.get_target(start) for start in picture.initial_markers} == {
        "LIVE",
        "NEW",
        "PACKED",
        "OWED",
    }
    assert picture.get_names("final") == ["GONE"]
    assert picture.get_box("NEW").strings == ["NEW", "noted"]
    assert picture.get_box("PAID").strings == ["PAID", "after 2 h:", "lapsed"]


def test_depth_closes_inner_states_and_keeps_the_rules_that_leave_them():
    picture = Picture(draw(ORDER, depth=1))

    assert picture.get_box("LIVE").strings == ["LIVE", "2 states inside"]
    assert set(picture.get_arrows()) == {("LIVE", "GONE"), ("LIVE", "SHIPPING")}


def test_focus_shows_one_state_with_all_that_can_happen_to_it():
    picture = Picture(draw(ORDER, focus="NEW"))

    assert set(picture.get_arrows()) == {("NEW", "PAID"), ("LIVE", "GONE")}
    assert "SHIPPING" not in picture.strings


def test_a_chart_too_wide_for_a_page_runs_down_by_default():
    names = [f"STEP_{number}" for number in range(12)]
    chart = Chart("line", names, [Rule(a, "went_on", b) for a, b in pairwise(names)])

    default, forced = Picture(draw(chart)), Picture(draw(chart, direction="across"))

    assert default.height > default.width
    assert forced.width > forced.height


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"focus": "PAYD"}, "PAID"),
        ({"depth": 0}, "1 or more"),
        ({"direction": "LR"}, "across or down"),
        ({"state": "NEW"}, "snapshot"),
    ],
)
def test_a_wrong_option_is_named_with_what_would_work(options, message):
    with pytest.raises((BadInput, NotFound), match=message):
        draw(ORDER, **options)


def test_a_machine_wide_callback_is_drawn_once_around_the_rules_own_actions():
    chart = Chart.from_transitions(
        {
            "states": ["new", "paid", "sent"],
            "initial": "new",
            "before_state_change": "lock_row",
            "after_state_change": "save_row",
            "transitions": [
                {"trigger": "pay", "source": "new", "dest": "paid", "after": "thank"},
                {"trigger": "send", "source": "paid", "dest": "sent"},
            ],
        },
        "order",
    )

    picture = Picture(draw(chart))

    assert picture.get_box("order").strings[1:] == ["every rule", "/ lock_row,", "…,", "save_row"]
    assert picture.get_arrows() == {("new", "paid"): ["pay", "/ thank"], ("paid", "sent"): ["send"]}


@pytest.mark.parametrize(("direction", "axis"), [("across", "left"), ("down", "top")])
def test_the_initial_state_comes_first_wherever_it_is_declared(direction, axis):
    rules = [Rule("NEW", "started", "WORKING"), Rule("WORKING", "finished", "DONE")]
    chart = Chart("job", ["DONE", "WORKING", "NEW"], rules, initial="NEW")
    diagram = draw(chart, direction=direction)

    picture = Picture(diagram)

    names = sorted(
        ["DONE", "WORKING", "NEW"], key=lambda n: getattr(picture.get_box(n).bounds, axis)
    )
    assert names == ["NEW", "WORKING", "DONE"]
    assert diagram.text("mmd").index("NEW") < diagram.text("mmd").index("DONE")


def test_competing_guards_show_the_order_in_which_they_are_tried():
    rules = [
        Rule("NEW", "scored", "HIGH", guard=make_function("is_high")),
        Rule("NEW", "scored", "MEDIUM", guard=make_function("is_medium")),
        Rule("NEW", "scored", "LOW"),
        Rule("LOW", "scored", "NEW", guard=make_function("is_high")),
    ]

    assert Picture(draw(Chart("score", ["NEW", "LOW", "MEDIUM", "HIGH"], rules))).get_arrows() == {
        ("NEW", "HIGH"): ["scored", "(try 1)", "[is_high]"],
        ("NEW", "MEDIUM"): ["scored", "(try 2)", "[is_medium]"],
        ("NEW", "LOW"): ["scored", "(else)"],
        ("LOW", "NEW"): ["scored", "[is_high]"],
    }


@pytest.mark.parametrize("direction", ["across", "down"])
@pytest.mark.parametrize("target", ["FAILED", State("ENDED", ["FAILED"])], ids=["flat", "nested"])
def test_many_arrows_into_one_state_keep_their_heads_apart(target, direction):
    names = [f"S{number}" for number in range(12)]
    rules = [Rule(source, "next", successor) for source, successor in pairwise(names)]
    rules += [Rule(name, f"failed_{name}", "FAILED") for name in names]

    picture = Picture(draw(Chart("hub", [*names, target], rules), direction=direction))

    assert picture.find_overlapping_arrowheads() == []
    assert picture.find_defects() == set()
