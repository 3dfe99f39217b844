"""Scores a reader: compares its turn for each `say` step with that step's `means`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from phaseline.machines import BadInput
from phaseline.machines.conversation import Form, InvalidValue, Situation, situation
from phaseline.machines.conversation.values import Comparison
from phaseline.machines.scenarios.steps import Step

from .expectations import is_equivalent
from .simulation import Simulation
from .turn_reader import read_turn

type Outcome = Literal["right", "missed", "wrong"]

_FIELD_PREFIX = "fields."
_UNSCORED_KEYS = ("text", "lang", "sent_at")


@dataclass(frozen=True)
class ReadingError:
    """A value that the reader missed or got wrong. None stands for no value."""

    location: str
    text: str
    key: str
    outcome: Outcome
    expected: Any
    actual: Any


class ReaderEvaluation:
    """Accumulates the scores of a simulation's reader.

    Attributes:
        turn_count: The number of scored steps.
        counts: The number of each outcome, by turn key, such as `confirmed` or `fields.day`.
        errors: The missed and wrong values.
        exceptions: A message for each step on which the reader failed.
    """

    def __init__(self) -> None:
        self.turn_count = 0
        self.counts: defaultdict[str, Counter[Outcome]] = defaultdict(Counter)
        self.errors: list[ReadingError] = []
        self.exceptions: list[str] = []

    def score_step(self, simulation: Simulation, step: Step, location: str) -> None:
        """Score `step`, which has not been applied yet, if it has both text and `means`."""
        text = "\n".join(step.messages) if step.messages else step.say
        if text is None or step.means is None:
            return
        conversation = simulation.store.get(simulation.resolve_ref(step.to))
        try:
            turn = read_turn(simulation.reader, text, conversation)
        except BadInput as error:
            self.exceptions.append(f"{location}: {error}")
            turn = {}
        self.turn_count += 1
        scorer = _TurnScorer(simulation, conversation.ask(situation), step.means)
        expected_values, actual_values = dict(_flatten_turn(step.means)), dict(_flatten_turn(turn))
        for key in expected_values | actual_values:
            expected, actual = expected_values.get(key), actual_values.get(key)
            if outcome := scorer.score_value(key, expected, actual):
                self.counts[key][outcome] += 1
                if outcome != "right":
                    self.errors.append(ReadingError(location, text, key, outcome, expected, actual))


class _TurnScorer:
    """Compares values in the situation before one turn, whose label is `labelled_turn`."""

    def __init__(
        self, simulation: Simulation, current: Situation, labelled_turn: Mapping[str, Any]
    ) -> None:
        self._now, self._focus = simulation.clock.now, current.focus
        self._is_triggered = "UNTRIGGERED" not in current.focus.state
        self._names_form = bool(labelled_turn.get("form"))
        self._form: Form = current.assistant.forms.get(str(labelled_turn.get("form")), current.form)

    def score_value(self, key: str, expected: Any, actual: Any) -> Outcome | None:
        """Return the outcome, or None if one side omits a value that would change nothing."""
        if expected is not None and actual is not None:
            return "right" if self._is_same_value(key, expected, actual) else "wrong"
        if self._is_redundant(key, actual if expected is None else expected):
            return None
        return "missed" if actual is None else "wrong"

    def _is_redundant(self, key: str, value: Any) -> bool:
        is_focused_form = self._form.name == self._focus.form.name
        if key == "intent":
            return self._names_form or self._is_triggered
        if key == "form":
            return self._is_triggered and value == self._focus.form.name
        if key.startswith(_FIELD_PREFIX) and is_focused_form:
            current_value = self._focus.values.get(key.removeprefix(_FIELD_PREFIX))
            return current_value is not None and self._is_same_value(key, current_value, value)
        return False

    def _is_same_value(self, key: str, expected: Any, actual: Any) -> bool:
        """Compare field values as the form would store them, so `five` equals `5`."""
        name = key.removeprefix(_FIELD_PREFIX)
        if not key.startswith(_FIELD_PREFIX) or name not in self._form.fields:
            return is_equivalent(expected, actual)
        try:
            left, right = (
                self._form.parse_value(name, raw, self._now) for raw in (expected, actual)
            )
        except InvalidValue:
            return is_equivalent(expected, actual)
        return self._form.compare_values(name, left, right) is not Comparison.DIFFERENT


def _flatten_turn(turn: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield `(dotted key, value)` for each statement in `turn`."""
    for key, value in turn.items():
        if key in _UNSCORED_KEYS:
            continue
        if isinstance(value, Mapping):
            items = value.items()
            yield from ((f"{key}.{name}", item) for name, item in items if item not in (None, []))
        elif isinstance(value, list | tuple):
            yield from ((f"{key}.{name}", True) for name in value)
        elif value or (key == "confirmed" and value is False):
            yield key, value
