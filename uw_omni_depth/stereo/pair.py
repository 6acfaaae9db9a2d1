"""Two pictures, matched and triangulated on their own, with the baseline as the unit."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from uw_omni_depth.arrays import Floats, Mask
from uw_omni_depth.errors import InputError
from uw_omni_depth.stereo.adjustment import Sightings, excess, misses, refined_pair, triangulate
from uw_omni_depth.stereo.exposure import Exposure
from uw_omni_depth.stereo.features import rough_matches
from uw_omni_depth.stereo.five_point import pure_rotation, relative_pose
from uw_omni_depth.stereo.matching import match_pair
from uw_omni_depth.stereo.motion import AGREES, Structure
from uw_omni_depth.stereo.poses import Pose

FEWEST_POINTS = 25
ROUGHNESS = 3.0  # pixels, of a feature's match
LEAST_PARALLAX, LARGEST_MISS = 1.0, 1.0  # pixels
LARGEST_DOUBT = 0.02  # a range's standard deviation, over the range
NEIGHBOURS, LARGEST_STEP = 6, 0.2  # in range, from their median
SHARED_ERRORS = 4.0  # neighbouring patches err alike, so a pose's variance is this much larger
NO_TEXTURE = "a picture shows nothing to match: only open water, haze or darkness"
UNRELATED = "the two pictures have too little in common"
NO_PARALLAX = (
    "the pictures show no parallax: they are identical, or from one spot, or of nothing near enough"
)


@dataclass(frozen=True)
class Pair:
    structure: Structure
    right: Sightings
    pose: Pose
    covariance: Floats  # of a swing of the pose


def find_pose(left: Exposure, right: Exposure) -> Pose:
    """Near enough for `triangulated`."""
    if min(len(left.textured_rays), len(right.textured_rays)) < FEWEST_POINTS:
        raise InputError(NO_TEXTURE)
    ours, theirs = rough_matches(left, right)
    if len(ours) < FEWEST_POINTS:
        raise InputError(f"{UNRELATED}: they may show only open water, or different places")
    if np.percentile(pure_rotation(ours, theirs)[1], 75) < LEAST_PARALLAX * left.pixel_angle:
        raise InputError(NO_PARALLAX)
    tolerance = ROUGHNESS * left.pixel_angle
    pose, fits = relative_pose(ours, theirs, tolerance)
    if fits.sum() < max(FEWEST_POINTS, len(fits) / 4):
        raise InputError(f"{UNRELATED}: they may show only open water, or different places")
    return refined_pair(ours, Sightings(theirs, np.where(fits, tolerance / 2, np.inf)), pose)[0]


def triangulated(left: Exposure, right: Exposure, guess: Pose) -> Pair:
    matched = match_pair(left, right, guess)
    if matched is None or len(matched[0].rays) < FEWEST_POINTS:
        raise InputError(f"{UNRELATED}, away from the baseline's axis")
    patches, sightings = matched
    pose, covariance = refined_pair(patches.rays, sightings, guess)
    nearness, sigma = triangulate(patches.rays, [sightings], [pose])
    off = np.linalg.norm(misses(patches.rays, nearness, sightings, pose), axis=0) / sightings.sigma
    if np.median(off * sightings.sigma) > LARGEST_MISS * left.pixel_angle:
        raise InputError("no pose of the cameras explains the pair: check their lens parameters")
    worse = excess(off)
    sightings, sigma, off = (
        Sightings(sightings.rays, worse * sightings.sigma),
        worse * sigma,
        off / worse,
    )
    kept = (off < AGREES) & (sigma < LARGEST_DOUBT * nearness)
    if kept.sum() < FEWEST_POINTS:
        raise InputError(NO_PARALLAX)
    kept[kept] = _on_a_surface(patches.rays[kept], nearness[kept])
    if kept.sum() < FEWEST_POINTS:
        raise InputError("the pictures show only scattered specks")
    structure = Structure(left, patches[kept], nearness[kept], sigma[kept])
    return Pair(structure, sightings[kept], pose, SHARED_ERRORS * worse**2 * covariance)


def _on_a_surface(rays: Floats, nearness: Floats) -> Mask:
    """A point far in front of or behind the points around it is marine snow, or a mismatch."""
    _, around = KDTree(rays, balanced_tree=False).query(rays, NEIGHBOURS + 1)
    return np.abs(np.log(nearness / np.median(nearness[around[:, 1:]], axis=1))) < LARGEST_STEP
