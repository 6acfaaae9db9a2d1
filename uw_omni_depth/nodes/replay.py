"""`replay_node`: publishes a bag, a video or a folder on `image`, at the recorded pace."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from uw_omni_depth.errors import CutOff, InputError
from uw_omni_depth.io.frame import SECOND, Frame, Recording
from uw_omni_depth.io.images import MessageContent, RawImage, camera_info_topic
from uw_omni_depth.io.messages import Messages
from uw_omni_depth.io.sources import open_recording
from uw_omni_depth.nodes.runtime import (
    OUTPUT_QOS,
    POLL_SECONDS,
    Lifetime,
    byte_array,
    message_class,
    queue_length,
    run_node,
)
from uw_omni_depth.settings import ReplaySettings

MATCHING_SECONDS = 0.3  # a subscriber learns of us a little after we learn of it
ENOUGH_OF_A_VIDEO = (1920, 960)  # a 5.7K frame would be 50 MB in DDS


def main() -> int:
    return run_node("replay_node", ReplaySettings, replay)


def replay(node: Node, settings: ReplaySettings, lifetime: Lifetime) -> None:
    if not settings.source:
        raise InputError("wrong parameter: source must name a bag, a video, a folder or a picture")
    source = Path(settings.source).expanduser()
    recording = open_recording(source, settings.topic, settings.rate)
    messages = Messages(message_class, byte_array)
    images: Any = None
    infos: Any = None
    started = 0.0
    for seconds, frame in _timeline(node, recording, settings):
        content = frame.content
        if not isinstance(content, MessageContent):
            content = RawImage.of(content.decode(ENOUGH_OF_A_VIDEO), "rgb8")
        if images is None:
            kind = content.message_type
            images = node.create_publisher(message_class(kind), "image", queue_length(kind))
            if frame.calibration:
                infos = node.create_publisher(
                    CameraInfo, camera_info_topic(images.topic_name), OUTPUT_QOS
                )
            if settings.wait_for_subscriber:
                _wait_for_subscriber(node, images, lifetime)
            started = time.monotonic()
        _sleep_until(started + seconds, lifetime)
        if not lifetime.running:
            return
        if recording.kind != "bag":  # files have no clock of their own
            frame = replace(frame, stamp_ns=node.get_clock().now().nanoseconds)
        if infos and frame.calibration:
            p = np.pad(np.reshape(frame.calibration.k, (3, 3)), ((0, 0), (0, 1))).ravel()
            infos.publish(CameraInfo(header=messages.header(frame), p=p, **vars(frame.calibration)))
        images.publish(messages.image(content, frame))
    images.wait_for_all_acked(Duration(seconds=3))
    node.get_logger().info(f"Finished {source}")


def _timeline(
    node: Node, recording: Recording, settings: ReplaySettings
) -> Iterator[tuple[float, Frame]]:
    """Each readable frame as it is stored, with the seconds from the start at which it is due."""
    due = 0.0
    while True:
        previous_ns, gap = None, 1 / settings.rate
        try:
            for entry in recording.read(0):
                if isinstance(entry.frame, InputError):
                    node.get_logger().warning(
                        f"Skipped {entry.name}: {entry.frame}", throttle_duration_sec=5
                    )
                    continue
                if previous_ns is not None:
                    gap = max(entry.time_ns - previous_ns, 0) / SECOND
                    due += gap / settings.speed
                previous_ns = entry.time_ns
                yield due, entry.frame
        except CutOff as damage:
            node.get_logger().warning(f"Read up to the damage: {damage}")
        if previous_ns is None:
            raise InputError(f"no frame of {settings.source} could be read")
        if not settings.loop:
            return
        due += gap / settings.speed


def _wait_for_subscriber(node: Node, publisher: Any, lifetime: Lifetime) -> None:
    node.get_logger().info(f"Waiting for a subscriber to {publisher.topic_name}")
    while lifetime.running and not publisher.get_subscription_count():
        time.sleep(POLL_SECONDS)
    _sleep_until(time.monotonic() + MATCHING_SECONDS, lifetime)


def _sleep_until(moment: float, lifetime: Lifetime) -> None:
    while lifetime.running and (left := moment - time.monotonic()) > 0:
        time.sleep(min(left, POLL_SECONDS))
