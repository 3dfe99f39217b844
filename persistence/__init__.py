"""Stores: objects, their trail and their effects, in memory or in a SQL database."""

from .clock import ManualClock
from .conversations import TranscriptMessage
from .delivery.drain import Drained
from .delivery.handlers import Handler
from .handle import Handle
from .maintenance.upgrade import Upgraded
from .store import Store
lazy from .async_store import AsyncHandle, AsyncStore
lazy from .replay.verification import Difference, Verification
lazy from .sql.copying import copy_store
lazy from .tools import AsyncTool, Tool
lazy from .worker import Worker

__all__ = [
    "AsyncHandle",
    "AsyncStore",
    "AsyncTool",
    "Difference",
    "Drained",
    "Handle",
    "Handler",
    "ManualClock",
    "Store",
    "Tool",
    "TranscriptMessage",
    "Upgraded",
    "Verification",
    "Worker",
    "copy_store",
]
