"""python -m scorep [options] [--] script.py args"""

from __future__ import annotations

import os
import sys

import _perfloom_boot
import scorep
from scorep._messages import SetupError, say
from scorep._options import USAGE, Options


def _preload_mpi() -> None:
    from profiler import ProfilerError
    from profiler._measure import mpi_interposer

    variables = dict(os.environ)
    try:
        mpi_interposer.preload(variables)
    except ProfilerError as error:
        say(str(error))
        sys.exit(2)
    os.environ.update(item for item in variables.items() if item not in os.environ.items())


def main() -> None:
    try:
        options = Options(sys.argv[1:])
    except SetupError as error:
        say(str(error))
        sys.exit(2)
    if options.request:
        print(USAGE if options.request == "help" else f"scorep {scorep.__version__}")
        return
    if options.ignored:
        say(
            f"perfloom can't honour {', '.join(options.ignored)}. The script is measured without "
            "that. `python -m scorep --help` lists the options."
        )
    with _perfloom_boot.OwnPackage():
        from profiler._measure.script_runner import restart

        if options.has_mpi:
            _preload_mpi()
        restart(options.command, "scorep._measurement:start", options.pack(), native=options.native)


if __name__ == "__main__":
    main()
