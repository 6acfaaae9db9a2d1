"""From the decoder's coarse features to maps whose edges follow the picture's."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_omni_depth.model.layers import Conv, max_pool, shrunk, upsample_thin

RANGE, WATER, BLIND, SPREAD = range(4)
# The three first maps, two terms of the spread, and a slope for each colour in range and water.
CHANNELS = (1, 1, 1, 2, 6)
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

    def forward(
        self, x: Tensor, guides: Tensor, contrast: Tensor, geometry: Tensor, wrap: bool
    ) -> Tensor:
        log_range, water, blind, terms, slopes = self.output(x, wrap).split(CHANNELS, 1)
        spread = _spread(terms, log_range.detach(), water.detach(), geometry)
        bounds = max_pool(torch.cat([log_range, -log_range], 1), wrap, stride=1)
        factor = int(guides.shape[3] // x.shape[3])
        coarse = torch.cat([log_range, water, blind, spread, bounds, slopes], 1)
        fine = upsample_thin(coarse, wrap, factor).split(1, 1)
        log_range, water, blind, spread, farthest, negated_nearest, *slopes = fine
        edges = (detail(guides, factor, wrap) / contrast).split(1, 1)
        # An overshoot would be an obstacle that is not there.
        log_range = (log_range + _dot(slopes[:3], edges)).clamp(-negated_nearest, farthest)
        return torch.cat([log_range, water + 4 * _dot(slopes[3:], edges), blind, spread], 1)


def detail(pictures: Tensor, factor: int, wrap: bool) -> Tensor:
    """What shrinking by `factor` loses."""
    return pictures - upsample_thin(shrunk(pictures, factor), wrap, factor)


def _dot(slopes: Sequence[Tensor], edges: Sequence[Tensor]) -> Tensor:
    """Written out, since engines fuse that with its neighbours and not a sum over channels."""
    return slopes[0] * edges[0] + slopes[1] * edges[1] + slopes[2] * edges[2]


def _spread(terms: Tensor, log_range: Tensor, water: Tensor, geometry: Tensor) -> Tensor:
    """The scale is set by the typical range, so the error grows with the distance from it."""
    solid_angle = F.interpolate(geometry[:, 2:].sum(1, keepdim=True).exp(), log_range.shape[2:])
    weights = (1.001 - water.sigmoid()) * solid_angle
    typical = (log_range * weights).mean((2, 3), True) / weights.mean((2, 3), True)
    anywhere, growth = F.softplus(terms - 2).split(1, 1)
    return LEAST_SPREAD + anywhere + growth * (log_range - typical).abs()
