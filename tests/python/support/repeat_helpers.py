"""Commands that do something else in each run."""

import shlex


def in_turn(*commands):
    """Runs the first command the first time, and so on. It counts in the file "turn"."""
    cases = "".join(f"{n}) exec {shlex.join(command)};; " for n, command in enumerate(commands))
    count = "n=0; [ ! -e turn ] || read n <turn; echo $((n + 1)) >turn"
    return ["sh", "-c", f"{count}; case $n in {cases}esac; exit 99"]
