"""`omni_depth_node`: pictures in, depth and a cloud out."""

from rclpy.node import Node

from uw_omni_depth.depth.estimator import UNIT_NOTICE, DepthEstimator
from uw_omni_depth.errors import InputError
from uw_omni_depth.io.frame import SECOND, Frame
from uw_omni_depth.io.messages import OUTPUTS, Messages
from uw_omni_depth.nodes.diagnostics import Diagnostics
from uw_omni_depth.nodes.image_input import ImageInput
from uw_omni_depth.nodes.live_decoder import LiveDecoder
from uw_omni_depth.nodes.newest_frame import NewestFrame
from uw_omni_depth.nodes.outputs import Outputs
from uw_omni_depth.nodes.runtime import POLL_SECONDS, Lifetime, byte_array, message_class, run_node
from uw_omni_depth.nodes.status import Status
from uw_omni_depth.settings import Settings


def main() -> int:
    return run_node("omni_depth_node", Settings, publish_depth)


def publish_depth(node: Node, settings: Settings, lifetime: Lifetime) -> None:
    estimator = DepthEstimator(settings)
    if not lifetime.running:
        return
    messages = Messages(message_class, byte_array)
    outputs = Outputs(node, OUTPUTS)
    estimator.warm_up()
    frames, tracker = NewestFrame(), estimator.tracker()
    status = Status(node)
    decoder = LiveDecoder(frames.put, status.skipped)
    images = ImageInput(node, "image", settings.fallback_image, decoder.put)
    diagnostics = Diagnostics(node, status, images, frames, estimator)
    node.get_logger().warning(UNIT_NOTICE)
    topics = " or ".join(images.topics)
    node.get_logger().info(f"Ready on {estimator.engine.description}; waiting for {topics}")

    with lifetime.alongside(lambda: decoder.run(lifetime)):
        while lifetime.running:
            entry = frames.take(POLL_SECONDS)
            if entry is None or not isinstance(frame := entry.frame, Frame):
                continue
            wanted = outputs.wanted()
            try:
                # Even with no listener, so that a wrong camera shows before anybody depends on it.
                picture, layout = tracker(frame)
                if not wanted:
                    diagnostics.unwanted()
                    continue
                depth = estimator(picture, layout)
            except InputError as error:
                status.skipped(str(error))
                continue
            for topic, publisher in wanted.items():
                publisher.publish(messages.output(topic, depth, frame, settings))
            diagnostics.published(entry.time_ns / SECOND, depth)
