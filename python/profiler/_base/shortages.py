"""What to say when a system call of Python's finds a limit."""

import errno

from profiler import _native


def remedy(error: Exception, fallback: str) -> str:
    code = getattr(error, "errno", None) or 0
    # As in C, the advice for a full disk is the caller's: it depends on what is being written.
    if code in (errno.ENOSPC, errno.EDQUOT):
        return "Free some space, or give another path."
    return _native.remedy(code, fallback)
