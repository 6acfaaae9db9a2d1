"""What `omni_depth_node` reports of itself."""

import math
import time
from collections import deque
from statistics import median

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node

from uw_omni_depth.depth.estimator import BLIND_CAUSES, BLIND_SHARE, Depth, DepthEstimator
from uw_omni_depth.depth.mounting import SIDEWAYS, MountingCheck
from uw_omni_depth.io.frame import Entry
from uw_omni_depth.nodes.image_input import ImageInput
from uw_omni_depth.nodes.newest_frame import NewestFrame
from uw_omni_depth.nodes.status import IDLE, PERIOD, RECENT, Health, Status

FROZEN_AFTER = 1.5  # seconds
UNLEVELLED = "The scans are not levelled: "


class Diagnostics:
    def __init__(
        self,
        node: Node,
        status: Status,
        images: ImageInput,
        frames: NewestFrame[Entry],
        estimator: DepthEstimator,
    ) -> None:
        self._node, self._status, self._images = node, status, images
        self._frames, self._estimator = frames, estimator
        self._mounting = MountingCheck(estimator.settings.camera)
        self._published = 0
        self._latencies: deque[float] = deque(maxlen=30)
        self._idle, self._blind_share, self._last_blind = False, math.nan, (-math.inf, 0.0)
        self._unscaled = self._unlevelled = ""
        self._picture, self._changed, self._frozen = np.empty(0), math.inf, False
        self._counts = deque([(time.monotonic(), 0, 0)], round(RECENT / PERIOD) + 1)
        status.start("depth", [images], self._report)

    def is_sound(self, depth: Depth, unlevelled: str) -> bool:
        """Takes note of a frame, and says whether the camera is neither blind nor frozen."""
        now, log = time.monotonic(), self._node.get_logger()
        self._idle, self._unscaled, self._unlevelled = False, "", unlevelled
        self._blind_share = depth.blind_share
        if blind := depth.blind_share > BLIND_SHARE:
            self._last_blind = now, depth.blind_share
        # Water and a sensor's noise never give the same picture twice.
        if not np.array_equal(depth.colour, self._picture):
            self._picture, self._changed = depth.colour, now
        self._frozen = now - self._changed > FROZEN_AFTER
        if depth.projection.wraps and self._mounting.newly_sideways(depth.colour):
            log.warning(SIDEWAYS)
        if unlevelled:
            log.warning(UNLEVELLED + unlevelled, throttle_duration_sec=30)
        return not (blind or self._frozen)

    def published(self, arrival: float) -> None:
        self._published += 1
        self._latencies.append(time.monotonic() - arrival)

    def unwanted(self) -> None:
        self._idle = True

    def unscaled(self, cause: str) -> None:
        self._idle, self._unscaled = False, f"Publishing nothing, with {cause}"
        self._node.get_logger().warning(self._unscaled, throttle_duration_sec=10)

    def _health(self, now: float) -> Health:
        if self._idle:
            return DiagnosticStatus.OK, IDLE
        if self._unscaled:
            return DiagnosticStatus.ERROR, self._unscaled
        when, share = self._last_blind
        if now - when < RECENT:  # frames come faster than reports, and none may slip between them
            return DiagnosticStatus.WARN, f"Blind over {share:.0%} of the view: {BLIND_CAUSES}"
        if self._frozen:
            return DiagnosticStatus.WARN, "The camera is frozen: its picture does not change"
        if self._unlevelled:
            return DiagnosticStatus.WARN, UNLEVELLED + self._unlevelled
        return DiagnosticStatus.OK, "Publishing"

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
            "unit": self._estimator.settings.scale.unit,
            "scale_source": self._estimator.settings.scale.source,
            "weights_sha256": self._estimator.weights.sha256,
        }
