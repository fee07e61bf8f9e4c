"""python -m mpiprof [-o PATTERN] script.py args"""

from __future__ import annotations

import contextlib
import os
import sys

import _perfloom_boot
import mpiprof
from mpiprof import _earlier, _script

_USAGE = """\
usage: python -m mpiprof [-o PATTERN] [--] script.py [args]
       python -m mpiprof [-o PATTERN] -m module [args]

Profiles the script as cProfile does, and writes one file for each rank, for pstats and snakeviz.

  -o, --outfile PATTERN  where to write; {rank} stands for the rank
                         (default: $MPIPROF_OUT, or else mpiprof.{rank}.pstats)
  -h, --help, --version

example:
  mpiexec -n 4 python -m mpiprof app.py"""

_PROGRAMS = ("-", "-c", "-m")
#: Starts what follows a profile in its file: a number for the pattern, and one for the launch.
_SIGNATURE = "\nmpiprof "


class _UsageError(Exception):
    pass


def _is_option(word: str, long_name: str) -> bool:
    return len(word) > len("--") and long_name.startswith(word)


def _parse(words: list[str]) -> tuple[str, list[str]]:
    """Returns the pattern and the command."""
    pattern = os.environ.get("MPIPROF_OUT") or "mpiprof.{rank}.pstats"
    while words and words[0].startswith("-") and words[0] not in _PROGRAMS:
        word = words.pop(0)
        name, has_value, value = word.partition("=")
        if word == "--":
            break
        if word == "-h" or _is_option(word, "--help") or word == "--version":
            print(f"mpiprof {mpiprof.__version__}" if word == "--version" else _USAGE)
            sys.exit(0)
        if name == "-o" or _is_option(name, "--outfile"):
            pattern = value if has_value or not words else words.pop(0)
        elif word.startswith("-o"):
            pattern = word[2:]
        else:
            raise _UsageError(f"There is no option {word!r}. See `python -m mpiprof --help`.")
    if not pattern:
        raise _UsageError("-o needs a file's name, as in: -o 'app.{rank}.pstats'")
    if not words:
        raise _UsageError(f"There is no script.\n{_USAGE}")
    # The original takes this for the end of its own options too.
    if words[1:2] == ["--"]:
        del words[1]
    return pattern, words


def _prepare_output(pattern: str, script: str) -> tuple[str, str]:
    """Returns the full paths of the profile and its draft, which have been found writable."""
    from profiler._base import rank_environment
    from profiler._outputs.exports import drafts

    if os.path.isdir(pattern) or pattern.endswith("/"):
        raise _UsageError(f"{pattern} is a folder. Name a file, as in DIR/{{rank}}.pstats")
    path = drafts.full_path(rank_environment.own_name(pattern))
    if os.path.exists(script) and drafts.full_path(script) in (path, drafts.full_path(pattern)):
        raise _UsageError(f"{pattern} is the script itself. Give -o another name.")
    if os.path.exists(path) and not os.path.isfile(path):
        raise _UsageError(f"Cannot write to {path}, which is no plain file. Name a file.")
    draft = drafts.draft_beside(path)
    with drafts.explained(path):
        open(draft, "xb").close()
        os.unlink(draft)
        with contextlib.suppress(FileNotFoundError):
            os.stat(path)  # fails for a name that is too long
    return path, draft


def _signature_of(path: str) -> str | None:
    """None if it is no profile, and empty if another program wrote it."""
    with open(path, "rb") as file:
        # How marshal starts a dict whose first key is a tuple of three, in each of its versions.
        if bytes(byte & 0x7F for byte in file.read(3)) not in (b"{(\3", b"{)\3", b"{0", b"{0\n"):
            return None
        file.seek(max(0, os.fstat(file.fileno()).st_size - 100))
        _, start, rest = file.read().decode("latin-1").rpartition(_SIGNATURE)
    return start and start + rest


def _make_way(pattern: str, path: str) -> str:
    """Returns the signature of this launch's profiles."""
    import zlib

    from profiler._base import folder_layout, rank_environment

    family = f"{_SIGNATURE}{zlib.crc32(os.fsencode(os.path.basename(pattern))):08x} "
    signature = family + folder_layout.key()

    def is_earlier(other: str) -> bool:
        theirs = _signature_of(other)
        # Beside app.prof, a file app.1.prof may well be a run of its own.
        is_kin = theirs.startswith(family) if theirs else theirs == "" and "{rank}" in pattern
        return is_kin and theirs != signature

    _earlier.set_aside(path, lambda own: _signature_of(own) is not None)
    ranked = os.path.expanduser(pattern)
    if "{rank}" not in pattern:
        _earlier.set_aside(ranked, is_earlier)
        ranked = ".{rank}".join(os.path.splitext(ranked))
    _earlier.set_others_aside(ranked, rank_environment.rank(), rank_environment.size(), is_earlier)
    return signature


def main(argv: list[str] | None = None) -> None:
    with _perfloom_boot.OwnPackage():
        from profiler import ProfilerError
        from profiler._measure.script_runner import restart

        try:
            pattern, command = _parse(list(sys.argv[1:] if argv is None else argv))
            path, draft = _prepare_output(pattern, command[0])
        except (_UsageError, ProfilerError) as error:
            sys.stderr.write(f"mpiprof: {error}\n")  # in one piece, as ranks share the stream
            sys.exit(2)
        packed = _script.pack(path, draft, path + _earlier.SUFFIX, _make_way(pattern, path))
        restart(command, f"{_script.__name__}:start", packed, native=False)


if __name__ == "__main__":
    main()
