"""Tunes glibc's heap for a stream of pictures."""

import ctypes
import platform

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
LARGEST_BLOCK, MOST_SPARE = 32 << 20, 96 << 20  # bytes


def keep_for_the_next_frame() -> None:
    """Call before any thread starts. Memory fresh from the kernel costs a fault for every page."""
    if GLIBC:
        GLIBC.mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK)
        GLIBC.mallopt(M_TRIM_THRESHOLD, MOST_SPARE)
        GLIBC.mallopt(M_ARENA_MAX, 1)  # trimming misses the end of a thread's own heap


def trim() -> None:
    """Gives back the pictures that a burst or an earlier camera left behind."""
    if GLIBC:
        GLIBC.malloc_trim(0)
