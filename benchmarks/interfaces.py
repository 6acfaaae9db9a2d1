"""Times the product as users call it: the Python API, the command line and the node over DDS.

python -m benchmarks.interfaces
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import rclpy

from benchmarks.timing import milliseconds, panorama
from uw_omni_depth.depth.estimator import DepthEstimator
from uw_omni_depth.io.frame import SECOND, Frame
from uw_omni_depth.io.images import CompressedImage, ImageContent, RawImage
from uw_omni_depth.io.messages import OUTPUTS, Messages
from uw_omni_depth.io.pictures import jpeg_bytes
from uw_omni_depth.nodes.runtime import OUTPUT_QOS, byte_array, message_class
from uw_omni_depth.report.preview import preview

WIDTHS = (1920, 3840)
FOLDER_PICTURES = 100
CAMERA_HZ, SECONDS, PATIENCE = 30, 10, 120
PROGRAMS = Path(sys.executable).parent


def time_api() -> None:
    estimator = DepthEstimator()
    stages: dict[str, Any] = {}
    for width in WIDTHS:
        picture = panorama(width)
        jpeg = Frame(CompressedImage("jpeg", jpeg_bytes(picture)), 0)
        stages[f"decode a JPEG {width} wide"] = partial(estimator.decode, jpeg)
        stages[f"depth of a picture {width} wide"] = partial(estimator, picture)
    depth = estimator(picture)
    stages |= {"cloud": depth.points, "preview": lambda: jpeg_bytes(preview(depth))}
    for name, value in milliseconds(stages, 8).items():
        print(f"API, {name}: {value:.1f} ms")


def time_command_line(scratch: Path) -> None:
    def seconds(*arguments: str | Path) -> float:
        start = time.perf_counter()
        subprocess.run([PROGRAMS / "uw-omni-depth", *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    jpeg = jpeg_bytes(panorama(WIDTHS[-1]))
    for number in range(FOLDER_PICTURES):
        (scratch / f"{number}.jpg").write_bytes(jpeg)
    print(f"--help: {seconds('--help'):.2f} s")
    for label, source in (
        ("one picture", scratch / "0.jpg"),
        (f"{FOLDER_PICTURES} pictures", scratch),
    ):
        print(
            f"run, {label} {WIDTHS[-1]} wide: {seconds('run', source, '-o', scratch / 'out'):.1f} s"
        )


def time_node(label: str, content: ImageContent) -> None:
    """With depth and cloud subscribed. This process plays the camera, on the same cores."""
    namespace = f"/benchmark_{os.getpid()}_{time.monotonic_ns()}"
    node = rclpy.create_node("camera", namespace=namespace)
    latencies: list[float] = []

    def on_cloud(message: Any) -> None:
        stamp = message.header.stamp
        latencies.append((time.monotonic_ns() - stamp.sec * SECOND - stamp.nanosec) / 1e6)

    for topic, callback in (("depth/image", lambda _: None), ("depth/points", on_cloud)):
        node.create_subscription(message_class(OUTPUTS[topic]), topic, callback, OUTPUT_QOS)
    camera = node.create_publisher(message_class(content.message_type), "image", OUTPUT_QOS)
    messages = Messages(message_class, byte_array)
    message = messages.image(content, Frame(content, 0))

    def expose() -> None:
        message.header = messages.header(Frame(content, time.monotonic_ns()))
        camera.publish(message)

    node.create_timer(1 / CAMERA_HZ, expose)
    started = time.monotonic()
    command = [str(PROGRAMS / "omni_depth_node"), "--ros-args", "-r", f"__ns:={namespace}"]
    process = subprocess.Popen([*command, "--log-level", "error"])
    try:
        while not latencies and time.monotonic() < started + PATIENCE:
            rclpy.spin_once(node, timeout_sec=0.1)
        first = time.monotonic()
        latencies.clear()
        while time.monotonic() < first + SECONDS:
            rclpy.spin_once(node, timeout_sec=0.1)
    finally:
        process.terminate()
        process.wait()
        node.destroy_node()
    print(
        f"node, {label} at {CAMERA_HZ} Hz: {len(latencies) / SECONDS:.1f} Hz out, "
        f"{median(latencies):.0f} ms from picture to cloud, "
        f"first depth after {first - started:.1f} s"
    )


def main() -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    time_api()
    with tempfile.TemporaryDirectory() as scratch:
        time_command_line(Path(scratch))
    rclpy.init()
    for width in WIDTHS:
        picture = panorama(width)
        time_node(f"rgb8 {width} wide", RawImage.of(picture, "rgb8"))
        time_node(f"JPEG {width} wide", CompressedImage("jpeg", jpeg_bytes(picture)))
    rclpy.shutdown()


if __name__ == "__main__":
    main()
