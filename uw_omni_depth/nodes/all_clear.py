"""`depth/ok`: whether the depth that is going out can be acted on."""

import math
import time

from rclpy.node import Node
from std_msgs.msg import Bool

from uw_omni_depth.nodes.runtime import OUTPUT_QOS
from uw_omni_depth.nodes.timers import every

PERIOD, GOOD_FOR = 0.1, 1.0  # seconds


class AllClear:
    """It lapses unless it is renewed, so a hang anywhere on a frame's way makes it false."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(Bool, "depth/ok", OUTPUT_QOS)
        self._until = -math.inf
        every(PERIOD, node, self._publish)

    @property
    def wanted(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def renew(self, arrival: float) -> None:
        """For a good frame, which came at this monotonic time."""
        self._until = arrival + GOOD_FOR

    def withdraw(self) -> None:
        was_given, self._until = self._until > -math.inf, -math.inf
        if was_given:
            self._publish()

    def _publish(self) -> None:
        self._publisher.publish(Bool(data=time.monotonic() < self._until))
