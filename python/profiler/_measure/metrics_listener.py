"""The socket on which the service's metrics are served, and the command that serves them."""

import os
import socket
import sys
from errno import EADDRNOTAVAIL
from typing import Any
from urllib.parse import urlsplit

from profiler._base.errors import ArgumentError, DaemonError

LOOPBACK = "127.0.0.1"


def _resolve(address: int | str) -> tuple[socket.AddressFamily, Any]:
    if isinstance(address, bool) or not isinstance(address, int | str):
        raise TypeError(f"metrics must be a port or 'HOST:PORT', not {type(address).__name__}.")
    host, _, port = str(address).strip().rpartition(":")
    try:
        if not (port.isascii() and port.isdigit() and int(port) < 65536):
            raise ValueError("the port must be a number below 65536")
        found = socket.getaddrinfo(host.strip("[]") or LOOPBACK, port, type=socket.SOCK_STREAM)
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
    serve = f"from profiler._outputs.prometheus import serve; serve({listener.fileno()})"
    return [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path[1:]!r}; {serve}"]
