"""Scores the network on measured frames, beside estimates that know nothing of the scene."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.depth.estimator import DepthEstimator
from uw_omni_depth.evaluation.dataset import MeasuredFrame
from uw_omni_depth.evaluation.metrics import Score, scaled_ratios, score
from uw_omni_depth.geometry.projections import pixel_weights
from uw_omni_depth.geometry.resizing import sampled

NETWORK, RAMP, CONSTANT = "network", "image-blind ramp", "constant"
SPARSE = 0.1  # the share of a frame's pixels below which its truth is points


@dataclass(frozen=True)
class Comparison:
    picture: Picture
    estimate: Floats  # the network's, at the truth's size
    ratio: Floats  # the scaled estimate over the truth; NaN where nothing solid was measured
    is_sparse: bool
    scores: dict[str, Score]


def baselines(height: int, width: int) -> dict[str, Floats]:
    """The ramp knows only that the top of a picture tends to be farther than the bottom."""
    ramp = np.exp(np.linspace(0.9, 0, height, dtype=np.float32))[:, None]
    return {RAMP: np.tile(ramp, width), CONSTANT: np.ones((height, width), np.float32)}


def control_pictures(picture: Picture) -> dict[str, Picture]:
    """The paper's: each is scored as if it were the result, and given to the network as input."""
    return {
        "black": np.zeros_like(picture),
        "white": np.full_like(picture, 255),
        "noise": np.random.default_rng(0).integers(0, 256, picture.shape, np.uint8),
        "grey": cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB),
    }


def enlarged(ranges: Floats, shape: tuple[int, ...]) -> Floats:
    return sampled(ranges, shape[::-1])


def compare(frame: MeasuredFrame, estimator: DepthEstimator) -> Comparison | None:
    """At the truth's resolution. None if nothing solid was measured."""
    picture, projection, truth = frame.read(estimator.settings.camera, estimator.panorama_size)
    if not (measured := np.isfinite(truth)).any():
        return None
    height, width = truth.shape
    weights = pixel_weights(projection, width, height)

    estimate = enlarged(estimator(picture, projection).range, truth.shape)
    scores = {
        n: score(e, truth, weights)
        for n, e in ({NETWORK: estimate} | baselines(height, width)).items()
    }
    if is_sparse := bool(measured.mean() < SPARSE):
        controls = control_pictures(picture)
        for name, control in controls.items():
            scores[f"{name} result"] = score(enlarged(control[..., 0], truth.shape), truth, weights)
        for name, control in controls.items():
            scores[f"{name} input"] = score(
                enlarged(estimator(control, projection).range, truth.shape), truth, weights
            )
    ratio = np.full(truth.shape, np.nan, np.float32)
    ratio[measured] = scaled_ratios(estimate, truth, weights)
    return Comparison(picture, estimate, ratio, is_sparse, scores)


def mean_scores(frames: Iterable[dict[str, Score]]) -> dict[str, Score]:
    """Of the estimates that every frame has."""
    frames = list(frames)
    return {
        name: Score(*np.mean([astuple(frame[name]) for frame in frames], axis=0).tolist())
        for name in frames[0]
        if all(name in frame for frame in frames)
    }
