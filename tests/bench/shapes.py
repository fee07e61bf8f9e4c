"""Run by calls.py, under each interpreter: each program's traced time over its untraced one."""

import ast
import inspect
import json
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

from profiler import load, trace

ROUNDS = 15
COUNT = 60_000
RECORDING = Path(sys.argv[1], "shapes.loom")
TREE = ast.parse(inspect.getsource(statistics))


class Point:
    def __init__(self, x: int) -> None:
        self.x = x

    def moved(self, a: int, b: int = 2, *, c: int = 3) -> int:
        return self.x + a + b + c


def tiny(x: int) -> int:
    return x


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def down(n: int) -> int:
    return n and down(n - 1) + 1


def count_up() -> Iterator[int]:
    for i in range(COUNT):  # noqa: UP028 - each item is to resume this frame's own code.
        yield i


def flat_loop() -> None:
    total = 0
    for i in range(2 * COUNT):
        total += i


def tiny_calls() -> None:
    for i in range(COUNT):
        tiny(i)


def recursion() -> None:
    fib(22)


def deep_recursion() -> None:
    for _ in range(COUNT // 500):
        down(500)


def methods() -> None:
    point = Point(1)
    for i in range(COUNT):
        point.moved(i, 3, c=4)


def generator() -> None:
    for _ in count_up():
        pass


def callbacks() -> None:
    max(range(COUNT), key=lambda x: x)


def unparse() -> None:
    ast.unparse(TREE)


def c_calls() -> None:
    for i in range(COUNT):
        math.sqrt(abs(i))


def in_fork(
    program: Callable[[], None], is_traced: bool, with_c: bool = False
) -> tuple[float, float]:
    """CPU and elapsed seconds. Each fork calibrates anew, and one has never seen a hook."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        program()
        with trace(RECORDING, c_calls=with_c) if is_traced else nullcontext():
            elapsed, cpu = time.perf_counter(), time.thread_time()
            program()
            times = time.thread_time() - cpu, time.perf_counter() - elapsed
        os.write(writer, json.dumps(times).encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as file:
        cpu, elapsed = json.load(file)
    os.waitpid(pid, 0)
    return cpu, elapsed


def measure(program: Callable[[], None], with_c: bool) -> dict[str, float]:
    """Medians. On a busy machine, each run's wait for a CPU is divided out."""
    rounds = []
    for _ in range(ROUNDS):
        untraced, _ = in_fork(program, False)
        cpu, elapsed = in_fork(program, True, with_c)
        reported = load(RECORDING).calls[f"__main__:{program.__name__}"].seconds
        rounds.append((reported * cpu / elapsed / untraced, cpu / untraced))
    reported, real = zip(*rounds, strict=True)
    return {"reported": statistics.median(reported), "real": statistics.median(real)}


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    programs = [flat_loop, tiny_calls, recursion, deep_recursion, methods, generator, callbacks]
    groups = {False: [*programs, unparse], True: [flat_loop, c_calls]}
    found = [{p.__name__: measure(p, with_c) for p in group} for with_c, group in groups.items()]
    print(json.dumps(found))
