"""The types of the tables' columns, and the conversions of their values."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hashlib import blake2b, sha256
from typing import Any

import sqlalchemy as sa

from phaseline.machines.engine import MAX_ID_LENGTH

from .clauses import inline_constant

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
MICROSECONDS_PER_HOUR = 3_600_000_000

# PostgreSQL limits an index row to 2,704 bytes, and an id or a name can take 800. These limits
# keep every index row below that.
MAX_NAMESPACE_BYTES = 200
MAX_INDEX_NAME_BYTES = 48
INDEXED_PREFIX_LENGTH = 200  # characters of a JSON list of states


class UtcTimestampText(sa.TypeDecorator[str]):
    """A PostgreSQL `timestamptz` that the driver sends and receives as `format_timestamp` text.

    A driver would convert it to the session's time zone, where `datetime.max` can overflow.
    """

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def bind_expression(self, bindparam: Any) -> Any:
        text = sa.cast(sa.type_coerce(bindparam, sa.Text), sa.Text)
        return sa.func.timezone(inline_constant("UTC"), sa.cast(text, sa.DateTime))

    def column_expression(self, column: Any) -> Any:
        utc_time = sa.func.timezone(inline_constant("UTC"), column)
        return sa.func.to_char(utc_time, inline_constant("YYYY-MM-DD HH24:MI:SS.US"))


TEXT: Any = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")  # sorts by code point
BIG_INTEGER: Any = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIMESTAMP: Any = sa.DateTime().with_variant(UtcTimestampText(), "postgresql")


def format_timestamp(timestamp: datetime) -> str:
    """Return `timestamp` as a `TIMESTAMP` value: UTC text that sorts in time order."""
    return timestamp.astimezone(UTC).isoformat(" ", "microseconds")[:26]


def parse_timestamp(text: str) -> datetime:
    return datetime.fromisoformat(text + "Z")


def to_microseconds(timestamp: datetime) -> int:
    return (timestamp - EPOCH) // MICROSECOND


@lru_cache(16)  # the entries of one commit have the same time
def from_microseconds(microseconds: int) -> datetime:
    return EPOCH + microseconds * MICROSECOND


def to_hour(microseconds: int) -> int:
    """Return the number of whole hours since `EPOCH`, or 0 for an earlier time."""
    return max(microseconds, 0) // MICROSECONDS_PER_HOUR


def shorten_value(value: str) -> str:
    """Return an index value as it is stored: itself, or a digest if an index cannot hold it."""
    if len(value) <= MAX_ID_LENGTH and value.isprintable():
        return value
    return sha256(value.encode(errors="surrogatepass")).hexdigest()


@lru_cache(1024)
def shorten_name(name: str, max_bytes: int = MAX_INDEX_NAME_BYTES) -> str:
    """Return a name as it is stored: itself, or a digest if it is longer than `max_bytes`."""
    encoded = name.encode(errors="surrogatepass")
    return name if len(encoded) <= max_bytes else blake2b(encoded, digest_size=16).hexdigest()


def get_indexed_prefix(states: Any) -> Any:
    """Return the SQL expression by which a JSON list of `states` is indexed."""
    return sa.func.substr(states, inline_constant(1), inline_constant(INDEXED_PREFIX_LENGTH))


def bind_key_parameters(keys: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return the parameters `name0`, `value0`, `name1` and so on for pairs of name and value."""
    parameters = {}
    for index, (name, value) in enumerate(keys):
        parameters[f"name{index}"] = shorten_name(name)
        parameters[f"value{index}"] = shorten_value(value)
    return parameters
