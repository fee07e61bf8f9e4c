"""What a report says first: whether the recording is whole, and where and when it was made."""

from datetime import datetime

from profiler._base import plain_text, rank_environment
from profiler._counters.summary import facts_of
from profiler._recordings.recording import Recording, state_of


def _state(recording: Recording) -> str:
    if recording.complete:
        return "complete"
    if recording.problems:
        return "incomplete: see below"
    if facts_of(recording).end:
        return "incomplete: the program crashed or was killed, and all up to then is here"
    return "incomplete: it is still being written, or its recorder was killed"


def _clocks(recording: Recording) -> str:
    clocks = state_of(recording).folders.clocks
    measured, closeness = len(clocks.doubts_ns), max(clocks.doubts_ns.values(), default=0) / 1e9
    ways = [
        f"{measured:,} aligned by messages to within {plain_text.duration(closeness)}"
        * bool(measured),
        f"{len(clocks) - measured:,} aligned by their wall clocks" * (measured < len(clocks)),
    ]
    return ", ".join(filter(None, ways))


def contents(recording: Recording, rows: int) -> str:
    """For a launch, `rows` does not matter."""
    header, ranks = facts_of(recording).native["header"], recording.ranks
    if state_of(recording).is_launch:
        content = plain_text.plural(len(ranks) + len(recording.absent_ranks), "rank")
    elif not state_of(recording).has_rows:
        return _state(recording)
    else:
        label = rank_environment.label_of(header["rank"], header["rank_count"])
        content = f"{label}, " * bool(label) + plain_text.plural(rows, "row")
    return f"{content}, {_state(recording)}"


def heading(recording: Recording, content: str) -> list[list[str]]:
    """Pairs of a label and a text, which is not yet printable."""
    header, ranks = facts_of(recording).native["header"], recording.ranks
    facts = [["Recording", content]]
    if selection := state_of(recording).selection:
        facts.append(["Selected", ", ".join(selection.words)])
    if recording.host:
        started = datetime.fromtimestamp(recording.start_time).astimezone()
        others = len({own.host for own in ranks.values()}) - 1
        hosts = recording.host + f" and {plain_text.plural(others, 'other host')}" * bool(others)
        facts.append(["Started", f"{started:%Y-%m-%d %H:%M:%S %Z} on {hosts}"])
        facts.append(
            ["Machine", f"{header['cpu_count']} x {recording.cpu}, Linux {recording.kernel}"]
        )
    if len(state_of(recording).folders.clocks) > 1:
        facts.append(["Clocks", _clocks(recording)])
    return facts
