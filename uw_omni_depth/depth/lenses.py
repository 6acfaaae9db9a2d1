"""A dual fisheye's lenses, and how far out each one sees."""

from functools import lru_cache

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.geometry.fisheye import Lens, in_pixels
from uw_omni_depth.settings import Fisheye

STEP = 0.5  # degrees, as are the next three
NARROWEST = 55
FADE = 6  # within which a rim goes dark; a lamp's beam fades more slowly
RIM_BLUR = 1
DARK, UNDIMMED = 0.45, 0.85  # shares of the light further in
LIT = 8  # 8-bit levels


@lru_cache(maxsize=8)
def lenses_of(fisheye: Fisheye) -> tuple[Lens, Lens]:
    """The front one and the back one."""
    front_x = 1.5 if fisheye.front == "right" else 0.5
    front = (front_x + fisheye.front_x, 0.5 + fisheye.front_y)
    back = (2 - front_x + fisheye.back_x, 0.5 + fisheye.back_y)
    return (
        Lens(front, fisheye.fov_deg, fisheye.front_turn_deg),
        Lens(
            back,
            fisheye.fov_deg,
            fisheye.back_turn_deg,
            180 + fisheye.back_yaw_deg,
            fisheye.back_pitch_deg,
        ),
    )


def clear_angle(picture: Picture, lens: Lens) -> float:
    """Degrees from the axis out to which neither the lens's rim nor a dive case dims the view."""
    angles, rings = _rings(lens, len(picture))
    samples = cv2.remap(picture, rings, None, cv2.INTER_NEAREST)  # type: ignore[call-overload]
    light = cv2.reduce(samples, 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F).max((1, 2))
    span = round(FADE / STEP)
    inner, outer = light[:-span], light[span:]
    edges = np.flatnonzero((outer < DARK * inner) & (inner > LIT))
    if not len(edges):
        return float(angles[-1]) - RIM_BLUR
    undimmed = np.flatnonzero(light[: edges[0] + span] >= UNDIMMED * inner[edges[0]])
    return float(angles[undimmed[-1]]) - RIM_BLUR


@lru_cache(maxsize=8)
def _rings(lens: Lens, height: int) -> tuple[Floats, Floats]:
    angles = np.arange(NARROWEST - FADE, max(lens.reach_deg, NARROWEST + STEP) + STEP / 2, STEP)
    bearings = np.linspace(0, 2 * np.pi, 90, endpoint=False) + 0.03
    return angles, in_pixels(lens.position(angles[:, None], bearings), height)
