"""Every parameter, typed, once. ROS declarations, `-p` and the docs' tables all follow from it."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from uw_omni_depth.errors import InputError
from uw_omni_depth.records import R, Record, dotted_fields, unknown_name, validated


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {value}")
    return value


Number = Annotated[float, BeforeValidator(_not_a_switch)]


class Camera(Record):
    projection: Literal["auto", "equirectangular", "pinhole"] = Field(
        default="auto",
        description="`auto` takes a 2:1 picture for a panorama, and another shape for a pinhole "
        "frame if its field of view is known.",
    )
    hfov_deg: Number = Field(
        default=0.0,
        ge=0,
        le=160,
        description="A pinhole camera's horizontal field of view in water, when there is no "
        "CameraInfo. 0 is unset.",
    )
    vfov_deg: Number = Field(
        default=0.0,
        ge=0,
        le=180,
        description="The latitudes that a panorama spans, centred on the horizon, when it is not "
        "2:1: less than 180 if cropped, 180 if squeezed. 0 is unset.",
    )


class Scale(Record):
    source: Literal["normalized"] = Field(
        default="normalized",
        description="The unit of range. `normalized`: solid surfaces have a median range of 1.",
    )


class Cloud(Record):
    max_incidence_deg: Number = Field(
        default=83.0,
        ge=45,
        le=90,
        description="Points on a slope seen more nearly edge-on than this hang between two "
        "surfaces, and stay out of the cloud. 90 keeps all.",
    )


class Settings(Record):
    """Of `omni_depth_node` and the command line."""

    weights: str = Field(default="", description="A weights file. Empty is the shipped one.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="`auto` takes CUDA if torch finds it."
    )
    camera: Camera = Camera()
    scale: Scale = Scale()
    cloud: Cloud = Cloud()


class ReplaySettings(Record):
    """Of `replay_node`."""

    source: str = Field(default="", description="A bag, a video, a folder or a picture.")
    topic: str = Field(default="", description="The bag's image topic, if it has several.")
    speed: Number = Field(default=1.0, gt=0, description="Times the recorded speed.")
    rate: Number = Field(
        default=10.0, gt=0, le=1000, description="Pictures a second, for a folder."
    )
    loop: bool = Field(default=False, description="Start again at the end.")
    wait_for_subscriber: bool = Field(
        default=True, description="Hold the first frame until somebody listens."
    )


def from_parameters(kind: type[R], parameters: Mapping[str, Any]) -> R:
    """Settings from ROS-style dotted names, such as {"camera.hfov_deg": 60}."""
    known = dict(dotted_fields(kind))
    tree: dict[str, Any] = {}
    for name, value in parameters.items():
        if is_ros_own(name):
            continue
        if name not in known:
            raise InputError(f"wrong parameter: {unknown_name(kind, name)}")
        *groups, leaf = name.split(".")
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[leaf] = value
    return validated(kind, tree, "parameter")


def to_parameters(settings: Record) -> dict[str, Any]:
    return {name: attrgetter(name)(settings) for name, _ in dotted_fields(type(settings))}


def is_ros_own(name: str) -> bool:
    """Whether every ROS node takes this parameter."""
    return name.split(".")[0] in ("use_sim_time", "start_type_description_service", "qos_overrides")
