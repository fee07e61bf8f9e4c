"""What to say when a system call of Python's finds a limit. C has the same in base/error.c."""

import errno

_REMEDIES: dict[int | None, str] = {
    errno.EMFILE: "Raise the limit with `ulimit -n`.",
    errno.ENFILE: "Raise the sysctl fs.file-max.",
    errno.EAGAIN: "Raise `ulimit -u`, or the cgroup's pids.max.",
    errno.ENOMEM: "Free some memory, or raise `ulimit -v`.",
    errno.ENOSPC: "Free some space, or give another path.",
    errno.EDQUOT: "Free some space, or give another path.",
}


def remedy(error: Exception, fallback: str) -> str:
    return _REMEDIES.get(getattr(error, "errno", None), fallback)
