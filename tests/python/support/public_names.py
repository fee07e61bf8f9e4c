"""Finds all public names of the installed package. Run it to renew public_names.txt."""

import argparse
import ast
import importlib
import inspect
import json
import os
import re
import sys
import tempfile
import textwrap
import urllib.request
from pathlib import Path

import h5py
from builder.ranks import write_ring
from helpers import CHECKOUT, PERFLOOM, output_of, python
from prometheus_client.parser import text_string_to_metric_families

import profiler
from profiler import service
from profiler._cli.main import _parser
from profiler._counters import metrics

LISTING = CHECKOUT / "tests/python/contracts/public_names.txt"
PACKAGE = Path(profiler.__file__).parent
MODULES = [
    *("profiler", "profiler.service", "pyperfdump"),
    *("scorep", "scorep.user", "scorep.instrumenter", "mpiprof", "mpiprof.profiler"),
]
#: Of the other classes perfloom makes the objects, so their constructors are private.
CONSTRUCTED = {
    *("profiler", "regions", "trace", "StackSampling", "Repeats"),
    *("region", "enable", "disable", "MPIProfiler"),
}
PROTOCOLS = {
    *("__enter__", "__call__", "__iter__", "__len__", "__getitem__", "__contains__"),
    *("__add__", "__array__", "_repr_html_"),
}
#: They only pass settings on to a traced program.
PRIVATE_VARIABLES = {"PERFLOOM_TRACE", "PERFLOOM_HOOK"}
EVENT = "page-faults"


def is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] in MODULES


def _signature(function):
    """Without annotations, which each Python prints in its own way."""

    def plain(parameter):
        default = parameter.default
        if callable(default) and default is not parameter.empty:
            default = default.__name__
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([plain(one) for one in parameters if one.name != "self"]))


def _assigned(function):
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    return [
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if ast.unparse(node.value) == "self"
    ]


def members(kind):
    """{name: function or None}, without those that Python's own classes bring."""
    found = {}
    for base in filter(is_ours, reversed(kind.__mro__)):
        if "__init__" in vars(base):
            found |= dict.fromkeys(_assigned(base.__init__))
        found |= {name: getattr(base, name) for name in vars(base) if name[0] != "_"}
        found |= dict.fromkeys(PROTOCOLS & vars(base).keys())
    return {
        name: member if inspect.isfunction(member) else None
        for name, member in sorted(found.items())
        if name[0] != "_" or name in PROTOCOLS
    }


def _bases(kind):
    """The nearest ones that are public."""
    for base in kind.__bases__:
        if is_ours(base) and base.__name__ not in profiler.__all__:
            yield from _bases(base)
        elif base.__name__ not in ("object", "Generic") and base.__name__[0] != "_":
            yield base.__name__


def _class(path, kind):
    if hasattr(kind, "_fields"):
        yield f"{path}: tuple of {', '.join(kind._fields)}"
        return
    constructor = _signature(kind.__init__) if kind.__name__ in CONSTRUCTED else ""
    yield f"{path}{constructor}: {', '.join(dict.fromkeys(_bases(kind))) or 'class'}"
    public_bases = [base for base in kind.__bases__ if base.__name__ in profiler.__all__]
    for name, function in members(kind).items():
        if not any(members(base).get(name, ...) is function for base in public_bases):
            yield f"{path}.{name}{_signature(function) if function else ''}"


def _is_borrowed(name, value):
    is_standard = inspect.ismodule(value) and value.__name__ in sys.stdlib_module_names
    return is_standard or name in ("annotations", "TYPE_CHECKING")


def python_names():
    """Whatever has no underscore, whether or not it is in __all__."""
    os.environ["MPI4PY_RC_INITIALIZE"] = "0"
    for module in [*map(importlib.import_module, MODULES)]:
        if hasattr(module, "__version__"):
            yield f"{module.__name__}.__version__"
        for name in dir(module):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if name[0] == "_" or _is_borrowed(name, value):
                continue
            if inspect.isclass(value):
                yield from _class(path, value)
            elif inspect.isfunction(value):
                yield path + _signature(value)
            else:
                inner = dir(value) if callable(value) else ()
                yield from [path, *(f"{path}.{own}" for own in inner if own[0] != "_")]


def _argument(action):
    value = "|".join(action.choices or ()) or action.metavar or action.dest.upper()
    if action.option_strings:
        return [option + f" {value}" * (action.nargs != 0) for option in action.option_strings]
    return [{"?": f"[{value}]", "*": f"[{value}...]"}.get(action.nargs, value)]


def command_names(parser=None):
    parser = parser or _parser("")
    yield parser.prog
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from command_names(command)
        elif action.dest != "help":
            yield from (f"{parser.prog} {text}" for text in _argument(action))


