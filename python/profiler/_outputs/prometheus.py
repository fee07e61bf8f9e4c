"""Serves the service's jobs to Prometheus. The service runs this as a process of its own."""

import os
import socket
from collections.abc import Iterable, Iterator
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import CollectorRegistry, Metric, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from profiler import service
from profiler._base.errors import DaemonError, ProfilerError
from profiler._base.plain_text import printable
from profiler._measure.metrics_listener import LOOPBACK


class _Jobs(Collector):
    def collect(self) -> Iterator[Metric]:
        status = service.status()
        if status is None:
            raise DaemonError("The service has ended.")
        # Prometheus keeps the label "job" for itself.
        job, event = ["job_name"], ["job_name", "event"]
        counts = CounterMetricFamily(
            "perfloom_events", "Count since the job started.", labels=[*event, "unit"]
        )
        coverage = GaugeMetricFamily(
            "perfloom_coverage_ratio", "Share of the time that the event was counted.", labels=event
        )
        running = GaugeMetricFamily("perfloom_job_running", "1 until the job ends.", labels=job)
        failed = GaugeMetricFamily(
            "perfloom_job_failed", "1 if the job or its recording has failed.", labels=job
        )
        missed = CounterMetricFamily(
            "perfloom_job_missed_ticks", "Ticks of the job that gave no row.", labels=job
        )
        for each in {each.name: each for each in status.jobs}.values():
            name, units, shares = printable(each.name), each.units, each.coverage
            running.add_metric([name], each.running)
            failed.add_metric([name], each.error is not None)
            missed.add_metric([name], each.missed)
            for key, total in each.totals.items():
                coverage.add_metric([name, printable(key)], shares[key])
                if total is not None:
                    counts.add_metric([name, printable(key), units[key]], total)
        yield from (counts, coverage, running, failed, missed)
        yield CounterMetricFamily(
            "perfloom_missed_ticks", "Ticks of all jobs that gave no row.", status.missed
        )
        yield CounterMetricFamily("perfloom_jobs_started", "Jobs started.", status.jobs_started)


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *arguments: object) -> None:
        """A line for each scrape would fill the journal."""


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


def serve(fd: int) -> None:
    os.chdir("/")  # The starter's folder could not be unmounted otherwise.
    # Nor would a pipe end that the starter had let its children inherit.
    os.closerange(3, fd)
    os.closerange(fd + 1, os.sysconf("SC_OPEN_MAX"))
    registry = CollectorRegistry()
    registry.register(_Jobs())
    metrics = make_wsgi_app(registry)

    def application(environment: dict[str, Any], respond: Any) -> Iterable[bytes]:
        plain = [("Content-Type", "text/plain; charset=utf-8")]
        if environment["PATH_INFO"].rstrip("/") != "/metrics":
            respond("404 Not Found", plain)
            return [b"The metrics are at /metrics.\n"]
        try:
            return list(metrics(environment, respond))
        except ProfilerError as error:
            respond("503 Service Unavailable", plain)
            return [f"{printable(str(error))}\n".encode()]

    server = _Server((LOOPBACK, 0), _Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = socket.socket(fileno=fd)
    server.server_name, server.server_port = server.socket.getsockname()[:2]
    server.setup_environ()
    server.set_app(application)
    server.serve_forever()
