"""Makes glibc give back the pictures that a burst or an earlier camera left behind."""

import ctypes
import platform

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_ARENA_MAX = -8
TRIM_SECONDS = 5.0


def share_between_threads() -> None:
    """Call before any thread starts: trimming misses the end of a thread's own heap."""
    if GLIBC:
        GLIBC.mallopt(M_ARENA_MAX, 1)


def keep_trimmed(node: Node) -> None:
    if GLIBC:
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        node.create_timer(TRIM_SECONDS, lambda: GLIBC.malloc_trim(0), clock=steady)
