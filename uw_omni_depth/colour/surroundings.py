"""What lies around each pixel, on a coarse grid."""

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Picture

CELLS = 64  # down a picture
REGION, COAST, BESIDE = 6, 3, 1  # cells
LIKE_WATER = 0.38  # of the strongest contrast with the water nearby
STRONG = 60  # 8-bit levels


class Surroundings:
    """Its maps are of the rows in `band`."""

    def __init__(self, picture: Picture, ranges: Floats, band: slice) -> None:
        self._picture, self._band, self._side = picture, band, max(len(picture) // CELLS, 1)
        self._water = np.isinf(ranges[:: self._side, :: self._side]).astype(np.float32)

    def mean(self, values: Floats, weights: Floats) -> Floats:
        """Over each pixel's region."""
        total, weight = (
            self._blurred(self._coarse(x), REGION) for x in (values * weights, weights)
        )
        return cv2.resize(total / (weight + 1e-4), values.shape[::-1])

    def inland(self) -> Floats:
        """1 far from open water, and 0 at its edge."""
        return self._fine(np.maximum(1 - 4 * self._blurred(self._water, COAST), 0))

    def unlike_water(self) -> Floats:
        """Falls to 0 for a pixel that looks like the water beside it, where a halo would be."""
        water = self._picture[:: self._side, :: self._side] * self._water[..., None]
        weight, total = (self._blurred(x, BESIDE) for x in (self._water, water))
        colour = self._fine(cv2.convertScaleAbs(total / (weight[..., None] + 1e-6)))
        gap = cv2.transform(cv2.absdiff(self._picture[self._band], colour), np.full((1, 3), 0.5))
        # A halo shows beside a clear outline. A faint seabed may be corrected to its end.
        strongest = cv2.dilate(self._coarse(gap), np.ones((3, 3), np.uint8)).clip(1, STRONG)
        limit = cv2.resize(cv2.boxFilter(strongest, cv2.CV_32F, (3, 3)), gap.shape[::-1])
        likeness = np.maximum(1 - np.square(gap / (LIKE_WATER * limit)), 0)
        return 1 - self._fine(np.minimum(4 * weight, 1)) * likeness

    def _coarse(self, band: Floats) -> Floats:
        size = [max(side // self._side, 1) for side in band.shape[::-1]]
        return cv2.resize(band, size, interpolation=cv2.INTER_AREA)

    def _fine(self, coarse: Floats) -> Floats:
        return cv2.resize(coarse, self._picture.shape[1::-1])[self._band]

    def _blurred(self, coarse: Floats, reach: int) -> Floats:
        is_panorama = self._picture.shape[1] == 2 * len(self._picture)
        rim, border = 3 * reach, cv2.BORDER_WRAP if is_panorama else cv2.BORDER_REFLECT
        wide = cv2.copyMakeBorder(coarse, 0, 0, rim, rim, border)
        return cv2.GaussianBlur(wide, (0, 0), reach)[:, rim:-rim]
