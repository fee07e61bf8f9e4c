"""python -m soak.sweep RESOURCE ACTIVITY STEP GROWTH WORKLOAD MARKED

Grants an activity none of a resource, and then more until it is content: each time STEP more,
and GROWTH percent. With small steps, each place that takes some of it is once the first to find
none. Prints each amount and its outcome, as JSON.
"""

import ctypes
import importlib
import json
import mmap
import os
import pkgutil
import resource
import shutil
import signal
import sys
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import profiler

from .activities import ACTIVITIES, Programs
from .forks import PATIENCE, Fork, check_recordings, reap_all

PR_SET_CHILD_SUBREAPER = 36
PR_CAPBSET_DROP = 24
CAP_IPC_LOCK = 14
#: So many right results in a row end a sweep, and so many trials end it in any case.
ENOUGH, MOST_TRIALS = 2, 3000


def _limit(kind, value):
    resource.setrlimit(kind, (value, value))


def _limit_descriptors(spare):
    os.close(lowest_free := os.dup(1))
    _limit(resource.RLIMIT_NOFILE, lowest_free + spare)


def _limit_address_space(spare):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    _limit(resource.RLIMIT_AS, used + spare)


def _limit_locked_memory(size):
    """Root's programs would be exempt."""
    ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK, 0, 0, 0)
    _limit(resource.RLIMIT_MEMLOCK, size)


LIMITS = {
    "descriptors": _limit_descriptors,
    "address-space": _limit_address_space,
    "locked-memory": _limit_locked_memory,
}


@contextmanager
def _filled(what, spare):
    """The working folder is on a small file system of its own, and its parent takes the filler."""
    filler = Path("../filler")
    filler.mkdir()
    state = os.statvfs(".")
    if what == "disk":
        assert spare <= state.f_bavail * state.f_frsize, "the disk is too small for this activity"
        (filler / "bytes").write_bytes(bytes(state.f_bavail * state.f_frsize - spare))
    else:
        for number in range(state.f_favail - spare):
            (filler / str(number)).touch()
    yield
    shutil.rmtree(filler)


def _trial(what, amount, activity, programs):
    def confined():
        if what in LIMITS:
            LIMITS[what](amount)
        activity(programs)

    with nullcontext() if what in LIMITS else _filled(what, amount):
        outcome = Fork(confined).outcome()
        reap_all()
    return outcome


def _import_all():
    """Python's own failure to import is not what this is about.

    Without the large libraries, whose address space would raise the limit of perfloomd too.
    """
    large = "numpy", "rich", "prometheus_client", "plotly", "matplotlib", "pandas"
    sys.modules.update(dict.fromkeys(large))
    for module in pkgutil.walk_packages(profiler.__path__, "profiler."):
        if not module.name.endswith("__main__"):
            with suppress(ImportError):
                importlib.import_module(module.name)
    for name in large:
        del sys.modules[name]
    for name in ("linecache", "locale", "tokenize"):
        importlib.import_module(name)


def sweep(what, activity, step, growth, programs):
    right = amount = 0
    for _ in range(MOST_TRIALS):
        signal.alarm(2 * PATIENCE)  # in case that something is left running
        os.mkdir("trial")
        os.chdir("trial")
        outcome = _trial(what, amount, activity, programs)
        print(json.dumps([amount, *outcome, os.listdir()]), flush=True)
        check_recordings()
        os.chdir("..")
        shutil.rmtree("trial")
        right = right + 1 if outcome.kind == "right" else 0
        if right == ENOUGH or outcome.kind == "wrong":
            return
        amount += step + amount * growth // 100


if __name__ == "__main__":
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    _import_all()
    what, name, step, growth, *paths = sys.argv[1:]
    sweep(what, ACTIVITIES[name], int(step), int(growth), Programs(*paths))
