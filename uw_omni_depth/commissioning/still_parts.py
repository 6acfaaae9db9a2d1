"""Finds the vehicle in its own camera's pictures.

Open water looks the same in every frame too, so stillness is not enough: the vehicle has sharp
edges that stay where they are, and it is what those edges enclose.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import label

from uw_omni_depth.arrays import Floats, Mask, Picture
from uw_omni_depth.errors import InputError

FEWEST_FRAMES = 8
FAINTEST = 1.5  # 8-bit levels of fine detail
STEADY = 0.75  # the share of the frames that agree on an edge
FINE, COARSE = (0.8, 2.0), (2.0, 5.0)  # pixels
SHARP = 0.45  # fine detail over coarse, which is about 1 at a step
ENCLOSED = 0.7  # the share of a region's border that is steady edge
LARGEST_PART = 0.3  # of the picture
SMALLEST_PART = 500  # pixels
MARGIN = 3  # pixels


def still_parts(pictures: Sequence[Picture], wraps: bool) -> Mask:
    """`pictures` are of one size, and spread over a stretch in which the vehicle moves."""
    if (count := len(pictures)) < FEWEST_FRAMES:
        raise InputError(f"a mask needs {FEWEST_FRAMES} frames or more, and there are {count}")
    detail, votes = np.zeros((2, *pictures[0].shape), np.float32)
    strength = np.zeros(pictures[0].shape[:2], np.float32)
    for picture in pictures:
        length = _length(fine := _detail(picture, wraps, FINE))
        detail += fine
        strength += length
        votes += fine / np.maximum(length, FAINTEST)[..., None]  # one each, however bright
    edges = (_smooth(_length(votes) / count) > STEADY) & _sharp(np.mean(pictures, 0), wraps)
    change = _smooth((strength - _length(detail)) / count)
    changing = ~edges & (change > max(FAINTEST, 2 * np.percentile(change, 5)))  # above the noise
    if changing.sum() <= edges.sum():
        raise InputError(
            "too little moves to tell the vehicle from the scene: use a stretch in which it "
            "travels and turns, near the seabed"
        )
    # Side by side, so that a part across the seam is whole in the middle copy.
    copies, width = 3 if wraps else 1, edges.shape[1]
    return _filled(
        np.tile(edges, copies),
        np.tile(changing, copies),
        np.s_[:, copies // 2 * width : (copies // 2 + 1) * width],
    )


def _detail(picture: Floats, wraps: bool, blurs: tuple[float, float]) -> Floats:
    """What the first blur keeps and the second takes away."""
    padded = np.pad(picture, ((0, 0), (16, 16), (0, 0)), "wrap" if wraps else "edge")
    kept, lost = (cv2.GaussianBlur(padded.astype(np.float32), (0, 0), blur) for blur in blurs)
    return (kept - lost)[:, 16:-16]


def _sharp(average: Floats, wraps: bool) -> Mask:
    """Snell's window and the horizon stay in place too, but have soft edges."""
    fine, coarse = (
        cv2.dilate(_length(_detail(average, wraps, blurs)), np.ones((9, 9), np.uint8))
        for blurs in (FINE, COARSE)
    )
    return fine > SHARP * coarse


def _length(colours: Floats) -> Floats:
    return np.linalg.norm(colours, axis=2)


def _smooth(values: Floats) -> Floats:
    return cv2.blur(values, (3, 3))


def _grown(mask: Mask, pixels: int, how: int = cv2.MORPH_DILATE) -> Mask:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1,) * 2)
    return cv2.morphologyEx(mask.view(np.uint8), how, disc).view(bool)


def _filled(edges: Mask, changing: Mask, middle: tuple[slice, slice]) -> Mask:
    labels, _ = label(_grown(edges, 2, cv2.MORPH_CLOSE), np.ones((3, 3)))
    edges = (labels > 0) & (np.bincount(labels.ravel()) >= SMALLEST_PART)[labels]
    near_edges = _grown(edges, MARGIN)
    quiet = ~edges & ~(changing & ~near_edges)
    labels, count = label(quiet)
    border = quiet & _grown(~quiet, 1)
    area, length, steady = (
        np.bincount(labels[middle][where[middle]], minlength=count + 1)
        for where in (quiet, border, border & near_edges)
    )
    enclosed = (steady > ENCLOSED * length) & (area < LARGEST_PART * labels[middle].size)
    return _grown(edges | enclosed[labels], MARGIN)[middle]
