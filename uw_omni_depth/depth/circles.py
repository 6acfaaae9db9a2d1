"""Tells a dual fisheye from a panorama, which has the same shape, by what lies in its corners."""

from enum import Enum, auto
from functools import cache

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.geometry.resizing import resize

GRID = 128  # cells down the picture
RADII = np.arange(0.62, 1.21, 0.025)  # of a circle that fills its half
EDGE_WIDTH = 4  # steps of those
# In 8-bit levels.
BLACKEST_CORNER, LIT_CORNER = 16, 56
FAINT, BLANK = 2.5, 1.5


class Sight(Enum):
    CIRCLES = auto()
    LIT_CORNERS = auto()
    DIM_CORNERS = auto()  # as lit as the rest, which is a weak sign of a panorama
    BLANK = auto()
    UNCLEAR = auto()


def look_for_circles(picture: Picture) -> Sight:
    # Sampling, then averaging away the noise, costs the same at any size.
    sample = cv2.resize(picture, (4 * GRID, 2 * GRID), interpolation=cv2.INTER_NEAREST)
    cells = resize(sample, (2 * GRID, GRID))
    red, green, blue = cv2.split(cells)
    light = cv2.boxFilter(np.maximum(np.maximum(red, green), blue), cv2.CV_32F, (2, 3))
    spokes = cv2.remap(light, _spokes(), None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
    black = min(float(np.sort(spokes[:, -1])[len(spokes) // 10]), BLACKEST_CORNER)
    spokes = np.maximum(spokes - black, 0)

    # A rim is dark all the way out, and lies at one radius on every spoke that is lit.
    beyond = np.maximum.accumulate(spokes[:, ::-1], axis=1)[:, ::-1][:, EDGE_WIDTH:]
    edges = (spokes[:, :-EDGE_WIDTH] > 2.5 * beyond + FAINT) & (beyond < LIT_CORNER - black)
    rim_share = edges.mean(0).max()
    corners = np.sort(light[_corners()])
    bright = corners[-len(corners) // 50] > max(LIT_CORNER, 0.4 * light.max())
    if rim_share > (0.7 if bright else 0.3):
        return Sight.CIRCLES
    if bright or corners[-len(corners) // 10] > LIT_CORNER:
        return Sight.LIT_CORNERS
    inner, outer = spokes[:, 8:12].mean(1), spokes[:, -2:].mean(1)
    if rim_share < 0.15 and ((outer > FAINT) & (outer > 0.6 * inner)).mean() > 0.1:
        return Sight.DIM_CORNERS
    blocks = cv2.resize(cells, (GRID // 2, GRID // 4), interpolation=cv2.INTER_AREA)
    return Sight.BLANK if blocks.std((0, 1)).max() < BLANK else Sight.UNCLEAR


@cache
def _spokes() -> Floats:
    """Lines from each circle into its four corners, (spokes, radii, 2)."""
    bearings = np.radians(np.add.outer(np.arange(0, 360, 90), np.linspace(35, 55, 5)).ravel())
    offsets = np.stack([np.cos(bearings), np.sin(bearings)], -1)[:, None] * RADII[:, None] / 2
    return (np.vstack([offsets + (x, 0.5) for x in (0.5, 1.5)]) * GRID - 0.5).astype(np.float32)  # noqa: RUF005


@cache
def _corners() -> Floats:
    side = (np.arange(GRID) + 0.5) / GRID * 2 - 1
    return np.tile(np.hypot(side, side[:, None]) > 1.13, 2)
