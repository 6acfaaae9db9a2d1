"""From a picture's bytes to range: the steps around the network that every engine shares."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_omni_depth.model.fcrn import SphericalFcrn
from uw_omni_depth.model.layers import wrap_longitude

# In 8-bit levels.
BLACK, WHITE = 4, 253
LEAST_CONTRAST = 2.0
NOISE = 1.7  # neighbours in pure noise differ by twice the variance, and in a scene by far less
BLOCK = 8  # pixels; a smaller clipped patch is a shadow or a glint, which its surroundings place


class RangeModel(nn.Module):
    """Range up to scale, with +Inf for open water and NaN where the camera is blind."""

    def __init__(self, network: SphericalFcrn, wrap: bool) -> None:
        super().__init__()
        self.network, self.wrap = network, wrap

    def forward(self, picture: Tensor, geometry: Tensor) -> Tensor:
        """picture: uint8 (H, W, 3). geometry: (1, 4, H/8, W/8), in the network's precision."""
        levels = picture.permute(2, 0, 1).unsqueeze(0).float()
        output = self.network((levels / 255).to(geometry.dtype), geometry, self.wrap).float()
        ranges = output[0, 0].exp().masked_fill(output[0, 1] > 0, torch.inf)
        return ranges.masked_fill(self._blind(levels), torch.nan)

    def _blind(self, levels: Tensor) -> Tensor:
        """Black and burnt-out regions, or all of a blank or noise picture: no place to guess."""
        readable = ((levels.amax(1, True) > BLACK) & (levels.amin(1, True) < WHITE)).float()
        clipped_blocks = 1 - F.max_pool2d(readable, BLOCK)
        if self.wrap:
            clipped_blocks = wrap_longitude(clipped_blocks, 1)
        nearby = F.max_pool2d(clipped_blocks, 3, 1, (1, 0 if self.wrap else 1))
        clipped = F.interpolate(nearby, scale_factor=float(BLOCK)) > readable
        # Averaging blocks first takes away sensor noise, which is no sign of a scene.
        coarse = F.avg_pool2d(levels, BLOCK)
        variance = (coarse - coarse.mean((2, 3), True)).square().mean((2, 3)).amax()
        roughness = (coarse[:, :, 1:] - coarse[:, :, :-1]).square().mean((2, 3)).amax()
        return clipped[0, 0] | (variance < LEAST_CONTRAST**2) | (roughness > NOISE * variance)
