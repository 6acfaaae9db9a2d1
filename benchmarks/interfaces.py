"""Times the product as users call it: the Python API, the command line and the node over DDS.

python -m benchmarks.interfaces
"""

import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import rclpy

from benchmarks.inputs import CAMERA_HZ, H264_TOPIC, driver_second, panorama
from benchmarks.programs import keep_dds_local, megabytes, start_node, time_command
from benchmarks.timing import milliseconds
from test.recordings import write_bag
from test.scenes import dual_fisheye
from uw_omni_depth.depth.estimator import DepthEstimator
from uw_omni_depth.io.frame import SECOND, Frame
from uw_omni_depth.io.images import CompressedImage, MessageContent, RawImage
from uw_omni_depth.io.messages import OUTPUTS
from uw_omni_depth.io.pictures import jpeg_bytes
from uw_omni_depth.nodes.runtime import MESSAGES, OUTPUT_QOS, message_class, queue_length
from uw_omni_depth.report.preview import preview

WIDTHS = (1920, 3840)
FOLDER_PICTURES = 100
BAG_SECONDS = (5, 50)
SECONDS, PATIENCE = 10, 120


def time_api() -> None:
    estimator = DepthEstimator()
    stages: dict[str, Any] = {}
    for width in WIDTHS:
        picture = panorama(width)
        jpeg = Frame(CompressedImage("jpeg", jpeg_bytes(picture)), 0)
        stages[f"decode a JPEG {width} wide"] = partial(estimator.tracker(), jpeg)
        stages[f"depth of a panorama {width} wide"] = partial(estimator, picture)
        fisheye = dual_fisheye(picture, width // 2)
        stages[f"depth of a dual fisheye {width} wide"] = partial(estimator, fisheye)
    depth = estimator(picture)
    stages |= {"cloud": depth.points, "preview": lambda: jpeg_bytes(preview(depth))}
    for name, value in milliseconds(stages, 8).items():
        print(f"API, {name}: {value:.1f} ms")


def time_command_line(scratch: Path) -> None:
    def time_run(label: str, source: Path) -> None:
        seconds, peak = time_command("run", source, "-o", scratch / "out")
        shutil.rmtree(scratch / "out")
        print(f"run, {label}: {seconds:.1f} s, {peak:.0f} MB")

    print(f"--help: {time_command('--help')[0]:.2f} s")
    jpeg = jpeg_bytes(panorama(WIDTHS[-1]))
    for number in range(FOLDER_PICTURES):
        (scratch / f"{number}.jpg").write_bytes(jpeg)
    time_run(f"one JPEG {WIDTHS[-1]} wide", scratch / "0.jpg")
    time_run(f"{FOLDER_PICTURES} JPEGs {WIDTHS[-1]} wide", scratch)
    for seconds in BAG_SECONDS:
        topics = {f"/{H264_TOPIC}": driver_second(WIDTHS[0]) * seconds}
        bag = write_bag(scratch / f"bag{seconds}", topics, step_ns=SECOND // CAMERA_HZ)
        time_run(f"bag to bag, {seconds * CAMERA_HZ} H.264 frames {WIDTHS[0]} wide", bag)


def time_node(label: str, contents: Sequence[MessageContent]) -> None:
    """With depth and cloud subscribed. This process plays the camera, on the same cores."""
    namespace = f"/benchmark_{os.getpid()}_{time.monotonic_ns()}"
    node = rclpy.create_node("camera", namespace=namespace)
    latencies: list[float] = []

    def on_cloud(message: Any) -> None:
        stamp = message.header.stamp
        latencies.append((time.monotonic_ns() - stamp.sec * SECOND - stamp.nanosec) / 1e6)

    for topic, callback in (("depth/image", lambda _: None), ("depth/points", on_cloud)):
        node.create_subscription(message_class(OUTPUTS[topic]), topic, callback, OUTPUT_QOS)
    kind = contents[0].message_type
    camera = node.create_publisher(message_class(kind), "image", queue_length(kind))
    stream = cycle([MESSAGES.image(content, Frame(content, 0)) for content in contents])

    def expose() -> None:
        message = next(stream)
        message.header = MESSAGES.header(Frame(contents[0], time.monotonic_ns()))
        camera.publish(message)

    node.create_timer(1 / CAMERA_HZ, expose)
    started = time.monotonic()
    process = start_node("omni_depth_node", namespace, "image")
    try:
        while not latencies and time.monotonic() < started + PATIENCE:
            rclpy.spin_once(node, timeout_sec=0.1)
        first = time.monotonic()
        latencies.clear()
        while time.monotonic() < first + SECONDS:
            rclpy.spin_once(node, timeout_sec=0.1)
        memory = megabytes(process.pid)
    finally:
        process.terminate()
        process.wait()
        node.destroy_node()
    print(
        f"node, {label} at {CAMERA_HZ} Hz: {len(latencies) / SECONDS:.1f} Hz out, "
        f"{median(latencies):.0f} ms from picture to cloud, "
        f"first depth after {first - started:.1f} s, {memory:.0f} MB"
    )


def main() -> None:
    keep_dds_local()
    time_api()
    with tempfile.TemporaryDirectory() as scratch:
        time_command_line(Path(scratch))
    rclpy.init()
    for width in WIDTHS:
        picture = panorama(width)
        time_node(f"rgb8 {width} wide", [RawImage.of(picture, "rgb8")])
        time_node(f"JPEG {width} wide", [CompressedImage("jpeg", jpeg_bytes(picture))])
        time_node(f"H.264 dual fisheye {width} wide", driver_second(width))
    rclpy.shutdown()


if __name__ == "__main__":
    main()
