"""Fits the `fisheye` parameters to footage.

The overlap gives the field of view and how the lenses lie to each other, and the rims give their
centres. Neither shows which way is up, so daylight does, and nothing shows which lens is the front.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.commissioning.overlap import EVERYWHERE, find_matches
from uw_omni_depth.commissioning.rims import rim_centre
from uw_omni_depth.depth.lenses import lenses_of
from uw_omni_depth.depth.mounting import CLEAR_DAYLIGHT, daylight
from uw_omni_depth.depth.stitching import stitch
from uw_omni_depth.errors import InputError
from uw_omni_depth.records import validated
from uw_omni_depth.settings import Camera, Fisheye

# How far each may stray from its start for the cost of one match that is a degree off.
LEEWAY = {
    "fov_deg": 100.0,
    "back_turn_deg": 100.0,
    "back_yaw_deg": 3.0,
    "back_pitch_deg": 3.0,
    **dict.fromkeys(("front_x", "front_y", "back_x", "back_y"), 0.01),
}
RIM_LEEWAY = 0.003
SEARCHED_FRAMES = 8
REACHES = (6.0, 3.0)  # degrees, as are the next two
AGREEMENT, LARGEST_RESIDUAL = 1.0, 0.5
FEWEST_MATCHES, LEAST_AGREEING = 16, 0.6
SECTORS, FEWEST_SECTORS = 12, 5
ADVICE = (
    "Record in water, with a textured seabed or wall 1 to 3 m away, and turn or roll the camera. "
    "Lenses that a dive case keeps from overlapping cannot be fitted: set fisheye.fov_deg instead"
)


@dataclass(frozen=True)
class LensFit:
    fisheye: Fisheye
    matches: int
    residual_deg: float  # the median angle between a spot's two rays
    start_residual_deg: float  # under the parameters that were given
    saw_daylight: bool


def fit_lenses(pictures: list[Picture], start: Fisheye, camera: Camera) -> LensFit:
    """`pictures` are dual fisheyes of one size."""
    fisheye, leeway = _centred_on_rims(pictures, start)
    prior = fisheye = _roughly_aligned(pictures, fisheye)
    for reach in REACHES:
        matches = np.concatenate([find_matches(p, lenses_of(fisheye), reach) for p in pictures])
        _check_enough(len(matches))
        fisheye = _fit(matches, fisheye, prior, leeway)
    errors = _errors(matches, fisheye)
    _check_fit(matches, errors, fisheye)
    start_errors = _errors(matches, start)
    upright = _upright(pictures, fisheye, camera)
    if upright and "front" not in start.model_fields_set:
        upright = _in_usual_order(upright)
    values = (upright or fisheye).model_dump()
    rounded = {
        k: round(v, 2 if "deg" in k else 4) + 0.0 for k, v in values.items() if type(v) is float
    }
    return LensFit(
        validated(Fisheye, values | rounded, "fit"),
        len(matches),
        float(np.median(errors)),
        float(np.median(start_errors)),
        upright is not None,
    )


def _with(fisheye: Fisheye, **values: Any) -> Fisheye:
    turns = {k: (v + 180) % 360 - 180 for k, v in values.items() if k.endswith("turn_deg")}
    return fisheye.model_copy(update=values | turns)


def _centred_on_rims(pictures: list[Picture], start: Fisheye) -> tuple[Fisheye, dict[str, float]]:
    light = np.array([picture.max(2) for picture in pictures]).mean(0, np.float32)
    centres: dict[str, float] = {}
    for name, lens in zip(("front", "back"), lenses_of(start), strict=True):
        if centre := rim_centre(light, int(lens.centre[0])):
            centres[f"{name}_x"], centres[f"{name}_y"] = centre
    return _with(start, **centres), LEEWAY | dict.fromkeys(centres, RIM_LEEWAY)


def _roughly_aligned(pictures: list[Picture], fisheye: Fisheye) -> Fisheye:
    """Searches the whole ring, and takes the turn and field of view on which most spots agree."""
    front, back = lenses = lenses_of(fisheye)
    searched = pictures[:: -(-len(pictures) // SEARCHED_FRAMES)]
    matches = np.concatenate([find_matches(picture, lenses, EVERYWHERE) for picture in searched])
    _check_enough(2 * len(matches))
    (angle, bearing), (other_angle, other_bearing) = (
        front.polar(lens.direction(matches[:, side])) for side, lens in enumerate(lenses)
    )
    turns, gaps = np.degrees(other_bearing - bearing), other_angle - angle
    apart = np.abs((turns - turns[:, None] + 180) % 360 - 180)
    agree = (apart < 3) & (np.abs(gaps - gaps[:, None]) < 6)
    best = np.argmax(agree.sum(1))
    return _with(
        fisheye,
        fov_deg=float(fisheye.fov_deg * 180 / (180 - np.median(gaps[agree[best]]))),
        back_turn_deg=float(back.turn_deg - turns[best]),
    )


def _misses(matches: Floats, fisheye: Fisheye) -> Floats:
    front, back = lenses_of(fisheye)
    return np.degrees(front.direction(matches[:, 0]) - back.direction(matches[:, 1]))


def _errors(matches: Floats, fisheye: Fisheye) -> Floats:
    return np.linalg.norm(_misses(matches, fisheye), axis=1)


def _fit(matches: Floats, start: Fisheye, prior: Fisheye, leeway: dict[str, float]) -> Fisheye:
    def candidate(steps: Floats) -> Fisheye:
        moves = zip(leeway.items(), steps.tolist(), strict=True)
        return prior.model_copy(
            update={k: getattr(prior, k) + step * unit for (k, unit), step in moves}
        )

    def residuals(steps: Floats) -> Floats:
        return np.concatenate([_misses(matches, candidate(steps)).ravel(), steps])

    steps = np.array([(getattr(start, k) - getattr(prior, k)) / unit for k, unit in leeway.items()])
    for scale in (2.0, 0.3):
        steps = least_squares(residuals, steps, loss="cauchy", f_scale=scale, x_scale="jac").x
    return candidate(steps)


def _check_enough(matches: int) -> None:
    if matches < FEWEST_MATCHES:
        raise InputError(f"the lenses have too few spots in common to fit. {ADVICE}")


def _check_fit(matches: Floats, errors: Floats, fisheye: Fisheye) -> None:
    agreeing = errors < AGREEMENT
    if np.median(errors) > LARGEST_RESIDUAL or agreeing.mean() < LEAST_AGREEING:
        raise InputError(
            f"the fit is poor: a residual of {np.median(errors):.2f}° (at most "
            f"{LARGEST_RESIDUAL}°), with {agreeing.mean():.0%} of the spots agreeing (at least "
            f"{LEAST_AGREEING:.0%}). {ADVICE}"
        )
    _check_enough(agreeing.sum())
    x, y = (matches[agreeing, 0] - lenses_of(fisheye)[0].centre).T
    sectors = np.count_nonzero(np.histogram(np.arctan2(y, x), SECTORS, (-np.pi, np.pi))[0])
    if sectors < FEWEST_SECTORS:
        raise InputError(
            f"the fit is poor: its spots lie in {sectors} of the seam's {SECTORS} sectors, and "
            f"{FEWEST_SECTORS} are needed. {ADVICE}"
        )


def _upright(pictures: list[Picture], fisheye: Fisheye, camera: Camera) -> Fisheye | None:
    """Turned by the quarter that puts the daylight overhead, if one clearly does."""
    turned = [
        _with(
            fisheye,
            front_turn_deg=fisheye.front_turn_deg + turn,
            back_turn_deg=fisheye.back_turn_deg - turn,
            **_tilt_after_turn(fisheye, turn),
        )
        for turn in (0, 90, 180, 270)
    ]
    overhead = [
        np.mean([-daylight(stitch(p, lenses_of(f), (64, 32))[0], camera)[1] for p in pictures])
        for f in turned
    ]
    best, second = np.argsort(overhead)[::-1][:2]
    clear = overhead[best] > max(CLEAR_DAYLIGHT / 2, 1.5 * overhead[second])
    return turned[best] if clear else None


def _tilt_after_turn(fisheye: Fisheye, turn_deg: float) -> dict[str, float]:
    tilt = complex(fisheye.back_yaw_deg, fisheye.back_pitch_deg) * np.exp(
        -1j * np.radians(turn_deg)
    )
    return {"back_yaw_deg": float(tilt.real), "back_pitch_deg": float(tilt.imag)}


def _in_usual_order(fisheye: Fisheye) -> Fisheye:
    """Cameras whose circles stand upright put the front lens on the left."""
    if fisheye.front == "left" or abs(fisheye.front_turn_deg) > 45:
        return fisheye
    return _with(
        fisheye,
        front="left",
        front_x=fisheye.back_x,
        front_y=fisheye.back_y,
        back_x=fisheye.front_x,
        back_y=fisheye.front_y,
        front_turn_deg=fisheye.front_turn_deg,
        back_turn_deg=fisheye.back_turn_deg,
        back_yaw_deg=-fisheye.back_yaw_deg,
        back_pitch_deg=fisheye.back_pitch_deg,
    )
