"""What to write instead of the commands and options of perf that perfloom lacks."""

import argparse
import re

_COMMANDS = {
    "diff": "Use `perfloom compare A.loom B.loom`",
    "script": "Use `perfloom export` with --format folded, pprof or perfetto",
    "annotate": "`perfloom report --callers NAME` shows a function's hottest lines",
    "evlist": "`perfloom report` shows a recording's events",
    "version": "Use `perfloom --version`",
    "help": "Use `perfloom COMMAND --help`",
}

_METRICS = "-M takes no value: it adds all metrics that the events give. Name those with -e"

_TARGETS = {
    "-C --cpu": "Use -a --per-cpu, which has a column for each CPU",
    "-t --tid": "Use -p PID --per-thread, which has the totals of each thread",
    "-i --no-inherit": "Threads and children are always counted",
    "-D --delay": "Counting starts at once. Use -I, and leave out the first rows",
    "--all-user": "Add :u to the events, as in '{cycles,instructions}:u'",
    "--all-kernel": "Add :k to the events, as in '{cycles,instructions}:k'",
    "--filter": "Tracepoints are counted without a filter",
}

_OPTIONS = {
    "stat": {
        **_TARGETS,
        "-x --field-separator": "Use --csv",
        "-j --json-output": "Use --json",
        "-d --detailed": "Name the events: -e '{L1-dcache-loads,L1-dcache-load-misses}'",
        "-A --no-aggr --per-core --per-die --per-socket --per-node": "Use --per-cpu, with -a or -G",
        "-g --group": "Put the events in braces: -e '{cycles,instructions}'",
        "-n --null": "Use -e task-clock, which takes no counter",
        "--interval-print": "Use -I",
        "--interval-count": "Use --duration",
        "--interval-clear": "Use `perfloom top`",
        "--metric-only": "Use -M, which adds the metrics to the rows and to CSV",
        "--topdown --td-level": "Name the events: -e '{slots,topdown-retiring,topdown-fe-bound}'",
        "--append --log-fd": "Use -o -, and redirect standard output",
    },
    "record": {
        **_TARGETS,
        "-t --tid": "Record its process with -g, and then use `perfloom report --thread TID`",
        "-c --count": "Use --stack-period N, and --stack-event for the event",
        "-D --delay": "Sampling starts at once. Give -g, and use `perfloom report --from TIME`",
        "-m --mmap-pages": "The rings are as large as may be. A smaller --stack-size loses less",
        "--switch-output --max-size": "Use --rotate SIZE",
        "--switch-max-files": "Use --keep N, with --rotate SIZE",
        "--off-cpu": "Waiting time is not measured by stack. --stack-event context-switches "
        "counts how often threads leave their CPU, and where",
    },
    "report": {
        "-i --input": "Give the recording without -i",
        "--stdio": "The report is always text, so leave it out",
        "--tui": "Use --html FILE",
        "-s": "Use --sort, or --by for threads and processes",
        "--children": "Use --sort total",
        "--no-children": "Use --sort own, which is the default",
        "-g --call-graph -G --inverted -S --symbols": "Use --callers NAME",
        "--tid -c --comms": "Use --thread",
        "--pid": "Use --process",
        "-T --threads": "Use --by thread",
        "--time": "Use --from and --to",
        "--percent-limit": "Use -n N",
        "--inline": "Inlined functions are shown by default, so leave it out",
        "-t --field-separator": "Use `perfloom export --format csv --stacks`",
    },
    "top": {
        **_TARGETS,
        "-d --delay": "Use -I",
        "-g -F --freq --call-graph": "top shows rates. For functions, use `perfloom record -g`",
    },
}


def advice(prog: str, message: str) -> str | None:
    """For an error `message` of the parser `prog`, such as "perfloom stat"."""
    if found := re.match(r"argument COMMAND: invalid choice: '(\w+)'", message):
        return _COMMANDS.get(found[1])
    if "not allowed with" in message and "--cgroup" in message and "--all-cpus" in message:
        return "-G counts on all CPUs, so leave out -a"
    if message.startswith("argument -M/--metrics: ignored explicit argument"):
        return _METRICS
    if found := re.match(r"unrecognized arguments: (--[\w-]+|-\w)", message):
        options = _OPTIONS.get(prog.rpartition(" ")[2], {})
        return next((text for flags, text in options.items() if found[1] in flags.split()), None)
    return None


def advice_for_missing_program(arguments: argparse.Namespace) -> str | None:
    """What perf takes for the value of -M is here the start of the command."""
    first = next(iter(getattr(arguments, "command", ())), "--")
    may_be_a_value = first != "--" and "/" not in first
    return _METRICS if may_be_a_value and getattr(arguments, "metrics", False) else None
