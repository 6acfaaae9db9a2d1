"""Two pictures, matched and triangulated on their own, with the baseline as the unit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from uw_omni_depth.arrays import Floats, Mask
from uw_omni_depth.errors import InputError
from uw_omni_depth.stereo.adjustment import Sightings, excess, misses, refined_pair, triangulate
from uw_omni_depth.stereo.exposure import Exposure
from uw_omni_depth.stereo.features import rough_matches
from uw_omni_depth.stereo.five_point import alike, pure_rotation, relative_pose
from uw_omni_depth.stereo.matching import Patches, match_pair
from uw_omni_depth.stereo.motion import AGREES, Structure
from uw_omni_depth.stereo.poses import Pose

FEWEST_POINTS = 25
ROUGHNESS = 3.0  # pixels, of a feature's match
LEAST_PARALLAX, LARGEST_MISS = 1.0, 1.0  # pixels
LARGEST_DOUBT = 0.02  # a range's standard deviation, over the range
NEIGHBOURS, LARGEST_STEP = 6, 0.2  # in range, from their median
RIVAL_SAMPLE, CLEARLY_WORSE = 300, 1.3  # matches; times the mean square misfit
SAME_POSE_DEG = 1.5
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

    def refitted(self, trusted: Mask) -> "Pair":
        """With the pose that these points alone give."""
        rays = self.structure.patches.rays[trusted]
        pose, covariance = refined_pair(rays, self.right[trusted], self.pose)
        return replace(self, pose=pose, covariance=SHARED_ERRORS * covariance)


def discovered(left: Exposure, right: Exposure) -> Pair:
    """With nothing known of the pose.

    A flat or narrow scene has two poses that fit, with quite different ranges. Only the fine
    matches can choose between them.
    """
    guess = _rough_pose(left, right)
    patches, sightings = _matched(left, right, guess)
    sample = np.arange(0, len(patches.rays), 1 + len(patches.rays) // RIVAL_SAMPLE)
    rays, view = patches.rays[sample], sightings[sample]
    rival, fits = relative_pose(rays, view.rays, LARGEST_MISS * left.pixel_angle, unlike=guess)
    if fits.mean() > 0.5:
        poses = [refined_pair(rays, view, start)[0] for start in (guess, rival)]
        misfits = [_misfit(rays, view, pose) for pose in poses]
        if not alike(poses[0], poses[1], SAME_POSE_DEG) and max(misfits) < CLEARLY_WORSE * min(
            misfits
        ):
            raise InputError(
                "the scene is too flat or narrow to show the cameras' pose: give it in the rig "
                "parameters"
            )
        if not alike(best := poses[np.argmin(misfits)], guess):
            return triangulated(left, right, best)
        guess = best
    return _ranged(left, (patches, sightings), guess)


def triangulated(left: Exposure, right: Exposure, guess: Pose) -> Pair:
    return _ranged(left, _matched(left, right, guess), guess)


def _rough_pose(left: Exposure, right: Exposure) -> Pose:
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


def _misfit(rays: Floats, view: Sightings, pose: Pose) -> float:
    nearness = np.maximum(triangulate(rays, [view], [pose])[0], 0)
    off = np.linalg.norm(misses(rays, nearness, view, pose), axis=0) / view.sigma
    return float(np.mean(np.minimum(off, AGREES) ** 2))


def _matched(left: Exposure, right: Exposure, guess: Pose) -> tuple[Patches, Sightings]:
    matched = match_pair(left, right, guess)
    if matched is None or len(matched[0].rays) < FEWEST_POINTS:
        raise InputError(f"{UNRELATED}, away from the baseline's axis")
    return matched


def _ranged(left: Exposure, matched: tuple[Patches, Sightings], guess: Pose) -> Pair:
    # What is too far to range must not sway the pose either: it is often the moving surface.
    nearness, sigma = triangulate(matched[0].rays, [matched[1]], [guess])
    if (near := sigma < LARGEST_DOUBT * nearness).sum() < FEWEST_POINTS:
        raise InputError(NO_PARALLAX)
    patches, sightings = matched[0][near], matched[1][near]
    pose, covariance = refined_pair(patches.rays, sightings, guess)
    nearness, sigma = triangulate(patches.rays, [sightings], [pose])
    off = np.linalg.norm(misses(patches.rays, nearness, sightings, pose), axis=0) / sightings.sigma
    if np.median(off * sightings.sigma) > LARGEST_MISS * left.pixel_angle:
        raise InputError("no pose of the cameras explains the pair: check their lens parameters")
    worse = excess(off)
    sightings = Sightings(sightings.rays, worse * sightings.sigma)
    sigma, off = worse * sigma, off / worse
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
