"""What `omni_depth_node` reports of itself."""

import math
import time
from collections import deque
from statistics import median

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node

from uw_omni_depth.depth.estimator import BLIND_CAUSES, BLIND_SHARE, Depth, DepthEstimator
from uw_omni_depth.depth.mounting import SIDEWAYS, MountingCheck
from uw_omni_depth.nodes.image_input import ImageInput
from uw_omni_depth.nodes.newest_frame import NewestFrame
from uw_omni_depth.nodes.status import IDLE, PERIOD, RECENT, Health, Status


class Diagnostics:
    def __init__(
        self,
        node: Node,
        status: Status,
        images: ImageInput,
        frames: NewestFrame,
        estimator: DepthEstimator,
    ) -> None:
        self._node, self._status, self._images = node, status, images
        self._frames, self._estimator = frames, estimator
        self._mounting = MountingCheck(estimator.settings.camera)
        self._published = 0
        self._latencies: deque[float] = deque(maxlen=30)
        self._idle, self._blind_share, self._last_blind = False, math.nan, (-math.inf, 0.0)
        self._counts = deque([(time.monotonic(), 0, 0)], round(RECENT / PERIOD) + 1)
        status.start("depth", [images], self._report)

    def published(self, arrival: float, depth: Depth) -> None:
        self._published += 1
        self._idle = False
        self._latencies.append(time.monotonic() - arrival)
        self._blind_share = depth.blind_share
        if depth.blind_share > BLIND_SHARE:
            self._last_blind = time.monotonic(), depth.blind_share
        if depth.projection.wraps and self._mounting.newly_sideways(depth.colour):
            self._node.get_logger().warning(SIDEWAYS)

    def unwanted(self) -> None:
        self._idle = True

    def _health(self, now: float) -> Health:
        when, share = self._last_blind
        if now - when < RECENT:  # frames come faster than reports, and none may slip between them
            return DiagnosticStatus.WARN, f"Blind over {share:.0%} of the view: {BLIND_CAUSES}"
        return DiagnosticStatus.OK, IDLE if self._idle else "Publishing"

    def _report(self) -> tuple[Health, dict[str, object]]:
        now = time.monotonic()
        self._counts.append((now, self._images.received, self._published))
        then, received, published = self._counts[0]
        latencies = self._latencies.copy()
        return self._health(now), {
            "input_hz": f"{(self._images.received - received) / (now - then):.1f}",
            "output_hz": f"{(self._published - published) / (now - then):.1f}",
            "latency_ms": f"{1000 * median(latencies):.1f}" if latencies else "nan",
            "frames_received": self._images.received,
            "frames_published": self._published,
            "frames_dropped": self._frames.dropped,
            "frames_skipped": self._status.skips,
            "blind_share": f"{self._blind_share:.2f}",
            "device": self._estimator.engine.description,
            "unit": self._estimator.settings.scale.source,
            "weights_sha256": self._estimator.weights.sha256,
        }
