"""Metrics and spans, through OpenTelemetry's API. They hold no text, id or scope of any session.

Nothing is loaded or done until the app itself has imported OpenTelemetry.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

_NAME = "akasha_session"
_NOTHING = nullcontext()


def traced(operation: str, **attributes: str) -> AbstractContextManager[None]:
    """Make a span `akasha.<operation>` of a block, and add its time to `akasha.operation.duration`."""
    return _traced(operation, attributes) if _is_in_use() else _NOTHING


def count(name: str, amount: int = 1, **attributes: str) -> None:
    """Add to the counter `akasha.<name>`."""
    if amount and _is_in_use():
        _counter(name).add(amount, attributes)


def measure(name: str, seconds: float, **attributes: str) -> None:
    """Add to the histogram `akasha.<name>`."""
    if _is_in_use():
        _histogram(name).record(seconds, attributes)


def _is_in_use() -> bool:
    return "opentelemetry" in sys.modules


@contextmanager
def _traced(operation: str, attributes: dict[str, str]) -> Iterator[None]:
    from opentelemetry.trace import StatusCode

    started = time.perf_counter()
    # An error's message may quote a query or an id, so only its type is recorded.
    quiet = {"record_exception": False, "set_status_on_exception": False}
    with _tracer().start_as_current_span(f"akasha.{operation}", attributes=attributes, **quiet) as span:
        try:
            yield
        except Exception as error:
            attributes = attributes | {"error.type": type(error).__name__}
            span.set_attributes(attributes)
            span.set_status(StatusCode.ERROR)
            raise
        finally:
            measure("operation.duration", time.perf_counter() - started, operation=operation, **attributes)


@cache
def _tracer() -> Any:
    from opentelemetry.trace import get_tracer

    return get_tracer(_NAME)


@cache
def _meter() -> Any:
    from opentelemetry.metrics import get_meter

    return get_meter(_NAME)


@cache
def _counter(name: str) -> Any:
    return _meter().create_counter(f"akasha.{name}")


@cache
def _histogram(name: str) -> Any:
    buckets = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120]
    return _meter().create_histogram(f"akasha.{name}", "s", explicit_bucket_boundaries_advisory=buckets)
