"""Depth from a 360° camera, live or from a recording."""

from launch import LaunchDescription

from uw_omni_depth.nodes.depth_launching import ARGUMENTS, depth_nodes, depth_parameters
from uw_omni_depth.nodes.launching import described


def generate_launch_description() -> LaunchDescription:
    return described(
        ARGUMENTS, lambda context, given: depth_nodes(context, given, depth_parameters(given), {})
    )
