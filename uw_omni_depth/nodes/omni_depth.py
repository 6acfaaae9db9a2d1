"""`omni_depth_node`: pictures in, depth and a cloud out."""

import numpy as np
from rclpy.node import Node

from uw_omni_depth.depth.estimator import UNIT_NOTICE, DepthEstimator
from uw_omni_depth.errors import InputError
from uw_omni_depth.io.messages import OUTPUTS, Messages
from uw_omni_depth.nodes.diagnostics import Diagnostics
from uw_omni_depth.nodes.image_input import ImageInput
from uw_omni_depth.nodes.runtime import (
    OUTPUT_QOS,
    POLL_SECONDS,
    Lifetime,
    byte_array,
    message_class,
    run_node,
)
from uw_omni_depth.settings import Settings


def main() -> int:
    return run_node("omni_depth_node", Settings, publish_depth)


def publish_depth(node: Node, settings: Settings, lifetime: Lifetime) -> None:
    estimator = DepthEstimator(settings)
    if not lifetime.running:
        return
    messages = Messages(message_class, byte_array)
    publishers = {
        topic: node.create_publisher(message_class(kind), topic, OUTPUT_QOS)
        for topic, kind in OUTPUTS.items()
    }
    estimator.warm_up()
    images = ImageInput(node, "image")
    diagnostics = Diagnostics(node, images, estimator)
    node.get_logger().warning(UNIT_NOTICE)
    node.get_logger().info(f"Ready on {estimator.engine.description}; waiting for {images.topic}")

    while lifetime.running:
        if (newest := images.take(POLL_SECONDS)) is None:
            continue
        frame, arrival = newest
        try:
            # Even with no listener, so that a wrong camera shows before anybody depends on it.
            picture, projection = estimator.decode(frame)
        except InputError as error:
            diagnostics.skipped(str(error))
            continue
        wanted = {t: p for t, p in publishers.items() if p.get_subscription_count()}
        if not wanted:
            diagnostics.unwanted()
            continue
        depth = estimator(picture, projection)
        for topic, publisher in wanted.items():
            publisher.publish(messages.output(topic, depth, frame, settings.cloud))
        diagnostics.published(arrival, float(np.isnan(depth.range).mean()))
