"""Programs as distributions ship them, and how perf and perfloom share out their time."""

import bisect
import functools
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

_QUERY = """
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
SELECT i, i * 7919 % 100003 AS k, hex(i * i) AS v FROM n;
CREATE INDEX by_k ON t(k);
SELECT count(*), sum(length(a.v)) FROM t a JOIN t b ON a.k = b.i GROUP BY a.k % 3;
"""
_NUMPY = """
import numpy
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
a = numpy.random.default_rng(1).random((500, 500))
for _ in range({rounds}):
    a @ a, numpy.exp(a).sum(), numpy.cumsum(a), fibonacci(21)
"""


def command(name, folder, seconds):
    """One that runs for about that long."""
    if name == "xz":
        path, seed = Path(folder, f"xz-{seconds}"), Path("/bin/bash").read_bytes()
        shifts = (bytes((byte + n) % 256 for byte in range(256)) for n in range(3 * seconds))
        path.write_bytes(b"".join(seed[:800_000].translate(shift) for shift in shifts))
        return ["xz", "-T1", "-c", str(path)]
    if name == "sqlite3":
        return ["sqlite3", ":memory:", _QUERY.format(rows=330_000 * seconds)]
    script = _NUMPY.format(rounds=90 * seconds)
    return ["env", "OPENBLAS_NUM_THREADS=1", sys.executable, "-c", script]


@functools.cache
def _starts(path):
    """Of the functions in a file, by binutils."""
    frames = subprocess.run(["readelf", "-wNf", path], capture_output=True, text=True).stdout
    return sorted(int(start, 16) for start in re.findall(r" FDE .* pc=(\w+)\.\.", frames))


@functools.cache
def _shift(path):
    """From perf's offset in a file to the address of its code, as in a program that is no PIE."""
    headers = subprocess.run(["readelf", "-lW", path], capture_output=True, text=True).stdout
    offset, address = re.search(r"LOAD +(\w+) (\w+) .* R E ", headers).groups()
    return int(address, 16) - int(offset, 16)


def _plain(name):
    """Without a compiler's suffix, parameters and version. glibc's copies have two names each."""
    name = re.sub(r"\.(isra|constprop|part|cold|lto_priv)\b.*|\(.*|@+[A-Z].*", "", name)
    return name.replace("__memcpy_", "__memmove_")


def our_shares(stacks):
    """Own shares, by module and function, as perf has them: with what was inlined."""
    shares = Counter()
    for function in stacks.select(inlined=False).values():
        shares[os.path.basename(function.module or ""), _plain(function.name)] += function.own
    return shares


def perf_shares(data, stacks, *options):
    """perf gives each address of a stripped function a line, so those are added up here."""
    paths = {os.path.basename(f.module): f.module for f in stacks.values() if f.module}
    options += ("--stdio", "--no-children", "--no-inline", "-gnone", "-t\t", "-Fperiod,dso,sym")
    report = subprocess.run(
        ["perf", "report", "-i", data, *options], capture_output=True, text=True
    )
    weights = Counter()
    for weight, module, name in re.findall(
        r"(?m)^ *(\d+) *\t(\S+) *\t\[.\] (.*?) *$", report.stdout
    ):
        path = paths.get(module, module)
        if name.startswith("0x") and (starts := _starts(path)):
            start = starts[bisect.bisect(starts, int(name, 16) + _shift(path)) - 1]
            weights[module, f"{module}+{start:#x}"] += int(weight)
        else:
            weights[module.replace(".kallsyms", ""), _plain(name)] += int(weight)
    assert weights, report.stderr
    return Counter({key: weight / weights.total() for key, weight in weights.items()})
