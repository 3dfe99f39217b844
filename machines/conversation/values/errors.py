"""The error for a value that a field does not accept."""

from typing import Literal

from ..field_specs import Scalar

type ErrorCode = Literal[
    "type", "choice", "min", "max", "pattern", "ambiguous", "multiple", "relative"
]

_MESSAGES = {
    "type": "the value is not a valid {limit}",
    "choice": "the value is not one of the choices",
    "min": "the value is below the minimum {limit}",
    "max": "the value is above the maximum {limit}",
    "pattern": "the value does not match the pattern {limit}",
    "ambiguous": "the value is ambiguous",
    "multiple": "the field takes one value, not several",
    "relative": "the value is relative to the current date, and the form has no timezone",
}


class InvalidValue(ValueError):
    """A field does not accept a value. The message never contains the value.

    Attributes:
        code: Which requirement the value missed.
        limit: The resolved `min` or `max`, the `pattern`, or for the code `type` the type's name.
        candidates: The possible readings of an ambiguous value, in their stored form.
    """

    def __init__(
        self, code: ErrorCode, limit: Scalar | None = None, candidates: tuple[Scalar, ...] = ()
    ) -> None:
        super().__init__(code, limit, candidates)
        self.code, self.limit, self.candidates = code, limit, candidates

    def __str__(self) -> str:
        return _MESSAGES[self.code].format(limit=self.limit)
