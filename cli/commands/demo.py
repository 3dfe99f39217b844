"""`phaseline demo`: runs one scripted conversation with a short assistant file, and draws it."""

import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from phaseline.diagrams import resolve_format
from phaseline.persistence.simulation.export import export_scenario
from phaseline.persistence.simulation.simulation import Simulation

from .. import demo, options
from ..console import build_text, print_blocks, print_line
from ..demo.script import DemoStep, build_script
from ..loading import load_form_chart
from ..output.run_diagram import draw_run
from ..output.translations import translate_text
from ..terminal.turn_view import TurnView, format_speaker

_TEST_HEADING = "5. Charts are checked exhaustively, and an incident becomes a test"


def run_demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The diagram; .html gives a player.")
    ] = Path("phaseline-demo.svg"),
    lang: options.Lang = None,
) -> None:
    """Play a conversation that shows the five guarantees, and draw its path.

    The assistant file is written beside the diagram, unless a file of that name exists.
    """
    resolve_format(output)
    lang = lang or "en"
    translate = partial(translate_text, lang)
    assistant_path = Path(demo.__file__).with_name(f"assistant.{lang}.yaml")
    assistant_text = assistant_path.read_text(encoding="utf-8")
    _print_heading(translate("The whole assistant is this file"))
    print_blocks(*(build_text(f"  {line}", style="dim") for line in assistant_text.splitlines()))

    chart, script = load_form_chart(assistant_path), build_script(lang)
    with Simulation(chart, id="demo", lang=lang) as simulation:
        for demo_step in script:
            _play_step(simulation, demo_step, lang)
        scenario = export_scenario(simulation.store, simulation.resolve_ref(None), [chart])
        entry_count = len(simulation.store.log())
        steps_by_index = dict(enumerate(script, start=1))  # `history` starts with the creation.
        diagram = draw_run(
            simulation,
            lang=lang,
            headings={index: item.heading for index, item in steps_by_index.items()},
            captions={index: item.caption for index, item in steps_by_index.items()},
        )
        diagram_path = diagram.save(output)

    copy_path = output.with_name(
        "phaseline-demo.zh.yaml" if lang == "zh" else "phaseline-demo.yaml"
    )
    with suppress(FileExistsError), copy_path.open("x", encoding="utf-8") as file:
        file.write(assistant_text)
    print_blocks("")
    _print_heading(translate(_TEST_HEADING))
    export_result = "This run's {} trail entries replay as a passing scenario of {} steps."
    print_blocks(
        translate(export_result, entry_count, len(scenario.steps)),
        "",
        translate("The diagram is {}. Next, with the assistant file:", diagram_path),
    )
    for command, purpose in (
        ("chat --form", "type your own sentences"),
        ("check", "try every order of events"),
        ("diagram", "draw its forms and steps"),
    ):
        command_line = f"phaseline {command} {shlex.quote(str(copy_path))}"
        padding = " " * (len("chat --form") - len(command))
        print_line((f"  {command_line}", "bold"), (f"{padding}  # {translate(purpose)}", "dim"))


def _print_heading(heading: str) -> None:
    print_blocks(build_text((heading, "bold underline")))


def _play_step(simulation: Simulation, demo_step: DemoStep, lang: str) -> None:
    if demo_step.heading:
        print_blocks("")
        _print_heading(demo_step.heading)
    if demo_step.caption:
        print_line((f"[{demo_step.caption}]", "yellow"))
    else:
        print_line((format_speaker("you", lang), "bold cyan"), (str(demo_step.step.say), "bold"))
    step_result = simulation.apply_step(demo_step.step)
    print_blocks(*TurnView(simulation, lang, is_brief=True).format_step(step_result))
