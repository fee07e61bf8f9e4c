"""For `python -m RUNNER script.py`: replaces the runner with a Python that runs the script itself.

So the script has the real `__main__`, and its traceback has no frame of ours.
"""

from __future__ import annotations

import atexit
import os
import sys

import _perfloom_boot
from profiler._measure import tracing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn


def _interpreter_flags() -> list[str]:
    flags: list[str] = []
    words = iter(sys.orig_argv[1:])
    for word in words:
        if word in ("-", "--") or not word.startswith("-"):
            break
        if word.startswith("--"):  # only --check-hash-based-pycs lets Python get this far
            flags += [word, next(words)]
            continue
        # Letters can share a dash, as in -uBm. The first that takes a value gets the rest.
        at = next((i for i, letter in enumerate(word) if letter in "cmWX"), 0)
        if word[at] in "cm":
            return [*flags, word[:at]] if at > 1 else flags
        flags += [word, next(words)] if at == len(word) - 1 else [word]
    return flags


def _reads_our_pth_file() -> bool:
    if sys.flags.no_site:
        return False
    import site

    folders = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
    return any(os.path.exists(f"{folder}/perfloom-trace.pth") for folder in folders)


def _environment() -> dict[str, str]:
    """In the C locale Python sets LC_CTYPE, which would keep the next one out of its UTF-8 mode."""
    variables = dict(os.environ)
    try:
        with open("/proc/self/environ", "rb") as file:
            given = [os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0")]
    except OSError:
        return variables
    variables.pop("LC_CTYPE", None)
    return variables | {name: value for name, _, value in given if name == "LC_CTYPE"}


def restart(command: list[str], hook: str, argument: str, *, native: bool) -> NoReturn:
    """Becomes `python FLAGS COMMAND`, which first calls `hook`, a "MODULE:FUNCTION", on `argument`.

    `native` preloads the library that instrumented native code calls. See `_perfloom_boot.HOOK`.
    """
    flags, variables = _interpreter_flags(), _environment()
    if command[0] in ("-", "-c", "-m") or os.path.exists(command[0]):
        pairs = tracing.environment_for_calls(map("=".join, variables.items()), native)
        variables = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
        variables[_perfloom_boot.HOOK] = f"{hook}:{argument}"
        if not _reads_our_pth_file():
            flags += ["-W", "ignore::_perfloom_boot.Started"]
    # Otherwise Python says that the script is missing, and an earlier run's results stay.
    is_option_like = command[0].startswith("-") and command[0] not in ("-", "-c", "-m")
    os.execve(
        sys.executable, [sys.executable, *flags, *["--"] * is_option_like, *command], variables
    )


def _restore_interrupt() -> None:
    """After an unhandled Ctrl-C, Python ends by SIGINT. But it forgets that whenever a string is
    evaluated, as for a namedtuple, and remembers it when one raises KeyboardInterrupt."""
    if getattr(sys, "last_type", None) is KeyboardInterrupt and not hasattr(sys, "ps1"):
        try:
            exec("raise KeyboardInterrupt")
        except KeyboardInterrupt:
            return


def at_exit(finish: Callable[[], None]) -> None:
    """Calls `finish` after the script's threads, later handlers and multiprocessing's children.

    It is not called in forks, and does not change the exit status.
    """
    owner = os.getpid()

    def handler() -> None:
        if os.getpid() != owner:
            return
        # If it was imported before this handler was registered, its own has yet to run.
        util = sys.modules.get("multiprocessing.util")
        try:
            if util and not util._exiting:
                util._exit_function()
        finally:
            finish()
        _restore_interrupt()

    atexit.register(handler)
