"""Serves the service's jobs to Prometheus. The service runs this as a process of its own."""

import os
import socket
import sys
from collections.abc import Iterable, Iterator
from errno import EADDRNOTAVAIL
from socketserver import ThreadingMixIn
from typing import Any
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import CollectorRegistry, Metric, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from profiler import service
from profiler._errors import ArgumentError, DaemonError, ProfilerError
from profiler._text import printable

_LOOPBACK = "127.0.0.1"


def _resolve(address: int | str) -> tuple[socket.AddressFamily, Any]:
    if isinstance(address, bool) or not isinstance(address, int | str):
        raise TypeError(f"metrics must be a port or 'HOST:PORT', not {type(address).__name__}.")
    host, _, port = str(address).strip().rpartition(":")
    try:
        if not (port.isascii() and port.isdigit() and int(port) < 65536):
            raise ValueError("the port must be a number below 65536")
        found = socket.getaddrinfo(host.strip("[]") or _LOOPBACK, port, type=socket.SOCK_STREAM)
    except (OSError, ValueError) as error:
        raise ArgumentError(
            f"Cannot serve metrics at {address!r}: {error}. Give a port, or HOST:PORT."
        ) from None
    return found[0][0], found[0][4]


def listen(address: int | str) -> socket.socket:
    family, place = _resolve(address)
    try:
        return socket.create_server(place, family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        remedy = "an address of this machine" if error.errno == EADDRNOTAVAIL else "another port"
        failure = DaemonError(f"Cannot serve metrics at {address}: {cause}. Choose {remedy}.")
        failure.errno = error.errno
        raise failure from None


def url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/metrics"


def serves(current_url: str | None, address: int | str) -> bool:
    host, port = _resolve(address)[1][:2]
    current = urlsplit(current_url or "")
    return current.hostname == host and port in (0, current.port)


def command(listener: socket.socket) -> list[str]:
    """-m would put the working folder, and whatever modules lie there, first on the path."""
    code = f"import sys; sys.path[:] = {sys.path[1:]!r}; from profiler._exporter import serve; "
    return [sys.executable, "-c", f"{code}serve({listener.fileno()})"]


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

    server = _Server((_LOOPBACK, 0), _Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = socket.socket(fileno=fd)
    server.server_name, server.server_port = server.socket.getsockname()[:2]
    server.setup_environ()
    server.set_app(application)
    server.serve_forever()
