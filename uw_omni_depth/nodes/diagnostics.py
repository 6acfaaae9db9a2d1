"""Tells the operator how the depth node is doing, on /diagnostics and in the log."""

import time
from collections import deque
from statistics import median
from threading import Lock

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from uw_omni_depth.depth.estimator import Depth, DepthEstimator
from uw_omni_depth.depth.mounting import SIDEWAYS, MountingCheck
from uw_omni_depth.io.images import COMPRESSED_IMAGE, IMAGE
from uw_omni_depth.nodes.image_input import ImageInput
from uw_omni_depth.nodes.newest_frame import NewestFrame

PERIOD = 0.5  # seconds, as are the next three
RATE_WINDOW = 2.0
STALE_AFTER = 1.25
THROTTLE = 5.0
MOST_CAUSES = 5  # logged in one throttle period
MOSTLY = 0.5


class Diagnostics:
    def __init__(
        self, node: Node, images: ImageInput, frames: NewestFrame, estimator: DepthEstimator
    ) -> None:
        self._node, self._images, self._frames, self._estimator = node, images, frames, estimator
        self._mounting = MountingCheck(estimator.settings.camera)
        self._skipping = Lock()  # the decoder skips frames too, on its own thread
        self._published = self._skipped = 0
        self._latencies: deque[float] = deque(maxlen=30)
        self._unknown_share = 0.0
        self._listened_to = True
        self._last_skip = (-THROTTLE, "")
        self._logged: dict[str, float] = {}
        self._started = time.monotonic()
        self._counts = deque([(self._started, 0, 0)], round(RATE_WINDOW / PERIOD) + 1)
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        node.create_timer(PERIOD, self._publish, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def published(self, arrival: float, depth: Depth) -> None:
        self._published += 1
        self._latencies.append(time.monotonic() - arrival)
        self._unknown_share, self._listened_to = float(np.isnan(depth.range).mean()), True
        if depth.projection.wraps and self._mounting.newly_sideways(depth.colour):
            self._node.get_logger().warning(SIDEWAYS)

    def unwanted(self) -> None:
        self._unknown_share, self._listened_to = 0.0, False

    def skipped(self, cause: str) -> None:
        now = time.monotonic()
        with self._skipping:
            self._skipped += 1
            self._last_skip = now, cause
            self._logged = {said: at for said, at in self._logged.items() if now - at < THROTTLE}
            if cause not in self._logged and len(self._logged) < MOST_CAUSES:
                self._logged[cause] = now
                self._node.get_logger().warning(f"Skipped a frame: {cause}")

    def _publish(self) -> None:
        now = time.monotonic()
        self._counts.append((now, self._images.received, self._published))
        then, received, published = self._counts[0]
        latencies = self._latencies.copy()
        values = {
            "input_hz": f"{(self._images.received - received) / (now - then):.1f}",
            "output_hz": f"{(self._published - published) / (now - then):.1f}",
            "latency_ms": f"{1000 * median(latencies):.1f}" if latencies else "nan",
            "frames_received": self._images.received,
            "frames_published": self._published,
            "frames_dropped": self._frames.dropped,
            "frames_skipped": self._skipped,
            "device": self._estimator.engine.description,
            "unit": self._estimator.settings.scale.source,
            "weights_sha256": self._estimator.weights.sha256,
        }
        level, text = self._health(now)
        status = DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: depth",
            message=text,
            hardware_id=self._images.topic,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _health(self, now: float) -> tuple[bytes, str]:
        arrival = self._images.last_arrival
        if arrival is None or now - arrival > STALE_AFTER:
            ours = " or ".join(self._images.topics)
            text = f"No frames on {ours}. Image topics: {self._image_topics()}"
            if now - (arrival or self._started) > THROTTLE:
                self._node.get_logger().warning(text, throttle_duration_sec=30)
            return DiagnosticStatus.STALE, text
        skipped_at, cause = self._last_skip
        if now - skipped_at < RATE_WINDOW:
            return DiagnosticStatus.WARN, f"Skipping frames: {cause}"
        if self._unknown_share > MOSTLY:
            return (
                DiagnosticStatus.WARN,
                "Mostly unknown: the picture is black, burnt out, blank or noise",
            )
        return DiagnosticStatus.OK, "Publishing" if self._listened_to else "Idle: nobody listens"

    def _image_topics(self) -> str:
        node = self._node
        topics = [
            topic
            for topic, types in node.get_topic_names_and_types()
            if {IMAGE, COMPRESSED_IMAGE} & set(types)
            and any(
                p.node_name != node.get_name() for p in node.get_publishers_info_by_topic(topic)
            )
        ]
        return ", ".join(topics) or "none"
