"""Rough matches between two pictures of which nothing is known.

A panorama is searched on the faces of a cube, where the poles and the seam are like anywhere else.
"""

from functools import cache, lru_cache

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.geometry.projections import Pinhole, pixel_rays
from uw_omni_depth.geometry.rotations import rotation
from uw_omni_depth.stereo.exposure import Exposure, evened

FACE, MARGIN = 320, 16  # pixels; the margin holds a feature's patch
FACE_LENS = Pinhole(*[FACE / 2 / (FACE + 2 * MARGIN)] * 2)
FACES = [rotation(*aim) for aim in ((0, 0), (90, 0), (180, 0), (270, 0), (0, 90), (0, -90))]
FEATURES_A_FACE, FEATURES_A_PINHOLE = 350, 1500
RATIO = 0.8  # of the best match's distance to the second best's


def rough_matches(a: Exposure, b: Exposure) -> tuple[Floats, Floats]:
    """Rays (N, 3) in each camera's axes. Some are wrong."""
    (rays_a, looks_a), (rays_b, looks_b) = _features(a), _features(b)
    if min(len(rays_a), len(rays_b)) < 2:
        return rays_a[:0], rays_b[:0]
    distances, nearest = cv2.batchDistance(
        looks_a, looks_b, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2
    )
    clear = distances[:, 0] < RATIO * distances[:, 1]
    return rays_a[clear], rays_b[nearest[clear, 0].astype(int)]


@lru_cache(maxsize=4)
def _features(exposure: Exposure) -> tuple[Floats, Picture]:
    if isinstance(lens := exposure.projection, Pinhole):
        views, count = [(exposure.half_grey, lens, np.eye(3))], FEATURES_A_PINHOLE
    else:
        facing = np.argmax(exposure.textured_rays @ np.array(FACES)[:, :, 2].T, axis=1)
        views = [
            (exposure.look(_face_rays(n), halved=True), FACE_LENS, FACES[n])
            for n in np.unique(facing)
        ]
        count = FEATURES_A_FACE
    detector = cv2.ORB.create(count, 1.25, 3, MARGIN, patchSize=21, fastThreshold=25)
    rays, looks = [np.zeros((0, 3))], [np.zeros((0, 32), np.uint8)]
    for grey, lens, axes in views:
        keypoints, descriptors = detector.detectAndCompute(evened(grey, 21), None)
        if keypoints:
            positions = np.add(cv2.KeyPoint.convert(keypoints), 0.5) / grey.shape[::-1]
            rays.append(lens.direction(*positions.T) @ axes.T)
            looks.append(np.asarray(descriptors))
    seen = exposure.sees(np.vstack(rays))
    return np.vstack(rays)[seen], np.vstack(looks)[seen]


@cache
def _face_rays(face: int) -> Floats:
    side = FACE + 2 * MARGIN
    return pixel_rays(FACE_LENS, side, side) @ FACES[face].T.astype(np.float32)
