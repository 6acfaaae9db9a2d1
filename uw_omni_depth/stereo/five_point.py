"""The pose between two cameras from matched rays: five-point RANSAC over the whole sphere.

The minimal solver is OpenCV's. Its own RANSAC measures errors on an image plane and wants every
point in front of the camera, so the loop is here.
"""

import math

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from uw_omni_depth.arrays import Floats, Mask
from uw_omni_depth.stereo.poses import Pose, cross

FEWEST_ROUNDS, MOST_ROUNDS, CONFIDENCE = 12, 400, 0.999
RIVAL_ROUNDS, ALIKE_DEG = 16, 10
LEAST_Z = 0.15  # the solver divides by it


def relative_pose(
    left: Floats, right: Floats, tolerance: float, unlike: Pose | None = None
) -> tuple[Pose, Mask]:
    """The right camera, at distance 1, and the matches (N, 3) within `tolerance` radians of it.

    With `unlike`, the best rival to that pose, among matches that are mostly right.
    """
    rng = np.random.default_rng(0)
    solvable = np.flatnonzero(np.minimum(np.abs(left[:, 2]), np.abs(right[:, 2])) > LEAST_Z)
    best, best_fit = Pose(centre=np.array([1.0, 0, 0])), np.zeros(len(left))
    for done in range((RIVAL_ROUNDS if unlike else MOST_ROUNDS) if len(solvable) >= 5 else 0):
        all_good = float(np.mean(best_fit > 0)) ** 5
        if done >= FEWEST_ROUNDS and math.pow(1 - all_good, done) < 1 - CONFIDENCE:
            break
        sample = rng.choice(solvable, 5, replace=False)
        on_planes = (rays[sample, :2] / rays[sample, 2:] for rays in (right, left))
        solutions, _ = cv2.findEssentialMat(*on_planes, np.eye(3))  # type: ignore[call-overload]
        for essential in () if solutions is None else solutions.reshape(-1, 3, 3):
            normals = right @ essential.T
            errors = (left * normals).sum(1) / (np.linalg.norm(normals, axis=1) + 1e-9)
            fit = np.maximum(1 - (errors / tolerance) ** 2, 0)
            if fit.sum() > max(best_fit.sum(), len(fit) / 4 if unlike else 0):
                pose, possible = _facing_the_scene(essential, left, right, fit, tolerance)
                if fit @ possible > best_fit.sum() and not (unlike and alike(pose, unlike)):
                    best, best_fit = pose, fit * possible
    return best, best_fit > 0


def alike(a: Pose, b: Pose, degrees: float = ALIKE_DEG) -> bool:
    return bool(a.centre @ b.centre > math.cos(math.radians(degrees)))


def _facing_the_scene(
    essential: Floats, left: Floats, right: Floats, fit: Floats, tolerance: float
) -> tuple[Pose, Mask]:
    """Of an essential matrix's four poses, the one that puts most points along their rays."""
    *rotations, centre = cv2.decomposeEssentialMat(essential)
    candidates = []
    for rotation in rotations:
        turned = right @ rotation.T
        same_side = (cross(left.T, centre) * cross(turned.T, centre)).sum(0) > 0
        converging = ((left - turned) @ centre).ravel()
        for sign in (1, -1):
            possible = same_side & (sign * converging > -tolerance)
            votes = fit @ (possible * (1 + 1e-3 * sign * converging))
            candidates.append((votes, Pose(rotation, sign * centre.ravel()), possible))
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def pure_rotation(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The turn that best explains the matches with no parallax, and the angles that it leaves."""
    weights = np.ones(len(left))
    for _ in range(4):
        turn = Rotation.align_vectors(left, right, weights)[0].as_matrix()
        left_over = np.linalg.norm(left - right @ turn.T, axis=1)
        weights = 1 / (1e-8 + left_over**2 + np.median(left_over) ** 2)
    return turn, left_over
