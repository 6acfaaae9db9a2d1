"""Depth as a picture."""

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.depth.estimator import Depth

# Fixed, so that a colour means the same range in every frame.
NEAREST, FARTHEST = 0.4, 6.0
OPEN_WATER, UNKNOWN = (6, 14, 40), (128, 128, 128)
LEGEND = "Red is near and blue is far; navy is open water and grey is unknown."

_RAMP = np.linspace(250, 12, 254).astype(np.uint8)[:, None]
_PALETTE = np.vstack(
    [cv2.applyColorMap(_RAMP, cv2.COLORMAP_TURBO)[:, 0, ::-1], OPEN_WATER, UNKNOWN]
)


def colourise(ranges: Floats) -> Picture:
    position = np.log(np.clip(ranges, NEAREST, FARTHEST) / NEAREST) / np.log(FARTHEST / NEAREST)
    index = np.where(np.isfinite(ranges), position * 253, 254 + np.isnan(ranges).view(np.uint8))
    return _PALETTE.astype(np.uint8).take(index.astype(np.uint8), axis=0)


def preview(depth: Depth) -> Picture:
    """The picture above its depth."""
    return np.vstack([depth.colour, colourise(depth.range)])
