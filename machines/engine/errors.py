"""The exceptions that Phaseline raises, and helpers that format their messages."""

from collections.abc import Iterable, Sequence
lazy from difflib import get_close_matches

from pydantic import ValidationError

MAX_LISTED_NAMES = 20
MAX_LISTED_ERRORS = 5


class PhaselineError(Exception):
    """The base of all errors. The message names the cause and, where there is one, the fix."""


class BadInput(PhaselineError, ValueError):
    """An argument or file is invalid. Nothing was changed."""


class NotFound(PhaselineError, LookupError):
    """The named chart, object or effect does not exist."""


class DefinitionError(BadInput):
    """A chart's definition is invalid. `mistakes` lists every error that was found."""

    def __init__(self, chart: str, mistakes: Sequence[str]) -> None:
        self.mistakes = list(dict.fromkeys(mistakes))
        lines = "".join(f"\n  - {error}" for error in self.mistakes)
        super().__init__(f"chart {chart!r} cannot be used:{lines}")


class StoreError(PhaselineError):
    """The store could not be read or written. It is never recorded as a chart's own error."""


class Outdated(StoreError):
    """A stored object cannot be loaded under this process's chart. It is left unchanged."""


class WrongDefinition(Outdated):
    """This process has an older definition than the stored one, or lacks one of its options."""


class RunawayCascade(PhaselineError):
    """Actions, eventless rules or timers exceeded the limit on events."""


def format_suggestion(name: object, valid_names: Iterable[str]) -> str:
    """Return a sentence with the closest match for the unknown `name`, or else `valid_names`."""
    by_folded_name = {valid_name.casefold(): valid_name for valid_name in valid_names}
    folded_name = str(name)[:100].casefold()
    if matches := get_close_matches(folded_name, by_folded_name):
        anagrams = [match for match in matches if sorted(match) == sorted(folded_name)]
        return f"Did you mean {by_folded_name[(anagrams or matches)[0]]}?"
    names = list(by_folded_name.values())
    if len(names) > MAX_LISTED_NAMES:
        names[MAX_LISTED_NAMES:] = ["…"]
    return f"Known: {', '.join(names) or 'none'}."


def format_validation_error(error: ValidationError, valid_keys: Iterable[str] = ()) -> str:
    """Return pydantic's errors as one line, without the input values, which may be private."""
    lines = []
    for detail in error.errors(include_url=False, include_input=False)[:MAX_LISTED_ERRORS]:
        path = ".".join(map(str, detail["loc"]))
        text = detail["msg"].removeprefix("Value error, ").rstrip(".")
        if detail["type"] == "extra_forbidden":
            hint = (
                format_suggestion(path, valid_keys)
                if valid_keys and len(detail["loc"]) == 1
                else ""
            )
            text = f"unknown key. {hint}".rstrip(". ")
        lines.append(f"{path}: {text}" if path else text)
    return "; ".join(lines)
