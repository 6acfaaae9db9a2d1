"""An altimeter's beam, as the camera sees it."""

import math
from dataclasses import dataclass

import numpy as np

from uw_omni_depth.arrays import Floats
from uw_omni_depth.depth.estimator import Depth
from uw_omni_depth.geometry.projections import pixel_rays, pixel_weights, unit
from uw_omni_depth.geometry.rotations import OPTICAL_TO_BODY, rotation
from uw_omni_depth.geometry.statistics import weighted_median
from uw_omni_depth.settings import Scale

NARROWEST_DEG = 8.0  # the network's range is no finer than this
FARTHEST_ASIDE_DEG, RING_DEG = 70.0, 15.0
FEWEST_PIXELS = 50


@dataclass(frozen=True)
class Beam:
    """In the camera's axes."""

    origin: Floats  # metres
    direction: Floats

    @classmethod
    def of(cls, scale: Scale, to_vehicle: Floats) -> "Beam":
        aim = OPTICAL_TO_BODY @ rotation(scale.altimeter_yaw_deg, scale.altimeter_pitch_deg)[:, 2]
        origin = np.array([scale.altimeter_x, scale.altimeter_y, scale.altimeter_z])
        return cls(origin @ to_vehicle, aim @ to_vehicle)

    def from_camera(self, reading: float) -> float:
        """Metres from the camera to the spot that gave this reading."""
        return float(np.maximum(np.linalg.norm(self.origin + reading * self.direction), 1e-3))

    def seen(self, depth: Depth, reading: float, width_deg: float) -> float:
        """The mean range around that spot, or NaN."""
        step = max(len(depth.range) // 128, 1)
        size, axis = depth.range.shape[::-1], unit(self.origin + reading * self.direction)
        ranges, rays, weights = (
            x[step // 2 :: step, step // 2 :: step]
            for x in (
                depth.range,
                *(f(depth.projection, *size) for f in (pixel_rays, pixel_weights)),
            )
        )
        cosine, solid = rays @ axis.astype(np.float32), np.isfinite(ranges)
        spot = weights * (cosine >= math.cos(math.radians(max(width_deg, NARROWEST_DEG)) / 2))
        in_view = all(0 <= share <= 1 for share in depth.projection.position(axis))
        if in_view and spot[solid].sum() > spot.sum() / 2:
            return float(np.average(ranges[solid], weights=spot[solid]))
        if spot[np.isinf(ranges)].sum() > spot.sum() / 4:
            return math.nan
        # The hull hides the spot, or it is out of view: the nearest seabed is taken to reach it.
        around = solid & (cosine > math.cos(math.radians(FARTHEST_ASIDE_DEG)))
        if np.count_nonzero(around) < FEWEST_PIXELS:
            return math.nan
        innermost = math.acos(min(np.sort(cosine[around])[-FEWEST_PIXELS], 1))
        ring = around & (cosine >= math.cos(innermost + math.radians(RING_DEG)))
        heights = ranges[ring] * (rays[ring] @ self.direction)
        return weighted_median(heights, weights[ring]) / float(axis @ self.direction)
