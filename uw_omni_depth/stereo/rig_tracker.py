"""The one path from stereo pairs to measured range, which the node and the command both take."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from uw_omni_depth.arrays import Mask
from uw_omni_depth.errors import InputError
from uw_omni_depth.settings import Rig
from uw_omni_depth.stereo.adjustment import Sightings
from uw_omni_depth.stereo.bundle import EarlierPair, bundle_adjusted
from uw_omni_depth.stereo.exposure import Exposure
from uw_omni_depth.stereo.motion import Motion, Revisit, Structure
from uw_omni_depth.stereo.pair import FEWEST_POINTS, LARGEST_DOUBT, Pair, discovered, triangulated
from uw_omni_depth.stereo.poses import Pose
from uw_omni_depth.stereo.rig_estimate import RigEstimate, Skew
from uw_omni_depth.stereo.sparse_truth import SparseTruth

LARGEST_SCALE_DOUBT = 0.015
LARGEST_SKEW = 0.2  # seconds
FAR_ENOUGH, LONG_ENOUGH = 1.0, 1.0  # baselines or seconds between two pairs that are adjusted
NO_BASELINE = "rig.baseline is not set: give the metres between the two cameras' centres"


@dataclass(frozen=True)
class Shot:
    left: Exposure
    right: Exposure
    time: float = 0.0  # the left stamp, in seconds
    stamp_gap: float = 0.0  # the right stamp less the left
    # The left camera's frames from just before and after, with their seconds from this one.
    neighbours: Sequence[tuple[float, Exposure]] = ()


@dataclass(frozen=True)
class Keyframe:
    shot: Shot
    travelled: float  # baselines, since the start
    moved: Pose  # between its two exposures


class RigTracker:
    """Learns the rig and its clocks from pair to pair. Lengths inside are in baselines."""

    def __init__(self, rig: Rig) -> None:
        if not rig.baseline:
            raise InputError(NO_BASELINE)
        self._rig = rig
        self.estimate = RigEstimate.given(rig)
        self._last: tuple[Pose, int] | None = None  # the last pair's pose, and its points
        self._keyframes: deque[Keyframe] = deque(maxlen=3)
        self._time = self._travelled = 0.0

    def measure(self, shot: Shot) -> SparseTruth:
        """Raises InputError, with the cause, for a pair that can give no true points."""
        pair = self._triangulated(shot)
        motion, revisits = _track(shot, pair.structure)
        if revisits:
            pair = pair.refitted(_standing_still(revisits, [], len(pair.right.rays)))
        self._advance(shot.time, motion.speed)
        if self._rig.synchronised or not revisits:
            motion = Motion.through([], [])
        skew = self._update(pair, motion, shot.stamp_gap)
        scale, scale_doubt = _baseline_share(pair.pose, motion, skew)
        assert self.estimate.pose
        rig, moved = self.estimate.pose, motion.at(skew.seconds).scaled(scale)
        structure = pair.structure
        structure = replace(
            structure, nearness=structure.nearness / scale, sigma=structure.sigma / scale
        )

        earlier, checks = self._earlier_pair(structure, rig)
        self._remember(Keyframe(replace(shot, neighbours=()), self._travelled, moved))
        kept = _standing_still(revisits, checks, len(structure.nearness))
        rays = structure.patches.rays[kept]
        if earlier:
            earlier = replace(earlier, left=earlier.left[kept], right=earlier.right[kept])
        nearness, sigma = bundle_adjusted(
            rays, pair.right[kept], rig, self.estimate.prior(), moved, earlier
        )
        if (sure := sigma < LARGEST_DOUBT * nearness).sum() < FEWEST_POINTS:
            raise InputError("too little parallax to be sure of any range, or of the cameras' pose")
        ranges = self._rig.baseline / nearness[sure]
        sigmas = ranges * np.hypot(sigma[sure] / nearness[sure], scale_doubt)
        tracked = skew.seconds if len(motion.terms) else None
        return SparseTruth(
            shot.left.picture,
            shot.left.projection,
            rays[sure],
            ranges,
            sigmas,
            tracked,
            earlier is not None,
        )

    def _triangulated(self, shot: Shot) -> Pair:
        pair = None
        if self._last:  # a pose that has not changed needs no search
            with suppress(InputError):
                pair = triangulated(shot.left, shot.right, self._last[0])
            pair = pair if pair and len(pair.right.rays) > 0.8 * self._last[1] else None
        try:
            pair = pair or discovered(shot.left, shot.right)
        except InputError:
            if not self.estimate.pose:
                raise
            # Patches along known circles still match in haze that leaves no features.
            with suppress(InputError):
                pair = triangulated(shot.left, shot.right, self.estimate.pose)
            if not pair:
                raise
        self._last = pair.pose, len(pair.right.rays)
        return pair

    def _update(self, pair: Pair, motion: Motion, stamp_gap: float) -> Skew:
        evidence = pair.pose, pair.covariance, motion, stamp_gap
        if updated := self.estimate.updated(*evidence):
            self.estimate, skew = updated
            return skew
        # The rig was knocked, or a camera restarted its clock: start again from this pair.
        self._keyframes.clear()
        self.estimate = RigEstimate.given(self._rig)
        if not (updated := self.estimate.updated(*evidence)):
            raise InputError(
                "the pair does not fit the pose in the rig parameters: the rig has changed, left "
                "and right are swapped, or the cameras are far out of step"
            )
        self.estimate = updated[0]
        raise InputError(
            "the pair does not fit the pairs before it: the rig was knocked, or the cameras are "
            "more than 0.1 s out of step and rig.time_offset must say by how much"
        )

    def _advance(self, time: float, speed: float) -> None:
        if time < self._time:
            self._keyframes.clear()
        self._travelled += speed * min(abs(time - self._time), LONG_ENOUGH)
        self._time = time

    def _apart(self, keyframe: Keyframe) -> float:
        """1 or more if it is far or old enough to add something."""
        return max(
            (self._travelled - keyframe.travelled) / FAR_ENOUGH,
            (self._time - keyframe.shot.time) / LONG_ENOUGH,
        )

    def _remember(self, keyframe: Keyframe) -> None:
        if not self._keyframes or self._apart(self._keyframes[-1]) >= 0.5:
            self._keyframes.append(keyframe)

    def _earlier_pair(
        self, structure: Structure, rig: Pose
    ) -> tuple[EarlierPair | None, list[Revisit]]:
        keyframe = next((k for k in reversed(self._keyframes) if self._apart(k) >= 1), None)
        if not keyframe or not (left := structure.find_anywhere(keyframe.shot.left)):
            return None, []
        right = structure.find(keyframe.shot.right, left.pose @ keyframe.moved @ rig, levels=1)
        nowhere = Sightings(left.sightings.rays, np.full(len(left.agrees), np.inf))
        sightings = right.sightings if right else nowhere
        return EarlierPair(left.pose, keyframe.moved, left.sightings, sightings), [left]


def _track(shot: Shot, structure: Structure) -> tuple[Motion, list[Revisit]]:
    found = {
        seconds: r for seconds, other in shot.neighbours if (r := structure.find_nearby(other))
    }
    if shot.neighbours and not found:
        raise InputError(
            "the scene cannot be found in the frames before and after, to see what moves"
        )
    return Motion.through(list(found), [r.pose for r in found.values()]), list(found.values())


def _baseline_share(seen: Pose, motion: Motion, skew: Skew) -> tuple[float, float]:
    """How many baselines apart the two exposures really were, and how sure that is."""
    shorter, share, longer = (
        1 / (motion.at(skew.seconds + side * skew.sigma).inverse() @ seen).distance
        for side in (-1, 0, 1)
    )
    doubt = max(abs(shorter / share - 1), abs(longer / share - 1))
    if len(motion.terms) and abs(skew.seconds) > LARGEST_SKEW:
        raise InputError(f"the two exposures are more than {LARGEST_SKEW} s apart")
    if doubt > LARGEST_SCALE_DOUBT:
        raise InputError(
            "the rig is moving along its baseline, and the cameras' offset in time is not yet "
            "known well enough: turn or change speed, or set rig.synchronised if they share a "
            "trigger"
        )
    return share, doubt


def _standing_still(revisits: list[Revisit], checks: list[Revisit], count: int) -> Mask:
    """Found again a moment apart, and never found out of place. A lone pair cannot tell."""
    confirmed = np.any([r.agrees for r in revisits], axis=0) if revisits else np.ones(count, bool)
    still = confirmed & ~np.any([r.disagrees for r in (*revisits, *checks)], axis=0)
    if still.sum() < FEWEST_POINTS:
        raise InputError("all that the cameras have in common is moving")
    return still
