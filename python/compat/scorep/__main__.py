"""python -m scorep [options] [--] script.py args"""

from __future__ import annotations

import sys

import _perfloom_boot
import scorep
from scorep._messages import SetupError, say
from scorep._options import USAGE, Options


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
        from profiler._runner import restart

        restart(options.command, "scorep._measurement:start", options.pack(), native=options.native)


if __name__ == "__main__":
    main()
