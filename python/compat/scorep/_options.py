"""The command line."""

from __future__ import annotations

import marshal
import os
import sys

from scorep._environment import absolute
from scorep._messages import SetupError

USAGE = """\
usage: python -m scorep [options] [--] script.py [args]
       python -m scorep [options] -m module [args]

Runs the script, and writes its profile and its trace into an experiment directory.

  --noinstrumenter, --nopython  record no Python calls until the script enables that
  --instrumenter-type=TYPE      profile, trace, cProfile and cTrace are alike; dummy records nothing
  --instrumenter-file=FILE      run FILE before the script
  --compiler, --nocompiler      record code built with -finstrument-functions (default), or don't
  --mpp=mpi, --mpi              record MPI calls and messages; this needs mpicc
  --thread=MODEL, --user        accepted: threads and user regions are always recorded
  --keep-files                  keep the raw recording, for `perfloom report` and `perfloom export`
  --verbose                     say where the results go
  --help, --version

  SCOREP_EXPERIMENT_DIRECTORY            default: scorep-DATE_TIME_NUMBER
  SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY  rename one that exists (true, default), or stop (false)
  SCOREP_ENABLE_PROFILING                write profile.cubex (default: true)
  SCOREP_ENABLE_TRACING                  write traces.otf2 (default: false)
  SCOREP_FILTERING_FILE                  the regions and files to leave out
  SCOREP_METRIC_PAPI, SCOREP_METRIC_PERF counters to read at each entry and exit"""

_TYPES = ("profile", "trace", "cprofile", "ctrace", "dummy")
_NEVER_RECORDED = ("cuda", "hip", "kokkos", "memory", "openacc", "opencl", "openmp", "pomp")
#: The original takes their values only after an equals sign.
_WITH_VALUES = ("--mpp", "--thread", "--io", "--mutex")
_ALREADY_SO = ("--user", "--io=none", *(f"--no{name}" for name in _NEVER_RECORDED))


def _refuse_separate_value(word: str, rest: list[str]) -> None:
    """It would be taken for the script."""
    if word in _WITH_VALUES and rest and not rest[0].startswith("-"):
        is_script = os.path.isfile(rest[0]) or os.path.isfile(f"{rest[0]}/__main__.py")
        if not is_script and not rest[0].endswith(".py"):
            raise SetupError(f"{word} takes its value after an equals sign. Write {word}={rest[0]}")


class Options:
    def __init__(self, words: list[str] | None = None) -> None:
        """Without `words`, the defaults."""
        self.instruments = True
        self.is_dummy = False
        self.native = True
        self.has_mpi = False
        self.keeps_files = False
        self.is_verbose = False
        self.instrumenter_file = ""
        #: The script's absolute path, and what Python puts first on `sys.path` for it.
        self.script = self.import_folder = ""
        #: Set by the process that owns the measurement, for its children.
        self.filter_file = ""
        #: "help" or "version".
        self.request = ""
        self.ignored: list[str] = []
        self.command: list[str] = []
        if words is not None:
            self._parse(list(words))

    def _parse(self, words: list[str]) -> None:
        while words and words[0].startswith("-") and words[0] not in ("-", "-c", "-m"):
            word = words.pop(0)
            if word == "--":
                break
            _refuse_separate_value(word, words)
            self._take(word, words)
        self.native &= not self.is_dummy
        self.command = words
        if self.request:
            return
        if not words:
            raise SetupError("There is no script. Run: python -m scorep [options] script.py")
        if words[0] not in ("-", "-c", "-m"):
            self.script = absolute(words[0], follows_links=True)
        if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
            is_file = os.path.isfile(self.script)
            self.import_folder = os.path.dirname(self.script) if is_file else self.script or "."

    def _take(self, word: str, rest: list[str]) -> None:
        name, has_value, value = word.partition("=")
        if name in ("--instrumenter-type", "--instrumenter-file") and not has_value and rest:
            value = rest.pop(0)
        if name == "--instrumenter-type":
            if value.strip().lower() not in _TYPES:
                raise SetupError(
                    f"{value!r} is no instrumenter type. Give profile, trace, cProfile, cTrace "
                    "or dummy."
                )
            self.is_dummy = value.strip().lower() == "dummy"
        elif name == "--instrumenter-file":
            self.instrumenter_file = absolute(os.path.expanduser(value))
            if not os.path.isfile(self.instrumenter_file):
                raise SetupError(f"There is no instrumenter file {value!r}. Check its path.")
        elif word in ("--noinstrumenter", "--nopython"):
            self.instruments = False
        elif word in ("--compiler", "--nocompiler"):
            self.native = word == "--compiler"
        elif word in ("--mpp=mpi", "--mpi", "--mpp=none"):
            self.has_mpi = word != "--mpp=none"
        elif word == "--keep-files":
            self.keeps_files = True
        elif name in ("--verbose", "-v"):
            self.is_verbose = value != "0"
        elif word in ("--help", "-h", "--version"):
            self.request = "version" if word == "--version" else "help"
        elif name != "--thread" and word not in (*_ALREADY_SO, *self.ignored):
            self.ignored.append(word)

    def pack(self) -> str:
        """For the environment. The script's arguments stay out, as they may be long or secret."""
        return marshal.dumps(vars(self) | {"command": [], "ignored": []}, 2).hex()

    @classmethod
    def unpack(cls, text: str) -> Options:
        options = cls()
        vars(options).update(marshal.loads(bytes.fromhex(text)))
        return options
