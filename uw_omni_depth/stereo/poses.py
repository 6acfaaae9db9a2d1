"""Where another camera is, in the left camera's axes."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.projections import unit


@dataclass(frozen=True)
class Pose:
    rotation: Floats = field(default_factory=lambda: np.eye(3))  # from its axes to ours
    centre: Floats = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def of(cls, vector: Floats) -> "Pose":
        """From a rotation vector and a centre."""
        return cls(cv2.Rodrigues(vector[:3])[0], vector[3:])

    @property
    def vector(self) -> Floats:
        return np.concatenate([_rotation_vector(self.rotation), self.centre])

    def __matmul__(self, other: "Pose") -> "Pose":
        """`other`, which is given in this pose's axes."""
        return Pose(self.rotation @ other.rotation, self.centre + self.rotation @ other.centre)

    def inverse(self) -> "Pose":
        return Pose(self.rotation.T, -self.rotation.T @ self.centre)

    def scaled(self, factor: float) -> "Pose":
        return Pose(self.rotation, self.centre * factor)

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.centre))

    def swung(self, step: Floats) -> "Pose":
        """Turned by three angles, with its centre swung by two more at the same distance."""
        direction = unit(unit(self.centre) + step[3:] @ across(self.centre))
        return Pose(cv2.Rodrigues(step[:3])[0] @ self.rotation, direction * self.distance)

    def swing_to(self, other: "Pose") -> Floats:
        """The inverse of `swung`. It grows all the way to the opposite direction."""
        turn = _rotation_vector(other.rotation @ self.rotation.T)
        sideways = across(self.centre) @ unit(other.centre)
        ahead = float(unit(self.centre) @ unit(other.centre))
        return np.concatenate([turn, sideways / ahead if ahead > 0.1 else [10.0, 10.0]])


def _rotation_vector(rotation: Floats) -> Floats:
    """OpenCV's rounds the small turns of a numerical derivative to nothing."""
    return Rotation.from_matrix(rotation).as_rotvec()


def across(direction: Floats) -> Floats:
    """Two unit vectors (2, 3) that make a right-handed set with `direction`."""
    direction = unit(direction)
    # No rig's baseline lies along this, so the pair does not flip as an estimate settles.
    first = unit(cross(np.array([0.36, 0.48, 0.8]), direction))
    return np.array([first, cross(direction, first)])


def cross(a: Floats, b: Floats) -> Floats:
    """Along the first axis, and several times quicker than NumPy's."""
    return np.array(
        [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
    )
