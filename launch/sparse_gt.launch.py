"""Measured range from a stereo rig, live or from a bag."""

from launch import Action, LaunchContext, LaunchDescription

from uw_omni_depth.errors import InputError
from uw_omni_depth.nodes.launching import (
    CONFIG,
    DRIVER_FISHEYES,
    Given,
    described,
    ours,
    parameters_of,
)

ARGUMENTS = [
    ("baseline", "", "Metres between the cameras' centres, unless the parameter file says"),
    ("left", "", "The left camera's topic (default: left/image, or a driver's in left/)"),
    ("right", "", "The right camera's topic (default: right/image, or a driver's in right/)"),
    ("source", "", "A bag to replay; left and right are then its topics"),
    ("output", "", "A new folder in which to keep the points as a data set"),
    ("params_file", str(CONFIG / "depth.yaml"), "sparse_gt_node's parameters"),
    ("namespace", "", "The namespace of every node and relative topic"),
    ("frame_id", "", "Replaces the left pictures' frame id in the outputs"),
]
SIDES = "left", "right"


def generate_launch_description() -> LaunchDescription:
    return described(ARGUMENTS, _nodes)


def _nodes(_: LaunchContext, given: Given) -> list[Action]:
    parameters = parameters_of("sparse_gt_node", given)
    for argument, name in (("baseline", "rig.baseline"), ("output", "output")):
        if given[argument]:
            parameters[name] = given[argument]
    named = [side for side in SIDES if given[side]]
    if given["source"] and len(named) < 2:
        raise InputError("with source:=, name the bag's two topics as left:= and right:=")
    if not named:
        parameters["fallback_image"] = parameters.get("fallback_image") or DRIVER_FISHEYES
    nodes = [ours("sparse_gt_node", given, parameters, {f"{s}/image": given[s] for s in named})]
    if given["source"]:
        replay = {"source": given["source"], "topic": given["left"], "second_topic": given["right"]}
        topics = {"image": given["left"], "second/image": given["right"]}
        nodes.append(ours("replay_node", given, replay, topics))
    return nodes
