"""Mermaid output, rendered by Mermaid itself in Chromium."""

import os
from pathlib import Path

import pytest
from support.pictures import generate_chart

from phaseline.diagrams import draw, draw_assistant, draw_object, matrix, object_map
from phaseline.machines import BUILT_IN, Chart, Rule
from phaseline.machines.conversation import Assistant
from phaseline.persistence import Store

ASSISTANT_PATH = Path(__file__).parents[2] / "docs/examples/after_sales.yaml"
RENDER_LABELS = """async (source) => {
  document.body.innerHTML = (await mermaid.render("diagram", source)).svg;
  return [...document.querySelectorAll("text, foreignObject")].map((label) => label.textContent);
}"""


@pytest.fixture(scope="module")
def mermaid_page(browser):
    if not (script_path := os.environ.get("PHASELINE_MERMAID")):
        pytest.skip("PHASELINE_MERMAID does not name mermaid.min.js")
    page = browser.new_page(offline=True)
    page.add_script_tag(path=script_path)
    return page


def render_labels(page, diagram):
    """Return the displayed labels without spaces, which Mermaid drops where it wraps a line."""
    labels = page.evaluate(RENDER_LABELS, diagram.text("mmd"))
    return [label.replace(" ", "").replace("\N{WORD JOINER}", "") for label in labels if label]


def test_mermaid_accepts_every_chart_and_view(mermaid_page):
    conversation = Store().create("conversation", "c")
    conversation.send("handed_back")
    diagrams = [draw(chart, lang=lang) for chart in BUILT_IN.values() for lang in ("en", "zh")]
    diagrams += [draw(generate_chart(seed, 12, 15), direction="down") for seed in range(10)]
    diagrams += [matrix(BUILT_IN["requirement"]), object_map(BUILT_IN.values())]
    diagrams += [draw_object(conversation, trace=True)]

    for diagram in diagrams:
        result = mermaid_page.evaluate("(source) => mermaid.parse(source)", diagram.text("mmd"))
        assert result["diagramType"].startswith("state")


@pytest.mark.parametrize("name", ["requirement", "provider"])
def test_mermaid_shows_every_state_and_event(mermaid_page, name):
    chart = BUILT_IN[name]

    text = "".join(render_labels(mermaid_page, draw(chart)))

    names = [*(state.name for state in chart.states), *(edge.event for edge in chart.edges)]
    assert [name for name in names if name not in text] == []


def test_mermaid_shows_an_assistants_fields_and_steps(mermaid_page):
    text = "".join(render_labels(mermaid_page, draw_assistant(Assistant.load(ASSISTANT_PATH))))

    assert all(part in text for part in ("warranty", "[A-Z]{2}[0-9]{6}", "Confirm", "Approve"))


def test_special_text_stays_text_in_mermaid(mermaid_page, special_text_chart):
    chart, expected = special_text_chart

    text = "".join(render_labels(mermaid_page, draw(chart, lang="zh")))

    assert text.count(expected.replace(" ", "")) == 5
    assert "<div>" not in text


def test_names_with_an_edge_underscore_or_an_asterisk_are_shown_exactly(mermaid_page):
    chart = Chart("chart", ["_idle", "__busy__"], [Rule("_idle", "a*b*c_", "__busy__")])

    labels = render_labels(mermaid_page, draw(chart))

    assert sorted(labels) == ["__busy__", "_idle", "a*b*c_", "chart"]
