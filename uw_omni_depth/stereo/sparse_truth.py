"""Measured points, in the left camera's axes."""

from dataclasses import dataclass

import numpy as np

from uw_omni_depth.arrays import Floats, Indices, Picture
from uw_omni_depth.geometry.cloud import POINT, Points, coloured_points
from uw_omni_depth.geometry.projections import Projection

MEASURED_POINT = np.dtype([*POINT.descr, ("sigma", "<f4")])


@dataclass(frozen=True)
class SparseTruth:
    picture: Picture  # the left one, stitched or undistorted
    projection: Projection
    rays: Floats  # (N, 3)
    range: Floats  # metres
    sigma: Floats  # metres: the range's standard deviation
    skew: float | None = None  # seconds by which the right frame was later, where that was tracked
    adjusted: bool = False  # whether an earlier pair took part

    def pixels(self) -> tuple[Indices, Indices]:
        """Each point's row and column in the picture."""
        height, width = self.picture.shape[:2]
        across, down = self.projection.position(self.rays)
        return np.minimum(down * height, height - 1).astype(int), (across * width).astype(
            int
        ) % width

    def range_map(self) -> Floats:
        """At the picture's size; NaN where there is no point."""
        ranges = np.full(self.picture.shape[:2], np.nan, np.float32)
        ranges[self.pixels()] = self.range
        return ranges

    def normalized_map(self) -> Picture:
        """The paper's `255·r/max`, with 0 for no point."""
        levels = np.zeros(self.picture.shape[:2], np.uint8)
        levels[self.pixels()] = np.maximum(np.rint(255 * self.range / self.range.max(initial=0)), 1)
        return levels

    def points(self) -> Points:
        points = coloured_points(self.rays, self.range, self.picture[self.pixels()], MEASURED_POINT)
        points["sigma"] = self.sigma
        return points
