"""How far the camera sees. The only evidence is how far it sees solid things."""

import math

import numpy as np

from uw_omni_depth.depth.estimator import Depth
from uw_omni_depth.geometry.projections import pixel_weights
from uw_omni_depth.geometry.statistics import weighted_quantile

# A quantile of the solid ranges, past which they are few and unsure, and a margin for the scale.
IN_THE_OPEN, SHUT_IN = (0.9, 0.8), (0.99, 1.0)
ENCLOSED = 0.02  # the share of open water below which everything in view is solid
RECOVERY = 1.0  # seconds


class Visibility:
    """It falls at once, and rises slowly."""

    def __init__(self) -> None:
        self._metres, self._time = 0.0, -math.inf

    def __call__(self, depth: Depth, now: float) -> float:
        step = max(len(depth.range) // 64, 1)
        weights = pixel_weights(depth.projection, *depth.range.shape[::-1])[::step, ::step]
        ranges = depth.range[::step, ::step]
        seen = 0.0
        if (solid := np.isfinite(ranges)).any():
            share, margin = IN_THE_OPEN if np.isinf(ranges).mean() > ENCLOSED else SHUT_IN
            seen = margin * weighted_quantile(ranges[solid], weights[solid], share)
        memory = math.exp((self._time - now) / RECOVERY)
        self._metres, self._time = min(seen, seen + memory * (self._metres - seen)), now
        return self._metres
