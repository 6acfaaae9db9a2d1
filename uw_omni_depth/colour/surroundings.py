"""What lies around each pixel, on a coarse grid."""

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Picture

CELLS = 64  # down a picture
REGION, COAST, BESIDE = 6, 3, 1  # cells
LIKE_WATER = 2, 12  # 8-bit levels


class Surroundings:
    """Its maps are of the rows in `band`."""

    def __init__(self, picture: Picture, ranges: Floats, band: slice) -> None:
        self._picture, self._band, self._side = picture, band, max(len(picture) // CELLS, 1)
        self._water = np.isinf(ranges[:: self._side, :: self._side]).astype(np.float32)

    def mean(self, values: Floats, weights: Floats) -> Floats:
        """Over each pixel's region."""
        size = values.shape[::-1]
        coarse = [max(side // self._side, 1) for side in size]
        total, weight = (
            self._blurred(cv2.resize(x, coarse, interpolation=cv2.INTER_AREA), REGION)
            for x in (values * weights, weights)
        )
        return cv2.resize(total / (weight + 1e-4), size)

    def inland(self) -> Floats:
        """1 far from open water, and 0 at its edge."""
        return self._fine(np.maximum(1 - 4 * self._blurred(self._water, COAST), 0))

    def unlike_water(self) -> Floats:
        """Falls to 0 for a pixel that looks like the water beside it, where a halo would be."""
        water = self._picture[:: self._side, :: self._side] * self._water[..., None]
        weight, total = (self._blurred(x, BESIDE) for x in (self._water, water))
        colour = self._fine(cv2.convertScaleAbs(total / (weight[..., None] + 1e-6)))
        gap = cv2.transform(cv2.absdiff(self._picture[self._band], colour), np.full((1, 3), 0.5))
        likeness = np.interp(np.arange(256), LIKE_WATER, (1, 0)).astype(np.float32)
        return 1 - self._fine(np.minimum(4 * weight, 1)) * cv2.LUT(gap, likeness)

    def _fine(self, coarse: Floats) -> Floats:
        return cv2.resize(coarse, self._picture.shape[1::-1])[self._band]

    def _blurred(self, coarse: Floats, reach: int) -> Floats:
        is_panorama = self._picture.shape[1] == 2 * len(self._picture)
        rim, border = 3 * reach, cv2.BORDER_WRAP if is_panorama else cv2.BORDER_REFLECT
        wide = cv2.copyMakeBorder(coarse, 0, 0, rim, rim, border)
        return cv2.GaussianBlur(wide, (0, 0), reach)[:, rim:-rim]
