import pytest
from support.pictures import Picture

from phaseline.diagrams import (
    dependencies,
    draw,
    draw_object,
    explain_rejection,
    matrix,
    object_map,
)
from phaseline.machines import BUILT_IN, BadInput, Chart, Refuse, Region, Rule, State
from phaseline.persistence import Store

LAMP = Chart(
    "lamp",
    ["OFF", "ON", "BLOWN"],
    [
        Rule("OFF", "lit", "ON"),
        Rule("ON", "doused", "OFF"),
        Rule("ON", "dimmed"),
        Rule("ON", "blew", "BLOWN"),
    ],
)
PLAN = {
    "main": "report",
    "tasks": {"prices": {}, "news": {}, "report": {"requires": ["prices"], "uses": ["news"]}},
}


@pytest.fixture
def store():
    with Store(charts=[LAMP]) as store:
        yield store


def create_lamp(store, *events, id="a"):
    lamp = store.create(LAMP, id)
    for event in events:
        lamp.send(event)
    return lamp


def create_handed_off_conversation(store, id="c"):
    conversation = store.create("conversation", id)
    conversation.send("user_spoke", {"intent": True})
    conversation.send("handoff_completed")
    return conversation


def test_a_trace_numbers_moves_and_rejections_in_one_sequence(store):
    lamp = create_lamp(store, "lit", "dimmed", "dimmed", "doused", "blew", "lit")

    picture = Picture(draw_object(lamp, trace=True))

    assert picture.get_arrows() == {
        ("OFF", "ON"): ["1, 4", "lit"],
        ("ON", "OFF"): ["2", "doused"],
        ("ON", "BLOWN"): ["blew"],
    }
    assert picture.get_box("OFF").strings == ["OFF", "3", "rejected: blew", "(wrong_state)"]
    assert picture.get_box("ON").strings == ["ON", "2×", "dimmed"]
    assert picture.get_names("active") == ["ON"]


def test_a_long_history_full_of_unknown_events_stays_a_small_picture(store):
    lamp = create_lamp(store, *["lit", "doused"] * 100, *(f"typo_{n}" for n in range(100)))

    picture = Picture(draw_object(lamp, trace=True))

    assert picture.get_arrows()["OFF", "ON"] == ["1, 3, 5 … 199", "lit"]
    assert picture.height < 400


@pytest.mark.parametrize("trace", [False, True])
@pytest.mark.parametrize("lang", ["en", "zh"])
def test_a_conversation_is_marked_in_both_dimensions_and_by_no_other_one(store, lang, trace):
    conversation = create_handed_off_conversation(store)
    store.create("conversation", "later").send("conversation_ended")

    picture = Picture(draw_object(conversation, trace=trace, lang=lang))

    assert picture.get_names("active") == ["OPEN", "HUMAN_HANDOFF", "GATHERING", "HUMAN_HANDOFF"]
    assert "COLLECTING" in picture.get_names("ancestor")
    assert "requirement/c.1" in picture.strings
    assert picture.find_defects() == set()


def test_an_erased_conversation_can_be_drawn_and_its_player_holds_no_content(store):
    conversation = store.create("conversation", "c")
    conversation.send("user_spoke", {"text": "a secret wish", "fields": {"need": "a secret need"}})
    assert "secret" in draw_object(conversation, trace=True).text("html")

    store.erase(conversation.ref)

    assert "secret" not in draw_object(conversation, trace=True).text("html")


def test_counts_colour_the_states_where_most_objects_wait(store):
    for id, events in enumerate([["lit"]] * 4 + [[]]):
        create_lamp(store, *events, id=str(id))

    picture = Picture(draw(LAMP, counts=store.counts(LAMP)))

    expected = [picture.get_box(name).strings[1] for name in ("OFF", "ON", "BLOWN")]
    assert expected == ["1 object", "4 objects", "0 objects"]
    assert (picture.get_names("few"), picture.get_names("most")) == (["OFF"], ["ON"])


