"""Fits the interposer to the functions that an MPI declares.

Its version says too little: Open MPI 5 says 3.1 and has most of MPI 4, and Open MPI 4 has some of
that under names with MPIX_. Wrapping what is not there would mislead programs that look for it.
"""

from __future__ import annotations

import re

_OURS = "loom_the_sources_follow"
_NAME = re.compile(r"\b(P?MPIX?_\w+)\s*\(")
_PROTOTYPE = re.compile(r"\bint\s+(MPIX?_\w+)\s*\(([^()]*)\)")
_WRAPPED = re.compile(r'entry = \{"MPI_(\w+)"')
#: Of the functions without a wrapper of their own, those that may wait or communicate.
_WORTH_TIMING = re.compile(
    r"Pready|Parrived|get_status|flush|detach_buffer|agree|revoke|Wait|Test_?(all|any|some)|Stream_progress"
)
_UNKNOWN = (
    "It moved data with {}, which perfloom does not know. Such calls have their times, but their "
    "messages and bytes are missing. Use MPI's standard functions."
)
_PARAMETER = re.compile(r"(.*?)(\w+)\s*((?:\[[^]]*\]\s*)*)", re.S)


def listing(sources: list[str]) -> str:
    """C whose preprocessed text has MPI's declarations, and then all the wrappers that we have."""
    includes = "".join(f'#include "{name}"\n' for name in sources)
    return f'#include "workload/interposer/call.h"\n{_OURS}\n{includes}'


def _moves_data(name: str, parameters: str) -> bool:
    needs = (r"\bvoid\s*\*", r"\bMPI_Datatype\b", r"\bMPI_(Comm|Win|File|Message)\b")
    return "pack" not in name.lower() and all(re.search(need, parameters) for need in needs)


def _named(parameter: str, name: str) -> str:
    """A prototype's own name for it may be absent, or one that the wrapper uses."""
    match = _PARAMETER.fullmatch(parameter.strip())
    if not match:
        return f"{parameter} {name}"
    start, last, brackets = match.groups()
    has_name = bool(set(start.split()) - {"const", "unsigned"})
    return f"{start}{'' if has_name else last} {name}{brackets}"


def _wrapper(symbol: str, parameters: str) -> str:
    given = [] if parameters.strip() in ("", "void") else parameters.split(",")
    names = [f"argument{place}" for place in range(len(given))]
    effects = []
    if _moves_data(symbol, parameters):
        effects.append(f'loom_messages_lose("{_UNKNOWN.format(symbol)}")')
    if given and re.fullmatch(r"\s*MPI_Request\s*\*\s*\w*\s*", given[-1]):
        effects.append(f"loom_mpi_issue(&call, *{names[-1]}, NULL, 0)")
    name, suffix = (symbol[:-2], "_c") if symbol.endswith("_c") else (symbol, "")
    declared = ", ".join(map(_named, given, names)) or "void"
    body = "".join(f"{effect}; " for effect in effects)
    return f"LOOM_OTHER({name}, {suffix}, ({declared}), ({', '.join(names)}), {{ {body}}})\n"


def fit(preprocessed: str) -> tuple[str, str]:
    """Takes what became of `listing`. Returns a header for all sources, and a further source."""
    theirs, _, ours = preprocessed.partition(_OURS)
    names = sorted(set(_NAME.findall(theirs)))
    header = "#define LOOM_MPI_IS_FITTED\n" + "".join(f"#define LOOM_HAS_{n} ,\n" for n in names)
    wrapped = set(_WRAPPED.findall(ours))
    others = [
        _wrapper(symbol, parameters)
        for symbol, parameters in dict(_PROTOTYPE.findall(theirs)).items()
        if symbol.partition("_")[2] not in wrapped
        and (_WORTH_TIMING.search(symbol) or _moves_data(symbol, parameters))
    ]
    return header, '#include "workload/interposer/requests.h"\n' + "".join(others)
