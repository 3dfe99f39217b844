"""Charts, and the values that pass between them and a store."""

from .builtin import BUILT_IN
from .engine.chart import Chart
from .engine.context import Context
from .engine.credentials import CREDENTIAL_KEYS, Credential
from .engine.definition import EffectType, EventType, Region, Rule, State, Timer
from .engine.errors import (
    BadInput,
    DefinitionError,
    NotFound,
    Outdated,
    PhaselineError,
    RunawayCascade,
    StoreError,
)
from .engine.outcomes import Create, Emit, Erase, Outcome, Outcomes, Refuse, Restart, Send, Update
from .engine.records import Effect, EffectResult, Entry, Event, Receipt, Snapshot
from .engine.stored import Old
from .engine.tree import Configuration
from .engine.values import Data
from .engine.verdict import Rejected, Verdict

__all__ = [
    "BUILT_IN",
    "CREDENTIAL_KEYS",
    "BadInput",
    "Chart",
    "Configuration",
    "Context",
    "Create",
    "Credential",
    "Data",
    "DefinitionError",
    "Effect",
    "EffectResult",
    "EffectType",
    "Emit",
    "Entry",
    "Erase",
    "Event",
    "EventType",
    "NotFound",
    "Old",
    "Outcome",
    "Outcomes",
    "Outdated",
    "PhaselineError",
    "Receipt",
    "Refuse",
    "Region",
    "Rejected",
    "Restart",
    "Rule",
    "RunawayCascade",
    "Send",
    "Snapshot",
    "State",
    "StoreError",
    "Timer",
    "Update",
    "Verdict",
]
