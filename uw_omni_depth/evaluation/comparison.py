"""Scores the network on measured frames, beside estimates that never look at the picture."""

from collections.abc import Iterable
from dataclasses import astuple

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats
from uw_omni_depth.depth.camera import DualFisheye, identify, latitude_span
from uw_omni_depth.depth.estimator import DepthEstimator
from uw_omni_depth.errors import InputError
from uw_omni_depth.evaluation.dataset import MeasuredFrame
from uw_omni_depth.evaluation.metrics import Score, score
from uw_omni_depth.geometry.projections import pixel_weights, same_shape
from uw_omni_depth.io.pictures import read_picture

NETWORK = "network"


def baselines(height: int, width: int) -> dict[str, Floats]:
    """The ramp knows only that the top of a picture tends to be farther than the bottom."""
    ramp = np.exp(np.linspace(0.9, 0, height, dtype=np.float32))[:, None]
    return {"image-blind ramp": np.tile(ramp, width), "constant": np.ones((height, width))}


def score_frame(frame: MeasuredFrame, estimator: DepthEstimator) -> dict[str, Score]:
    """Each estimate's score at the truth's resolution. Empty if nothing solid was measured."""
    truth = frame.read_truth()
    if not np.isfinite(truth).any():
        return {}
    height, width = truth.shape
    picture = read_picture(frame.picture, estimator.panorama_size)
    if not same_shape(picture.shape[1] / picture.shape[0], width / height):
        raise InputError(f"{frame.picture} and its truth, of {width}x{height}, differ in shape")
    try:
        projection = identify(picture, frame.camera or estimator.settings.camera)
    except InputError as error:
        raise InputError(f"{frame.picture}: {error}") from error
    if isinstance(projection, DualFisheye):
        raise InputError(f"{frame.picture} is a dual fisheye: score a panorama against its truth")
    if projection.wraps and latitude_span(width / height, estimator.settings.camera) < 180:
        raise InputError("a cropped panorama cannot be scored: pad it and its truth to 2:1")
    ranges = estimator(picture, projection).range
    # Blending would spread open water's infinity onto the solid pixels beside it.
    ranges = cv2.resize(ranges, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    weights = pixel_weights(projection, width, height)
    estimates = {NETWORK: ranges} | baselines(height, width)
    return {name: score(estimate, truth, weights) for name, estimate in estimates.items()}


def mean_scores(frames: Iterable[dict[str, Score]]) -> dict[str, Score]:
    frames = list(frames)
    return {
        name: Score(*np.mean([astuple(frame[name]) for frame in frames], axis=0).tolist())
        for name in frames[0]
    }
