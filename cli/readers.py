"""Builds the reader and the handlers that the options `--reader` and `--model` select."""

from functools import partial
from typing import Any

from phaseline.machines import BadInput
from phaseline.machines.scenarios.steps import ANSWER_EFFECT
from phaseline.persistence import Handler, Store
from phaseline.persistence.simulation.turn_reader import Reader
lazy from phaseline.persistence.llm import create_handlers, create_reader

from .loading import describe_error, load_object


def build_reader_arguments(reader_name: str | None, model_name: str | None) -> dict[str, Any]:
    """Return the arguments of `Simulation` for `--reader` and `--model`.

    If both are given, the reader reads messages and the model answers side questions.
    """
    arguments: dict[str, Any] = {}
    if model_name:
        arguments["reader"] = create_reader(model_name)
        arguments["create_real_handlers"] = partial(_create_answer_handler, model_name)
    if reader_name:
        arguments["reader"] = _load_reader(reader_name)
    return arguments


def _create_answer_handler(model_name: str, store: Store) -> dict[str, Handler]:
    return {ANSWER_EFFECT: create_handlers(store, model_name)[ANSWER_EFFECT]}


def _load_reader(name: str) -> Reader:
    """Return the function `module:attribute` as a reader that raises only `BadInput`."""
    function = load_object(name)
    if not callable(function):
        raise BadInput(f"{name} is not a function. A reader takes the text and the situation.")

    def read_turn(text: str, situation: object) -> Any:
        try:
            return function(text, situation)
        except Exception as error:
            raise BadInput(f"the reader raised {describe_error(error)}") from error

    return read_turn
