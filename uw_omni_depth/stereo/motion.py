"""How the left camera moved, from its other frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.projections import unit
from uw_omni_depth.stereo.adjustment import Sightings, excess, located, misses
from uw_omni_depth.stereo.exposure import Exposure
from uw_omni_depth.stereo.features import rough_matches
from uw_omni_depth.stereo.five_point import pure_rotation
from uw_omni_depth.stereo.matching import Patches
from uw_omni_depth.stereo.poses import Pose

FEWEST = 20  # points that place a camera
SAME_SPOT = np.radians(1.5)
LARGEST_EXCESS = 4.0
AGREES, DISAGREES = 3.0, 4.0  # standard deviations


@dataclass(frozen=True)
class Motion:
    """A parabola through the poses just before and after a frame; with one of them, a line."""

    terms: Floats  # (powers of time, 6)

    @classmethod
    def through(cls, seconds: Sequence[float], poses: Sequence[Pose]) -> "Motion":
        if not poses:
            return cls(np.zeros((0, 6)))
        powers = np.power.outer(seconds, np.arange(1, len(poses) + 1))
        return cls(np.linalg.solve(powers, [pose.vector for pose in poses]))

    def at(self, seconds: float) -> Pose:
        return Pose.of(seconds ** np.arange(1, len(self.terms) + 1) @ self.terms)

    @property
    def speed(self) -> float:
        return float(np.linalg.norm(self.terms[:1, 3:]))


@dataclass(frozen=True)
class Revisit:
    """The points in a picture from another moment."""

    pose: Pose
    sightings: Sightings
    agrees: Floats  # whether each point is where it would be if it stood still
    disagrees: Floats  # whether it was found, and somewhere else


@dataclass(frozen=True)
class Structure:
    """What one stereo pair says of the scene."""

    left: Exposure
    patches: Patches
    nearness: Floats
    sigma: Floats  # of the nearness

    def find_nearby(self, other: Exposure) -> Revisit | None:
        """In a picture that was probably taken from much the same pose."""
        revisit = self.find(other, Pose(), levels=3)
        return (
            revisit
            if revisit and revisit.agrees.mean() > 0.6
            else self.find_anywhere(other) or revisit
        )

    def find_anywhere(self, other: Exposure) -> Revisit | None:
        ours, theirs = rough_matches(self.left, other)
        apart, nearest = KDTree(self.patches.rays).query(ours)
        if (ranged := apart < SAME_SPOT).sum() < FEWEST:
            return None
        ours, theirs, nearness = ours[ranged], theirs[ranged], self.nearness[nearest[ranged]]
        pose = Pose(pure_rotation(ours, theirs)[0])
        for sigma in (0.1, 0.01):
            pose = located(ours, nearness, Sightings(theirs, np.full(len(ours), sigma)), pose)
        return self.find(other, pose, levels=2)

    def find(self, other: Exposure, guess: Pose, levels: int) -> Revisit | None:
        rays = self.patches.rays
        sightings = self.patches.seek(other, guess, self.nearness, levels)
        if sightings.found.sum() < FEWEST:
            return None
        parallax = np.linalg.norm(
            np.cross(unit(sightings.rays @ guess.rotation.T), guess.centre), axis=1
        )
        allowed = Sightings(sightings.rays, np.hypot(sightings.sigma, self.sigma * parallax))
        rough = located(rays, self.nearness, Sightings(allowed.rays, allowed.sigma + 0.005), guess)
        pose = located(rays, self.nearness, allowed, rough)
        expected = np.hypot(sightings.sigma, self.sigma * pose.distance)
        off = np.linalg.norm(misses(rays, self.nearness, sightings, pose), axis=0) / expected
        worse = min(excess(off[sightings.found]), LARGEST_EXCESS)
        off /= worse
        agrees = sightings.found & (off < AGREES)
        if agrees.sum() < max(FEWEST, sightings.found.sum() / 2):
            return None
        trusted = Sightings(sightings.rays, np.where(agrees, worse * sightings.sigma, np.inf))
        return Revisit(pose, trusted, agrees, off > DISAGREES)
