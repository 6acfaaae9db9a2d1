"""Triangulation and bundle adjustment on rays.

A point is the left camera's ray through a patch, which is exact since the other pictures are
searched for that patch, and a nearness: one over its range. Given the poses each nearness has a
closed form, so SciPy adjusts the poses alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from uw_omni_depth.arrays import Floats, Indices
from uw_omni_depth.stereo.poses import Pose, cross

MOST_POINTS = 600  # that poses are fitted to


@dataclass(frozen=True)
class Sightings:
    """The points as another camera sees them."""

    rays: Floats  # (N, 3), in its axes
    sigma: Floats  # (N,) radians; +Inf where it did not find the point

    def __getitem__(self, chosen: Indices) -> "Sightings":
        return Sightings(self.rays[chosen], self.sigma[chosen])

    @property
    def found(self) -> Indices:
        return np.isfinite(self.sigma)


def triangulate(
    rays: Floats, views: Sequence[Sightings], poses: Sequence[Pose]
) -> tuple[Floats, Floats]:
    """Each point's nearness, and its standard deviation if the poses are exact."""
    terms = [_terms(rays, view, pose) for view, pose in zip(views, poses, strict=True)]
    squares, products = (np.array([(term[n] * term[1]).sum(0) for term in terms]) for n in (1, 0))
    weights = np.array([view.sigma for view in views]) ** -2.0
    for last in (False, True):
        information = (weights * squares).sum(0) + 1e-12
        nearness = (weights * products).sum(0) / information
        if not last:  # the same angle is a longer way for a camera that is farther off
            weights = weights / np.square([_stretch(rays, nearness, pose) for pose in poses])
    return nearness, information**-0.5


def misses(rays: Floats, nearness: Floats, view: Sightings, pose: Pose) -> Floats:
    """Vectors (3, N) as long as the angle between where each point is seen and where it lies."""
    apart, per_nearness = _terms(rays, view, pose)
    return (apart - nearness * per_nearness) / _stretch(rays, nearness, pose)


def excess(deviations: Floats) -> float:
    """How many times worse than expected matches fit, as they do through real lenses."""
    return max(float(np.median(deviations)) / 0.675, 1.0)  # the median of a normal error's size


def _terms(rays: Floats, view: Sightings, pose: Pose) -> tuple[Floats, Floats]:
    seen = pose.rotation @ view.rays.T
    return cross(seen, rays.T), cross(seen, pose.centre)


def _stretch(rays: Floats, nearness: Floats, pose: Pose) -> Floats:
    squared = 1 - 2 * nearness * (rays @ pose.centre) + (nearness * pose.distance) ** 2
    return np.sqrt(np.maximum(squared, 1e-4))


def adjust(
    rays: Floats,
    views: Sequence[Sightings],
    poses_at: Callable[[Floats], Sequence[Pose]],
    unknowns: int,
    prior: Callable[[Floats], Floats] = lambda step: step[:0],
    nearness: Floats | None = None,
) -> tuple[Floats, Floats]:
    """The step for `poses_at` that best explains the views, and its covariance.

    `prior` gives further residuals, in standard deviations. A given `nearness` is held fixed.
    """
    found = np.flatnonzero(views[0].found)
    chosen = found[:: -(-len(found) // MOST_POINTS)]
    rays, views = rays[chosen], [view[chosen] for view in views]

    def residuals(step: Floats) -> Floats:
        poses = poses_at(step)
        near = triangulate(rays, views, poses)[0] if nearness is None else nearness[chosen]
        parts = [misses(rays, near, v, p) / v.sigma for v, p in zip(views, poses, strict=True)]
        return np.concatenate([*(part.ravel() for part in parts), prior(step)])

    def robust(squares: Floats) -> Floats:
        """Cauchy's loss on the views, as reweighted least squares. The prior is no outlier."""
        slopes = np.ones_like(squares)
        sightings = 3 * len(rays) * len(views)
        slopes[:sightings] = 1 / (1 + squares[:sightings])
        values = np.concatenate([np.log1p(squares[:sightings]), squares[sightings:]])
        return np.array([values, slopes, np.zeros_like(squares)])

    fit = least_squares(
        residuals, np.zeros(unknowns), loss=robust, x_scale="jac", ftol=1e-4, max_nfev=60
    )
    return fit.x, np.linalg.inv(fit.jac.T @ fit.jac + 1e-6 * np.eye(unknowns))


def refined_pair(rays: Floats, view: Sightings, start: Pose) -> tuple[Pose, Floats]:
    """The pose at the same distance that fits best, and the covariance of a swing from it."""
    step, covariance = adjust(rays, [view], lambda step: [start.swung(step)], 5)
    return start.swung(step), covariance


def located(rays: Floats, nearness: Floats, view: Sightings, start: Pose) -> Pose:
    """The pose of a camera that sees points whose ranges are known."""
    step, _ = adjust(rays, [view], lambda step: [start @ Pose.of(step)], 6, nearness=nearness)
    return start @ Pose.of(step)


def nearness_doubt(
    rays: Floats,
    views: Sequence[Sightings],
    poses_at: Callable[[Floats], Sequence[Pose]],
    step: Floats,
    covariance: Floats,
) -> Floats:
    """The standard deviation that uncertain poses add to each nearness."""
    nearness = triangulate(rays, views, poses_at(step))[0]
    shifts = np.linalg.cholesky(covariance).T
    return np.linalg.norm(
        [triangulate(rays, views, poses_at(step + s))[0] - nearness for s in shifts], axis=0
    )
