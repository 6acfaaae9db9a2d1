"""`omni_depth_node`: pictures in, depth and a cloud out."""

from rclpy.node import Node

from uw_omni_depth.depth.estimator import DepthEstimator, unit_notice
from uw_omni_depth.errors import InputError, NoScale
from uw_omni_depth.io.frame import SECOND, Entry, Frame
from uw_omni_depth.io.messages import depth_outputs
from uw_omni_depth.nodes.all_clear import AllClear
from uw_omni_depth.nodes.diagnostics import Diagnostics
from uw_omni_depth.nodes.image_input import ImageInput
from uw_omni_depth.nodes.live_decoder import LiveDecoder
from uw_omni_depth.nodes.newest_frame import NewestFrame
from uw_omni_depth.nodes.outputs import Outputs
from uw_omni_depth.nodes.runtime import MESSAGES, POLL_SECONDS, Lifetime, run_node
from uw_omni_depth.nodes.sensor_inputs import SensorInputs
from uw_omni_depth.nodes.status import Status
from uw_omni_depth.results import Result
from uw_omni_depth.settings import Settings
from uw_omni_depth.stereo.sides import for_depth
from uw_omni_depth.tracking.tracker import DepthTracker


def main() -> int:
    return run_node("omni_depth_node", Settings, publish_depth)


def publish_depth(node: Node, settings: Settings, lifetime: Lifetime) -> None:
    settings = for_depth(settings)
    all_clear, tracker = AllClear(node), DepthTracker(settings)
    sensors, estimator = SensorInputs(node, settings, tracker), DepthEstimator(settings)
    if not lifetime.running:
        return
    outputs = Outputs(node, depth_outputs(settings))
    estimator.warm_up()
    frames, camera = NewestFrame[Entry](), estimator.tracker()
    status = Status(node)
    decoder = LiveDecoder(frames.put, status.skipped)
    images = ImageInput(node, "image", settings.fallback_image, decoder.put)
    diagnostics = Diagnostics(node, status, images, frames, estimator)
    log = node.get_logger()
    if settings.scale.is_metric:
        log.info(unit_notice(settings.scale))
    else:
        log.warning(unit_notice(settings.scale))
    log.info(f"Ready on {estimator.engine.description}; waiting for {' or '.join(images.topics)}")

    with lifetime.alongside(lambda: decoder.run(lifetime)):
        while lifetime.running:
            entry = frames.take(POLL_SECONDS)
            if entry is None or not isinstance(frame := entry.frame, Frame):
                continue
            wanted, arrival = outputs.wanted(), entry.time_ns / SECOND
            try:
                # Even with no listener, so that a wrong camera shows before anybody depends on it.
                picture, layout = camera(frame)
                if not (wanted or all_clear.wanted):
                    diagnostics.unwanted()
                    continue
                depth = tracker(estimator(picture, layout), entry.stamp_ns)
            except NoScale as cause:
                all_clear.withdraw()
                diagnostics.unscaled(f"{cause}{sensors.missing()}")
                continue
            except InputError as error:
                status.skipped(str(error))
                continue
            unlevelled = tracker.leveller.trouble
            if diagnostics.is_sound(depth, unlevelled and unlevelled + sensors.missing()):
                all_clear.renew(arrival)
            else:
                all_clear.withdraw()
            result = Result(frame, depth, settings)
            for topic, publisher in wanted.items():
                publisher.publish(MESSAGES.output(topic, result))
            diagnostics.published(arrival)
