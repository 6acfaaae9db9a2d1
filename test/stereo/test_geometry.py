"""The solvers, on rays with known answers."""

import numpy as np
import pytest

from test.stereo.rigs import pose
from uw_omni_depth.geometry.projections import Equirectangular, pixel_rays, unit
from uw_omni_depth.settings import Rig
from uw_omni_depth.stereo.adjustment import Sightings, located, refined_pair, triangulate
from uw_omni_depth.stereo.bundle import EarlierPair, bundle_adjusted
from uw_omni_depth.stereo.canvas import Canvas
from uw_omni_depth.stereo.exposure import Exposure
from uw_omni_depth.stereo.five_point import relative_pose
from uw_omni_depth.stereo.motion import Motion
from uw_omni_depth.stereo.poses import Pose
from uw_omni_depth.stereo.rig_estimate import RigEstimate

NOISE = 5e-4


@pytest.fixture(params=range(6))
def rng(request):
    return np.random.default_rng(request.param)


def random_pose(rng, distance=1):
    return pose(distance * unit(rng.normal(size=3)), rng.uniform(-100, 100, 3))


def random_points(rng, count=500):
    return unit(rng.normal(size=(count, 3))), 1 / rng.uniform(4, 15, count)


def seen_from(at, rays, nearness, rng, noise=NOISE):
    exact = unit(rays / nearness[:, None] - at.centre) @ at.rotation
    return Sightings(unit(exact + rng.normal(0, noise, rays.shape)), np.full(len(rays), NOISE))


def degrees_off(found, truth):
    return np.degrees(np.abs(truth.swing_to(found))).max()


@pytest.mark.parametrize("scene", ["all round", "behind", "flat seabed"])
def test_five_points_find_any_rig_among_outliers(rng, scene):
    rig, (rays, nearness) = random_pose(rng), random_points(rng)
    if scene == "behind":
        rays[:, 2] = -np.abs(rays[:, 2])
    elif scene == "flat seabed":
        rays = unit(rays * (1, 0, 1) + (0, 0.4, 0))
        nearness = rays[:, 1] / 5
    view = seen_from(rig, rays, nearness, rng)
    view.rays[:200] = unit(rng.normal(size=(200, 3)))
    rough, fits = relative_pose(rays, view.rays, 5 * NOISE)
    assert fits[:200].mean() < 0.03 < 0.8 < fits[200:].mean()
    assert degrees_off(refined_pair(rays[fits], view[fits], rough)[0], rig) < 0.2


def test_triangulation_is_exact_and_knows_its_noise(rng):
    rig, (rays, nearness) = random_pose(rng), random_points(rng, 3000)
    exact, _ = triangulate(rays, [seen_from(rig, rays, nearness, rng, 0)], [rig])
    np.testing.assert_allclose(exact, nearness, rtol=1e-5)
    found, sigma = triangulate(rays, [seen_from(rig, rays, nearness, rng)], [rig])
    assert np.std((found - nearness) / sigma) == pytest.approx(1, abs=0.1)


def test_a_camera_is_placed_by_known_points(rng):
    at, (rays, nearness) = pose(rng.normal(size=3), rng.normal(size=3) * 5), random_points(rng)
    found = located(
        rays, nearness, seen_from(at, rays, nearness, rng), at @ pose((0.02, 0, 0), (0, 0.3, 0))
    )
    np.testing.assert_allclose(found.vector, at.vector, atol=3e-3)


def test_bundle_adjustment_lowers_the_error(rng):
    rig, then, (rays, nearness) = random_pose(rng), random_pose(rng, 2), random_points(rng)
    right, *earlier = (seen_from(at, rays, nearness, rng) for at in (rig, then, then @ rig))
    start, prior = rig.swung(rng.normal(0, 1e-3, 5)), np.eye(5)
    roughly = EarlierPair(then @ pose((0.02, 0, 0), (0.1, 0, 0)), Pose(), *earlier)
    alone, together = (
        np.median(
            np.abs(nearness / bundle_adjusted(rays, right, start, prior, Pose(), pair)[0] - 1)
        )
        for pair in (None, roughly)
    )
    assert together < 0.6 * alone


def test_a_rig_is_stored_and_loaded_unchanged(rng):
    rig = random_pose(rng)
    stored = RigEstimate(rig, 0, np.eye(6)).stored(Rig(baseline=0.3))
    assert degrees_off(RigEstimate.given(stored).pose, rig) < 0.01


def test_motion_passes_through_its_poses(rng):
    before, after = random_pose(rng), random_pose(rng)
    motion = Motion.through([-0.1, 0.07], [before, after])
    for seconds, expected in ((-0.1, before), (0, Pose()), (0.07, after)):
        np.testing.assert_allclose(motion.at(seconds).vector, expected.vector, atol=1e-9)


def test_the_canvas_paints_each_ray_where_it_says_at_the_poles_and_the_seam_too(rng):
    rays, turn = pixel_rays(Equirectangular(), 1024, 512), random_pose(rng)

    def pattern(rays):
        return 128 + 40 * np.sin(30 * rays).sum(-1)

    picture = np.dstack([pattern(rays @ turn.rotation.T).round().astype(np.uint8)] * 3)
    canvas = Canvas.covering(rays[::8, ::8].reshape(-1, 3), turn.centre, 2 * np.pi / 1024)
    painted = canvas.paint(Exposure(picture, Equirectangular()), turn.rotation)[4:-4, 4:-4]
    pixels = np.argwhere(painted >= 0)[:, ::-1] + 4
    assert np.abs(painted.ravel() - pattern(canvas.rays(pixels))).max() < 6
    inner = pixels[np.abs(canvas.rays(pixels) @ turn.centre) < 0.95]
    assert np.abs(canvas.pixels(canvas.rays(inner), inner) - inner).max() < 0.01
