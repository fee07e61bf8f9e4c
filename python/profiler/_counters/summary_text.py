"""What was measured, how it ended and what to beware of, in words."""

from __future__ import annotations

import signal
from collections.abc import Iterator

from profiler import _native
from profiler._base.plain_text import command_line, duration, plural, printable, wrap
from profiler._counters.counts import by_text, metrics_of
from profiler._counters.summary import Summary, facts_of

_SIGNALS = {member.value: member.name for member in signal.Signals}


def subject(summary: Summary) -> str:
    run = facts_of(summary).run
    if run["pid"]:
        return f"process {run['pid']} ({command_line(run['pid_argv'])})"
    if run["cgroup"]:
        return f"cgroup {printable(run['cgroup'])}"
    return "the whole machine" if run["system_wide"] else command_line(run["argv"]) or "nothing"


def record_with(run: _native.Run, option: str) -> str:
    """The advice, for an option that needs a program which perfloom starts."""
    if run["argv"]:
        return f"Record it again with {option}."
    return f"Let perfloom start the program: perfloom record {option} -- COMMAND"


def ending(summary: Summary) -> str:
    code, end = summary.returncode, facts_of(summary).end
    if end is None:
        return "incomplete"
    if code is None:
        return "it exited" if end["ending"] == _native.ENDED_BY_EXIT else "detached"
    how = (
        f"exit status {code}"
        if code >= 0
        else f"killed by {_SIGNALS.get(-code, f'signal {-code}')}"
    )
    return f"timed out, {how}" if summary.timed_out else how


def ticks(summary: Summary) -> str:
    if every := summary.every:
        step = f"{every[1]:,} {printable(every[0])}"
    elif period := summary.sample_period:
        step = duration(period)
    else:
        return ""
    lost = f", {plural(summary.lost, 'sample')} lost" if summary.lost else ""
    throttled = ", throttled" if summary.throttled else ""
    whole = " in the whole run" if (lost or throttled) and facts_of(summary).span else ""
    return f", every {step}, {plural(summary.missed, 'tick')} missed{lost}{throttled}{whole}"


def times(summary: Summary) -> str:
    """The kernel tells the CPU time only of a program that we started."""
    run, end = facts_of(summary).run, facts_of(summary).end
    if span := facts_of(summary).span:
        text = f"{duration(summary.seconds)} in {plural(span['rows'], 'row')}"
        begin = span["begin_ns"] / 1e9
        if span["rows"]:
            text += f", from {begin:,.6f} to {begin + summary.seconds:,.6f} s"
        return text + ticks(summary)
    text = f"{duration(summary.seconds)} elapsed"
    if end and not (run["pid"] or run["cgroup"] or run["system_wide"]):
        text += f", {duration(end['user_ns'] / 1e9)} user"
        text += f", {duration(end['system_ns'] / 1e9)} system"
    return text + ticks(summary)


def estimates(summary: Summary) -> dict[str, str]:
    coverage = summary.coverage
    return {
        key: f"estimated, counted {coverage[key]:.1%} of the time"
        for key, status in summary.status.items()
        if status == "estimated"
    }


def metrics(summary: Summary) -> dict[int, str]:
    """Each metric that has a value, in words, under the index of the column that it is about."""
    values = summary.metrics
    return {
        metric.inputs[0]: metric.describe(values[key])
        for key, metric in metrics_of(summary).items()
        if values[key] is not None
    }


def caveats(summary: Summary) -> Iterator[str]:
    """Why values are missing, and what the others leave out."""
    status = summary.status
    reasons = {key: f"{status[key]}: {reason}" for key, reason in summary.reasons.items()}
    for texts in (reasons, summary.notes):
        for names, text in by_text(texts):
            yield wrap(f"{names}: {text}")
    facts = facts_of(summary)
    if facts.progress["starts_late"] and facts.span:
        yield wrap("The earliest rows of the span were rotated away, and the totals lack them.")
    elif facts.progress["starts_late"]:
        missed = ", but missed ticks do not" if facts.progress["missed_starts_late"] else ""
        yield wrap(
            f"The earliest rows are not here. The totals still count from the start{missed}."
        )
    if facts.has_stacks:
        from profiler._counters.stack_caveats import stack_caveats

        yield from map(wrap, stack_caveats(facts))
    yield from map(wrap, facts.problems)
