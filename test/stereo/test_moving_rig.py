"""Pairs in a row, from a rig that moves."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from test.stereo.rigs import (
    BASELINE,
    SIDE_BY_SIDE,
    START,
    assert_true,
    cruising,
    errors,
    expose,
    pose,
)
from uw_omni_depth.errors import InputError
from uw_omni_depth.settings import Rig
from uw_omni_depth.stereo.rig_tracker import RigTracker, Shot

TIMES = [0.1, 0.4, 0.7, 1.0, 1.3]


def film(scene, path, times=TIMES):
    """Each time's left exposure and its neighbours."""
    return {
        time: (
            expose(scene, path(time)),
            [(d, expose(scene, path(time + d), seed=2)) for d in (-0.1, 0.1)],
        )
        for time in times
    }


def shots(scene, path, lefts, skew=0):
    for time, (left, neighbours) in lefts.items():
        yield Shot(
            left, expose(scene, path(time + skew) @ SIDE_BY_SIDE, seed=1), time, 0, neighbours
        )


def measured(tracker, shots):
    truths = {}
    for shot in shots:
        with suppress(InputError):
            truths[shot.time] = tracker.measure(shot)
    return truths


@pytest.fixture(scope="module")
def cruise(scene):
    return film(scene, cruising)


@pytest.mark.parametrize("skew", [0, 0.033, -0.1, 0.1])
def test_hidden_skew_is_found_and_no_pair_is_wrong_meanwhile(scene, cruise, skew):
    tracker = RigTracker(Rig(baseline=BASELINE))
    truths = measured(tracker, shots(scene, cruising, cruise, skew))
    assert set(TIMES[2:]) <= set(truths)
    assert tracker.estimate.offset == pytest.approx(skew, abs=0.008)
    for time, truth in truths.items():
        assert_true(errors(scene, cruising(time), truth), points=700, median=0.02)


def test_an_earlier_pair_lowers_the_error(scene, cruise):
    rig, pairs = Rig(baseline=BASELINE, synchronised=True), list(shots(scene, cruising, cruise))
    alone, together = (
        RigTracker(rig).measure(pairs[-1]),
        measured(RigTracker(rig), pairs)[TIMES[-1]],
    )
    assert (alone.adjusted, together.adjusted) == (False, True)
    error = [
        np.median(np.abs(errors(scene, cruising(TIMES[-1]), t))[t.range > 2.5])
        for t in (alone, together)
    ]
    assert error[1] < 0.95 * error[0]


def test_a_steady_run_along_the_baseline_is_refused_since_it_hides_any_skew(scene):
    def steady(seconds):
        return START @ pose((0.5 * seconds, 0, 0))

    tracker = RigTracker(Rig(baseline=BASELINE))
    for shot in shots(scene, steady, film(scene, steady, TIMES[:3]), 0.06):
        with pytest.raises(InputError, match="offset in time is not yet known"):
            tracker.measure(shot)


def test_a_steady_run_across_the_baseline_needs_no_waiting(scene):
    def ahead(seconds):
        return START @ pose((0, 0, 0.5 * seconds))

    (shot,) = shots(scene, ahead, film(scene, ahead, [0.1]), 0.033)
    assert_true(errors(scene, ahead(0.1), RigTracker(Rig(baseline=BASELINE)).measure(shot)))


def test_a_knocked_rig_costs_one_pair(scene):
    left = expose(scene, START)
    tracker = RigTracker(Rig(baseline=BASELINE))
    tracker.measure(Shot(left, expose(scene, START @ SIDE_BY_SIDE)))
    knocked = Shot(left, expose(scene, START @ SIDE_BY_SIDE @ pose(degrees=(0, 5, 0))))
    with pytest.raises(InputError, match="does not fit the pairs before it"):
        tracker.measure(knocked)
    assert_true(errors(scene, START, tracker.measure(knocked)))


@pytest.mark.parametrize("drift", [0, 5], ids=["the hull", "a fish"])
def test_what_does_not_stand_still_gets_no_points(scene, cruise, drift):
    """A patch that both cameras see as a solid a metre below, but that goes its own way."""
    rng = np.random.default_rng(0)
    skin = rng.integers(20, 230, (20, 30, 1), np.uint8).repeat(3, 0).repeat(3, 1)

    def with_it(exposure, column):
        picture = exposure.picture.copy()
        picture[270:330, column : column + 90] = skin
        return replace(exposure, picture=picture)

    left, neighbours = cruise[0.4]
    right = with_it(expose(scene, cruising(0.4) @ pose((BASELINE, 0, 0))), 467 - 30)
    neighbours = [(d, with_it(other, 467 + round(10 * d * drift))) for d, other in neighbours]
    rig = Rig(baseline=BASELINE, synchronised=True)
    still, moving = (
        RigTracker(rig).measure(Shot(with_it(left, 467), right, neighbours=given)).range_map()
        for given in ((), neighbours)
    )
    assert np.isfinite(still[274:326, 471:553]).sum() > 8
    assert not np.isfinite(moving[274:326, 471:553]).any()
    assert np.isfinite(moving).sum() > 1000
