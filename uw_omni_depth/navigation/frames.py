"""The frames of the scans and the virtual views. All share the camera's origin."""

import numpy as np

from uw_omni_depth.arrays import Floats
from uw_omni_depth.depth.estimator import Depth
from uw_omni_depth.navigation.virtual_views import VirtualView
from uw_omni_depth.settings import Settings

SCAN, SCAN_FRD = "scan", "scan_frd"


def child_frame(camera_frame: str, name: str) -> str:
    return f"{camera_frame}_{name}"


def own_frames(depth: Depth, settings: Settings) -> dict[str, Floats]:
    """By name, the rotation from each one's axes to the camera's."""
    frames = {name: VirtualView.named(name, settings).to_camera for name in settings.views.chosen}
    if depth.in_metres:  # with z down, clockwise angles are true ones
        frames |= {SCAN: depth.to_level.T, SCAN_FRD: depth.to_level.T @ np.diag([1, -1, -1])}
    return frames
