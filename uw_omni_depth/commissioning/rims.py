"""Where a lens's circle lies in its half of the picture."""

import cv2
import numpy as np
from scipy.optimize import least_squares

from uw_omni_depth.arrays import Floats
from uw_omni_depth.depth.lenses import DARK, LIT
from uw_omni_depth.geometry.fisheye import in_pixels

BEARINGS = np.linspace(0, 2 * np.pi, 240, endpoint=False)
RADII = np.arange(0.3, 0.7, 0.001)  # in picture heights, as is the tolerance
TOLERANCE = 0.003
FADE = 12  # steps of those radii
LEAST_SHARE = 0.3  # of the bearings


def rim_centre(light: Floats, half: int) -> tuple[float, float] | None:
    """From a grey average of frames; `half` is 0 on the left. None if too little rim shows."""
    height = len(light)
    spokes = np.stack([np.cos(BEARINGS), np.sin(BEARINGS)], -1)
    positions = 0.5 + spokes[:, None] * RADII[:, None]
    own_half = light[:, half * height :][:, :height]
    profiles = cv2.remap(own_half, in_pixels(positions, height), None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
    in_half = (np.abs(positions - 0.5) < 0.5 - 1 / height).all(2)
    # The brightest from here outwards, which passes over dark things inside the circle.
    outwards = np.maximum.accumulate((profiles * in_half)[:, ::-1], axis=1)[:, ::-1]
    inner, outer = outwards[:, :-FADE], outwards[:, FADE:]
    falls = (outer < DARK * inner) & (inner > LIT) & in_half[:, FADE:]
    radii = []
    for spoke in (seen := np.flatnonzero(falls.any(1))):
        start = np.argmax(falls[spoke] * (inner[spoke] - outer[spoke]))
        halfway = (inner[spoke, start] + outer[spoke, start]) / 2
        radii.append(RADII[np.argmax(outwards[spoke] < halfway)])
    if len(seen) < LEAST_SHARE * len(BEARINGS):
        return None
    points = spokes[seen] * np.array(radii)[:, None]
    fit = least_squares(
        lambda circle: np.linalg.norm(points - circle[:2], axis=1) - circle[2],
        (0, 0, np.median(radii)),
        loss="cauchy",
        f_scale=TOLERANCE / 2,
    )
    if (np.abs(fit.fun) < TOLERANCE).sum() < LEAST_SHARE * len(BEARINGS):
        return None
    return float(fit.x[0]), float(fit.x[1])
