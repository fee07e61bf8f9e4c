"""The SCOREP_* variables. One that is blank counts as unset."""

from __future__ import annotations

import os

from scorep._messages import SetupError


def text(name: str) -> str:
    value = os.environ.get(name, "").strip()
    # `docker run --env-file` and the like pass quotes on.
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1].strip() if is_quoted else value


def absolute(given: str, *, follows_links: bool = False) -> str:
    try:
        return os.path.realpath(given) if follows_links else os.path.abspath(given)
    except FileNotFoundError:
        raise SetupError(
            f"Cannot tell where {given!r} is: the working directory has been removed. Change to "
            "another, or give an absolute path."
        ) from None


def path(name: str) -> str:
    """It is absolute, so the script may change its directory."""
    return absolute(os.path.expanduser(text(name))) if text(name) else ""


def flag(name: str, default: bool) -> bool:
    word = text(name).lower()
    if word.isdecimal():
        return any(map(int, word))  # int() refuses thousands of digits
    if word not in ("", "true", "yes", "on", "false", "no", "off"):
        raise SetupError(f"{name} is {text(name)!r}. Set it to true or false.")
    return word in ("true", "yes", "on") if word else default


def _metrics(name: str) -> list[str]:
    given = text(name)
    for separator in text(f"{name}_SEP") or ",;":
        given = given.replace(separator, " ")
    names: list[str] = []
    for word in given.split():
        # The commas in cpu/event=0x3c,umask=0/ are part of the name.
        if names and names[-1].count("/") == 1:
            names[-1] += f",{word}"
        else:
            names.append(word)
    return names


def metrics() -> list[str]:
    return list(dict.fromkeys(_metrics("SCOREP_METRIC_PAPI") + _metrics("SCOREP_METRIC_PERF")))


def listing() -> bytes:
    """What scorep.cfg holds. A shell can source it."""
    names = sorted(name for name in os.environ if name.startswith("SCOREP_"))
    quoted = (os.environ[name].replace("'", "'\\''") for name in names)
    return os.fsencode("".join(f"{n}='{v}'\n" for n, v in zip(names, quoted, strict=True)))
