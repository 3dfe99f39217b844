"""Collects the errors and warnings of one import or export."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..engine import DefinitionError, format_suggestion

MAX_LISTED_LOCATIONS = 8
MAX_SUGGESTIONS = 20  # A suggestion costs time linear in the number of states.
PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


class NotCarriedOver(UserWarning):
    """Parts of a machine are lost in an import or export. `notes` lists them."""

    def __init__(self, chart: str, notes: Sequence[str]) -> None:
        super().__init__(chart, notes)
        self.chart, self.notes = chart, list(notes)

    def __str__(self) -> str:
        lines = "".join(f"\n  - {note}" for note in self.notes)
        return f"not everything in {self.chart!r} is carried over:{lines}"


@dataclass
class Diagnostics:
    """Errors, which refuse the machine, and warnings, which name what is left out."""

    errors: list[str] = field(default_factory=list)
    _locations_by_warning: dict[str, dict[str, None]] = field(default_factory=dict)

    def add_error(self, location: object, message: str) -> None:
        self.errors.append(f"{location}: {message}")

    def add_warning(self, location: object, message: str) -> None:
        self._locations_by_warning.setdefault(message, {})[str(location)] = None

    def add_unknown_state_error(
        self, location: object, name: str, valid_paths: Collection[str], scope: object = None
    ) -> None:
        """Report that `name` is not in `valid_paths`, which are relative to the state `scope`."""
        message = f"there is no state {name!r}"
        message += f" inside {scope}, which declares the transition." if scope else "."
        if valid_paths and len(self.errors) < MAX_SUGGESTIONS:
            if longer_path := next((path for path in valid_paths if path.endswith(name)), None):
                message += f" Did you mean {longer_path}?"
            else:
                message += f" {format_suggestion(name, valid_paths)}"
        self.add_error(location, message)

    def raise_errors(self, chart_name: str) -> None:
        """Raise a `DefinitionError` that lists the errors, if there are any."""
        if self.errors:
            raise DefinitionError(chart_name, self.errors)

    def emit_warnings(self, chart_name: str) -> None:
        """Issue one `NotCarriedOver` with a note for each distinct warning, if there are any."""
        notes = [
            f"{_format_locations(list(locations))}: {message}"
            for message, locations in self._locations_by_warning.items()
        ]
        if notes:
            warning = NotCarriedOver(chart_name, notes)
            warnings.warn(warning, stacklevel=2, skip_file_prefixes=(PACKAGE_DIRECTORY,))


def _format_locations(locations: Sequence[str]) -> str:
    text = ", ".join(locations[:MAX_LISTED_LOCATIONS])
    omitted_count = len(locations) - MAX_LISTED_LOCATIONS
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text
