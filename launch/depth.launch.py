"""Depth from a 360° camera, live or from a recording."""

from launch import Action, LaunchContext, LaunchDescription
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from uw_omni_depth.nodes.launching import (
    CONFIG,
    DRIVER_FISHEYES,
    Given,
    described,
    ours,
    parameters_of,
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
]
# The rotation from optical axes to x forward and z up, in which RViz orbits.
UPRIGHT = ["--qx", "0.5", "--qy", "-0.5", "--qz", "0.5", "--qw", "0.5"]


def generate_launch_description() -> LaunchDescription:
    return described(ARGUMENTS, _nodes)


def _nodes(context: LaunchContext, given: Given) -> list[Action]:
    namespace = given["namespace"] or None
    topics = {"image": given["image"] or (REPLAYED if given["source"] else DRIVER_PANORAMAS)}
    parameters = parameters_of("omni_depth_node", given)
    if not given["image"] and not given["source"]:
        parameters["fallback_image"] = parameters.get("fallback_image") or DRIVER_FISHEYES
    nodes = [ours("omni_depth_node", given, parameters, topics)]
    if given["source"]:
        loop = IfCondition(LaunchConfiguration("loop")).evaluate(context)
        replay = {"source": given["source"], "topic": given["image"], "loop": loop}
        nodes.append(ours("replay_node", given, replay, topics))
    if IfCondition(LaunchConfiguration("rviz")).evaluate(context):
        # A child of the camera's frame cannot clash with the vehicle's own transforms.
        camera_frame = str(parameters.get("camera.frame_id") or "camera_frame")
        frames = ["--frame-id", camera_frame, "--child-frame-id", "depth_view"]
        for package, executable, arguments in (
            ("tf2_ros", "static_transform_publisher", [*UPRIGHT, *frames]),
            ("rviz2", "rviz2", ["-d", str(CONFIG / "depth.rviz")]),
        ):
            nodes.append(
                Node(
                    package=package, executable=executable, namespace=namespace, arguments=arguments
                )
            )
    return nodes
