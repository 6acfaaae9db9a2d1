"""Undoes a water model, as far as the picture's light allows."""

import math

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Mask, Picture
from uw_omni_depth.colour.surroundings import Surroundings
from uw_omni_depth.colour.water_model import WaterModel

GAMMA = 2.2
LINEAR = ((np.arange(256) / 255) ** GAMMA).astype(np.float32)
NEAREST, FARTHEST = 0.02, 200.0  # of the table, in any unit
RANGES = np.geomspace(NEAREST, FARTHEST, 256)
WARMTH = 0.09, -0.18  # log red and blue against green: sand, rock and coral are warm
NOISE, VEIL_DOUBT = 0.008, 0.3  # linear light; a share of the veil
LEAST_DIRECT = 0.35  # of a pixel's light
MOST_BRIGHTENING = 2.5
FADING = 0.005, 0.08  # a surface's share of the light, over which it fades into untouched water
MOST_TINT = 2.0  # of log light, against green
# By clearness, from 0 to 1: how much of a tint is believed, and how far a pixel may be warmed.
BELIEF, WARMING = (0.15, 1.25), (0.15, 1.2)
EVENING = 0.35  # the share of a region's cast that is taken for its light's
# Water takes blue and green much alike, so the picture's own ratio counts beside the model's.
OWN_BLUE, MODELLED_BLUE = 0.46, 0.68
# The light is blue if the veil is, unless the seabed is as blue from close by.
CAST_BY_VEIL, CAST_BY_SEABED = 0.5, -0.6


def table_of(model: WaterModel) -> Floats:
    """By range: three veils, red and blue against green, the gain, the cast, and the clearness."""
    veil, surface = model.veil_at(RANGES).T, model.surface_at(RANGES).T
    green = surface[1]
    # Taking the veil away must not leave the picture darker than the camera exposed it.
    exposed = np.interp(model.typical_range, RANGES, green + veil[1])
    gain = np.clip(exposed / green, 1, MOST_BRIGHTENING) ** 0.8
    clearness = green / (green + veil[1])
    cast = np.full_like(gain, _blue_cast(model))
    return np.vstack([veil, surface[::2] / green, gain, cast, clearness]).astype(np.float32)


def _blue_cast(model: WaterModel) -> float:
    """Of the light, as log blue against green."""
    far_veil = model.veil_at(np.array([3 * model.typical_range]))[0]
    veil, seabed = (math.log((x[2] + NOISE) / (x[1] + NOISE)) for x in (far_veil, model.colour))
    return CAST_BY_VEIL * veil + CAST_BY_SEABED * math.tanh(seabed)


def restored(table: Floats, picture: Picture, ranges: Floats, solid: Mask) -> Picture:
    first, last = np.flatnonzero(solid.any(1))[[0, -1]]
    band, result = np.s_[first : last + 1], picture.copy()
    around = Surroundings(picture, ranges, band)
    picture, solid = picture[band], solid[band]
    rows = _rows(np.where(solid, ranges[band], np.float32(FARTHEST)))
    *veils, red_share, blue_share, gain, cast, clearness = (cv2.LUT(rows, c) for c in table)
    fading = np.interp(table[-1], FADING, (0, 1)).astype(np.float32)
    strength = cv2.LUT(rows, fading) * solid * around.unlike_water()
    lights = [cv2.LUT(channel, LINEAR) for channel in cv2.split(picture)]
    red, green, blue = (
        np.maximum(light - veil, light * np.maximum(light, LEAST_DIRECT))  # white stays white
        for light, veil in zip(lights, veils, strict=True)
    )
    was_red, was_blue = (np.log((light + NOISE) / (lights[1] + NOISE)) for light in lights[::2])
    belief = BELIEF[0] + (BELIEF[1] - BELIEF[0]) * clearness
    redness = WARMTH[0] + belief * _tint(red, green * red_share, veils[0], strength, around)
    blueness = WARMTH[1] + OWN_BLUE * np.tanh(was_blue - cast)
    blueness += MODELLED_BLUE * belief * _tint(blue, green * blue_share, veils[2], strength, around)
    # A wrong range or a bright haze would turn things salmon or mauve, above all against the water.
    inland = around.inland()
    room = (WARMING[0] + (WARMING[1] - WARMING[0]) * clearness**2) * inland
    blueness = np.maximum(blueness, np.minimum(was_blue, WARMTH[1] * (1 + inland) / 2) - 2 * room)
    redness = np.minimum(redness, np.maximum(was_red + room / 2, room / 4 - 0.6 * blueness))
    green = np.maximum(green, 0.15 * blue)  # deep blue is not black
    green *= gain / (1 + (gain - 1) * green)  # highlights do not burn out
    level, tinted = np.log(green + 1e-6), 1 - green  # and they stay white
    channels = [
        cv2.convertScaleAbs(np.exp((level + tint) / GAMMA), alpha=255)
        for tint in (tinted * redness, 0, tinted * blueness)
    ]
    result[band] = cv2.blendLinear(cv2.merge(channels), picture, strength, 1 - strength)
    return result


def _rows(ranges: Floats) -> Picture:
    # At an edge a pixel takes the nearer range: too little correction hardly shows, too much does.
    nearer = np.clip(cv2.erode(ranges, np.ones((3, 3), np.uint8)), NEAREST, FARTHEST)
    return cv2.convertScaleAbs(np.log(nearer / NEAREST), alpha=255 / math.log(FARTHEST / NEAREST))


def _tint(
    direct: Floats, usual: Floats, veil: Floats, weights: Floats, around: Surroundings
) -> Floats:
    """How a channel differs from the average surface's, in logs. Lost in the noise, it is 0."""
    floor = NOISE + VEIL_DOUBT * veil
    tint = np.log((direct + floor) / (usual + floor))
    # Lamps, depth and errors of range tint whole regions, which surfaces seldom do.
    tint -= EVENING * around.mean(tint, weights)
    return MOST_TINT * np.tanh(tint / MOST_TINT)
