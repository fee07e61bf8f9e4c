"""Measures perfloom beside its peers. docs/benchmarks.md has the method and the latest figures."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

BENCHMARKS = [
    *("sampling", "startup", "memory", "recordings", "jobs", "regions", "calls", "exports"),
    *("ranks", "interposer", "mpiprof_cost", "stacks", "compare", "html", "tables"),
]
# A module called html would hide Python's own.
MODULES = {"html": "html_report"}
VERDICTS = {True: "met", False: "MISSED", None: ""}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {unknown.pop()}")

    # Idle BLAS threads spin for a while after NumPy is loaded, and would take a core.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print("| Figure | perfloom | Beside it | Target | |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            module = importlib.import_module(MODULES.get(name, name))
            for *cells, is_met in module.measure(Path(folder)):
                print("|", " | ".join([*cells, VERDICTS[is_met]]), "|", flush=True)


if __name__ == "__main__":
    main()
