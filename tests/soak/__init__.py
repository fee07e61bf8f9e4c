"""Stress tests: a short form by default, and the whole with --long. They build on tests/python."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "python/support"))