def test_charts_objects_and_diagrams_display_themselves_in_jupyter(store):
    assert Picture(LAMP._repr_svg_()).get_names("state") == ["OFF", "ON", "BLOWN"]
    assert Picture(create_lamp(store, "lit")._repr_svg_()).get_names("active") == ["ON"]
    assert draw(LAMP)._repr_svg_() == draw(LAMP).text("svg")


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_matrix_is_phase_by_control_mode_with_one_absorbing_row(store, lang):
    create_handed_off_conversation(store)
    state = store.get("requirement/c.1").state

    picture = Picture(matrix(BUILT_IN["requirement"], state=state, lang=lang))

    assert picture.get_names("heading")[1:] == [
        *("AI_ACTIVE", "PAUSED", "HUMAN_HANDOFF"),
        *("UNTRIGGERED", "COLLECTING", "SUMMARIZED", "TERMINATED"),
    ]
    [active_cell] = [box for box in picture.boxes if "active" in box.classes]
    assert active_cell.bounds.left == picture.get_box("HUMAN_HANDOFF").bounds.left
    assert active_cell.bounds.top == picture.get_box("COLLECTING").bounds.top
    assert active_cell.strings[-2:] == ["handed_back", "→ AI_ACTIVE"]
    [absorbing] = [box.bounds for box in picture.boxes if "final" in box.classes]
    assert absorbing.left == picture.get_box("AI_ACTIVE").bounds.left
    assert absorbing.right == picture.get_box("HUMAN_HANDOFF").bounds.right
    assert picture.find_defects() == set()


def test_a_matrix_is_of_the_chart_itself_and_lists_a_rule_once_in_a_cell():
    regions = [Region("place", ["IN", "OUT"]), Region("queue", ["FREE", "HELD"])]
    states = [State("OPEN", regions=regions), "SHUT"]
    book = Chart("book", states, [Rule("OPEN", "closed", "SHUT")], parts=[BUILT_IN["requirement"]])

    texts = Picture(matrix(book)).strings

    assert "place ↓" in texts
    assert texts.count("closed") == 4


def test_a_matrix_needs_two_regions_side_by_side():
    with pytest.raises(BadInput, match="lamp has none"):
        matrix(LAMP)
    with pytest.raises(BadInput, match="not two regions"):
        matrix(BUILT_IN["requirement"], "phase", "PAUSED")


def test_the_map_shows_every_relation_that_the_charts_declare():
    picture = Picture(object_map(BUILT_IN.values()))

    drawn = {
        (*ends, relation) for ends, texts in picture.get_arrows().items() for relation in texts
    }
    relations = {"creates": "creates", "sends to": "sends_to", "refers to": "refers_to"}
    drawn |= {
        (n, n, relation)
        for n in BUILT_IN
        for relation in relations
        if relation in picture.get_box(n).strings
    }
    assert drawn == {
        (name, other, relation)
        for name, chart in BUILT_IN.items()
        for relation, attribute in relations.items()
        for other in getattr(chart, attribute)
    }
    assert (
        picture.find_defects()
        == Picture(object_map(BUILT_IN.values(), lang="zh")).find_defects()
        == set()
    )


def test_in_a_large_plan_every_task_comes_after_those_that_it_requires(store):
    tasks = {f"t{n}": {"requires": sorted({f"t{n // 2}", f"t{n - 1}"})} for n in range(1, 40)}
    group = store.create("task_group", "g", {"main": "t39", "tasks": {"t0": {}, **tasks}})

    picture = Picture(dependencies(group.snapshot, [task.snapshot for task in store.find("task")]))

    axis = 0 if picture.width > picture.height else 1
    assert len(picture.links) > 70
    assert all(k.paths["line"][0][axis] < k.paths["arrow"][0][axis] for k in picture.links)
    assert picture.get_box("t38").bounds[axis] < picture.get_box("t39").bounds[axis]


def test_a_groups_tasks_are_linked_by_dependency_and_coloured_by_state(store):
    group = store.create("task_group", "g", PLAN)
    store.get("task/g.news").send("started")
    store.get("task/g.prices").send("started")
    store.get("task/g.prices").send("result_produced", {"result": {"close": 42}})
    tasks = [task.snapshot for task in store.find("task", group="g")]

    picture = Picture(dependencies(group.snapshot, tasks))

    assert picture.get_arrows() == {
        ("prices", "report"): ["required by"],
        ("news", "report"): ["used by"],
    }
    assert (picture.get_names("good"), picture.get_names("active")) == (["prices"], ["news"])
    assert picture.get_box("report").strings == ["report", "(main)", "CREATED"]
    assert picture.find_defects() == set()


def test_a_chinese_reason_names_the_required_state_unless_an_action_refused():
    def refuse_event(data, event):
        raise Refuse("nothing is waiting.", "wrong_state")

    states = [State("OFF", labels={"zh": "关"}), State("ON", labels={"zh": "开"})]
    rules = [Rule("OFF", "lit", "ON", actions=refuse_event), Rule("ON", "doused", "OFF")]
    chart = Chart("lamp", states, rules)
    lamp = Store(charts=[chart]).create(chart, "a")

    reasons = [explain_rejection(chart, lamp.send(name).entry, "zh") for name in ("doused", "lit")]

    assert reasons == ["当前状态是“关”，而此事件只能发生在“开”。", "当前情况下不能处理此事件。"]
