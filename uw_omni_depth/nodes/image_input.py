"""Finds the camera's topic, and passes on its messages."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from uw_omni_depth.io.frame import Entry, Frame
from uw_omni_depth.io.images import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    Calibration,
    camera_info_topic,
)
from uw_omni_depth.nodes.follower import DISCOVERY_SECONDS, Follower, resolved
from uw_omni_depth.nodes.timers import every

FALL_BACK_AFTER = 2.0  # seconds; a publisher that was killed stays listed for twenty


class ImageInput:
    def __init__(
        self, node: Node, name: str, fallback: str, deliver: Callable[[Entry], None]
    ) -> None:
        self._node, self._deliver = node, deliver
        self.topics: list[str] = [node.resolve_topic_name(name)]
        self.received = 0
        self.last_arrival: float | None = None  # on the monotonic clock
        self._first_choice_heard = 0.0
        self._calibration: Calibration | None = None
        topic, kinds = self.topics[0], [IMAGE, COMPRESSED_IMAGE]
        self._first_choice = Follower(node, [topic, f"{topic}/compressed"], kinds, self._on_first)
        self._infos = Follower(node, [camera_info_topic(topic)], [CAMERA_INFO], self._on_info)
        spares = []
        if fallback:
            name = resolved(node, fallback, "fallback_image")
            # The driver's compressed topic is its source, and far lighter than the decoded one.
            spares = [f"{name}/compressed", name]
            self.topics.append(spares[0])
        self._fallback = Follower(node, spares, kinds, self._on_fallback)
        every(DISCOVERY_SECONDS, node, self._follow)

    @property
    def topic(self) -> str:
        """The one in use."""
        offer = self._fallback.offer or self._first_choice.offer
        return offer.topic if offer else self.topics[0]

    def _follow(self) -> None:
        self._infos.follow()
        if self._subscribe(self._first_choice):
            self._first_choice_heard = time.monotonic()
        if self._first_choice_is_silent():
            self._subscribe(self._fallback)
        else:
            self._fallback.stop()

    def _first_choice_is_silent(self) -> bool:
        return time.monotonic() - self._first_choice_heard > FALL_BACK_AFTER

    def _subscribe(self, follower: Follower) -> bool:
        if (anew := follower.follow()) and (offer := follower.offer):
            how = f"{offer.message_type}, {offer.reliability.name.lower()}"
            self._node.get_logger().info(f"Listening to {offer.topic} ({how})")
        return anew

    def _on_info(self, _: str, message: Any) -> None:
        self._calibration = Calibration.of(message, self.topics[0])

    def _on_first(self, topic: str, message: Any) -> None:
        self._first_choice_heard = time.monotonic()
        self._pass_on(Frame.of(message, topic, self._calibration))

    def _on_fallback(self, topic: str, message: Any) -> None:
        if self._first_choice_is_silent():
            self._pass_on(Frame.of(message, topic, None))

    def _pass_on(self, frame: Frame) -> None:
        self.received += 1
        self.last_arrival = time.monotonic()
        self._deliver(Entry(str(frame.stamp_ns), time.monotonic_ns(), frame))
