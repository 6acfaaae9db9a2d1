"""Decides which camera took a picture, and refuses to guess."""

import numpy as np

from uw_omni_depth.arrays import Picture
from uw_omni_depth.errors import InputError
from uw_omni_depth.geometry.projections import Equirectangular, Pinhole, Projection
from uw_omni_depth.settings import Camera

ASPECT_TOLERANCE = 0.02
SMALLEST_SIDE = 16
WIDEST_PINHOLE = 4.0  # long side over short side


def identify(picture: Picture, camera: Camera, calibration: Pinhole | None = None) -> Projection:
    """The projection of `picture`. `calibration` comes from CameraInfo, and beats `hfov_deg`."""
    height, width = picture.shape[:2]
    aspect = width / max(height, 1)
    shape = f"a picture of {aspect:.2f}:1"
    if min(width, height) < SMALLEST_SIDE:
        raise InputError(
            f"a picture of {width}x{height} is too small: {SMALLEST_SIDE} a side is the least"
        )
    lens = calibration or (Pinhole.from_hfov(camera.hfov_deg, aspect) if camera.hfov_deg else None)
    two_to_one = same_shape(aspect, 2)

    if camera.projection == "pinhole" or (camera.projection == "auto" and lens):
        if lens is None:
            raise InputError("a pinhole camera needs camera.hfov_deg, or a calibrated CameraInfo")
        if camera.projection == "auto" and (two_to_one or camera.vfov_deg):
            raise InputError(
                f"{shape} with a pinhole's field of view could be either kind: "
                "set camera.projection to pinhole or equirectangular"
            )
        if max(aspect, 1 / aspect) > WIDEST_PINHOLE:
            raise InputError(
                f"{shape} is past the limit for pinhole frames, {WIDEST_PINHOLE:.0f}:1"
            )
        return lens
    if not two_to_one and not camera.vfov_deg:
        raise InputError(
            f"{shape} is not a panorama, which is 2:1. For a pinhole camera set camera.hfov_deg; "
            "for a cropped or squeezed panorama set camera.vfov_deg"
        )
    if camera.projection == "auto" and shows_two_circles(picture):
        raise InputError(
            "the picture is a dual fisheye, not a panorama: stitch it first (the Insta360 driver "
            "does with equirectangular:=true). If it is a panorama, set camera.projection to "
            "equirectangular"
        )
    return Equirectangular()


def same_shape(aspect: float, other: float) -> bool:
    return abs(aspect / other - 1) <= ASPECT_TOLERANCE


def latitude_span(aspect: float, camera: Camera) -> float:
    """Degrees from a panorama's top to its bottom."""
    return 180 if same_shape(aspect, 2) else camera.vfov_deg or 180


def shows_two_circles(picture: Picture) -> bool:
    """Whether all eight corners beside two lens circles are black, in rows that are lit."""
    rows, columns = ((np.arange(n) + 0.5) / n for n in (32, 64))
    height, width = picture.shape[:2]
    levels = picture[np.ix_((rows * height).astype(int), (columns * width).astype(int))].max(2)
    down = (2 * rows - 1)[:, None]
    radius = np.hypot(columns * 4 % 2 - 1, down)
    corners = float(np.percentile(levels[radius > 1.15], 90))
    # The same rows, so that a panorama's dark poles are not taken for corners.
    inside = levels[(radius < 0.92) & (np.abs(down) > 0.6)]
    return corners < 40 and float(np.percentile(inside, 70)) > 2 * corners + 8
