"""Lines up two videos that were started by hand.

Both cameras sway with the rig, so the main patterns of one's image motion are a fixed mixture of
the other's, however they are turned and whatever their lenses. That holds only at the true offset.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy.interpolate import interp1d
from scipy.ndimage import gaussian_filter1d

from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.resizing import resize
from uw_omni_depth.stereo.pairing import Stamped

SIZE, SPACING = (480, 240), 16  # pixels
CELLS = 3, 6  # rows and columns over which the flow is pooled
PATTERNS = 3
STEP, SMOOTHING, SAME_PEAK, SHORTEST = 0.02, 0.05, 0.3, 2.0  # seconds
LEAST_LIKENESS, CLEARLY_BETTER = 0.7, 2.0  # a correlation; times less unexplained than any rival


def rough_offset(lefts: Iterable[Stamped], rights: Iterable[Stamped]) -> float | None:
    """Seconds to add to the right stamps, or None if the videos do not clearly say."""
    (left_start, left), (right_start, right) = _sway(lefts), _sway(rights)
    overlap = max(min(len(left), len(right)) // 2, round(SHORTEST / STEP))
    if min(len(left), len(right)) <= overlap:
        return None
    lags = np.arange(overlap - len(right), len(left) - overlap + 1)
    likeness = np.array([_likeness(left[max(lag, 0) :], right[max(-lag, 0) :]) for lag in lags])
    best = int(likeness.argmax())
    rival = likeness[np.abs(lags - lags[best]) > SAME_PEAK / STEP].max(initial=0)
    if likeness[best] < LEAST_LIKENESS or CLEARLY_BETTER * (1 - likeness[best]) > 1 - rival:
        return None
    return float(left_start - right_start + lags[best] * STEP)


def _sway(frames: Iterable[Stamped]) -> tuple[float, Floats]:
    """A time, and from then on the strength (steps, PATTERNS) of the main patterns of flow."""
    grid = np.mgrid[SPACING // 2 : SIZE[1] : SPACING, SPACING // 2 : SIZE[0] : SPACING]
    points = np.ascontiguousarray(grid[::-1].reshape(2, -1).T, np.float32)
    times, flows, last = [], [], None
    for frame in frames:
        grey = cv2.cvtColor(resize(frame.frame.content.decode(SIZE), SIZE), cv2.COLOR_RGB2GRAY)
        if last is not None:
            moved, found, _ = cv2.calcOpticalFlowPyrLK(last, grey, points, points.copy())
            flow = (np.clip(moved - points, -SPACING, SPACING) * found).reshape(*grid.shape[1:], 2)
            times.append(frame.time)
            flows.append(cv2.resize(flow, CELLS[::-1], interpolation=cv2.INTER_AREA).ravel())
        last = grey
    if len(times) < 2:
        return 0.0, np.zeros((0, PATTERNS))
    even = interp1d(times, flows, axis=0)(np.arange(times[0], times[-1] - STEP / 2, STEP))
    smooth = gaussian_filter1d(even - even.mean(0), SMOOTHING / STEP, axis=0)
    return times[0], np.linalg.svd(smooth, full_matrices=False)[0][:, :PATTERNS]


def _likeness(a: Floats, b: Floats) -> float:
    """The mean canonical correlation, where the two overlap."""
    a, b = (np.linalg.qr(x - x.mean(0))[0] for x in (a[: len(b)], b[: len(a)]))
    return float(np.linalg.svd(a.T @ b, compute_uv=False).mean())
