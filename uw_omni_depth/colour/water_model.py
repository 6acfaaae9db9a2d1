"""Akkaynak and Treibitz's model of an underwater picture, fitted to one frame.

    light = colour * exp(-attenuation * range) + veil * (1 - exp(-backscatter * range))

Each channel has its own four numbers, and the two rates differ. Rates are per unit of whatever
range is given, so the unit does not matter.
"""

from dataclasses import dataclass

import numpy as np

from uw_omni_depth.arrays import Floats

SHELLS, FEWEST_IN_SHELL = 12, 20
DARKEST = 0.02  # the share of a shell's pixels taken to show the veil alone
RATES = np.geomspace(0.02, 2, 24)  # of backscatter, per median range
BLACK = 1e-4


@dataclass(frozen=True)
class WaterModel:
    """Arrays are (3,), in linear light."""

    veil: Floats
    backscatter: Floats
    colour: Floats  # of the average surface, seen from close by
    attenuation: Floats
    typical_range: float

    @classmethod
    def fit(cls, light: Floats, ranges: Floats) -> "WaterModel | None":
        """From solid pixels' linear `light` (N, 3). None if they are too few."""
        size = len(ranges) // SHELLS
        if size < FEWEST_IN_SHELL:
            return None
        shells = np.argsort(ranges)[-SHELLS * size :].reshape(SHELLS, size)
        middles, samples = ranges[shells[:, size // 2]], np.sort(light[shells], axis=1)
        rates = RATES / (median := float(np.median(middles)))
        veil, backscatter = _fit_veil(middles, samples[:, int(DARKEST * size)], rates)
        # Without the brightest, which are glints and white sand.
        typical = samples[:, : int(0.9 * size)].mean(1)
        direct = np.maximum(typical - _built_up(veil, backscatter, middles), 0.05 * typical + BLACK)
        return cls(veil, backscatter, *_fit_fading(middles, direct), median)

    def veil_at(self, ranges: Floats) -> Floats:
        return _built_up(self.veil, self.backscatter, ranges)

    def surface_at(self, ranges: Floats) -> Floats:
        """The light (N, 3) that arrives from the average surface."""
        return self.colour * np.exp(-np.minimum(self.attenuation * ranges[:, None], 20))


def _built_up(veil: Floats, backscatter: Floats, ranges: Floats) -> Floats:
    return veil * -np.expm1(-backscatter * ranges[:, None])


def _fit_veil(ranges: Floats, darkest: Floats, rates: Floats) -> tuple[Floats, Floats]:
    """The highest curve that stays under the darkest pixels, since none is truly black."""
    curves = -np.expm1(-rates[:, None, None] * ranges[:, None])  # rate, shell, channel
    veils = np.sort(darkest / curves, axis=1)[:, 1]
    misses = (np.abs(veils[:, None] * curves - darkest) / (darkest + 10 * BLACK)).sum(1)
    best = misses.argmin(0)
    return veils[best, np.arange(3)], rates[best]


def _fit_fading(ranges: Floats, direct: Floats) -> tuple[Floats, Floats]:
    """Far shells count less: their range is less sure, and little of their light is left."""
    logs, weights = np.log(direct), np.minimum(np.median(ranges) / ranges, 1) ** 2
    weights /= weights.sum()
    middle = weights @ ranges
    spread = weights @ (ranges - middle) ** 2 + (0.1 * middle) ** 2  # a flat wall tells no rate
    slope = -(weights * (ranges - middle)) @ logs / spread
    # Shade and pale sand tilt all channels alike, so the differences are kept.
    attenuation = slope - min(slope.min(), 0)
    return np.exp(weights @ logs + attenuation * middle), attenuation
