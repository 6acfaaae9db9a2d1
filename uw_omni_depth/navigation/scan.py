"""The nearest solid thing at each bearing, within a level slab around the camera."""

import math
from dataclasses import dataclass

import numpy as np

from uw_omni_depth.arrays import Floats
from uw_omni_depth.depth.estimator import Depth
from uw_omni_depth.geometry.projections import pixel_rays, pixel_weights
from uw_omni_depth.geometry.statistics import weighted_quantile
from uw_omni_depth.settings import Slab

BINS, MAVROS_BINS = 360, 72
HORIZON = math.sin(math.radians(4))  # a band that the camera must see, to call a bearing clear
STEEPEST = math.sin(math.radians(45))  # past which being blind hides little of the slab
# The unknown share of a bearing that it takes to withhold an all-clear, and a far obstacle.
DOUBT, BLIND = 0.02, 0.3
NEAR = 1.0  # metres; a nearer obstacle always stands
MARGIN = 0.015  # metres; MAVLink cuts ranges to whole centimetres
STEP = 0.25  # metres of `range_max`
# A quantile of the solid ranges, past which they are few and unsure, and a margin for the scale.
IN_THE_OPEN, SHUT_IN = (0.9, 0.8), (0.99, 1.0)
# A seabed at the edge of sight seems to go on too far, so only an obstacle earns the whole of it.
UNPROVEN = 0.75
ENCLOSED = 0.02  # the share of open water below which everything in view is solid


def visibility(depth: Depth) -> float:
    """How far the camera sees. The only evidence is how far it sees solid things."""
    step = max(len(depth.range) // 64, 1)
    weights = pixel_weights(depth.projection, *depth.range.shape[::-1])[::step, ::step]
    if not (solid := np.isfinite(ranges := depth.range[::step, ::step])).any():
        return 0.0
    share, margin = IN_THE_OPEN if np.isinf(ranges).mean() > ENCLOSED else SHUT_IN
    return margin * weighted_quantile(ranges[solid], weights[solid], share)


@dataclass(frozen=True)
class Scan:
    """As in a LaserScan. Ranges are horizontal: +Inf is clear, and NaN unknown."""

    ranges: Floats
    angle_min: float
    range_min: float
    range_max: float

    @property
    def angles(self) -> Floats:
        return self.angle_min + np.linspace(0, 2 * np.pi, len(self.ranges), endpoint=False)


@dataclass(frozen=True)
class Bearings:
    """By whole degree, counter-clockwise from the bow."""

    nearest: Floats  # metres, or +Inf
    unknown: Floats  # a share
    range_min: float
    range_max: float

    @classmethod
    def of(cls, depth: Depth, slab: Slab) -> "Bearings":
        if not depth.in_metres:
            raise ValueError("a scan needs ranges in metres")
        size, axes = depth.range.shape[::-1], depth.to_level.astype(np.float32)
        rays, ranges = pixel_rays(depth.projection, *size).reshape(-1, 3), depth.range.ravel()
        up, blind = rays @ axes[2], np.isnan(ranges)
        level = np.abs(up) < HORIZON
        with np.errstate(invalid="ignore"):
            inside = (ranges * up <= slab.above) & (ranges * up >= -slab.below)
        watched = level | ((np.abs(up) < STEEPEST) & ~depth.hidden.ravel())
        used = np.flatnonzero(inside | watched)
        forward, port = axes[:2] @ rays.take(used, axis=0).T
        bins = np.rint(np.arctan2(port, forward) * (BINS / (2 * np.pi))).astype(int) % BINS

        nearest, solid = np.full(BINS, np.inf, np.float32), inside[used]
        reach = ranges[used[solid]] * np.hypot(forward[solid], port[solid])
        np.minimum.at(nearest, bins[solid], reach)
        # A ray counts by how long it stays in the slab.
        weights = watched[used] / np.maximum(np.abs(up[used]), HORIZON)
        weights *= pixel_weights(depth.projection, *size).ravel()[used]
        whole, unknown, horizon, lost = (
            np.bincount(bins, x, BINS)
            for x in (weights, weights * blind[used], level[used], (level & blind)[used])
        )
        shares = np.maximum(unknown / (whole + 1e-9), (lost + 1e-9) / (horizon + 1e-9))
        sight = visibility(depth)
        proven = nearest[nearest < sight].max(initial=0) + 2 * STEP
        limit = np.clip(
            np.clip(proven, UNPROVEN * sight, sight), slab.range_min + STEP, slab.range_max
        )
        return cls(nearest, shares, slab.range_min, float(limit // STEP * STEP))

    def scan(self) -> Scan:
        """Counter-clockwise from the stern, for a frame with z up."""
        ranges = self._judged(self.nearest, self.unknown)
        return Scan(np.roll(ranges, BINS // 2), -math.pi, self.range_min, self.range_max)

    def for_mavros(self) -> Scan:
        """Clockwise from the bow. MAVROS takes +Inf for unknown, so clear is just past the end."""
        group = BINS // MAVROS_BINS
        bins = (np.arange(group) - group // 2 - group * np.arange(MAVROS_BINS)[:, None]) % BINS
        ranges = self._judged(self.nearest[bins].min(1), self.unknown[bins].mean(1))
        ranges[np.isinf(ranges)] = self.range_max + MARGIN
        return Scan(ranges, 0.0, self.range_min, self.range_max)

    def _judged(self, nearest: Floats, unknown: Floats) -> Floats:
        found = nearest < self.range_max
        ranges = np.where(found, np.maximum(nearest, self.range_min + MARGIN), np.inf)
        withheld = np.where(found, (unknown > BLIND) & (nearest > NEAR), unknown > DOUBT)
        return np.where(withheld, np.nan, ranges).astype(np.float32)
