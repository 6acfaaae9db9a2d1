"""From the decoder's coarse features to maps whose edges follow the picture's."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_omni_depth.model.layers import Conv, max_pool, upsample

RANGE, WATER, BLIND, SPREAD = range(4)
# The three first maps, two terms of the spread, and a slope for each colour in range and water.
CHANNELS = (1, 1, 1, 2, 3, 3)
LEAST_SPREAD = 0.005


class Head(nn.Module):
    """Log range up to an offset, the logits of open water and of blindness, and the spread: the
    error in log range to be expected once the scale is right.

    Near an edge, range is nearly a linear function of colour. So the network gives its slopes, and
    the picture gives the edge, at whatever resolution it has.
    """

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.output = Conv(inputs, sum(CHANNELS), 3)
        self.output.conv.weight.data *= 0.1

    def forward(self, x: Tensor, guides: Tensor, geometry: Tensor, wrap: bool) -> Tensor:
        log_range, water, blind, terms, *slopes = self.output(x, wrap).split(CHANNELS, 1)
        spread = _spread(terms, log_range.detach(), water.detach(), geometry)
        bounds = max_pool(torch.cat([log_range, -log_range], 1), wrap, stride=1)
        factor = int(guides.shape[3] // x.shape[3])
        coarse = torch.cat([log_range, water, blind, spread, bounds, *slopes], 1)
        fine = upsample(coarse, wrap, factor).split((1, 1, 2, 1, 1, 3, 3), 1)
        log_range, water, rest, farthest, negated_nearest, range_slopes, water_slopes = fine
        edges = detail(guides, factor, wrap)
        log_range = log_range + (range_slopes * edges).sum(1, keepdim=True)
        # An overshoot would be an obstacle that is not there.
        log_range = log_range.clamp(-negated_nearest, farthest)
        return torch.cat([log_range, water + 4 * (water_slopes * edges).sum(1, True), rest], 1)


def detail(pictures: Tensor, factor: int, wrap: bool) -> Tensor:
    """What shrinking by `factor` loses."""
    return pictures - upsample(F.avg_pool2d(pictures, factor), wrap, factor)


def _spread(terms: Tensor, log_range: Tensor, water: Tensor, geometry: Tensor) -> Tensor:
    """The scale is set by the typical range, so the error grows with the distance from it."""
    solid_angle = F.interpolate(geometry[:, 2:].sum(1, keepdim=True).exp(), log_range.shape[2:])
    weights = (1.001 - water.sigmoid()) * solid_angle
    typical = (log_range * weights).mean((2, 3), True) / weights.mean((2, 3), True)
    anywhere, growth = F.softplus(terms - 2).split(1, 1)
    return LEAST_SPREAD + anywhere + growth * (log_range - typical).abs()
