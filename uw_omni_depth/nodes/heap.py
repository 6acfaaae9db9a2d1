"""Makes glibc give back the pictures that a burst or an earlier camera left behind."""

import ctypes
import platform

from rclpy.node import Node

from uw_omni_depth.nodes.timers import every

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_ARENA_MAX = -8
TRIM_SECONDS = 5.0


def share_between_threads() -> None:
    """Call before any thread starts: trimming misses the end of a thread's own heap."""
    if GLIBC:
        GLIBC.mallopt(M_ARENA_MAX, 1)


def keep_trimmed(node: Node) -> None:
    if GLIBC:
        every(TRIM_SECONDS, node, lambda: GLIBC.malloc_trim(0))
