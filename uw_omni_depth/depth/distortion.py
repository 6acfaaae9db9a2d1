"""Straightens a pinhole frame whose lens bends lines."""

from functools import lru_cache

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.errors import InputError
from uw_omni_depth.geometry.projections import Pinhole

COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


def undistorted(
    picture: Picture, lens: Pinhole, model: str, coefficients: tuple[float, ...]
) -> tuple[Picture, Pinhole]:
    """At the same size, and framed so that every pixel shows something."""
    if not any(coefficients):
        return picture, lens
    if len(coefficients) not in COEFFICIENTS.get(model, ()):
        raise InputError(
            f"the distortion model {model!r:.40} with {len(coefficients)} coefficients is none of "
            f"{', '.join(COEFFICIENTS)}: use the camera's rectified topic"
        )
    maps, straight = _plan(lens, model, coefficients, (picture.shape[1], picture.shape[0]))
    return cv2.remap(
        picture, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    ), straight


@lru_cache(maxsize=4)
def _plan(
    lens: Pinhole, model: str, coefficients: tuple[float, ...], size: tuple[int, int]
) -> tuple[tuple[Floats, Floats], Pinhole]:
    matrix, bends = lens.matrix(*size), np.array(coefficients)
    if model == "equidistant":
        framed = cv2.fisheye.estimateNewCameraMatrixForUndistortRectify(
            matrix, bends, size, np.eye(3)
        )
        maps = cv2.fisheye.initUndistortRectifyMap(
            matrix, bends, np.eye(3), framed, size, cv2.CV_16SC2
        )
    else:
        framed = cv2.getOptimalNewCameraMatrix(matrix, bends, size, 0)[0]
        maps = cv2.initUndistortRectifyMap(matrix, bends, np.eye(3), framed, size, cv2.CV_16SC2)
    return maps, Pinhole.from_matrix(framed, *size)
