"""What a column can hold. Each renderer takes its format, alignment and type from this."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from profiler._base import plain_text


class Kind(NamedTuple):
    name: str
    #: How a value reads as text.
    show: Callable[[Any], str]
    #: In pandas. Where it is one of _TEXT_TYPES, the values are strings.
    dtype: str
    #: As in a format: < for the left, > for the right.
    side: str = ">"
    #: The text of None.
    missing: str = "-"

    @property
    def is_text(self) -> bool:
        return self.dtype in _TEXT_TYPES


_TEXT_TYPES = "string", "category"

#: The values of a STATUS, from the best to the worst.
STATUSES = "exact", "estimated", "not-counted", "unsupported"


def _size(count: int) -> str:
    if count < 10**6:
        return f"{count:,}"
    power = min((len(str(count)) - 1) // 3, 6)
    return f"{count / 1000**power:.1f}{'MGTPE'[power - 2]}"


TEXT = Kind("text", plain_text.printable, "string", "<", "")
#: A text that is cut short for people, such as a region's name.
NAME = Kind("name", plain_text.short, "string", "<", "")
#: One of a few texts, such as an event or a unit.
CATEGORY = Kind("category", plain_text.printable, "category", "<", "")
STATUS = Kind("status", str, "category", "<")
#: A figure that is already put into words, for people only, such as "+2.0% to +3.5%".
FORMATTED = Kind("formatted", plain_text.printable, "string")

#: A rank, a pid or the like.
ID = Kind("id", str, "int64")
#: A line of source, which may be unknown.
LINE = Kind("line", str, "Int64")
COUNT = Kind("count", "{:,}".format, "int64")
BYTES = Kind("bytes", _size, "int64")
SECONDS = Kind("seconds", "{:,.6f}".format, "float64")
#: From 0 to 1.
SHARE = Kind("share", "{:.1%}".format, "float64")
#: Of an event, in the column's unit: whole, unless the event has a scale. It may have a status.
VALUE = Kind("value", plain_text.number, "float64")
FLAG = Kind("flag", str, "bool")
#: Of numbers, such as the two ends of an interval.
LIST = Kind("list", lambda numbers: " ".join(map(str, numbers)), "object")
#: A tuple of names, from the outermost.
STACK = Kind("stack", lambda names: plain_text.printable(";".join(names)), "object", "<")
