"""The final ranges: one stereo pair or two, adjusted together with the rig held rigid."""

from dataclasses import dataclass

import numpy as np

from uw_omni_depth.arrays import Floats
from uw_omni_depth.stereo.adjustment import Sightings, adjust, nearness_doubt, triangulate
from uw_omni_depth.stereo.pair import SHARED_ERRORS
from uw_omni_depth.stereo.poses import Pose


@dataclass(frozen=True)
class EarlierPair:
    pose: Pose  # of its left camera
    moved: Pose  # how far the rig went between its two exposures
    left: Sightings
    right: Sightings


def bundle_adjusted(
    rays: Floats,
    right: Sightings,
    rig: Pose,
    prior: Floats,
    moved: Pose,
    earlier: EarlierPair | None,
) -> tuple[Floats, Floats]:
    """Each point's nearness and its standard deviation. `prior` weighs a swing of `rig`."""

    def poses_at(step: Floats) -> list[Pose]:
        swung = rig.swung(step[:5])
        if earlier is None:
            return [moved @ swung]
        then = earlier.pose @ Pose.of(step[5:])
        return [moved @ swung, then, then @ earlier.moved @ swung]

    views = [right, earlier.left, earlier.right] if earlier else [right]
    step, covariance = adjust(rays, views, poses_at, 11 if earlier else 5, lambda s: prior @ s[:5])
    nearness, sigma = triangulate(rays, views, poses_at(step))
    doubt = nearness_doubt(rays, views, poses_at, step, SHARED_ERRORS * covariance)
    return nearness, np.hypot(sigma, doubt)
