"""OpenTelemetry spans and metrics. They carry names, refs and codes, never payloads.

Nothing is imported or recorded unless the application has imported the OpenTelemetry SDK.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple

from msgspec.structs import replace
lazy from opentelemetry import metrics, trace
lazy from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from phaseline.machines import Effect, Receipt, Verdict
from phaseline.machines.engine import Commit

SDK_MODULE = "opentelemetry.sdk"


def is_enabled() -> bool:
    return SDK_MODULE in sys.modules


class _Instruments(NamedTuple):
    tracer: Any
    event_count: Any
    commit_duration: Any
    commit_size: Any
    handler_duration: Any


@cache
def _get_instruments() -> _Instruments:
    meter = metrics.get_meter("phaseline")
    return _Instruments(
        trace.get_tracer("phaseline"),
        meter.create_counter("phaseline.events", "{event}", "Trail entries written"),
        meter.create_histogram("phaseline.commit.duration", "s", "Time until a call is durable"),
        meter.create_histogram("phaseline.commit.size", "{entry}", "Entries in one transaction"),
        meter.create_histogram("phaseline.handler.duration", "s", "Time in a handler"),
    )


@contextmanager
def _start_span(name: str, attributes: dict[str, str], links: Sequence[Any] = ()) -> Iterator[Any]:
    """An exception's text may quote a payload, so only its type is recorded."""
    with _get_instruments().tracer.start_as_current_span(
        name,
        attributes=attributes,
        links=links,
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span
        except Exception as error:
            span.set_status(trace.StatusCode.ERROR)
            span.set_attribute("error.type", type(error).__name__)
            raise


class CommandTrace:
    """The span of one call of the executor."""

    def __init__(self, span: Any) -> None:
        self._span = span
        carrier: dict[str, str] = {}
        TraceContextTextMapPropagator().inject(carrier)
        self._trace_parent = carrier.get("traceparent")

    def link_effects(self, commit: Commit) -> None:
        """Store this span's context with the effects that `commit` emits."""
        for entry in commit.trail:
            for effect_id in entry.effects:
                effect = commit.outbox[effect_id]
                commit.outbox[effect_id] = replace(effect, trace_parent=self._trace_parent)

    def record_verdict(self, verdict: object) -> None:
        if isinstance(verdict, Verdict) and verdict.entries:
            self._span.set_attribute("phaseline.event", verdict.entry.event)
            self._span.set_attribute("phaseline.code", verdict.code)
            self._span.set_attribute("phaseline.duplicate", verdict.duplicate)


@contextmanager
def trace_command(operation: str, ref: str | None) -> Iterator[CommandTrace]:
    start_time = perf_counter()
    with _start_span(f"phaseline {operation}", {"phaseline.ref": ref} if ref else {}) as span:
        yield CommandTrace(span)
    attributes = {"phaseline.operation": operation}
    _get_instruments().commit_duration.record(perf_counter() - start_time, attributes)


def count_commit(commit: Commit) -> None:
    instruments = _get_instruments()
    instruments.commit_size.record(len(commit.trail))
    for entry in commit.trail:
        event = "unknown" if entry.code == "unknown_event" else entry.event  # bounded cardinality
        chart = entry.ref.partition("/")[0]
        attributes = {
            "phaseline.chart": chart,
            "phaseline.event": event,
            "phaseline.code": entry.code,
        }
        instruments.event_count.add(1, attributes)


@contextmanager
def trace_handler(effect: Effect) -> Iterator[list[Receipt]]:
    """Open a span that links to the emitting one. Append the receipt to the yielded list."""
    context = TraceContextTextMapPropagator().extract({"traceparent": effect.trace_parent or ""})
    emitter = trace.get_current_span(context).get_span_context()
    links = [trace.Link(emitter)] if emitter.is_valid else []
    attributes = {"phaseline.effect": effect.id, "phaseline.ref": effect.owner}
    receipts: list[Receipt] = []
    start_time = perf_counter()
    with _start_span(f"phaseline deliver {effect.name}", attributes, links) as span:
        yield receipts
        outcome = {"phaseline.outcome": receipts[0].outcome}
        span.set_attributes(outcome | {"phaseline.attempt": effect.attempts})
    duration = perf_counter() - start_time
    _get_instruments().handler_duration.record(duration, outcome | {"phaseline.name": effect.name})
