"""What is known of the rig, and of how far its two clocks are apart.

A right frame that is exposed late sees the scene from where the rig has moved to meanwhile, so
each pair shows a slightly different pose. The true rig is the same in all of them, and the offset
is the delay that makes it so. That takes a change of speed or of turning, or a rig that is known:
at a steady speed along the baseline, a delay looks exactly like another baseline.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.projections import unit
from uw_omni_depth.geometry.rotations import rotation
from uw_omni_depth.settings import Rig
from uw_omni_depth.stereo.motion import Motion
from uw_omni_depth.stereo.poses import Pose

# Standard deviations. Those of a pose are of its turn and of its baseline's direction.
UNKNOWN, STORED, UNMODELLED, FLEX = (
    np.radians([turn] * 3 + [direction] * 2)
    for turn, direction in ((60, 60), (0.1, 0.5), (0.03, 0.2), (0.002, 0.005))
)
OFFSET, JITTER, DRIFT = 0.06, 0.004, 0.001  # seconds: at first, of a stamp, and from pair to pair
WELL_BUILT, ALONG_AN_AXIS = np.radians([0.7, 3])
UNEVEN = 0.05  # the share of a delay's movement that a parabola gets wrong
LARGEST_MISFIT = 40  # chi-square, of five degrees of freedom


@dataclass(frozen=True)
class Skew:
    seconds: float  # by which the right frame was exposed after the left
    sigma: float


@dataclass(frozen=True)
class RigEstimate:
    pose: Pose | None  # of the right camera, at distance 1
    offset: float  # seconds to add to the right camera's stamps
    covariance: Floats  # of a swing of the pose, and of the offset

    @classmethod
    def given(cls, rig: Rig) -> "RigEstimate":
        direction = np.array([rig.direction_x, rig.direction_y, rig.direction_z])
        turn = rotation(rig.yaw_deg, rig.pitch_deg, rig.roll_deg)
        pose = Pose(turn, unit(direction)) if direction.any() else None
        return cls(pose, rig.time_offset, np.diag([*(STORED if pose else UNKNOWN), OFFSET]) ** 2)

    def stored(self, rig: Rig) -> Rig:
        """The inverse of `given`."""
        if self.pose is None:
            return rig
        angles = Rotation.from_matrix(self.pose.rotation).as_euler("YXZ", degrees=True)
        names = "direction_x", "direction_y", "direction_z", "yaw_deg", "pitch_deg", "roll_deg"
        values = np.round([*self.pose.centre, *angles], 5).tolist()
        return rig.model_copy(update=dict(zip(names, values, strict=True)))

    def updated(
        self, seen: Pose, seen_covariance: Floats, motion: Motion, stamp_gap: float
    ) -> "tuple[RigEstimate, Skew] | None":
        """After a pair that shows the pose `seen`, or None if no delay can explain that pose."""
        start, covariance = (self.pose, self.covariance) if self.pose else self._first_guess(seen)
        known = _whitening(covariance + np.diag([*FLEX, DRIFT]) ** 2)
        measured = _whitening(seen_covariance + np.diag(UNMODELLED**2))

        def residuals(step: Floats) -> Floats:
            """Of a swing, a change of the offset, and this pair's jitter."""
            rig = motion.at(stamp_gap + self.offset + step[5] + step[6]).inverse() @ seen
            mismatch = start.swung(step[:5]).swing_to(rig)
            return np.concatenate([known @ step[:6], [step[6] / JITTER], measured @ mismatch])

        fit = least_squares(residuals, np.zeros(7), method="lm", x_scale="jac")
        if 2 * fit.cost > LARGEST_MISFIT:
            return None
        covariance, offset = np.linalg.inv(fit.jac.T @ fit.jac), self.offset + fit.x[5]
        seconds = stamp_gap + offset + fit.x[6]
        skew = Skew(seconds, math.hypot(covariance[5:, 5:].sum() ** 0.5, UNEVEN * seconds))
        return replace(
            self, pose=start.swung(fit.x[:5]), offset=offset, covariance=covariance[:6, :6]
        ), skew

    def _first_guess(self, seen: Pose) -> tuple[Pose, Floats]:
        """Rigs are built along a camera's axis, and a delay seldom puts one there by chance."""
        axis = np.round(seen.centre)
        off_axis = float(np.linalg.norm(seen.centre - axis))
        if off_axis > ALONG_AN_AXIS or np.abs(axis).sum() != 1:
            return seen, self.covariance
        covariance = self.covariance.copy()
        covariance[3, 3] = covariance[4, 4] = max(off_axis, WELL_BUILT) ** 2
        return seen, covariance

    def prior(self) -> Floats:
        """Turns a swing of the pose into standard deviations."""
        return _whitening(self.covariance[:5, :5] + np.diag(UNMODELLED**2))


def _whitening(covariance: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(covariance))
