import json

from support.processes import run_python

SCRIPT = """
    import contextlib, json, sys
    from akasha_session.testing import StubHost

    with StubHost() as host:
        host.turn("unwatched")
    assert "opentelemetry" not in sys.modules

    from opentelemetry import metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    spans, reader, tracing = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(tracing)
    metrics.set_meter_provider(MeterProvider([reader]))
    with StubHost() as host:
        host.turn("zebra", "The zebra goes round and round again. " * 60, session="zebra", scope="zebra")
        with contextlib.suppress(LookupError):
            host.akasha.memory_for("zebra").search("zebra", session="zebra-2")
        host.akasha.memory.forget(scope="zebra")
    told = [json.loads(span.to_json()) for span in spans.get_finished_spans()]
    print(json.dumps([told, json.loads(reader.get_metrics_data().to_json())]))
"""


def test_spans_and_metrics_reach_the_apps_sdk_and_quote_nothing():
    printed = run_python(SCRIPT)
    spans, metrics = json.loads(printed)
    by_name = {span["name"]: span for span in spans}
    assert {"akasha.journal.write", "akasha.index.job", "akasha.search", "akasha.forget"} <= by_name.keys()
    assert by_name["akasha.search"]["attributes"] == {"error.type": "NotFound"}
    names = {metric["name"] for metric in metrics["resource_metrics"][0]["scope_metrics"][0]["metrics"]}
    assert names == {
        "akasha.operation.duration",
        "akasha.observations",
        "akasha.index.lag",
        "akasha.segments.indexed",
    }
    assert "loop-watch" in printed and "zebra" not in printed
