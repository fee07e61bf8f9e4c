"""Builds tests/fixtures/callers.c, whose work under each caller is known, and samples it."""

from pathlib import Path

from helpers import output_of

SOURCE = Path(__file__).parent.parent / "fixtures" / "callers.c"
#: The flags of `record` that sample each page fault, so that the counts are exact. With small copies
#: of the stack, a ring holds over 1,500 samples, however late it is read.
EACH_FAULT = ["--stack-event", "page-faults", "--stack-period", "1", "--stack-size", "2K"]


def build_callers(path, *flags):
    """As a distribution would, unless the flags say otherwise, but with debug information."""
    usual = ["-std=c11", "-D_GNU_SOURCE", "-O2", "-g", "-fomit-frame-pointer", "-fPIE", "-pie"]
    output_of(["cc", *usual, *flags, "-pthread", "-o", path, SOURCE, "-ldl"])
    Path(path).chmod(0o755)
    return str(path)


def line_of(mark):
    """The number of the line that ends with `/* line: MARK */`."""
    lines = SOURCE.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"/* line: {mark} */"))
