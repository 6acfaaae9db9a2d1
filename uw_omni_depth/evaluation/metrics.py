"""How far an estimate is from measured range, once its unknown scale is taken out."""

from dataclasses import dataclass

import numpy as np

from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.statistics import weighted_median


@dataclass(frozen=True)
class Score:
    abs_rel: float  # the mean of |estimate - truth| / truth
    delta1: float  # the share within a factor of 1.25
    no_range: float  # the share of measured pixels that were called open water or unknown


def score(estimate: Floats, truth: Floats, weights: Floats) -> Score:
    """One frame's score over the pixels where `truth` is finite. All three maps are (H, W)."""
    measured = np.isfinite(truth)
    ranged = np.isfinite(estimate)
    # With no range anywhere, every pixel gets the same stand-in and scores as a constant.
    farthest = estimate[ranged].max() if ranged.any() else 1.0
    truth, weights = truth[measured], weights[measured].astype(np.float64)
    ratio = np.where(ranged, estimate, farthest)[measured] / truth
    ratio = ratio * weighted_median(1 / ratio, weights)
    return Score(
        abs_rel=float(np.average(np.abs(ratio - 1), weights=weights)),
        delta1=float(np.average(np.maximum(ratio, 1 / ratio) < 1.25, weights=weights)),
        no_range=float(np.average(~ranged[measured], weights=weights)),
    )
