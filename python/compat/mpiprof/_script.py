"""Prepares the Python that `python -m mpiprof` becomes, before it runs the script."""

from __future__ import annotations

import marshal
import os

import _perfloom_boot

_TRACE = "PERFLOOM_TRACE"


def pack(*output: str) -> str:
    """`output` is as `_mpiprof.await_script` takes it."""
    return marshal.dumps(([*map(os.fsencode, output)], os.environ.get(_TRACE))).hex()


def start(packed: str) -> None:
    """The hook. It leaves the environment as the user gave it, so children run unprofiled."""
    (path, draft, earlier, signature), outer_trace = marshal.loads(bytes.fromhex(packed))
    del os.environ[_perfloom_boot.HOOK], os.environ[_TRACE]
    with _perfloom_boot.OwnPackage():
        from profiler import _mpiprof
        from profiler._base import rank_environment
    if outer_trace is not None:
        os.environ[_TRACE] = outer_trace
        _perfloom_boot.trace_from_main()
    _mpiprof.await_script(path, draft, earlier, signature, rank_environment.size() != 1)
