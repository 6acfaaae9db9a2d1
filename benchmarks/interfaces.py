"""Times the product as users call it: the Python API, the command line and the node over DDS.

python -m benchmarks.interfaces
"""

import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np
import rclpy

from benchmarks.inputs import CAMERA_HZ, H264_TOPIC, driver_second, panorama, panoramas
from benchmarks.programs import keep_dds_local, megabytes, start_node, time_command
from benchmarks.timing import milliseconds
from test.recordings import write_bag
from test.scenes import dual_fisheye
from uw_omni_depth.colour.corrector import ColourCorrector
from uw_omni_depth.depth.estimator import Depth, DepthEstimator
from uw_omni_depth.errors import NoScale
from uw_omni_depth.io.frame import SECOND, Frame
from uw_omni_depth.io.images import CompressedImage, MessageContent, RawImage
from uw_omni_depth.io.measurements import Altitude, StereoPoints
from uw_omni_depth.io.messages import OUTPUTS
from uw_omni_depth.io.pictures import jpeg_bytes
from uw_omni_depth.navigation.scan import Bearings
from uw_omni_depth.navigation.virtual_views import VirtualView
from uw_omni_depth.nodes.runtime import MESSAGES, OUTPUT_QOS, message_class, queue_length
from uw_omni_depth.report.preview import preview
from uw_omni_depth.settings import Cloud, Settings, Slab, from_parameters
from uw_omni_depth.tracking.tracker import DepthTracker

WIDTHS = (1920, 3840)
FOLDER_PICTURES = 100
BAG_SECONDS = (5, 50)
SECONDS, PATIENCE = 10, 120


def _later_stages(depth: Depth) -> dict[str, Any]:
    scaled = replace(depth, range=3 * depth.range, in_metres=True)
    view, corrector = VirtualView.named("front", Settings()), ColourCorrector()
    large = [
        cv2.resize(x, (1024, 512), interpolation=cv2.INTER_NEAREST)
        for x in (scaled.colour, scaled.range)
    ]
    return {
        "scans": lambda: [(b := Bearings.of(scaled, Slab())).scan(), b.for_mavros()],
        "a virtual view": lambda: (view.z(scaled), view.colour(scaled)),
        "cloud in voxels": partial(scaled.points, Cloud(voxel_size=0.1)),
        "colour correction 512 wide": partial(corrector, scaled.colour, scaled.range),
        "colour correction 1024 wide": partial(corrector, large[0], large[1]),
    }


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
    stages |= _later_stages(depth)
    for name, value in milliseconds(stages, 8).items():
        print(f"API, {name}: {value:.1f} ms")
    time_tracker([estimator(picture) for picture in panoramas(WIDTHS[0], CAMERA_HZ)])


def time_tracker(depths: list[Depth]) -> None:
    """A mean, since some work falls on few frames. Stereo points come twice a second."""
    for source in ("normalized", "altimeter", "stereo"):
        tracker, seconds = DepthTracker(from_parameters(Settings, {"scale.source": source})), 0.0
        for number, depth in enumerate(frames := (depths + depths[::-1]) * 2):
            stamp_ns = number * SECOND // CAMERA_HZ
            tracker.add(Altitude(stamp_ns, 2 + number / 1000))
            if number % (CAMERA_HZ // 2) == 0:
                points = depth.points()[::13]
                tracker.add(StereoPoints(stamp_ns, np.stack([points[axis] for axis in "xyz"], -1)))
            start = time.perf_counter()
            with suppress(NoScale):
                tracker(depth, stamp_ns)
            seconds += time.perf_counter() - start
        print(f"API, tracking, {source}: {1000 * seconds / len(frames):.1f} ms")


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
