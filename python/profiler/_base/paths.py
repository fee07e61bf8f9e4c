"""Where the package lies, with the programs and libraries that are built into it."""

import os

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def inside(name: str) -> str:
    return os.path.join(PACKAGE, name)
