"""A node's output topics."""

from collections.abc import Mapping
from typing import Any

from rclpy.node import Node

from uw_omni_depth.nodes.runtime import OUTPUT_QOS, message_class


class Outputs:
    def __init__(self, node: Node, types: Mapping[str, str]) -> None:
        self._publishers = {
            topic: node.create_publisher(message_class(kind), topic, OUTPUT_QOS)
            for topic, kind in types.items()
        }

    def wanted(self) -> dict[str, Any]:
        """The publishers that somebody listens to, by topic."""
        return {t: p for t, p in self._publishers.items() if p.get_subscription_count()}
