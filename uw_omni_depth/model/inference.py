"""From a picture's bytes to range: the steps around the network that every engine shares."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_omni_depth.model.fcrn import SphericalFcrn
from uw_omni_depth.model.layers import max_pool, shrunk
from uw_omni_depth.model.spec import GEOMETRY_STRIDE

BLACK, WHITE, LEAST_CONTRAST = 4.5 / 255, 252.5 / 255, 2 / 255
NOISE = 1.7  # neighbours in pure noise differ by twice the variance, and in a scene by far less
BLOCK = 8  # pixels; a smaller clipped patch is a shadow or a glint, which its surroundings place
DOUBT = 1.0  # of the logit of blindness; within it an obstacle stands, and an all-clear does not
TOLERANCE = math.log(1.25)  # of a range that counts as right


class RangeModel(nn.Module):
    """Range up to scale, with +Inf for open water and NaN where the camera is blind, stacked on
    the confidence: the chance that the pixel is right."""

    def __init__(self, network: SphericalFcrn, wrap: bool) -> None:
        super().__init__()
        self.network, self.wrap = network, wrap

    def forward(self, picture: Tensor, geometry: Tensor) -> Tensor:
        """picture: uint8 (H, W, 3), at the output's size.

        geometry: (1, 4, h/8, w/8) for the network's input size, in the network's precision.
        """
        light = picture.float().permute(2, 0, 1).unsqueeze(0) / 255
        factor = int(picture.shape[0] // (GEOMETRY_STRIDE * geometry.shape[2]))
        guides = light if light.dtype == geometry.dtype else light.to(geometry.dtype)
        output = self.network(shrunk(guides, factor), geometry, self.wrap, guides).float()
        log_range, water, blind, spread = output[0].unbind()
        is_water = water > 0
        unknown = blind > torch.where(is_water, -DOUBT, DOUBT)
        unknown = unknown | self._unreadable(light, BLOCK * factor)
        ranges = log_range.exp().masked_fill(is_water, torch.inf).masked_fill(unknown, torch.nan)
        near_enough = (1 - (-TOLERANCE / spread).exp()).masked_fill(is_water, 1)  # Laplace's law
        confidence = (-blind).sigmoid() * water.abs().sigmoid() * near_enough
        return torch.stack([ranges, confidence.masked_fill(unknown, 0)])

    def _unreadable(self, light: Tensor, block: int) -> Tensor:
        """Black and burnt-out regions, or all of a blank or noise picture: no place to guess."""
        red, green, blue = light.split(1, 1)
        lit = red.maximum(green).maximum(blue) > BLACK
        readable = (lit & (red.minimum(green).minimum(blue) < WHITE)).float()
        nearby = max_pool(1 - F.max_pool2d(readable, block), self.wrap, stride=1)
        clipped = F.interpolate(nearby, scale_factor=float(block)) > readable
        # Averaging blocks first takes away sensor noise, which is no sign of a scene.
        coarse = shrunk(light, block)
        variance = (coarse - coarse.mean((2, 3), True)).square().mean((2, 3)).amax()
        roughness = (coarse[:, :, 1:] - coarse[:, :, :-1]).square().mean((2, 3)).amax()
        return clipped[0, 0] | (variance < LEAST_CONTRAST**2) | (roughness > NOISE * variance)
