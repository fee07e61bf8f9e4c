"""Run by calls.py, under each interpreter: what the tracers add to each call, as JSON."""

import ast
import cProfile
import inspect
import json
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from statistics import median

from common import alternate
from viztracer import VizTracer

from profiler import load, trace

ROUNDS = 15
RECORDING = Path(sys.argv[1], "calls.loom")
TREE = ast.parse(inspect.getsource(inspect) * 4)


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


class Viz:
    """Its own `with` would write a report, which is no part of the time for a call."""

    def __init__(self) -> None:
        self._tracer = VizTracer(
            4_000_000, verbose=0, ignore_c_function=True, register_global=False
        )

    def __enter__(self) -> None:
        self._tracer.clear()
        self._tracer.start()

    def __exit__(self, *exception: object) -> None:
        self._tracer.stop()


def _seconds(program: Callable[[], object], tracer: AbstractContextManager[object]) -> float:
    with tracer:
        start = time.perf_counter()
        program()
        return time.perf_counter() - start


def measure(program: Callable[[], object], viz: Viz) -> dict[str, float]:
    tracers = {
        "none": nullcontext,
        "ours": lambda: trace(RECORDING),
        "folded": lambda: trace(RECORDING.with_stem("folded"), timeline=False),
        "excluded": lambda: trace(RECORDING.with_stem("excluded"), exclude="*"),
        "cProfile": lambda: cProfile.Profile(builtins=False),
        "VizTracer": lambda: viz,
    }
    runs = {name: lambda make=make: _seconds(program, make()) for name, make in tracers.items()}
    seconds = {name: median(times) for name, times in alternate(ROUNDS, runs).items()}
    calls = sum(function.calls for function in load(RECORDING).calls.values())
    figures = {name: (time - seconds["none"]) / calls * 1e9 for name, time in seconds.items()}
    return figures | {"bytes": sum(file.stat().st_size for file in RECORDING.iterdir()) / calls}


if __name__ == "__main__":
    viz = Viz()
    programs = {"recursion": lambda: fib(27), "ast.unparse": lambda: ast.unparse(TREE)}
    print(json.dumps({name: measure(program, viz) for name, program in programs.items()}))
