"""The sphere unrolled about the baseline, in Mercator's projection.

Each row is an epipolar circle. A patch keeps its shape, and has the same size from both cameras
even when one is much nearer to it, so one matcher serves panoramas and pinhole pairs alike.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Mask, Picture
from uw_omni_depth.geometry.projections import unit
from uw_omni_depth.stereo.exposure import Exposure
from uw_omni_depth.stereo.poses import across

NEAREST_TO_AXIS_DEG = 15
WIDEST_DISPARITY = 0.75  # in the projection's units: a range of about 1.4 baselines
MOST_DISPARITY = 384  # pixels
MOST_PIXELS = 3_000_000
MARGIN, GRID = 24, 8  # pixels
POLE_DEG = 18  # beyond which interpolating that grid errs by under a tenth of a pixel
COARSE = 4  # pixels in one of the coarse canvas's


@dataclass(frozen=True)
class Canvas:
    axes: Floats  # its rows are two directions across the baseline, and the baseline's
    scale: float  # pixels a radian, at right angles to the baseline
    corner: tuple[float, float]  # in the projection's units
    size: tuple[int, int]
    disparities: int  # the columns on the left that only the right camera needs

    @classmethod
    def covering(cls, rays: Floats, baseline: Floats, pixel_angle: float) -> "Canvas | None":
        """None if all of `rays` lie near the baseline's axis."""
        axes = np.vstack([across(baseline), unit(baseline)])
        x, y, along = axes @ rays.T
        if (off_axis := is_off_axis(along)).sum() < 2:
            return None
        bearings, along = np.sort(np.arctan2(y, x)[off_axis]), along[off_axis]
        gaps = np.diff(bearings, append=bearings[0] + 2 * np.pi)
        top, height = bearings[(gaps.argmax() + 1) % len(gaps)], 2 * np.pi - gaps.max()
        left, right = np.arctanh([along.min(), along.max()])
        scale = float(np.percentile(np.sqrt(1 - along**2), 75)) / pixel_angle
        scale = min(
            scale, math.sqrt(MOST_PIXELS / ((right - left + WIDEST_DISPARITY) * height + 1e-6))
        )
        disparities = _multiple(min(WIDEST_DISPARITY * scale, MOST_DISPARITY), 16 * COARSE)
        size = (right - left) * scale + disparities + 2 * MARGIN, height * scale + 2 * MARGIN
        corner = float(left - (disparities + MARGIN) / scale), float(top - MARGIN / scale)
        return cls(
            axes, scale, corner, (_multiple(size[0], 16), _multiple(size[1], 16)), disparities
        )

    def rays(self, pixels: Floats) -> Floats:
        """Of positions (N, 2), in the left camera's axes."""
        column, bearing = (self.corner + (pixels + 0.5) / self.scale).astype(np.float32).T
        ring = 1 / np.cosh(column)
        return (
            np.stack([ring * np.cos(bearing), ring * np.sin(bearing), np.tanh(column)], -1)
            @ self.axes
        )

    def pixels(self, rays: Floats, near: Floats) -> Floats:
        """The inverse of `rays`. Where the canvas overlaps itself, the one closer to `near`."""
        x, y, along = self.axes @ rays.T
        column = np.arctanh(np.clip(along, -0.9999, 0.9999))
        pixels = (np.stack([column, np.arctan2(y, x)], -1) - self.corner) * self.scale - 0.5
        round_trip = 2 * np.pi * self.scale
        pixels[:, 1] += round_trip * np.round((near[:, 1] - pixels[:, 1]) / round_trip)
        return pixels.astype(np.float32)

    def pixel_angle(self, pixels: Floats) -> Floats:
        return 1 / (self.scale * np.cosh(self.corner[0] + (pixels[:, 0] + 0.5) / self.scale))

    def paint(self, exposure: Exposure, rotation: Floats) -> Picture:
        """The picture of a camera that is turned by `rotation`, as if it were not."""
        shape, turn = self.size[::-1], rotation.astype(np.float32)

        def positions(pixels: Floats) -> tuple[Floats, Floats]:
            return exposure.projection.position(self.rays(pixels).astype(np.float32) @ turn)

        # Trigonometry for every pixel is slow, and is needed only at a panorama's seam and poles.
        grid = np.moveaxis(np.indices((shape[1] // GRID, shape[0] // GRID)), 0, -1).swapaxes(0, 1)
        coarse = [
            p.reshape(grid.shape[:2])
            for p in positions(grid.reshape(-1, 2) * GRID + (GRID - 1) / 2)
        ]
        across, down = (cv2.resize(position, self.size) for position in coarse)
        if exposure.projection.wraps:
            bent = np.abs(cv2.Laplacian(coarse[0], cv2.CV_32F)) > 0.1
            bent |= np.abs(coarse[1] - 0.5) > 0.5 - POLE_DEG / 180
            cells = np.argwhere(cv2.dilate(bent.view(np.uint8), np.ones((3, 3), np.uint8)))
            rows, columns = (
                (cells[:, None] * GRID + np.argwhere(np.ones((GRID, GRID)))).reshape(-1, 2).T
            )
            across[rows, columns], down[rows, columns] = positions(np.stack([columns, rows], -1))
        return exposure.sample(across, down)


def is_off_axis(along: Floats) -> Mask:
    """`along` is each ray's component along the baseline."""
    return np.abs(along) < math.cos(math.radians(NEAREST_TO_AXIS_DEG))


def _multiple(value: float, of: int) -> int:
    return of * math.ceil(value / of)
