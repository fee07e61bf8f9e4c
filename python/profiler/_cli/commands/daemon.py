"""Start, show or stop the service that runs detached jobs.

examples:
  perfloom daemon start --metrics 9464
  perfloom daemon status
  perfloom daemon stop
"""

import argparse
import os
from typing import TYPE_CHECKING

from profiler._base.errors import ArgumentError
from profiler._base.plain_text import plural, printable

if TYPE_CHECKING:
    from profiler.service import Status

_NOT_RUNNING = 3  # as for systemctl status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", type=str.lower, choices=["start", "status", "stop"])
    parser.add_argument(
        "--metrics", metavar="[HOST:]PORT", help="serve /metrics, by default on 127.0.0.1"
    )
    parser.add_argument(
        "--foreground", action="store_true", help="become the service, as for systemd"
    )


def _show(status: "Status", opening: str) -> None:
    running = plural(sum(job.running for job in status.jobs), "job")
    missed = plural(status.missed, "tick")
    print(printable(f"{opening}: pid {status.pid}, socket {status.socket}"))
    print(f"{running} running, {status.jobs_started:,} started, {missed} missed")
    if status.metrics_url:
        print(f"Metrics: {status.metrics_url}")


def run(arguments: argparse.Namespace) -> int:
    from profiler import service
    from profiler._measure import service_client

    if arguments.action != "start" and (arguments.metrics is not None or arguments.foreground):
        raise ArgumentError("--metrics and --foreground go with `perfloom daemon start`.")
    status = service.stop() if arguments.action == "stop" else service.status()
    if arguments.foreground and status:
        raise ArgumentError(f"The service is already running (pid {status.pid}). Stop it first.")
    if arguments.foreground:
        with service_client.daemon_command("--foreground", arguments.metrics) as (command, fds):
            for fd in fds:
                os.set_inheritable(fd, True)
            os.execve(command[0], command, os.environ | {"PERFLOOM_SOCKET": command[2]})
    elif arguments.action == "start":
        _show(service.start(metrics=arguments.metrics), "Already running" if status else "Started")
    elif not status:
        print("The service is not running.")
        return _NOT_RUNNING if arguments.action == "status" else 0
    elif arguments.action == "stop":
        print(f"Stopped the service, and {plural(sum(j.running for j in status.jobs), 'job')}.")
    else:
        _show(status, "Running")
    return 0
