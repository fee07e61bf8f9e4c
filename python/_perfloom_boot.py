"""Starts tracing in a child of `trace()` or of `perfloom record --calls`.

perfloom-trace.pth imports this while Python starts, if PERFLOOM_TRACE is set. It imports nothing
that would stay in `sys.modules`, so that a program may even have a module called `profiler`.
"""

import _imp
import os
import sys


def _find_module() -> str:
    package = os.path.join(os.path.dirname(__file__), "profiler")
    paths = [os.path.join(package, f"_native{suffix}") for suffix in _imp.extension_suffixes()]
    return next(filter(os.path.exists, paths), paths[0])


def _start() -> None:
    spec = type(sys.__spec__)("_perfloom_tracer", None, origin=_find_module())
    try:
        _imp.exec_dynamic(_imp.create_dynamic(spec))
    except Exception as error:  # noqa: BLE001
        print(
            f"perfloom: The calls of process {os.getpid()} are not traced: {error}", file=sys.stderr
        )


_start()
