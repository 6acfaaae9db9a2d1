"""Depth in metres, with its scans and the camera's place on the vehicle."""

import math

from launch import Action, LaunchContext, LaunchDescription

from uw_omni_depth.errors import InputError
from uw_omni_depth.nodes import depth_launching
from uw_omni_depth.nodes.depth_launching import camera_frame, depth_nodes, depth_parameters
from uw_omni_depth.nodes.launching import Given, described, static_transform

ARGUMENTS = [
    *depth_launching.ARGUMENTS,
    ("altimeter", "", "A sensor_msgs/Range topic that gives metres"),
    ("imu", "", "A sensor_msgs/Imu topic whose orientation levels the scans"),
    ("mavros", "", "MAVROS's topic for obstacles, such as /mavros/obstacle/send"),
    ("base_frame", "base_link", "The vehicle's frame; `none` if its own TF has the camera"),
    ("x", "0", "Metres by which the camera is ahead of the base frame"),
    ("y", "0", "Metres to port"),
    ("z", "0", "Metres above"),
]
TO_OPTICAL = {"qx": -0.5, "qy": 0.5, "qz": -0.5, "qw": 0.5}


def generate_launch_description() -> LaunchDescription:
    return described(ARGUMENTS, _nodes)


def _nodes(context: LaunchContext, given: Given) -> list[Action]:
    parameters = depth_parameters(given)
    if given["altimeter"] and given["right"]:
        raise InputError("give altimeter:= or right:=, not both")
    if given["altimeter"]:
        parameters |= {"scale.source": "altimeter", "scale.altimeter_topic": given["altimeter"]}
    if given["imu"]:
        parameters["scan.imu_topic"] = given["imu"]
    if parameters.get("scale.source", "normalized") == "normalized":
        raise InputError(
            "navigation needs metres, and scale.source is normalized: give altimeter:=TOPIC or "
            "right:=TOPIC, or set scale.source in the parameter file"
        )
    topics = {"depth/scan_mavros": given["mavros"]} if given["mavros"] else {}
    nodes = depth_nodes(context, given, parameters, topics)
    if given["base_frame"] == "none":
        return nodes
    # The angles are the node's own, so TF cannot disagree with the scans. ROS turns the other way.
    pose = {axis: float(given[axis]) for axis in "xyz"} | {
        name: sign * math.radians(float(parameters.get(f"camera.{name}_deg", 0)))
        for name, sign in (("roll", 1), ("pitch", -1), ("yaw", -1))
    }
    camera = camera_frame(parameters)
    return [
        *nodes,
        static_transform(given, given["base_frame"], f"{camera}_mount", **pose),
        static_transform(given, f"{camera}_mount", camera, **TO_OPTICAL),
    ]
