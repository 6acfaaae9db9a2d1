"""The nodes of depth.launch.py, on which navigation.launch.py builds."""

from collections.abc import Mapping
from typing import Any

from launch import Action, LaunchContext
from launch_ros.actions import Node

from uw_omni_depth.errors import InputError
from uw_omni_depth.nodes.launching import (
    CONFIG,
    DRIVER_FISHEYES,
    Given,
    installed,
    is_on,
    ours,
    parameters_of,
    static_transform,
)

DRIVER_PANORAMAS, REPLAYED = "equirectangular/image", "replay/image"
ARGUMENTS = [
    (
        "image",
        "",
        "The camera's topic (default: the Insta360 driver's); with a bag, its topic there",
    ),
    ("source", "", "A bag, a video or a folder to replay in place of a camera"),
    ("loop", "false", "Replay the source for ever"),
    ("params_file", str(CONFIG / "depth.yaml"), "omni_depth_node's parameters"),
    ("namespace", "", "The namespace of every node and relative topic"),
    ("rviz", "false", "Show the cloud in RViz"),
    ("frame_id", "", "Replaces the pictures' frame id in the outputs"),
    ("right", "", "A rig's second camera, whose points give metres; with a bag, its topic there"),
    ("color_correction", "false", "Publish corrected/image"),
]


def depth_parameters(given: Given) -> dict[str, Any]:
    parameters = parameters_of("omni_depth_node", given)
    if given["right"] and not given["image"]:
        raise InputError("with right:=, name the left camera's topic as image:=")
    return parameters | ({"scale.source": "stereo"} if given["right"] else {})


def camera_frame(parameters: Mapping[str, Any]) -> str:
    return str(parameters.get("camera.frame_id") or "camera_frame")


def depth_nodes(
    context: LaunchContext, given: Given, parameters: dict[str, Any], topics: Mapping[str, str]
) -> list[Action]:
    """`topics` are omni_depth_node's remappings beside its camera's."""
    image = given["image"] or (REPLAYED if given["source"] else DRIVER_PANORAMAS)
    if not given["image"] and not given["source"]:
        parameters["fallback_image"] = parameters.get("fallback_image") or DRIVER_FISHEYES
    nodes = []
    if given["right"]:
        cameras = {"left/image": image, "right/image": given["right"]}
        nodes.append(ours("sparse_gt_node", given, parameters, cameras))
    nodes.append(ours("omni_depth_node", given, parameters, {"image": image, **topics}))
    if given["source"]:
        nodes.append(_replay(context, given, parameters, image))
    if is_on("color_correction", context):
        nodes.append(ours("color_correction_node", given, {}, {}))
    if is_on("rviz", context):
        # RViz orbits about z up. A child of the camera's frame cannot clash with the vehicle's.
        upright = {"qx": 0.5, "qy": -0.5, "qz": 0.5, "qw": 0.5}
        nodes.append(static_transform(given, camera_frame(parameters), "depth_view", **upright))
        arguments, namespace = ["-d", str(CONFIG / "depth.rviz")], given["namespace"] or None
        nodes.append(
            Node(
                package=installed("rviz2"),
                executable="rviz2",
                namespace=namespace,
                arguments=arguments,
            )
        )
    return nodes


def _replay(
    context: LaunchContext, given: Given, parameters: Mapping[str, Any], image: str
) -> Node:
    """The bag's other sensors are published under the names that the depth node listens to."""
    uses_altimeter = parameters.get("scale.source") == "altimeter"
    altimeter = parameters.get("scale.altimeter_topic", "") if uses_altimeter else ""
    imu = parameters.get("scan.imu_topic", "")
    replay = {
        "source": given["source"],
        "topic": given["image"],
        "second_topic": given["right"],
        "altimeter_topic": altimeter,
        "imu_topic": imu,
        "loop": is_on("loop", context),
    }
    topics = {"image": image, "second/image": given["right"], "altimeter": altimeter, "imu": imu}
    return ours("replay_node", given, replay, {name: to for name, to in topics.items() if to})
