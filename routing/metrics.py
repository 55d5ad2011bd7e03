"""Prometheus metrics. They are read from stored totals, so every web process gives the whole installation's."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Sum
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from routing import status
from routing.models import UsageTotal
from routing.usage import public_name

# The metric, its column, what to divide that by, and its meaning.
_COUNTERS = (
    ("requests", "requests", 1, "Requests, answered or not."),
    ("failed_requests", "failed", 1, "Requests that ended in an error."),
    ("input_tokens", "input_tokens", 1, "Input tokens, cached ones included."),
    ("cache_read_tokens", "cache_read_tokens", 1, "Input tokens read from a provider's cache."),
    ("cache_write_tokens", "cache_write_tokens", 1, "Input tokens written to a provider's cache."),
    ("output_tokens", "output_tokens", 1, "Output tokens."),
    ("cost", "cost", 1, "Spend, in the currency of the catalog's prices."),
    ("request_seconds", "duration_ms", 1000, "Time from request to last byte."),
)


class _Installation(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _usage()
        yield from _status(status.current())


def exposition() -> bytes:
    return generate_latest(_Installation())


def _usage() -> Iterator[Metric]:
    rows = list(
        UsageTotal.objects.filter(span=UsageTotal.Span.DAY)
        .values_list("client", "model", "connector", "route")
        .annotate(*(Sum(column) for _, column, _, _ in _COUNTERS))
    )
    for place, (name, _, unit, meaning) in enumerate(_COUNTERS):
        family = CounterMetricFamily(
            f"turnout_{name}", meaning, labels=["key", "model", "connector", "route"]
        )
        for key, model, connector, route, *sums in rows:
            family.add_metric(
                [key, public_name("model", model), connector, public_name("route", route)], sums[place] / unit
            )
        yield family


def _gauge(name: str, meaning: str, label: str, values: dict[str, Any]) -> Metric:
    family = GaugeMetricFamily(f"turnout_{name}", meaning, labels=[label])
    for labelled, value in values.items():
        family.add_metric([labelled], float(value))
    return family


def _status(now: status.Status) -> Iterator[Metric]:
    queues, moment = now.queues, timezone.now()
    waits = {one.kind: (moment - one.waiting_since).total_seconds() for one in queues if one.waiting_since}
    failing = {one.name: one.state == "failing" for one in now.connectors}
    yield GaugeMetricFamily("turnout_config_version", "The configuration in force.", now.config_version)
    yield _gauge("up", "1 if this part works.", "part", {part.name: part.is_up for part in now.parts})
    yield _gauge("jobs_queued", "Jobs that wait.", "kind", {one.kind: one.queued for one in queues})
    yield _gauge("jobs_running", "Jobs under way.", "kind", {one.kind: one.running for one in queues})
    yield _gauge(
        "jobs_failed",
        "Jobs that failed in the last day.",
        "kind",
        {one.kind: one.failed_in_last_day for one in queues},
    )
    yield _gauge("job_wait_seconds", "The age of the oldest job that waits.", "kind", waits)
    yield _gauge("connector_failing", "1 if its latest call failed.", "connector", failing)
