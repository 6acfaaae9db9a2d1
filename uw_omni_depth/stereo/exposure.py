"""One camera's picture, ready to be looked at along any rays."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Mask, Picture
from uw_omni_depth.geometry.projections import Projection, pixel_rays
from uw_omni_depth.geometry.resizing import resize

WIDEST_PANORAMA, MOST_PINHOLE_PIXELS = 1920, 1280 * 720
CELL = 16  # pixels
LEAST_TEXTURE = 0.5  # 8-bit levels, as is the next
NOISE = 1.5
CONTRAST = 40


@dataclass(frozen=True, eq=False)
class Exposure:
    picture: Picture
    projection: Projection
    hidden: Mask | None = None  # of any size

    @cached_property
    def grey(self) -> Picture:
        height, width = self.picture.shape[:2]
        most = WIDEST_PANORAMA**2 / 2 if self.projection.wraps else MOST_PINHOLE_PIXELS
        shrink = min(1, math.sqrt(most / (width * height)))
        grey = cv2.cvtColor(self.picture, cv2.COLOR_RGB2GRAY)
        return resize(grey, (round(width * shrink), round(height * shrink))) if shrink < 1 else grey

    @cached_property
    def half_grey(self) -> Picture:
        height, width = self.grey.shape
        return resize(self.grey, (width // 2, height // 2))

    @cached_property
    def pixel_angle(self) -> float:
        """Radians, in the middle of `grey`."""
        step = self.projection.direction(
            np.array([0.5, 0.5 + 1 / self.grey.shape[1]]), np.full(2, 0.5)
        )
        return math.dist(*step)

    @cached_property
    def textured_rays(self) -> Floats:
        """A coarse sample (N, 3) of where there is something to match."""
        height, width = self.grey.shape
        size = max(width // CELL, 1), max(height // CELL, 1)
        # In both directions, since nothing can be placed along a plain edge such as the horizon.
        details = (
            cv2.absdiff(self.half_grey, cv2.blur(self.half_grey, k)) for k in ((5, 1), (1, 5))
        )
        texture = np.minimum(*(resize(detail.astype(np.float32), size) for detail in details))
        rays = pixel_rays(self.projection, *size)[texture > LEAST_TEXTURE]
        return rays[self.sees(rays)]

    def look(self, rays: Floats, halved: bool = False) -> Picture:
        """The grey picture along a grid of unit rays (H, W, 3)."""
        return self.sample(*self.projection.position(rays), halved)

    def sample(self, across: Floats, down: Floats, halved: bool = False) -> Picture:
        """At positions given as shares of the width and the height."""
        grey = self.half_grey if halved else self.grey
        height, width = grey.shape
        down = np.clip(down * height - 0.5, 0, height - 1)
        border = cv2.BORDER_WRAP if self.projection.wraps else cv2.BORDER_REPLICATE
        return cv2.remap(grey, across * width - 0.5, down, cv2.INTER_LINEAR, borderMode=border)

    def sees(self, rays: Floats) -> Mask:
        """Whether each ray is clear of the picture's edge and of all that is hidden."""
        across, down = self.projection.position(rays)
        height, width = self._unclear.shape
        rows = np.clip(down * height, 0, height - 1).astype(int)
        return ~self._unclear[rows, np.clip(across * width, 0, width - 1).astype(int)]

    @cached_property
    def _unclear(self) -> Mask:
        height, width = self.grey.shape
        unclear = np.zeros((height // 4, width // 4), np.uint8)
        if self.hidden is not None:
            unclear = cv2.resize(
                self.hidden * np.uint8(255), unclear.shape[::-1], interpolation=cv2.INTER_AREA
            )
        if not self.projection.wraps:
            unclear[[0, -1]] = unclear[:, [0, -1]] = 1
        # Grown by half a matching window, and across the seam.
        return (
            cv2.dilate(np.pad(unclear, ((0, 0), (2, 2)), "wrap"), np.ones((5, 5), np.uint8))[
                :, 2:-2
            ]
            > 0
        )


def evened(grey: Picture, window: int) -> Picture:
    """Detail at one contrast everywhere, whatever the haze, colour cast or exposure."""
    detail = grey - cv2.boxFilter(grey, cv2.CV_32F, (window, window))
    strength = cv2.blur(np.abs(detail), (window, window)) + NOISE
    return cv2.add(cv2.divide(detail, strength, scale=CONTRAST), 128, dtype=cv2.CV_8U)  # type: ignore[call-overload]