def runner_names():
    for runner in ("scorep", "mpiprof"):
        usage = output_of([sys.executable, "-m", runner, "--help"])
        options = " ".join(re.findall(r"^  (-.*?)(?:  | [a-z]|$)", usage.replace(", ", ","), re.M))
        for option in sorted(set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", options))):
            yield f"python -m {runner} {option}"


def metric_names():
    generic = {"task-clock", *metrics._RATIOS, *(ratio[1] for ratio in metrics._RATIOS.values())}
    plain = {"name": "NAME", "flags": 0, "cpu": 0, "modes": 0, "group": 0, "reason": None}
    columns = [plain | {"generic": name, "unit": ""} for name in generic]
    columns.append(plain | {"generic": None, "unit": "Joules"})
    return sorted(f"metric: {metric.name}" for metric in metrics.find_metrics(columns))


def variables():
    compat = PACKAGE.with_name("perfloom-compat")
    files = [*PACKAGE.rglob("*"), *compat.rglob("*.py"), PACKAGE.with_name("_perfloom_boot.py")]
    texts = (f.read_bytes() for f in files if f.is_file() and f.suffix not in (".h", ".pyc"))
    found = {name.decode() for text in texts for name in re.findall(rb"PERFLOOM_[A-Z_]+", text)}
    for source in [*compat.rglob("*.py"), PACKAGE / "_measure/mpi_interposer.py"]:
        found |= {*re.findall(r'"((?:PDUMP|SCOREP|MPIPROF)_[A-Z_]+|MPICC)"', source.read_text())}
    found -= {"SCOREP_REGION_NAMES", "SCOREP_FILE_NAMES"}  # keywords of filter files
    return sorted(found - PRIVATE_VARIABLES)


def _keys(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(item, f"{path}.{key}")


def _perfloom(words, *more):
    words = words.split()
    measures = words[0] in ("stat", "record")
    options = ["-e", EVENT] * measures + ["-o", "-"] * (words[0] == "stat")
    return output_of([*PERFLOOM, words[0], *options, *words[1:], *more])


def output_names():
    """It writes recordings into the working folder, and needs a job."""
    marked = python("import profiler\nwith profiler.region('solve'): pass")
    _perfloom("record -g --include __main__ --", *marked)
    write_ring("launch.loom", 2, rounds=1)
    threads = f"--per-thread -p {os.getpid()} --duration 10ms -I 1ms"
    for title, words in {
        "stat --json": threads,
        "stat --json -r 2": "-I 1ms true",
        "export -f json": "--per-thread --per-rank",
        "export -f json launch.loom": "",
        "compare --json": "run.loom run.loom --fail-above 5",
        "jobs --json": "",
        "list --json": EVENT,
    }.items():
        keys = dict.fromkeys(_keys(json.loads(_perfloom(f"{title} {words}"))))
        yield from (f"{title}: {key.lstrip('.').replace(EVENT, 'EVENT')}" for key in keys)
    for title in (
        *(f"stat --csv {words}true" for words in ("", "-I 1 ", "-r 2 ", "-r 2 -I 1 ")),
        *(f"export -f csv --{table}" for table in ("regions", "calls", "stacks")),
        "export -f csv --regions --per-thread --per-rank",
        *(f"export -f csv {table}launch.loom" for table in ("", "--mpi-calls ", "--mpi-pairs ")),
    ):
        yield f"{title}: {_perfloom(title).splitlines()[0].replace(EVENT, 'EVENT')}"


def table_names():
    """Of the recordings that `output_names` has written."""
    run, launch = profiler.load("run.loom"), profiler.load("launch.loom")
    results = {"samples": run.samples, "launch": launch, "regions": run.regions}
    results |= {"calls": run.calls, "stacks": run.stacks}
    results["repeats"] = profiler.profiler(["true"], [EVENT]).repeat(2)
    for title, result in results.items():
        for tidy in (False, True):
            frame = result.to_pandas(tidy=tidy)
            names = ",".join([*filter(None, frame.index.names), *frame.columns])
            yield f"to_pandas of {title}{', tidy' * tidy}: {names.replace(EVENT, 'EVENT')}"
    _perfloom("export -o run.h5")
    with h5py.File("run.h5") as file:
        paths = ["/"]
        file.visit(lambda name: paths.append(f"/{name}"))
        for path in paths:
            yield f"export -f hdf5: {path.replace(EVENT, 'EVENT')}"
            # Whether this event has a note depends on the user's permissions.
            for name in (name for name in file[path].attrs if name != "note"):
                yield f"export -f hdf5: {path.replace(EVENT, 'EVENT')} @{name}"


def prometheus_names(url):
    yield f"GET /{url.rpartition('/')[2]}"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        for family in text_string_to_metric_families(response.read().decode()):
            for sample in family.samples:
                yield f"{sample.name}{{{', '.join(sorted(sample.labels))}}}: {family.type}"


def exported(library):
    """Without those that older linkers add."""
    lines = output_of(["nm", "--dynamic", "--defined-only", library]).splitlines()
    names = {line.split()[-1] for line in lines}
    return sorted(names - {"_init", "_fini", "_end", "_edata", "__bss_start"})


def c_names():
    """Those that start with loom_ or PyInit__ only join perfloom's own parts."""
    header = re.sub(r"/\*.*?\*/", "", (PACKAGE / "include/perfloom.h").read_text(), flags=re.DOTALL)
    for line in re.findall(r"^(?:\w.*\);|namespace .*|class .*| +explicit .*\) :)", header, re.M):
        yield f"perfloom.h: {line.strip(' :')}"
    for library in sorted(PACKAGE.rglob("*.so")):
        for name in exported(library):
            if not name.startswith(("loom_", "PyInit__")):
                yield f"{library.name}: {name}"


def _sections():
    service.start(metrics=0)
    profiler.profiler(["true"], [EVENT]).detach("job").wait()
    return {
        "Python": python_names(),
        "Command": command_names(),
        "Runners": runner_names(),
        "Derived metrics": metric_names(),
        "Variables": variables(),
        "JSON and CSV": output_names(),
        "DataFrames and HDF5": table_names(),
        "Prometheus": prometheus_names(service.status().metrics_url),
        "C": c_names(),
    }


def listing():
    with tempfile.TemporaryDirectory(prefix="loom-", dir="/tmp") as folder:
        os.chdir(folder)
        os.environ["PERFLOOM_SOCKET"] = f"{folder}/socket"
        try:
            sections = [[f"# {title}", *lines, ""] for title, lines in _sections().items()]
        finally:
            service.stop()
    return "\n".join(line for section in sections for line in section)


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else LISTING).resolve().write_text(listing())
