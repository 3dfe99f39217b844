"""An interactive run: each step is applied, printed, and recorded with its expectations."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from phaseline.machines import BadInput
from phaseline.machines.scenarios.payloads import is_conversation
from phaseline.machines.scenarios.steps import MESSAGE_EVENT, Step
from phaseline.persistence import Handle
from phaseline.persistence.simulation.expectations import build_expectations, find_mismatches
from phaseline.persistence.simulation.simulation import Simulation, StepResult
lazy from phaseline.machines.conversation import Situation, situation

from ..console import print_blocks
from ..loading import make_relative
from ..output.transcript import format_step
from ..output.translations import translate_text
from . import views
from .turn_view import TurnView, format_speaker


@dataclass(frozen=True)
class ChartSources:
    """The CHART argument, `--chart` and `--form`, which a saved scenario repeats."""

    chart: str
    charts: Sequence[str] = ()
    form: Path | None = None


@dataclass
class Session:
    """The state of one interactive run.

    Attributes:
        is_chat: Input lines are sentences, not events.
        is_stored: The run is in a database, so leaving loses nothing.
        has_failed: A line was invalid or was rejected.
        steps: The applied steps, with expectations.
        written_paths: The files that this run created, and may therefore overwrite.
    """

    simulation: Simulation
    sources: ChartSources
    is_chat: bool
    default_lang: str = "en"
    is_stored: bool = False
    has_failed: bool = False
    steps: list[Step] = field(default_factory=list)
    saved_step_count: int = 0
    written_paths: set[Path] = field(default_factory=set)

    @property
    def has_unsaved_steps(self) -> bool:
        return not self.is_stored and len(self.steps) > self.saved_step_count

    @property
    def target(self) -> Handle:
        return self.simulation.target_object

    @property
    def is_conversation(self) -> bool:
        return is_conversation(self.target.chart)

    @property
    def lang(self) -> str:
        """The language of the simulator's own texts. In a chat it follows the replies."""
        if not self.is_chat:
            return self.default_lang
        return "zh" if self.target.data.language.partition("-")[0] == "zh" else "en"

    @property
    def prompt(self) -> str:
        if self.is_chat:
            return format_speaker("you", self.lang)
        return f"{self.target.chart.name}> "

    def translate_text(self, template: str, *values: object) -> str:
        """Return `template` in the session's language, formatted with `values`."""
        return translate_text(self.lang, template, *values)

    def read_situation(self) -> Situation:
        """Return the conversation's situation. Raise `BadInput` for any other chart."""
        if not self.is_conversation:
            raise BadInput(f"{self.target.ref} is not a conversation. Try /why EVENT.")
        return self.target.ask(situation)

    def format_welcome(self) -> str:
        """Return the first line of an interactive session."""
        if not self.is_chat:
            return self.translate_text(
                "Tab completes events and their keys. /help lists the commands, Ctrl-D leaves."
            )
        examples = ["I need a pump", "我想买水泵"]
        if self.sources.form:
            examples = views.list_openings(self.read_situation(), self.lang)
        template = "Try {}. /help lists the commands, Ctrl-D leaves."
        return self.translate_text(template, views.quote_examples(examples, self.lang))

    def format_status(self) -> str:
        """Return the text of the status bar."""
        if self.is_conversation:
            return views.format_status(
                self.read_situation(), self.simulation.store.charts, self.lang
            )
        target = self.target
        states = views.format_states(target.chart, target.state, self.lang)
        return f"{target.ref} | {states} | {self.simulation.clock.now:%F %T}"

    def list_objects(self) -> list[Handle]:
        """Return every object in the run, starting with `target`."""
        store = self.simulation.store
        created_refs = (entry.ref for entry in store.log() if entry.kind == "created")
        return [store.get(ref) for ref in dict.fromkeys([self.target.ref, *created_refs])]

    def list_possible_events(self) -> list[str]:
        """Return the events that could be sent now, in the syntax of `parse_step`."""
        target, *other_objects = self.list_objects()
        events = target.allowed()
        for handle in other_objects:
            has_owner = handle.chart.owner and handle.chart.owner(handle.data)
            if not has_owner:
                events += [f"{name}@{handle.ref}" for name in handle.allowed()]
        return events

    def apply_step(self, step: Step) -> None:
        """Apply `step`, record it and print its result."""
        if step.send and not step.to:
            self._reject_misaddressed_event(step.send)
        simulation = self.simulation
        step_result = simulation.apply_step(step)
        self.has_failed |= bool(find_mismatches(simulation, step_result))
        recorded_step = _redact_step(step_result)
        step_result = replace(step_result, step=recorded_step)
        if step.action:
            expect = build_expectations(simulation, step_result)
            recorded_step = recorded_step.model_copy(update={"expect": expect})
        self.steps.append(recorded_step)

        charts = simulation.store.charts
        lines = TurnView(simulation, self.lang).format_step(step_result) if self.is_chat else []
        if step.say is not None or step.messages:
            current = self.read_situation()
            is_understood = (recorded_step.means or {}).keys() - {"text", "lang"}
            is_idle = "UNTRIGGERED" in current.focus.state and not step_result.effects
            needs_hint = is_idle or not is_understood
            if needs_hint and not current.gate("speak"):
                lines.append(views.format_hint(current, self.lang))
        print_blocks(*(lines or format_step(step_result, charts, self.lang)))

    def _reject_misaddressed_event(self, event: str) -> None:
        """Raise `BadInput` if `event` belongs to another object of the run and not to `target`."""
        if event in self.target.chart.events:
            return
        owners = [handle for handle in self.list_objects() if event in handle.chart.events]
        owners = [handle for handle in owners if event in handle.state.events] or owners
        if owners:
            suggestions = " or ".join(f"{event}@{handle.ref}" for handle in owners[:3])
            raise BadInput(f"{self.target.ref} has no event {event}. Did you mean {suggestions}?")

    def build_header(self, directory: Path) -> dict[str, Any]:
        """Return the header of a scenario in `directory` that starts as this run did."""
        sources, creation_result = self.sources, self.simulation.creation_result
        return {
            "chart": make_relative(directory, sources.chart),
            "id": None if self.target.id == "main" else self.target.id,
            "charts": [make_relative(directory, name) for name in sources.charts] or None,
            "form": sources.form and make_relative(directory, sources.form),
            "start": self.simulation.store.log(self.target.ref)[0].at if self.is_chat else None,
            "data": (creation_result and _redact_step(creation_result).data) or None,
            "guards": self.simulation.guards.defaults or None,
        }


def _redact_step(step_result: StepResult) -> Step:
    """Return the step with its payload as stored, if credentials were removed from it."""
    step, verdict = step_result.step, step_result.verdict
    if step.messages:
        stored_messages = [
            entry.data for entry in step_result.entries if entry.event == MESSAGE_EVENT
        ]
        texts = [message["text"] for message in stored_messages if message]
        return step.model_copy(update={"messages": texts or step.messages})
    if verdict is None or not verdict.removed:
        return step
    payload = dict(verdict.entry.data or {})
    if step.say is None:
        return step.model_copy(update={"data": payload})
    return step.model_copy(update={"say": payload.pop("text", ""), "means": payload})
