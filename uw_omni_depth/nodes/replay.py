"""`replay_node`: publishes a bag, a video or a folder on `image`, at the recorded pace."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from heapq import merge
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from uw_omni_depth.errors import CutOff, InputError
from uw_omni_depth.io.frame import SECOND, Frame, Recording
from uw_omni_depth.io.images import ImageContent, MessageContent, RawImage, camera_info_topic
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


class Outlet:
    """One recording, and the topic on which it is published."""

    def __init__(self, node: Node, topic: str, recording: Recording) -> None:
        self._node, self._recording = node, recording
        self._messages = Messages(message_class, byte_array)
        with suppress(CutOff):
            for entry in recording.read(0):
                if isinstance(first := entry.frame, Frame):
                    kind = _as_message(first.content).message_type
                    self.images = node.create_publisher(
                        message_class(kind), topic, queue_length(kind)
                    )
                    infos = camera_info_topic(self.images.topic_name)
                    self._infos = first.calibration and node.create_publisher(
                        CameraInfo, infos, OUTPUT_QOS
                    )
                    return
        raise InputError(f"no frame of {recording.files[0]} could be read")

    def frames(self) -> "Iterator[tuple[int, Outlet, Frame]]":
        """Each readable one as it is stored, with its time."""
        log = self._node.get_logger()
        try:
            for entry in self._recording.read(0):
                if isinstance(entry.frame, InputError):
                    log.warning(f"Skipped {entry.name}: {entry.frame}", throttle_duration_sec=5)
                else:
                    yield (
                        entry.time_ns,
                        self,
                        replace(entry.frame, content=_as_message(entry.frame.content)),
                    )
        except CutOff as damage:
            log.warning(f"Read up to the damage: {damage}")

    def publish(self, frame: Frame) -> None:
        if self._recording.kind != "bag":  # files have no clock of their own
            frame = replace(frame, stamp_ns=self._node.get_clock().now().nanoseconds)
        if self._infos and (lens := frame.calibration):
            p = np.pad(np.reshape(lens.k, (3, 3)), ((0, 0), (0, 1))).ravel()
            self._infos.publish(CameraInfo(header=self._messages.header(frame), p=p, **vars(lens)))
        self.images.publish(self._messages.image(_as_message(frame.content), frame))


def replay(node: Node, settings: ReplaySettings, lifetime: Lifetime) -> None:
    if not settings.source:
        raise InputError("wrong parameter: source must name a bag, a video, a folder or a picture")
    source = Path(settings.source).expanduser()
    topics = {"image": settings.topic}
    if settings.second_topic:
        topics["second/image"] = settings.second_topic
    outlets = [
        Outlet(node, ours, open_recording(source, its, settings.rate))
        for ours, its in topics.items()
    ]
    for outlet in outlets if settings.wait_for_subscriber else ():
        _wait_for_subscriber(node, outlet.images, lifetime)
    started = None
    for seconds, outlet, frame in _timeline(outlets, settings):
        started = started or time.monotonic()
        _sleep_until(started + seconds, lifetime)
        if not lifetime.running:
            return
        outlet.publish(frame)
    for outlet in outlets:
        outlet.images.wait_for_all_acked(Duration(seconds=3))
    node.get_logger().info(f"Finished {source}")


def _as_message(content: ImageContent) -> MessageContent:
    if isinstance(content, MessageContent):
        return content
    return RawImage.of(content.decode(ENOUGH_OF_A_VIDEO), "rgb8")


def _timeline(
    outlets: list[Outlet], settings: ReplaySettings
) -> Iterator[tuple[float, Outlet, Frame]]:
    """Each frame, with the seconds from the start at which it is due."""
    due = 0.0
    while True:
        previous_ns, gap = None, 1 / settings.rate
        for time_ns, outlet, frame in merge(*(o.frames() for o in outlets), key=itemgetter(0)):
            if previous_ns is not None:
                gap = max(time_ns - previous_ns, 0) / SECOND
                due += gap / settings.speed
            previous_ns = time_ns
            yield due, outlet, frame
        if not settings.loop or previous_ns is None:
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
