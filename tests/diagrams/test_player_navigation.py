"""Moving through the player in Chromium: links, search, jumps, pinning, touch and keyboard."""

from itertools import pairwise
from pathlib import Path

import pytest
from support.cli import write_file
from support.player import (
    FIND_LOW_CONTRAST_TEXTS,
    ORDER,
    PHONE,
    TASK_PLAN,
    create_conversation,
    draw_history,
    get_figure_refs,
    get_step_number,
    get_strip_states,
    get_visibilities,
)

from phaseline.machines import Chart, Receipt, Rule
from phaseline.persistence import Store


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_every_step_has_all_states_and_an_active_state_in_view(open_player, demo_paths, lang):
    page = open_player(demo_paths[lang])

    for _ in range(page.locator("#steps li").count()):
        chip_visibilities = get_visibilities(page, "#states .chip")
        assert chip_visibilities and all(chip_visibilities)
        assert any(get_visibilities(page, "figure .active:is(.state, .final)"))
        entered_visibilities = get_visibilities(page, "figure .entered:is(.state, .final)")
        assert any(entered_visibilities) or not entered_visibilities
        page.keyboard.press("ArrowRight")


@pytest.fixture(scope="module")
def long_run_path(tmp_path_factory):
    """500 steps, with a rejection at 200, state changes at 300 and 301, and a handoff at 400."""
    store = Store(charts=[ORDER], handlers={"charge": lambda effect: Receipt.unknown()})
    order = store.create(ORDER, "o")
    for number in range(2, 501):
        if number == 301:
            store.resolve("order/o#charge.1", Receipt.success())
        elif event := {200: "escalated", 300: "ordered", 400: "escalated"}.get(number):
            order.send(event)
            store.drain()
        else:
            order.send("noted", {"note": "Needle" if number in (123, 456) else f"n{number}"})
    return draw_history(order).save(tmp_path_factory.mktemp("long") / "run.html")


def test_the_url_follows_navigation_and_a_reload_opens_the_same_step(open_player, long_run_path):
    page = open_player(long_run_path, "#step=250")

    page.click("#next")
    assert page.evaluate("location.hash") == "#step=251"
    page.reload()
    assert page.inner_text("#position") == "251 / 500"
    assert get_visibilities(page, "li[aria-current]") == [True]
    for fragment, expected_number in [("step=7", 7), ("step=9999", 500), ("step=x&object=y", 1)]:
        page.evaluate("(fragment) => { location.hash = fragment; }", fragment)
        page.wait_for_url(f"**#step={expected_number}")
        assert get_step_number(page) == expected_number


def test_search_steps_through_the_matches_in_both_directions(open_player, long_run_path):
    page = open_player(long_run_path)

    page.keyboard.press("/")
    page.keyboard.type("needle")
    assert page.inner_text("#search-result") == "2 found"
    step_numbers = []
    for key in ("Enter", "Enter", "Enter", "Shift+Enter"):
        page.keyboard.press(key)
        step_numbers.append(get_step_number(page))

    assert step_numbers == [123, 456, 123, 456]
    assert page.inner_text("#search-result") == "2 of 2"


def test_jumps_go_to_the_next_state_change_rejection_or_handoff(open_player, long_run_path):
    page = open_player(long_run_path)
    step_numbers = []

    for kind in ("rejection", "transition", "handoff"):
        page.click(f"[data-jump={kind}]")
        step_numbers.append(get_step_number(page))
    for key in ("Shift+S", "r"):
        page.keyboard.press(key)
        step_numbers.append(get_step_number(page))

    assert step_numbers == [200, 300, 400, 301, 200]


def write_stored_group_player(cli):
    with Store("tasks.db") as store:
        store.create("task_group", "g", TASK_PLAN)
        store.create("task_group", "unrelated", TASK_PLAN)
        for name in ("prices", "news"):
            store.get(f"task/g.{name}").send("started")
    cli.check("diagram", "task_group/g", "--db", "tasks.db", "-o", "run.html")


def write_simulated_group_player(cli):
    scenario = f"""
        chart: task_group
        id: g
        data: {TASK_PLAN}
        steps:
          - {{send: started, to: task/g.prices}}
          - {{send: started, to: task/g.news}}
    """
    cli.check("diagram", write_file("group.yaml", scenario), "-o", "run.html")


@pytest.mark.parametrize("write_player", [write_stored_group_player, write_simulated_group_player])
def test_a_group_has_all_its_tasks_and_a_pinned_one_stays(open_player, cli, write_player):
    write_player(cli)
    page = open_player(Path("run.html"), "#step=2")
    assert sorted(get_figure_refs(page)) == [
        *("task/g.news", "task/g.prices", "task/g.report"),
        "task_group/g",
    ]
    assert get_strip_states(page, "task/g.prices") != get_strip_states(page, "task/g.news")

    page.select_option("#object-picker", "task/g.prices")
    page.click("#last")
    page.reload()

    assert get_figure_refs(page) == ["task/g.prices"]
    assert get_strip_states(page, "task/g.prices") == get_strip_states(page, "task/g.news")


