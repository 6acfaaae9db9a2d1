"""The output topics and their messages, built once for rclpy and for bags alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from uw_omni_depth.depth.estimator import Depth
from uw_omni_depth.geometry.cloud import Points
from uw_omni_depth.io.frame import SECOND, Frame
from uw_omni_depth.io.images import (
    COMPRESSED_IMAGE,
    IMAGE,
    CompressedImage,
    MessageContent,
    RawImage,
)
from uw_omni_depth.io.pictures import jpeg_bytes
from uw_omni_depth.report.preview import points_over, preview
from uw_omni_depth.settings import Settings
from uw_omni_depth.stereo.sparse_truth import SparseTruth

POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
FLOAT32 = 7  # of sensor_msgs/PointField
OUTPUTS = {
    "depth/image": IMAGE,
    "depth/points": POINT_CLOUD,
    "depth/color": IMAGE,
    "depth/confidence": IMAGE,
    "depth/preview/compressed": COMPRESSED_IMAGE,
}
SPARSE_OUTPUTS = {
    "sparse/points": POINT_CLOUD,
    "sparse/depth": IMAGE,
    "sparse/depth_normalized": IMAGE,
    "sparse/color": IMAGE,
    "sparse/preview/compressed": COMPRESSED_IMAGE,
}
JPEG = "rgb8; jpeg compressed bgr8"


@dataclass(frozen=True)
class Messages:
    """Builds messages with one library's classes."""

    kind: Callable[[str], Any]  # the class for a name such as "std_msgs/msg/Header"
    data: Callable[[memoryview], Any]  # what that library wants in a uint8[] field

    def output(self, topic: str, depth: Depth, frame: Frame, settings: Settings) -> Any:
        """The message for one of `OUTPUTS`, with the header of the frame that it came from."""
        frame = replace(frame, frame_id=settings.camera.frame_id or frame.frame_id)
        match topic:
            case "depth/image":
                return self.image(RawImage.of(depth.range, "32FC1"), frame)
            case "depth/points":
                return self.cloud(depth.points(settings.cloud), frame)
            case "depth/color":
                return self.image(RawImage.of(depth.colour, "rgb8"), frame)
            case "depth/confidence":
                return self.image(RawImage.of(depth.confidence, "32FC1"), frame)
            case "depth/preview/compressed":
                return self.image(CompressedImage(JPEG, jpeg_bytes(preview(depth))), frame)
        raise KeyError(topic)

    def sparse(self, topic: str, truth: SparseTruth, frame: Frame, settings: Settings) -> Any:
        """The message for one of `SPARSE_OUTPUTS`, with the left frame's header."""
        frame = replace(frame, frame_id=settings.camera.frame_id or frame.frame_id)
        match topic:
            case "sparse/points":
                return self.cloud(truth.points(), frame)
            case "sparse/depth":
                return self.image(RawImage.of(truth.range_map(), "32FC1"), frame)
            case "sparse/depth_normalized":
                return self.image(RawImage.of(truth.normalized_map(), "mono8"), frame)
            case "sparse/color":
                return self.image(RawImage.of(truth.picture, "rgb8"), frame)
            case "sparse/preview/compressed":
                picture = points_over(truth.picture, truth.pixels(), truth.range)
                return self.image(CompressedImage(JPEG, jpeg_bytes(picture)), frame)
        raise KeyError(topic)

    def header(self, frame: Frame) -> Any:
        sec, nanosec = divmod(frame.stamp_ns, SECOND)
        stamp = self.kind("builtin_interfaces/msg/Time")(sec=sec, nanosec=nanosec)
        return self.kind("std_msgs/msg/Header")(stamp=stamp, frame_id=frame.frame_id)

    def image(self, content: MessageContent, frame: Frame) -> Any:
        fields = vars(content) | {"data": self.data(memoryview(content.data).cast("B"))}
        return self.kind(content.message_type)(header=self.header(frame), **fields)

    def cloud(self, points: Points, frame: Frame) -> Any:
        field = self.kind("sensor_msgs/msg/PointField")
        return self.kind(POINT_CLOUD)(
            header=self.header(frame),
            height=1,
            width=len(points),
            fields=[
                field(name=name, offset=4 * index, datatype=FLOAT32, count=1)
                for index, name in enumerate(
                    ("x", "y", "z", "rgb", "sigma")[: points.itemsize // 4]
                )
            ],
            is_bigendian=False,
            point_step=points.itemsize,
            row_step=points.nbytes,
            data=self.data(points.view("u1").data),
            is_dense=True,
        )
