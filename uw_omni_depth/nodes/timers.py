"""Timers that tick even while simulated time stands still."""

from collections.abc import Callable

from rclpy.clock import Clock, ClockType
from rclpy.node import Node


def every(seconds: float, node: Node, callback: Callable[[], None]) -> None:
    node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
