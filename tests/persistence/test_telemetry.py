"""Spans and metrics, read from the real SDK in a process of its own."""

import json
import subprocess
import sys

APPLICATION = """
import sys
from phaseline.machines import Chart, Emit, Receipt, Rule
from phaseline.persistence import Store

def run_application():
    rules = [Rule("A", "go", actions=lambda data, event: Emit("mail", event.data))]
    handlers = {"mail": lambda effect: Receipt.failure("private reason")}
    store = Store(sys.argv[1], charts=[Chart("order", ["A"], rules)], handlers=handlers)
    store.open("order", "1").send("go", {"text": "private text"})
    store.drain()
"""
WITH_SDK = """
import json
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

exporter, reader, provider = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
metrics.set_meter_provider(MeterProvider([reader]))
run_application()
spans = [json.loads(span.to_json()) for span in exporter.get_finished_spans()]
print(json.dumps({"spans": spans, "metrics": reader.get_metrics_data().to_json()}))
"""


def run_script(script, tmp_path):
    command = [sys.executable, "-c", APPLICATION + script, tmp_path / "store.db"]
    return subprocess.check_output(command, text=True)


def test_a_delivery_links_to_the_send_that_emitted_it_and_no_payload_is_exported(tmp_path):
    output = run_script(WITH_SDK, tmp_path)

    exported = json.loads(output)
    [send] = [
        span for span in exported["spans"] if span["attributes"].get("phaseline.event") == "go"
    ]
    [delivery] = [span for span in exported["spans"] if span["name"] == "phaseline deliver mail"]
    assert delivery["links"][0]["context"]["span_id"] == send["context"]["span_id"]
    assert delivery["attributes"]["phaseline.outcome"] == "failure"
    assert (
        "phaseline.events" in exported["metrics"]
        and "phaseline.handler.duration" in exported["metrics"]
    )
    assert "private" not in output


def test_nothing_of_opentelemetry_is_imported_without_its_sdk(tmp_path):
    script = "run_application(); print([name for name in sys.modules if 'opentelemetry' in name])"
    assert run_script(script, tmp_path) == "[]\n"
