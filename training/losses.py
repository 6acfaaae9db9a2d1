"""The paper's solid-angle-weighted losses, on log range, and the loss for open water."""

import torch
import torch.nn.functional as F
from torch import Tensor

from training.batches import Truth

SMOOTHNESS = 1e-4  # the paper's
GRADIENTS = 0.5
GRADIENT_STEPS = (1, 2, 4, 8, 16)
WATER = 0.5
SOLID_AS_WATER = 1.5  # the worse of the two mistakes: it sinks vehicles
OFFSET = 1e-3  # only keeps the unscored scale from drifting


def total_loss(output: Tensor, truth: Truth, wrap: bool) -> Tensor:
    """The mean loss of a batch of network outputs (B, 2, H, W)."""
    log_range, water_logit = output.float().unbind(1)
    weights = truth.weights * truth.log_range.isfinite()
    error = log_range - truth.log_range.nan_to_num()
    range_loss = (
        scale_invariant_l1(error, weights)
        + GRADIENTS * gradient_matching(error, weights, wrap)
        + SMOOTHNESS * smoothness(log_range, truth.weights, wrap)
    )
    anchor = OFFSET * _mean(log_range, weights) ** 2
    return (truth.range_trust * range_loss + anchor + WATER * water_loss(water_logit, truth)).mean()


def scale_invariant_l1(error: Tensor, weights: Tensor) -> Tensor:
    """Weighted L1 of a log `error` (B, H, W) about its median, for each picture."""
    known = error.masked_fill(weights == 0, torch.nan)[:, ::2, ::2]
    median = known.flatten(1).nanmedian(1).values.nan_to_num().detach()
    # The offset follows the mean's gradient, which is spread over all pixels, unlike the median's.
    mean = _mean(error, weights)
    return _mean((error - (median + mean - mean.detach())[:, None, None]).abs(), weights)


def gradient_matching(error: Tensor, weights: Tensor, wrap: bool) -> Tensor:
    """How much `error` changes between neighbours, near and far; this is what sharpens edges."""
    terms = []
    for step in GRADIENT_STEPS:
        coarse, coarse_weights = error[:, ::step, ::step], weights[:, ::step, ::step]
        for axis in (1, 2):
            before, after = _neighbours(coarse, axis, wrap)
            pair_weights = torch.minimum(*_neighbours(coarse_weights, axis, wrap))
            terms.append(_mean((after - before).abs(), pair_weights))
    return torch.stack(terms).sum(0) / 2


def smoothness(log_range: Tensor, weights: Tensor, wrap: bool) -> Tensor:
    """The paper's spherical regulariser: second differences, weighted by solid angle."""
    terms = []
    for axis in (1, 2):
        curvature, centre_weights = log_range, weights
        for side in range(2):
            curvature = torch.sub(*_neighbours(curvature, axis, wrap))
            centre_weights = _neighbours(centre_weights, axis, wrap)[side]
        terms.append(_mean(curvature.abs(), centre_weights))
    return terms[0] + terms[1]


def water_loss(logit: Tensor, truth: Truth) -> Tensor:
    water = truth.water.nan_to_num()
    cost = F.binary_cross_entropy_with_logits(logit, water, reduction="none")
    cost = cost * (water + SOLID_AS_WATER * (1 - water))
    return _mean(cost, truth.weights * truth.water.isfinite())


def _neighbours(x: Tensor, axis: int, wrap: bool) -> tuple[Tensor, Tensor]:
    if wrap and axis == 2:
        return x, x.roll(-1, axis)
    pairs = x.shape[axis] - 1
    return x.narrow(axis, 0, pairs), x.narrow(axis, 1, pairs)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    # The floor keeps a handful of pixels from counting as much as a whole picture.
    least = 0.1 * weights[0].numel() + 1e-6
    return (values * weights).sum((1, 2)) / weights.sum((1, 2)).clamp(min=least)
