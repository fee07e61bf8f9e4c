"""The values of options, as people type them."""

import argparse
import re
from collections.abc import Callable
from decimal import Decimal

_UNITS = {
    1e-9: "ns nsec nsecs nanosecond nanoseconds",
    1e-6: "us µs μs usec usecs microsecond microseconds",
    1e-3: "ms msec msecs millisecond milliseconds",
    1.0: "s sec secs second seconds",
    60.0: "m min mins minute minutes",
    3600.0: "h hr hrs hour hours",
}
_SECONDS = {name: seconds for seconds, names in _UNITS.items() for name in names.split()}

# The slashes of PMU/TERMS/ shelter its commas. The one in mem:ADDRESS/LENGTH opens nothing.
_EVENT = r"(?:\s*(?:systemwide:)?mem:[^,{}\n]*|[^,{}/\n]*(?:/[^/{}]*/?[^,{}\n]*)?)"
_NAME = re.compile(rf"({_EVENT})(?:[,\n]|\Z)", re.IGNORECASE)
_GROUP = re.compile(r"\s*\{([^{}]*)\}[ \t]*(?::[ \t]*(\w+))?[ \t\r]*(?:[,\n]|\Z)")


def duration(bare_unit: str) -> Callable[[str], float]:
    """A parser of durations into seconds, which takes a bare number to be in `bare_unit`."""

    def parse(text: str) -> float:
        match = re.fullmatch(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(\S*)\s*", text.lower())
        if not match or (match[2] or bare_unit) not in _SECONDS:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a duration. Write it with a unit, like 100us, 10ms or 1.5s"
            )
        return float(match[1]) * _SECONDS[match[2] or bare_unit]

    return parse


def word(text: str) -> str:
    return text.strip().lower()


def count(text: str) -> int:
    if not re.fullmatch(r"\s*\d[\d,_]{0,20}\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a count. Give a whole number from 0 up")
    return int(re.sub("[,_]", "", text))


def process_id(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not the id of one process. For several, count their cgroup with -G"
        ) from None


def percentage(text: str) -> float:
    """A share, from such as `5%`, `5 %` or `5`. In Python 0.05 is 5%, so that is refused."""
    if not (match := re.fullmatch(r"\s*\+?(\d{1,9}(?:\.\d*)?|\.\d+)\s*%?\s*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is no percentage. Write it like 5% or 2.5")
    if "%" not in text and 0 < (number := Decimal(match[1])) < 1:
        raise argparse.ArgumentTypeError(
            f"{text!r} could be a share or a percentage. Write {number:f}% or "
            f"{(number * 100).normalize():f}%"
        )
    return float(match[1]) / 100


def size(text: str) -> int:
    """Bytes, from such as `100M`, `1.5 GiB` or `64kb`. Each step is 1024."""
    match = re.fullmatch(r"\s*(\d{1,18}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size. Write it like 100M or 2G")
    return int(Decimal(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def scaled_count(text: str) -> int | None:
    """From such as `1000`, `1,000`, `1e6` or `10M`. Each step is 1000."""
    number = r"(\d[\d_]*(?:\.\d+)?(?:e\+?\d{1,2})?|\d{1,3}(?:,\d{3})+)"
    if not (match := re.fullmatch(rf"\s*{number}\s*([kmg]?)\s*", text.lower())):
        return None
    count = Decimal(re.sub("[_,]", "", match[1])) * 1000 ** " kmg".index(match[2] or " ")
    return int(count) if count == int(count) else None


def event_and_count(text: str) -> tuple[str, int]:
    """Such as `page-faults=1000`, `cycles:u=1e6` or `instructions=10M`."""
    match = re.fullmatch(r"\s*(\S.*?)\s*[=:]([^=:]*)", text)
    if match and (count := scaled_count(match[2])) is not None:
        return match[1], count
    raise argparse.ArgumentTypeError(
        f"{text!r} is not an event and a whole count. Write it like page-faults=1000"
    )


def _with_modifiers(name: str, modifiers: str | None) -> str:
    if not modifiers:
        return name
    return name + modifiers if name.endswith("/") else f"{name}:{modifiers}"


def event_list(text: str) -> list[list[str]]:
    """The groups in perf's notation: `cycles:u,{branches,branch-misses}:u`."""
    groups: list[list[str]] = []
    position = 0
    while position < len(text):
        if match := _GROUP.match(text, position):
            groups.append([_with_modifiers(name, match[2]) for (name,) in event_list(match[1])])
        elif match := _NAME.match(text, position):
            if name := match[1].strip():
                groups.append([name])
        else:
            raise argparse.ArgumentTypeError(
                f"the braces in {text!r} don't match. Write groups as '{{a,b}},{{c,d}}', in quotes"
            )
        position = match.end()
    if not groups:
        raise argparse.ArgumentTypeError("a list of events is empty. Name one, such as task-clock")
    return groups
