"""Averages over the sphere, whose pixels are not all the same size."""

import numpy as np

from uw_omni_depth.arrays import Floats


def weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values)
    below = np.cumsum(weights[order], dtype=np.float64)
    return float(values[order[np.searchsorted(below, below[-1] * share)]])


def weighted_median(values: Floats, weights: Floats) -> float:
    return weighted_quantile(values, weights, 0.5)