def test_a_pinned_requirement_is_shown_with_its_own_request_only(open_player):
    fields = {"category": "pump", "need": "a pump", "organization": "Acme"}
    fields |= {"contact": "Buyer", "phone": "13800138000"}
    conversation = create_conversation(
        {"intent": True, "fields": fields},
        {"new_requirement": True, "intent": True},
        handlers={"service_request": lambda effect: Receipt.success()},
    )
    page = open_player(draw_history(conversation), "#step=3")
    assert get_figure_refs(page) == [
        "conversation/c",
        "requirement/c.1",
        "request/c.1",
        "requirement/c.2",
    ]

    page.click('#states [data-ref="requirement/c.2"]')
    assert get_figure_refs(page) == ["requirement/c.2"]

    page = open_player(draw_history(conversation.store.get("requirement/c.1")))
    assert get_figure_refs(page) == ["requirement/c.1", "request/c.1"]
    assert get_strip_states(page, "conversation/c")


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_a_phone_shows_the_reply_and_controls_large_enough_to_tap(open_player, demo_paths, lang):
    page = open_player(demo_paths[lang], size=PHONE)

    page.tap("#next")

    assert get_visibilities(page, "li[aria-current] .reply") == [True]
    assert all(get_visibilities(page, "#states .chip, footer button, #tabs button, #search"))
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE[0]
    boxes = [button.bounding_box() for button in page.locator("#stepper button").all()]
    assert len({box["y"] for box in boxes}) == 1
    assert min(min(box["width"], box["height"]) for box in boxes) >= 44


def test_a_phone_shows_legible_labels_with_zoom_and_pan(open_player, demo_paths):
    page = open_player(demo_paths["en"], "#step=2", size=PHONE)
    page.tap("#tabs [data-panel=diagram]")
    label, viewport = page.locator("figure text.event").first, page.locator("#viewport")

    def get_font_size():
        return label.evaluate("(text) => text.getAttribute('font-size') * text.getScreenCTM().a")

    assert get_font_size() >= 10
    assert any(get_visibilities(page, "figure .state.entered"))
    page.tap("#zoom-in")
    assert get_font_size() >= 12

    session = page.context.new_cdp_session(page)
    for event_type, spread in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80)):
        touches = [{"x": 195 + sign * spread, "y": 400} for sign in (-1, 1)]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touches})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert get_font_size() >= 18

    scroll_top = viewport.evaluate("(element) => element.scrollTop")
    page.mouse.move(200, 450)
    page.mouse.down()
    page.mouse.move(200, 350, steps=4)
    page.mouse.up()
    assert viewport.evaluate("(element) => element.scrollTop") == pytest.approx(
        scroll_top + 100, abs=2
    )
    page.tap("#zoom-fit")
    assert viewport.evaluate("(element) => element.scrollWidth - element.clientWidth") <= 1


def test_the_keyboard_reaches_every_control_and_never_loses_focus(open_player, demo_paths):
    page = open_player(demo_paths["en"])
    describe_focus = """() => {
      const element = document.activeElement;
      return [element.id || element.className, getComputedStyle(element).outlineStyle];
    }"""
    outline_styles = {}
    while "last" not in outline_styles and len(outline_styles) < 40:
        page.keyboard.press("Tab")
        name, outline_style = page.evaluate(describe_focus)
        outline_styles[name] = outline_style
    assert outline_styles.keys() >= {"search", "object", "step-link", "object-picker", "viewport"}
    assert set(outline_styles.values()) == {"solid"}

    page.keyboard.press("Enter")
    assert page.get_attribute("#last", "aria-disabled") == "true"
    assert page.evaluate("document.activeElement.id") == "last"
    page.focus("li[aria-current] .step-link")
    page.keyboard.press("Home")
    assert page.evaluate("document.activeElement.textContent") == "1"
    assert page.evaluate(FIND_LOW_CONTRAST_TEXTS) == []


def test_a_state_wider_than_the_screen_is_scrolled_into_view(open_player):
    names = [f"S{index}" for index in range(20)] + ["W" * 80]
    rules = [Rule(source, "next", target) for source, target in pairwise(names)]
    chart = Chart("long", names, [*rules, Rule("S0", "skip", names[-1])])
    handle = Store(charts=[chart]).create(chart, "a")
    handle.send("skip")

    page = open_player(draw_history(handle), "#step=2", size=(320, 720))
    page.tap("#tabs [data-panel=diagram]")

    state = page.locator("figure .entered.state").bounding_box()
    bounds = page.locator("#viewport").bounding_box()
    assert state["width"] > bounds["width"]
    assert bounds["x"] <= state["x"] < bounds["x"] + bounds["width"]
    assert bounds["y"] <= state["y"] < bounds["y"] + bounds["height"]
