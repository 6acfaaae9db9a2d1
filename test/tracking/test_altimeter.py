import math
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from test.seabed import LEVEL, estimated, leaning, log_errors, metres
from uw_omni_depth.depth.mounting import to_vehicle
from uw_omni_depth.errors import NoScale
from uw_omni_depth.geometry.projections import Pinhole, pixel_rays
from uw_omni_depth.io.measurements import Altitude
from uw_omni_depth.settings import Camera, Settings, from_parameters
from uw_omni_depth.tracking.tracker import DepthTracker

TENTH = 10**8
ALTITUDES = 3.5 - 0.07 * np.arange(30)


@cache
def descent(number):
    truth = metres(ALTITUDES[number], size=(256, 128))
    return truth, estimated(truth)


def tracker(**parameters):
    return DepthTracker(from_parameters(Settings, {"scale.source": "altimeter"} | parameters))


def dive(readings, clock_ns=0, frames=descent, **parameters):
    """Each frame's error of scale, or why it has none. A reading of None is not sent."""
    tracking, outcomes = tracker(**parameters), []
    for number, reading in enumerate(readings):
        if reading is not None:
            tracking.add(Altitude((number + 100) * TENTH + clock_ns, reading, 10))
        truth, depth = frames(number)
        try:
            outcomes.append(np.median(log_errors(tracking(depth, (number + 100) * TENTH), truth)))
        except NoScale as cause:
            outcomes.append(str(cause))
    return outcomes


def test_a_descent_is_in_metres_from_the_second_reading_without_lag():
    first, *rest = dive(ALTITUDES + np.random.default_rng(0).normal(0, 0.02, 30))
    assert "too few" in first
    assert np.abs(rest).max() < 0.025


@pytest.mark.parametrize("bad", [0.35, 30, math.nan, math.inf, 0, -1, None, ALTITUDES[11]])
def test_bad_readings_do_not_move_the_scale(bad):
    readings = list(ALTITUDES)
    readings[12:20] = [bad] * 8
    assert np.abs(dive(readings)[1:]).max() < 0.06


def test_a_second_echo_does_not_overturn_a_long_fix_until_it_has_lasted():
    readings = np.repeat([3.5, 7], 60) + np.arange(120) % 7 / 1000
    outcomes = dive(readings, frames=lambda _: descent(0))
    assert np.abs(outcomes[1:89]).max() < 0.01
    assert "disagree" in outcomes[92]
    assert outcomes[-1] == pytest.approx(math.log(2), abs=0.01)


def test_a_spike_is_no_first_fix():
    outcomes = dive([0.35, *ALTITUDES[1:8]])
    assert all(isinstance(outcome, str) for outcome in outcomes[:2])
    assert np.abs(outcomes[2:]).max() < 0.02


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        ([None] * 18, "no reading"),
        ([math.nan] * 18, "invalid"),
        ([ALTITUDES[5]] * 18, "repeats one reading"),
        ([0.4, 9, 0.7, 25, 1.2, 14] * 3, "disagree with one another"),
    ],
)
def test_after_a_dropout_the_scale_is_carried_then_withheld_then_found_again(lost, cause):
    readings = [*ALTITUDES[:6], *lost, *ALTITUDES[24:], *ALTITUDES[::-1][:14]]
    outcomes = dive(readings, frames=lambda n: descent(min(n, 59 - n)), **{"scale.hold_seconds": 1})
    assert np.abs(outcomes[1:15]).max() < 0.06
    assert all(cause in outcome for outcome in outcomes[20:24])
    assert abs(outcomes[-1]) < 0.03


def test_a_hovering_vehicles_unchanging_reading_is_good():
    outcomes = dive([3.5] * 20, frames=lambda _: descent(0), **{"scale.hold_seconds": 0.5})
    assert np.abs(outcomes[1:]).max() < 0.01


def test_a_slow_altimeter_is_enough():
    outcomes = dive([reading if n % 10 == 0 else None for n, reading in enumerate(ALTITUDES)])
    assert np.abs(outcomes[10:]).max() < 0.07


