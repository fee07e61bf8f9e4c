"""Lets a Python join the traces of its ancestors, though its environment does not name them.

perfloom-trace.pth imports this whenever Python starts without PERFLOOM_TRACE, so it is short and
imports nothing. `perfloom record --calls` shows by its keeper's name, and `trace()` by a
descriptor.
"""

import os
import sys

KEEPER = b"perfloom-tracer"
#: A process that traces itself keeps a file in memory under this number, with the variable's value.
#: See swig/cpython/tracer/trace_descriptor.c.
TRACE_DESCRIPTOR, TRACE_DESCRIPTOR_NAME = 500, "perfloom-traces"


def _is_trace_descriptor(path: str) -> bool:
    return os.access(path, os.F_OK) and os.readlink(path).startswith(
        f"/memfd:{TRACE_DESCRIPTOR_NAME} "
    )


def _is_trusted(pid: str) -> bool:
    """sudo empties the environment so that its caller has no say in what root's Python does."""
    return os.stat(f"/proc/{pid}").st_uid in (0, os.geteuid())


def _read(path: str, most: int) -> bytes:
    file = os.open(path, os.O_RDONLY)
    try:
        return os.read(file, most)
    finally:
        os.close(file)


def _find_traces() -> list[bytes]:
    found: list[bytes] = []
    pid = "self"
    try:
        while pid != "0":
            start, _, rest = _read(f"/proc/{pid}/stat", 200).rpartition(b")")
            if start.endswith(KEEPER) and _is_trusted(pid):
                found.insert(0, b"-")
            elif (
                pid != "self"
                and _is_trace_descriptor(path := f"/proc/{pid}/fd/{TRACE_DESCRIPTOR}")
                and _is_trusted(pid)
            ):
                found.append(_read(path, 1 << 16))
            pid = rest.split()[1].decode()
    except (OSError, IndexError):
        pass  # The recorder names a Python that it misses.
    return found


def join() -> None:
    """It leaves nothing in `sys.modules` unless there is a trace, and the environment as it was."""
    del sys.modules[__name__]
    if traces := _find_traces():
        import _perfloom_boot

        os.putenv("PERFLOOM_TRACE", b"\n".join(traces))
        _perfloom_boot.trace_from_main()
        os.unsetenv("PERFLOOM_TRACE")
