"""Prints the spans of ten orders as OTLP. Order 3 has no payment, that of 5 takes three attempts, and that of 7 fails."""

from opentelemetry import trace
from opentelemetry.exporter.otlp.json.file import FileSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(FileSpanExporter(), max_export_batch_size=3))
tracer = provider.get_tracer("shop")
for order in range(10):
    with tracer.start_as_current_span("checkout", attributes={"order.id": order}):
        if order == 3:
            continue
        with tracer.start_as_current_span("payment") as payment:
            for attempt in range(2, 4 if order == 5 else 3):
                payment.add_event("retry", {"attempt": attempt})
            if order == 7:
                payment.set_status(trace.StatusCode.ERROR)
provider.shutdown()
