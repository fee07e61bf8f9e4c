"""What may come next on a command line. It is all read from the parsers.

An argument's metavar tells its kind: EVENT, JOB, NAME.loom, FILE or PATH, or words such as a|b.
"""

import argparse
import os
import re
from typing import NamedTuple

from profiler._base.errors import ProfilerError
from profiler._cli.main import _parser
from profiler._counters.catalogue import check_event, list_events

_MODIFIERS = {"u": "user mode only", "k": "kernel mode only"}


class Offer(NamedTuple):
    #: Each with a few words about it.
    names: dict[str, str]
    #: The start of the current word, which comes before each name.
    kept: str = ""
    #: Whether any file will do, if no name fits.
    or_files: bool = False
    #: Instead, the words from this one on are another program's.
    command_at: int | None = None


def _events(typed: str) -> Offer:
    name = re.split("[,{]", typed)[-1]
    stem = name.rpartition(":")[0]
    # A pattern keeps it quick, as each event that is listed is opened once. The stem finds an
    # event with its unit masks, and only a pattern with a colon finds tracepoints.
    events = [*list_events(name), *(list_events(stem) if stem else ())]
    usable = {
        alias: one.description
        for event in events
        for one in (event, *event.unit_masks)
        for alias in (one.name, *one.aliases)
        if one.supported and (alias == one.name or name)
    }
    if stem and not any(known.startswith(f"{stem}:") for known in usable):
        usable |= {f"{stem}:{m}": text for m, text in _MODIFIERS.items() if _is_event(stem)}
    return Offer(usable, typed[: len(typed) - len(name)])


def _is_event(name: str) -> bool:
    try:
        return check_event(name).supported
    except ProfilerError:
        return False


def _jobs() -> dict[str, str]:
    from profiler import service

    return {job.name: "running" if job.running else "ended" for job in service.jobs()}


def _recordings(typed: str) -> Offer:
    """The folders that may lead to one are offered only if there is none."""
    start = typed.rpartition("/")[2]
    kept = typed[: len(typed) - len(start)]
    try:
        with os.scandir(os.path.expanduser(kept or ".")) as entries:
            folders = [e.name for e in entries if e.name.startswith(start) and e.is_dir()]
    except OSError:
        folders = []
    folders = [name for name in sorted(folders) if start or not name.startswith(".")]
    recordings = [name for name in folders if name.endswith((".loom", ".loom.old"))]
    names = recordings or [f"{name}/" for name in folders]
    return Offer(dict.fromkeys(names, ""), kept, or_files=True)


def _kind(action: argparse.Action) -> str:
    return str(action.metavar or action.dest.upper())


def _values(action: argparse.Action, typed: str) -> Offer:
    kind = _kind(action)
    if action.choices:
        return Offer(dict.fromkeys(map(str, action.choices), ""))
    try:
        if "EVENT" in kind:
            return _events(typed)
        if "JOB" in kind:
            return Offer(_jobs())
    except ProfilerError:
        return Offer({})
    if ".loom" in kind:
        return _recordings(typed)
    if re.search("FILE|PATH|DIR", kind):
        return Offer({}, or_files=True)
    words = re.split("[|,]", kind.strip("{}"))
    return Offer({word: "" for word in words if word.islower() and len(words) > 1})


def _about(action: argparse.Action) -> str:
    return (action.help or "").replace("%%", "%")


def _option(parser: argparse.ArgumentParser, word: str) -> argparse.Action | None:
    """As argparse does, it takes short flags that are run together."""
    options = parser._option_string_actions
    if word in options or word.startswith("--"):
        return options.get(word)
    flags = [options.get(f"-{letter}") for letter in word[1:]]
    return flags[-1] if all(flag and flag.nargs == 0 for flag in flags[:-1]) else None


def _for_word(parser: argparse.ArgumentParser, typed: str) -> Offer:
    """`typed` starts with a dash."""
    name, equals, value = typed.partition("=")
    if equals and name.startswith("--") and (action := _option(parser, name)):
        offer = _values(action, value)
        return offer._replace(kept=f"{name}={offer.kept}")
    shown = (action for action in parser._actions if action.help != argparse.SUPPRESS)
    return Offer({name: _about(action) for action in shown for name in action.option_strings})


def _offer(parser: argparse.ArgumentParser, words: list[str], at: int, typed: str) -> Offer:
    """`parser` takes the words from `at` on."""
    places = [action for action in parser._actions if not action.option_strings]
    target = next((action for action in places if action.nargs == argparse.REMAINDER), None)
    awaited, has_options = None, True
    for index, word in enumerate(words[at:], at):
        is_option = has_options and word.startswith("-") and word != "-"
        if awaited and not (is_option and awaited.nargs == "?"):
            awaited = None
        elif word == "--":
            if target:
                return Offer({}, command_at=index + 1)
            has_options = False
        elif is_option:
            action = _option(parser, word)
            awaited = action if action and action.nargs != 0 else None
        elif places and places[0] is target:
            return Offer({}, command_at=index)
        elif places and isinstance(places[0], argparse._SubParsersAction):
            inner = places[0].choices.get(word)
            return _offer(inner, words, index + 1, typed) if inner else Offer({})
        elif places and places[0].nargs not in ("*", "+"):
            del places[0]
    if awaited:
        return _values(awaited, typed)
    if has_options and (typed.startswith("-") or not places):
        return _for_word(parser, typed)
    if not places:
        return Offer({})
    if isinstance(places[0], argparse._SubParsersAction):
        return Offer({action.dest: _about(action) for action in places[0]._choices_actions})
    # Beside a command, `top` takes the bare name of a job.
    job = parser._option_string_actions.get("--job") if target else None
    offer = _values(job or places[0], typed)
    if target and not any(name.startswith(typed) for name in offer.names):
        return Offer({}, command_at=len(words))
    return offer


def offer_for(words: list[str], typed: str) -> Offer:
    """`words` follow the program's name, and `typed` is the start of the next."""
    return _offer(_parser(words[0] if words else ""), words, 0, typed)
