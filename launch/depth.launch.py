"""Depth from a 360° camera, live or from a recording."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from uw_omni_depth.errors import InputError
from uw_omni_depth.io.yaml_files import read_params_file

PACKAGE = "uw_omni_depth"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
DRIVER_PANORAMAS, DRIVER_FISHEYES = "equirectangular/image", "dual_fisheye/image"
REPLAYED = "replay/image"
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
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, default, text in ARGUMENTS
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_nodes)])


def _nodes(context: LaunchContext) -> list[Action]:
    given = {name: LaunchConfiguration(name).perform(context) for name, _, _ in ARGUMENTS}
    namespace = given["namespace"] or None
    image = given["image"] or (REPLAYED if given["source"] else DRIVER_PANORAMAS)

    def ours(executable: str, parameters: dict[str, object]) -> Node:
        return Node(
            package=PACKAGE,
            executable=executable,
            name=executable,
            namespace=namespace,
            parameters=[parameters] if parameters else None,
            remappings=[("image", image)],
            output="screen",
            on_exit=_stop_on_failure,
        )

    # ROS would silently ignore a file whose section lacks the namespace, so read it here.
    params_file = Path(given["params_file"]).expanduser()
    parameters = read_params_file(params_file, "omni_depth_node", given["namespace"])
    if empty := [name for name, value in parameters.items() if value is None]:
        raise InputError(f"{params_file} gives no value for {', '.join(empty)}")
    if not given["image"] and not given["source"]:
        parameters["fallback_image"] = parameters.get("fallback_image") or DRIVER_FISHEYES
    if given["frame_id"]:
        parameters["camera.frame_id"] = given["frame_id"]
    nodes = [ours("omni_depth_node", parameters)]
    if given["source"]:
        loop = IfCondition(LaunchConfiguration("loop")).evaluate(context)
        nodes.append(
            ours("replay_node", {"source": given["source"], "topic": given["image"], "loop": loop})
        )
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


def _stop_on_failure(event: ProcessExited, context: LaunchContext) -> Action | None:
    """A launch that lives on without its node looks like one that works."""
    failed = event.returncode and not context.is_shutdown
    return Shutdown(reason=f"{event.process_name} failed") if failed else None
