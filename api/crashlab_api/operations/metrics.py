"""The /metrics endpoint, for Prometheus."""

from collections.abc import Iterator
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from crashlab.domain.case import Device
from crashlab.domain.result import Verdict
from crashlab.store.runs import counters, queue_admin
from crashlab_api.http.auth import Maintainer
from crashlab_api.http.errors import ERROR_RESPONSES
from crashlab_api.service.service import Service, ServiceDependency

router = APIRouter(tags=["operation"], responses=ERROR_RESPONSES)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(service: ServiceDependency, _: Maintainer) -> Response:
    """Returns Prometheus metrics. Service metrics come from the database, so all API processes agree."""
    registry = CollectorRegistry()
    registry.register(_ServiceCollector(service))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        database = self._service.database
        backlog = queue_admin.get_backlog(database)
        verdict_counts = queue_admin.count_verdicts(database)
        live_workers = self._service.list_live_workers()
        for name, description, value in (
            ("runs_queued", "Runs waiting for a worker", backlog.queued),
            ("runs_running", "Runs leased by a worker", backlog.running),
            ("longest_wait_seconds", "Age of the oldest queued run", backlog.longest_wait),
            ("queue_paused", "Whether the queue is paused", backlog.paused),
            (
                "worker_memory_bytes",
                "Total memory capacity of live workers",
                sum(worker.memory for worker in live_workers),
            ),
            ("redis_up", "Whether Redis is reachable", self._service.broker.is_reachable()),
        ):
            yield GaugeMetricFamily(f"crashlab_{name}", description, float(value))
        finished_runs = CounterMetricFamily(
            "crashlab_runs_finished", "Runs with a verdict", labels=["verdict"]
        )
        for verdict in get_args(Verdict):
            finished_runs.add_metric([verdict], verdict_counts.get(verdict, 0))
        yield finished_runs
        yield CounterMetricFamily(
            "crashlab_sandboxes_lost",
            "Sandboxes that failed to start, exited or stopped responding",
            counters.get_counter(database, "sandboxes_lost"),
        )
        worker_gauge = GaugeMetricFamily("crashlab_workers", "Live workers", labels=["device"])
        for device in get_args(Device):
            worker_gauge.add_metric([device], sum(device in worker.devices for worker in live_workers))
        yield worker_gauge
