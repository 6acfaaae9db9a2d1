"""Subscribes to an image topic in the form that its publisher offers; keeps the newest frame."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Condition
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from uw_omni_depth.io.frame import Frame
from uw_omni_depth.io.images import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    Calibration,
    camera_info_topic,
)
from uw_omni_depth.nodes.runtime import message_class

DISCOVERY_SECONDS = 0.1
QUEUE = 5  # deep enough that frames are dropped here, where they are counted, and not in DDS


@dataclass(frozen=True)
class Offer:
    topic: str
    message_type: str
    reliability: ReliabilityPolicy
    durability: DurabilityPolicy


class Follower:
    """A subscription that follows its publishers' type and QoS, which fixed ones silently miss."""

    def __init__(
        self, node: Node, topics: list[str], types: list[str], callback: Callable[[Any], None]
    ) -> None:
        self._node, self._topics, self._types, self._callback = node, topics, types, callback
        self._subscription: Any = None
        self.offer: Offer | None = None

    def follow(self) -> bool:
        """Whether it had to subscribe anew."""
        offer = self._find_offer()
        if offer is None or offer == self.offer:
            return False
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        qos = QoSProfile(depth=QUEUE, reliability=offer.reliability, durability=offer.durability)
        kind = message_class(offer.message_type)
        self._subscription = self._node.create_subscription(kind, offer.topic, self._callback, qos)
        self.offer = offer
        return True

    def _find_offer(self) -> Offer | None:
        for topic in self._topics:
            publishers = self._node.get_publishers_info_by_topic(topic)
            for message_type in self._types:
                if offered := [p.qos_profile for p in publishers if p.topic_type == message_type]:
                    # Best effort loses most large frames, but is all that some publishers match.
                    reliable = all(q.reliability == ReliabilityPolicy.RELIABLE for q in offered)
                    latched = all(q.durability == DurabilityPolicy.TRANSIENT_LOCAL for q in offered)
                    return Offer(
                        topic,
                        message_type,
                        ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
                        DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
                    )
        return None


class ImageInput:
    def __init__(self, node: Node, name: str) -> None:
        self._node = node
        self.topic: str = node.resolve_topic_name(name)
        self.received = self.dropped = 0
        self.last_arrival: float | None = None  # on the monotonic clock
        self._newest: tuple[Frame, float] | None = None
        self._arrived = Condition()
        self._calibration: Calibration | None = None
        topics = [self.topic, f"{self.topic}/compressed"]
        self.images = Follower(node, topics, [IMAGE, COMPRESSED_IMAGE], self._on_image)
        self._infos = Follower(node, [camera_info_topic(self.topic)], [CAMERA_INFO], self._on_info)
        # A steady clock ticks even while simulated time stands still.
        node.create_timer(
            DISCOVERY_SECONDS, self._follow, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    def take(self, timeout: float) -> tuple[Frame, float] | None:
        """The newest frame not yet taken, and when it arrived."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest, timeout)
            newest, self._newest = self._newest, None
        return newest

    def _follow(self) -> None:
        self._infos.follow()
        if self.images.follow() and (offer := self.images.offer):
            how = f"{offer.message_type}, {offer.reliability.name.lower()}"
            self._node.get_logger().info(f"Listening to {offer.topic} ({how})")

    def _on_info(self, message: Any) -> None:
        self._calibration = Calibration.of(message)

    def _on_image(self, message: Any) -> None:
        with self._arrived:
            self.received += 1
            self.dropped += self._newest is not None
            self.last_arrival = time.monotonic()
            self._newest = Frame.of(message, self._calibration), self.last_arrival
            self._arrived.notify()
