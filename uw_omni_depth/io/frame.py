"""One picture of a recording or a topic, not yet decoded."""

from dataclasses import dataclass
from typing import Any

from uw_omni_depth.io.images import Calibration, ImageContent, content_of

SECOND = 10**9
DEFAULT_FRAME_ID = "camera_frame"  # the Insta360 driver's


@dataclass(frozen=True)
class Frame:
    content: ImageContent
    stamp_ns: int
    frame_id: str = DEFAULT_FRAME_ID
    calibration: Calibration | None = None

    @classmethod
    def of(cls, message: Any, calibration: Calibration | None) -> "Frame":
        """From an Image or a CompressedImage, as rclpy or rosbags gives it."""
        header = message.header
        stamp_ns = header.stamp.sec * SECOND + header.stamp.nanosec
        return cls(content_of(message), stamp_ns, header.frame_id, calibration)
