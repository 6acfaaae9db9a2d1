"""Undoes a water model, as far as the picture's light allows."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Mask, Picture
from uw_omni_depth.colour.water_model import WaterModel

GAMMA = 2.2
LINEAR = ((np.arange(256) / 255) ** GAMMA).astype(np.float32)
NEAREST, FARTHEST = 0.02, 200.0  # of the table, in any unit
RANGES = np.geomspace(NEAREST, FARTHEST, 256)
WARMTH = 0.08, -0.28  # log red and blue against green: sand, rock and coral are warm
NOISE, VEIL_DOUBT = 0.005, 0.3  # linear light; a share of the veil
LEAST_DIRECT = 0.35  # of a pixel's light
MOST_BRIGHTENING = 2.5
FADING = 0.01, 0.12  # a surface's share of the light, over which it fades into untouched water
MOST_TINT, MOST_WARMING = 2.5, 0.8  # of log light, against green
EVENING = 0.6  # the share of a region's cast that is taken for its light's
CELLS, REGION, COAST, BESIDE = 64, 6, 3, 1  # down a picture; the others are in cells
LIKE_WATER = 2, 12  # 8-bit levels


@dataclass(frozen=True)
class _Cells:
    """A coarse grid over a picture."""

    side: int  # pixels
    wraps: bool

    @classmethod
    def of(cls, picture: Picture) -> "_Cells":
        return cls(max(len(picture) // CELLS, 1), picture.shape[1] == 2 * len(picture))

    def blurred(self, coarse: Floats, reach: int) -> Floats:
        rim, border = 3 * reach, cv2.BORDER_WRAP if self.wraps else cv2.BORDER_REFLECT
        wide = cv2.copyMakeBorder(coarse, 0, 0, rim, rim, border)
        return cv2.GaussianBlur(wide, (0, 0), reach)[:, rim:-rim]

    def around(self, values: Floats, weights: Floats) -> Floats:
        size = values.shape[::-1]
        coarse = [max(side // self.side, 1) for side in size]
        total, weight = (
            self.blurred(cv2.resize(x, coarse, interpolation=cv2.INTER_AREA), REGION)
            for x in (values * weights, weights)
        )
        return cv2.resize(total / (weight + 1e-4), size)


def table_of(model: WaterModel) -> Floats:
    """By range: each channel's veil, red and blue against green, the gain, and the clearness."""
    veil, surface = model.veil_at(RANGES).T, model.surface_at(RANGES).T
    green = surface[1]
    # Taking the veil away must not leave the picture darker than the camera exposed it.
    exposed = np.interp(model.typical_range, RANGES, green + veil[1])
    gain = np.clip(exposed / green, 1, MOST_BRIGHTENING) ** 0.8
    clearness = green / (green + veil[1])
    return np.vstack([veil, surface[::2] / green, gain, clearness]).astype(np.float32)


def restored(table: Floats, picture: Picture, ranges: Floats, solid: Mask) -> Picture:
    first, last = np.flatnonzero(solid.any(1))[[0, -1]]
    cells, band = _Cells.of(picture), np.s_[first : last + 1]
    result, unlike_water = picture.copy(), _unlike_water(picture, ranges, cells, band)
    water = np.isinf(ranges[:: cells.side, :: cells.side]).astype(np.float32)
    inland = cv2.resize(np.maximum(1 - 4 * cells.blurred(water, COAST), 0), ranges.shape[::-1])[
        band
    ]
    picture, solid = picture[band], solid[band]
    rows = _rows(np.where(solid, ranges[band], np.float32(FARTHEST)))
    *veils, red_share, blue_share, gain, clearness = (cv2.LUT(rows, column) for column in table)
    fading = np.interp(table[-1], FADING, (0, 1)).astype(np.float32)
    strength = cv2.LUT(rows, fading) * solid * unlike_water
    lights = [cv2.LUT(channel, LINEAR) for channel in cv2.split(picture)]
    red, green, blue = (
        np.maximum(light - veil, LEAST_DIRECT * light)
        for light, veil in zip(lights, veils, strict=True)
    )
    redness = _tint(red, green * red_share, veils[0], strength, cells)
    blueness = _tint(blue, green * blue_share, veils[2], strength, cells)
    # A wrong range or a bright haze would turn things salmon, above all against the water.
    was_red, was_blue = (np.log((light + NOISE) / (lights[1] + NOISE)) for light in lights[::2])
    room, cooling = MOST_WARMING * clearness**2 * inland, inland - 1
    redness = np.minimum(redness, np.maximum(was_red, WARMTH[0] * cooling) + room)
    blueness = np.maximum(blueness, np.minimum(was_blue, WARMTH[1] * cooling / 2) - 2 * room)
    green = np.maximum(green, 0.15 * blue)  # deep blue is not black
    green *= gain / (1 + (gain - 1) * green)  # highlights do not burn out
    level, tinted = np.log(green + 1e-6), 1 - green  # and they stay white
    channels = [
        cv2.convertScaleAbs(np.exp((level + tint) / GAMMA), alpha=255)
        for tint in (tinted * (redness + WARMTH[0]), 0, tinted * (blueness + WARMTH[1]))
    ]
    result[band] = cv2.blendLinear(cv2.merge(channels), picture, strength, 1 - strength)
    return result


def _rows(ranges: Floats) -> Picture:
    # At an edge a pixel takes the nearer range: too little correction hardly shows, too much does.
    nearer = np.clip(cv2.erode(ranges, np.ones((3, 3), np.uint8)), NEAREST, FARTHEST)
    return cv2.convertScaleAbs(np.log(nearer / NEAREST), alpha=255 / math.log(FARTHEST / NEAREST))


def _tint(direct: Floats, usual: Floats, veil: Floats, weights: Floats, cells: _Cells) -> Floats:
    """How a channel differs from the average surface's, in logs. Lost in the noise, it is 0."""
    floor = NOISE + VEIL_DOUBT * veil
    tint = np.log((direct + floor) / (usual + floor))
    # Lamps, depth and errors of range tint whole regions, which surfaces seldom do.
    tint -= EVENING * cells.around(tint, weights)
    return MOST_TINT * np.tanh(tint / MOST_TINT)


def _unlike_water(picture: Picture, ranges: Floats, cells: _Cells, band: slice) -> Floats:
    """Falls to 0 for a pixel that looks like the water beside it, where a halo would be."""
    grid, size = np.s_[:: cells.side, :: cells.side], ranges.shape[::-1]
    water = np.isinf(ranges[grid]).astype(np.float32)
    weight, total = (cells.blurred(x, BESIDE) for x in (water, picture[grid] * water[..., None]))
    colour = cv2.resize(cv2.convertScaleAbs(total / (weight[..., None] + 1e-6)), size)
    gap = cv2.transform(cv2.absdiff(picture[band], colour[band]), np.full((1, 3), 0.5))
    likeness = np.interp(np.arange(256), LIKE_WATER, (1, 0)).astype(np.float32)
    return 1 - cv2.resize(np.minimum(4 * weight, 1), size)[band] * cv2.LUT(gap, likeness)
