"""Finds the same spots in both lenses, in the ring that both see."""

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.depth.lenses import clear_angle
from uw_omni_depth.geometry.fisheye import Lens, in_pixels, polar_rays

STEP = 0.2  # degrees a pixel of an unrolled ring; the other sizes are in those pixels
COLUMNS = round(360 / STEP)
PATCH_ROWS, PATCH_COLUMNS = 15, 45
LEAST_DETAIL = 0.6  # 8-bit levels
LEAST_LIKENESS, LEAST_LEAD = 0.6, 0.1  # correlations: the best, and its lead over any other
PEAK_RADIUS = 5
# A reach of once round the ring. Its ends are blind, so they lie between the quarter turns.
EVERYWHERE = 225.0


def find_matches(picture: Picture, lenses: tuple[Lens, Lens], reach_deg: float) -> Floats:
    """Positions (N, lens, 2) of spots within `reach_deg` of where `lenses` put them."""
    front, back = lenses
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    front_limit, back_limit = (clear_angle(picture, lens) for lens in lenses)
    # Degrees from the front lens's axis. Patches lie mid-ring, or at the rim in a full search.
    last = front_limit - PATCH_ROWS * STEP / 2
    middle = last if reach_deg == EVERYWHERE else min((front_limit + 180 - back_limit) / 2, last)
    up_down, sideways = round(min(reach_deg, 30) / STEP), round(reach_deg / STEP)
    front_ring = _unrolled(grey, front, front, middle, PATCH_ROWS // 2)
    back_ring = _unrolled(grey, back, front, middle, PATCH_ROWS // 2 + up_down)
    back_ring = np.pad(back_ring, ((0, 0), (sideways, sideways)), "wrap")

    matches = []
    for left in range(0, COLUMNS - PATCH_COLUMNS + 1, PATCH_COLUMNS):
        patch = front_ring[:, left : left + PATCH_COLUMNS]
        window = back_ring[:, left : left + PATCH_COLUMNS + min(2 * sideways, COLUMNS - 1)]
        if patch.std(1).mean() > LEAST_DETAIL and (found := _locate(patch, window)):
            column = left + PATCH_COLUMNS // 2
            angles = middle + np.array([0, found[0] - up_down]) * STEP
            rays = _rays(front, angles, column + np.array([0, found[1] - sideways]))
            matches.append([lens.position(*lens.polar(rays[i])) for i, lens in enumerate(lenses)])
    return np.reshape(matches, (-1, 2, 2))


def _rays(front: Lens, angles_deg: Floats, columns: Floats) -> Floats:
    return polar_rays(angles_deg, np.radians(columns * STEP)) @ front.axes.T


def _unrolled(grey: Floats, lens: Lens, front: Lens, middle_deg: float, rows: int) -> Floats:
    """Fine detail only, and none that runs round the ring, as rims and vignetting do."""
    angles = middle_deg + np.arange(-rows, rows + 1)[:, None] * STEP
    positions = lens.position(*lens.polar(_rays(front, angles, np.arange(COLUMNS))))
    ring = cv2.remap(grey, in_pixels(positions, len(grey)), None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
    in_own_half = np.floor(positions[..., 0]) == np.floor(lens.centre[0])
    return cv2.GaussianBlur(ring - cv2.blur(ring, (21, 1)), (0, 0), 0.8) * in_own_half


def _locate(patch: Floats, window: Floats) -> tuple[float, float] | None:
    """The row and column of the one place where `window` looks like `patch`."""
    # Without a floor under the window's contrast, the black beyond a rim matches anything.
    energy = cv2.matchTemplate(np.square(window), np.ones_like(patch), cv2.TM_CCORR)
    own = float(np.square(patch).sum())
    scores = cv2.matchTemplate(window, patch, cv2.TM_CCORR) / np.sqrt(
        own * np.maximum(energy, own / 8)
    )
    _, best, _, (column, row) = cv2.minMaxLoc(scores)
    if best < LEAST_LIKENESS or not (
        0 < row < len(scores) - 1 and 0 < column < scores.shape[1] - 1
    ):
        return None
    down, across = scores[row - 1 : row + 2, column], scores[row, column - 1 : column + 2]
    found = row + _summit(*down), column + _summit(*across)
    cv2.circle(scores, (column, row), PEAK_RADIUS, (0,), cv2.FILLED)
    return found if best - scores.max() > LEAST_LEAD else None


def _summit(before: float, peak: float, after: float) -> float:
    return (after - before) / (2 * (2 * peak - before - after) + 1e-9)
