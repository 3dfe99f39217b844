"""Decides whether this process's definition of a chart may replace a recorded one.

Definitions are ordered by when the first process that used each one started. A new deployment is
therefore newer with no further step, and a process of the previous deployment is older.
"""

from collections.abc import Sequence

from .errors import WrongDefinition
from .fingerprint import parse_fingerprint
from .records import Definition

_FORCE_ADVICE = "To use this definition from now on, run `phaseline upgrade --force` with it."
_OPTION_ADVICE = {
    "chart": "Pass the application's chart, as --chart or Store(charts=[…]).",
    "form": "Pass it as --form or conversation_chart(form).",
    "policy": "Pass the application's chart, which has the policy, as --chart module:NAME.",
}


def check_definition(
    own: Definition, recorded: Sequence[Definition], stored_fingerprint: str | None, ref: str
) -> None:
    """Raise `WrongDefinition` unless `own` may write the object at `ref`.

    `stored_fingerprint` is the object's, or None for a new object. `recorded` has every recorded
    definition of the chart.
    """
    by_fingerprint = {definition.fingerprint: definition for definition in recorded}
    recorded_own = by_fingerprint.get(own.fingerprint)
    stored = by_fingerprint.get(stored_fingerprint or "")
    latest = max(recorded, key=lambda definition: definition.introduced_at, default=None)
    for other in filter(None, (stored, latest)):
        if recorded_own is None or recorded_own.introduced_at < other.introduced_at:
            _check_options(own, other, ref)
    is_older = stored and (recorded_own or own).introduced_at < stored.introduced_at
    if stored and is_older and _get_version(own) <= _get_version(stored):
        raise WrongDefinition(
            f"{ref} was stored under a newer definition of {own.chart} than this process has. "
            f"Nothing was changed. Use the newer chart or form. {_FORCE_ADVICE}"
        )


def _get_version(definition: Definition) -> tuple[int, int]:
    fingerprint = parse_fingerprint(definition.fingerprint)
    return (fingerprint.version, fingerprint.revision) if fingerprint else (0, 0)


def _check_options(own: Definition, other: Definition, ref: str) -> None:
    has_higher_version = _get_version(own)[0] > _get_version(other)[0]
    for name, value in other.options.items():
        own_value = own.options.get(name)
        if name not in own.options or (value is not None and own_value is None):
            difference = "which this process lacks"
        elif name != "policy" and value not in (None, own_value) and not has_higher_version:
            difference = f"and this process has {own_value!r}"
        else:
            continue
        option = f"the {name} {value!r}" if value else f"its own {name}"
        advice = _OPTION_ADVICE.get(name, _OPTION_ADVICE["chart"])
        raise WrongDefinition(
            f"{ref} cannot be used here: the application runs {own.chart} with {option}, "
            f"{difference}. Nothing was changed. {advice} {_FORCE_ADVICE}"
        )