def test_the_cameras_latency_is_allowed_for():
    late, allowed = (dive(ALTITUDES, -4 * TENTH, **{"camera.latency": s})[-1] for s in (0, 0.4))
    assert abs(allowed) < 0.02 < 0.07 < abs(late)


def test_a_long_latency_is_no_clash_of_clocks():
    tracking = tracker(**{"camera.latency": 1.5})
    for number, altitude in enumerate(ALTITUDES[:17]):
        tracking.add(Altitude(number * TENTH, altitude, 10))
    assert tracking(descent(1)[1], 16 * TENTH).range[-1, 0] == pytest.approx(ALTITUDES[1], 0.03)


@pytest.mark.parametrize(("seconds", "words"), [(2, "2 s ahead of"), (-3600, "3600 s behind")])
def test_clocks_that_disagree_give_no_metres(seconds, words):
    outcomes = dive([*ALTITUDES[:15], *[None] * 15], seconds * 10**9)
    assert all(words in outcome for outcome in outcomes)


def test_a_looping_bag_forgets_the_last_lap():
    tracking = tracker()
    for factor in (1, 2):
        for number in range(12):
            tracking.add(Altitude(number * TENTH, factor * ALTITUDES[number], 10))
            if number:
                depth = tracking(descent(number)[1], number * TENTH)
                assert depth.range[-1, 0] == pytest.approx(factor * ALTITUDES[number], rel=0.04)


def fixed(truth, reading, **parameters):
    tracking = tracker(**parameters)
    for stamp_ns in (0, 1000):
        tracking.add(Altitude(stamp_ns, reading, 10))
    return np.median(log_errors(tracking(estimated(truth), 1000), truth))


def test_the_beams_direction_and_place_and_the_cameras_mounting_count():
    ball = metres(balls=[((0, -3, 0), 2)])
    assert (
        abs(fixed(ball, 1, **{"scale.altimeter_pitch_deg": 0, "scale.altimeter_yaw_deg": 90}))
        < 0.02
    )
    assert abs(fixed(metres(), 1.6, **{"scale.altimeter_x": -1, "scale.altimeter_z": -0.4})) < 0.02
    axes = leaning(roll=90, pitch=-30, yaw=-40).as_matrix() @ LEVEL
    mounting = {"roll_deg": 90, "pitch_deg": 30, "yaw_deg": 40}
    assert to_vehicle(Camera(**mounting)) == pytest.approx(axes, abs=1e-6)
    assert (
        abs(fixed(metres(axes=axes), 2, **{f"camera.{k}": v for k, v in mounting.items()})) < 0.02
    )


def test_the_seabed_around_a_spot_that_is_hidden_or_out_of_view_stands_in_for_it():
    truth = metres()
    hull = pixel_rays(truth.projection, 512, 256)[..., 1] > 0.7
    assert abs(fixed(replace(truth, range=np.where(hull, np.nan, truth.range)), 2)) < 0.02
    axes, lens = leaning(pitch=25).as_matrix() @ LEVEL, Pinhole.from_hfov(70, 4 / 3)
    ahead = metres(axes=axes, camera=lens, size=(256, 192))
    assert abs(fixed(ahead, 2, **{"camera.pitch_deg": -25})) < 0.02


def test_a_bottom_beyond_sight_gives_no_scale():
    with pytest.raises(NoScale, match="sees nothing solid where the altimeter points"):
        fixed(metres(30, balls=[((2, 0, -1), 0.8)]), 30)


@pytest.mark.parametrize(
    ("reading", "limits", "valid"),
    [(2, (0.3, 50), True), (2, (0, 0), True), (50, (0.3, 50), False), (0.3, (0.3, 50), False)],
)
def test_a_reading_at_a_limit_is_invalid(reading, limits, valid):
    header = SimpleNamespace(stamp=SimpleNamespace(sec=1, nanosec=2))
    message = SimpleNamespace(
        header=header, range=reading, min_range=limits[0], max_range=limits[1], field_of_view=0.5
    )
    assert math.isfinite(Altitude.of(message).metres) == valid
