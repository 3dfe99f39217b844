import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from pygraphviz import AGraph
from support.pictures import SVG, Picture, generate_chart, make_function

from phaseline.diagrams import draw, matrix
from phaseline.machines import BUILT_IN, BadInput, Chart, Rule, State

ROOT = Path(__file__).parents[2]
LATIN_FONTS = Path("/usr/share/fonts/truetype/liberation")
CHINESE_FONTS = Path("/usr/share/fonts/opentype/noto")
requires_fonts = pytest.mark.skipif(
    not (LATIN_FONTS.is_dir() and CHINESE_FONTS.is_dir()),
    reason="fonts-liberation and fonts-noto-cjk are not installed",
)


def run_python(*arguments, directory, **variables):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=directory,
        env={**os.environ, "PATH": str(directory), **variables},
        capture_output=True,
        encoding="utf-8",
    )


def restrict_fonts(directory, *sources):
    """The environment of a machine that has no other fonts."""
    elements = "".join(f"<dir>{source}</dir>" for source in sources)
    settings = directory / "fonts.conf"
    settings.write_text(
        f"<fontconfig>{elements}<cachedir>{directory}/cache</cachedir></fontconfig>"
    )
    return {"FONTCONFIG_FILE": str(settings)}


def remove_whitespace(texts):
    return "".join("".join(texts).split())


def get_dot_texts(source):
    svg = AGraph(string=source).draw(format="svg", prog="dot")
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def parse_rule_table(diagram):
    html = MarkdownIt("commonmark").enable("table").render(diagram.text("md"))
    rows = ElementTree.fromstring(f"<div>{html}</div>").find("table").iter("tr")
    return [[cell.text or "" for cell in row] for row in rows][1:]


@requires_fonts
def test_every_format_is_the_same_on_each_run_and_needs_no_dot_and_prints_nothing(tmp_path):
    script = (
        "import sys; from phaseline.diagrams import draw; from phaseline.machines import BUILT_IN\n"
        "for format in 'svg png pdf dot mmd md'.split():\n"
        "    draw(BUILT_IN['requirement'], lang='zh').save(f'{sys.argv[1]}/chart.{format}')"
    )
    for seed in "12":
        result = run_python(
            "-c", script, seed, directory=tmp_path, PYTHONHASHSEED=seed, TZ=f"UTC+{seed}"
        )
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")

    first, second = ({f.suffix: f.read_bytes() for f in (tmp_path / n).iterdir()} for n in "12")
    assert first == second
    assert {format: content[:4] for format, content in first.items()} == {
        ".svg": b"<svg",
        ".png": b"\x89PNG",
        ".pdf": b"%PDF",
        ".dot": b"digr",
        ".mmd": b"stat",
        ".md": b"### ",
    }


@requires_fonts
@pytest.mark.parametrize("file", ["chart.png", "chart.pdf"])
def test_without_a_chinese_font_chinese_is_refused_and_the_old_file_is_kept(tmp_path, file):
    command = ["-m", "phaseline.cli", "diagram", "candidate", "-o", file]
    fonts = restrict_fonts(tmp_path, LATIN_FONTS)
    assert run_python(*command, directory=tmp_path, **fonts).returncode == 0
    english = (tmp_path / file).read_bytes()

    result = run_python(*command, "--lang", "zh", directory=tmp_path, **fonts)

    assert result.returncode == 2
    assert "Chinese font" in result.stderr and "fonts-noto-cjk" in result.stderr
    assert (tmp_path / file).read_bytes() == english


def test_the_manuals_images_are_current_whatever_fonts_are_installed(tmp_path):
    script = ROOT / "docs/examples/draw_images.py"
    result = run_python(script, "drawn", directory=tmp_path, **restrict_fonts(tmp_path))
    assert (result.returncode, result.stderr) == (0, "")

    drawn, kept = (
        {file.name: file.read_text("utf-8") for file in directory.glob("*.svg")}
        for directory in (tmp_path / "drawn", ROOT / "docs/images")
    )
    stale = sorted(name for name in drawn if drawn[name] != kept.get(name))
    assert "conversation.zh.svg" in drawn
    assert not stale, "run python docs/examples/draw_images.py"


def test_special_text_stays_text_in_svg_dot_and_markdown(special_text_chart):
    chart, expected = special_text_chart
    diagram = draw(chart, lang="zh")

    assert remove_whitespace(Picture(diagram).strings).count(remove_whitespace(expected)) == 5
    assert (
        remove_whitespace(get_dot_texts(diagram.text("dot"))).count(remove_whitespace(expected))
        == 5
    )
    assert parse_rule_table(diagram)[0] == [f"INNER {expected}", "went", expected, "OTHER", ""]


@requires_fonts
def test_special_text_is_rendered_without_warnings(special_text_chart, capfd):
    diagram = draw(special_text_chart[0], lang="zh")

    assert diagram.render("png") != draw(special_text_chart[0]).render("png")
    assert diagram.render("pdf").rstrip().endswith(b"%%EOF")
    assert capfd.readouterr().err == ""


def test_a_very_long_name_is_truncated_and_wrapped():
    rules = [Rule("A", "went", "B", guard=make_function("g" * 20_000))]
    diagram = draw(Chart("long", [State("A", labels={"en": "x" * 20_000}), "B"], rules))

    assert Picture(diagram).find_defects() == set()
    assert Picture(diagram).width < 1200
    assert "went" in get_dot_texts(diagram.text("dot"))


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_table_and_the_dot_hold_every_rule(name):
    chart = BUILT_IN[name]
    diagram = draw(chart, parts=False)

    rows = [
        [cell.partition(" ")[0] for cell in (r[0], r[1], r[3])] for r in parse_rule_table(diagram)
    ]
    assert rows == [
        [e.source.id.replace("*", "any"), e.event, e.target.id if e.target else "stays"]
        for e in chart.edges
    ]
    texts = {text.strip(", ") for text in get_dot_texts(diagram.text("dot"))}
    assert texts >= {edge.event for edge in chart.edges} | {state.name for state in chart.states}


@pytest.mark.parametrize("seed", range(12))
def test_graphviz_lays_out_the_dot_of_any_chart_with_no_stray_node(seed):
    source = draw(generate_chart(seed, state_count=10, rule_count=15)).text("dot")

    assert "generated" in get_dot_texts(source)
    assert all(n.attr["shape"] == "point" or "<" in n.attr["label"] for n in AGraph(string=source))


def test_threads_may_draw_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: draw(BUILT_IN["task"]).text(), range(8)))) == 1


def test_a_format_that_a_view_lacks_is_refused_and_writes_nothing(tmp_path):
    chart = BUILT_IN["requirement"]
    for diagram, name, message in [
        (draw(chart), "a.jpg", "svg, png, pdf"),
        (draw(chart), "a.html", "steps through a run"),
        (matrix(chart), "a.md", "table of rules"),
    ]:
        with pytest.raises(BadInput, match=message):
            diagram.save(tmp_path / name)
    assert list(tmp_path.iterdir()) == []
