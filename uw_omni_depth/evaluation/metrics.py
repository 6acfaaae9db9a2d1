"""How far an estimate is from measured range, once its unknown scale is taken out."""

from dataclasses import dataclass

import numpy as np

from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.statistics import weighted_median

SMALLEST_RATIO = 1e-6  # stands in for 0, which has no logarithm


@dataclass(frozen=True)
class Score:
    abs_rel: float  # the mean of the relative error, |estimate - truth| / truth
    median: float  # of that error
    deviation: float  # of that error
    rms: float  # in the truth's unit
    log10: float  # the mean of |log10 estimate - log10 truth|
    delta1: float  # the share within a factor of 1.25
    delta2: float  # of 1.25²
    delta3: float  # of 1.25³
    no_range: float  # the share of measured pixels that were called open water or unknown


def scaled_ratios(estimate: Floats, truth: Floats, weights: Floats) -> Floats:
    """The scaled estimate over the truth, at each pixel where the truth is finite."""
    measured, ranged = np.isfinite(truth), np.isfinite(estimate)
    # With no range anywhere, every pixel gets the same stand-in and scores as a constant.
    farthest = estimate[ranged].max() if ranged.any() else 1.0
    ratio = np.where(ranged[measured], estimate[measured], farthest) / truth[measured].astype(float)
    with np.errstate(divide="ignore"):
        scale = weighted_median(1 / ratio, weights[measured])
    return ratio * (scale if np.isfinite(scale) else 1)  # the paper's rule for a black result


def score(estimate: Floats, truth: Floats, weights: Floats) -> Score:
    """One frame's score over the pixels where `truth` is finite. All three maps are (H, W)."""
    measured, ratio = np.isfinite(truth), scaled_ratios(estimate, truth, weights)
    weights = weights[measured].astype(np.float64)

    def mean(values: Floats) -> float:
        return float(np.average(values, weights=weights))

    error, decades = np.abs(ratio - 1), np.abs(np.log10(np.maximum(ratio, SMALLEST_RATIO)))
    deltas = [mean(decades < power * np.log10(1.25) - 1e-12) for power in (1, 2, 3)]
    return Score(
        abs_rel=mean(error),
        median=weighted_median(error, weights),
        deviation=mean((error - mean(error)) ** 2) ** 0.5,
        rms=mean((error * truth[measured]) ** 2) ** 0.5,
        log10=mean(decades),
        delta1=deltas[0],
        delta2=deltas[1],
        delta3=deltas[2],
        no_range=mean(~np.isfinite(estimate[measured])),
    )
