"""Tunes malloc for a command that reads one large recording after another."""

import ctypes

_M_MMAP_THRESHOLD = -3
_LARGE_BYTES = 1 << 20


def unmap_large_blocks() -> None:
    """Gives each large block pages of its own, which go back to the kernel when it is freed.

    Left alone, glibc stops doing so once it has freed one, and its heap then fills with holes.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
