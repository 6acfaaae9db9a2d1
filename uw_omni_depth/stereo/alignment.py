"""Lines up two videos that were started by hand, by when their pictures change fast."""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.resizing import resize
from uw_omni_depth.stereo.pairing import Stamped

SIZE = 96, 48
STEP, TREND, SAME_PEAK, SHORTEST = 0.01, 1.0, 0.25, 2.0  # seconds
LEAST_LIKENESS, LEAST_LEAD = 0.8, 0.1  # correlations: the best, and its lead over any other


def rough_offset(lefts: Iterable[Stamped], rights: Iterable[Stamped]) -> float | None:
    """Seconds to add to the right stamps, or None if the videos do not clearly say."""
    (left_start, left), (right_start, right) = _liveliness(lefts), _liveliness(rights)
    overlap = max(min(len(left), len(right)) // 2, round(SHORTEST / STEP))
    if min(len(left), len(right)) <= overlap:
        return None
    lags = np.arange(overlap - len(right), len(left) - overlap + 1)
    likeness = np.array([_likeness(left[max(lag, 0) :], right[max(-lag, 0) :]) for lag in lags])
    best = int(likeness.argmax())
    others = likeness[np.abs(lags - lags[best]) > SAME_PEAK / STEP]
    if likeness[best] < max(LEAST_LIKENESS, others.max(initial=0) + LEAST_LEAD):
        return None
    return float(left_start - right_start + lags[best] * STEP)


def _liveliness(frames: Iterable[Stamped]) -> tuple[float, Floats]:
    """The first frame's time, and how fast the picture changes at every step from then."""
    times, changes, last = [], [], None
    for frame in frames:
        grey = cv2.cvtColor(resize(frame.frame.content.decode(SIZE), SIZE), cv2.COLOR_RGB2GRAY)
        if last is not None:
            times.append(frame.time)
            changes.append(float(cv2.absdiff(grey, last).mean()))
        last = grey
    if not times:
        return 0.0, np.zeros(0)
    signal = np.interp(np.arange(times[0], times[-1], STEP), times, np.log(np.add(changes, 0.1)))
    return times[0], signal - gaussian_filter1d(signal, TREND / STEP)


def _likeness(a: Floats, b: Floats) -> float:
    a, b = (x[: min(len(a), len(b))] for x in (a, b))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9))
