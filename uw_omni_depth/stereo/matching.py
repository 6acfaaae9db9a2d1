"""Finds the left picture's patches in other pictures, to a fraction of a pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Indices, Picture
from uw_omni_depth.geometry.projections import unit
from uw_omni_depth.geometry.resizing import resize
from uw_omni_depth.stereo.adjustment import Sightings
from uw_omni_depth.stereo.canvas import COARSE, Canvas, is_off_axis
from uw_omni_depth.stereo.exposure import Exposure, evened
from uw_omni_depth.stereo.poses import Pose

MOST_PATCHES = 9000
# In pixels of the canvas.
SPACING, EVENING = 8, 15
WIDE, NARROW = 15, 7
WINDOWS_AGREE = 0.7
LEAST_SIGMA = 0.1
LARGEST_DIFFERENCE = 0.8  # over a patch's own contrast; unrelated ones, and noise, give 1.4
LARGEST_STEP = 0.15  # in range, across a patch
SURROUNDED = 0.02  # of the strongest texture at a corner, on most sides of it
FAINTEST_CORNER = 2e-3
STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03


@dataclass(frozen=True)
class Patches:
    canvas: Canvas
    painted: Picture  # the left camera's, evened
    pixels: Floats  # (N, 2)
    rays: Floats  # (N, 3)
    contrast: Floats  # (N,)

    def __getitem__(self, chosen: Indices) -> "Patches":
        return Patches(
            self.canvas, self.painted, self.pixels[chosen], self.rays[chosen], self.contrast[chosen]
        )

    def seek(self, other: Exposure, pose: Pose, nearness: Floats, levels: int) -> Sightings:
        """In a picture from about `pose`. Each level doubles the reach from 4 pixels."""
        expected = self.canvas.pixels(
            unit(self.rays - nearness[:, None] * pose.centre), self.pixels
        )
        painted = evened(self.canvas.paint(other, pose.rotation), EVENING)
        return self.follow(other, painted, pose.rotation, expected, levels)

    def follow(
        self, other: Exposure, painted: Picture, rotation: Floats, expected: Floats, levels: int
    ) -> Sightings:
        """The search is in two dimensions, so that leaving the epipolar circle shows."""
        wide, difference = self._track(painted, expected, WIDE, levels)
        # A patch across an edge follows the nearer thing, and a smaller one then disagrees.
        narrow, at_centre = self._track(painted, wide, NARROW, 0)
        difference = np.maximum(difference, 1.4 * at_centre) / self.contrast
        disagreement = np.linalg.norm(wide - narrow, axis=1)
        found = 0.6 * wide + 0.4 * narrow
        rays = self.canvas.rays(found) @ rotation
        sigma = np.hypot(difference / 3, disagreement / 2) * self.canvas.pixel_angle(found)
        sigma = np.hypot(sigma, LEAST_SIGMA * other.pixel_angle)
        good = (difference < LARGEST_DIFFERENCE) & (disagreement < WINDOWS_AGREE) & other.sees(rays)
        return Sightings(rays, np.where(good, sigma, np.inf))

    def _track(
        self, painted: Picture, start: Floats, window: int, levels: int
    ) -> tuple[Floats, Floats]:
        found, status, difference = cv2.calcOpticalFlowPyrLK(
            self.painted,
            painted,
            self.pixels,
            start.copy(),
            winSize=(window, window),
            maxLevel=levels,
            criteria=STOP,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        lost = ~status.ravel().astype(bool)
        return np.where(lost[:, None], start, found), np.where(lost, 255, difference.ravel())


def match_pair(left: Exposure, right: Exposure, pose: Pose) -> tuple[Patches, Sightings] | None:
    """Patches all over the left picture, in a right one that was taken from about `pose`."""
    if not (canvas := Canvas.covering(left.textured_rays, pose.centre, left.pixel_angle)):
        return None
    greys = canvas.paint(left, np.eye(3)), canvas.paint(right, pose.rotation)
    painted, other = (evened(grey, EVENING) for grey in greys)
    disparity = _coarse_disparity(*greys, canvas.disparities)
    pixels, strength = _corners(painted, greys[0])
    shifts = disparity[tuple(pixels.T[::-1].astype(int) // COARSE)]
    rays = canvas.rays(pixels)
    off_axis = is_off_axis(rays @ canvas.axes[2])
    once = pixels[:, 1] < 2 * np.pi * canvas.scale + SPACING
    usable = np.flatnonzero(
        (strength > FAINTEST_CORNER) & (shifts >= 0) & off_axis & once & left.sees(rays)
    )
    if not len(usable):
        return None
    usable = np.sort(usable[np.argsort(-strength[usable])[:MOST_PATCHES]])
    contrast = cv2.blur(cv2.absdiff(painted, np.full_like(painted, 128)), (WIDE, WIDE))
    at_corners = contrast[tuple(pixels[usable].T[::-1].astype(int))] + 0.5
    patches = Patches(canvas, painted, pixels[usable], rays[usable], at_corners)
    expected = patches.pixels - shifts[usable, None] * np.array([1, 0], np.float32)
    sightings = patches.follow(right, other, pose.rotation, expected, levels=1)
    return patches[sightings.found], sightings[sightings.found]


def _coarse_disparity(left: Picture, right: Picture, disparities: int) -> Floats:
    """Negative where it is ambiguous, beside an edge, or a lone speck such as marine snow."""
    size = left.shape[1] // COARSE, left.shape[0] // COARSE
    matcher = cv2.StereoSGBM.create(
        numDisparities=disparities // COARSE,
        blockSize=5,
        P1=200,
        P2=1600,
        disp12MaxDiff=1,
        preFilterCap=63,
        uniquenessRatio=10,
        speckleWindowSize=30,
        speckleRange=1,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    sixteenths = matcher.compute(*(evened(resize(grey, size), 9) for grey in (left, right)))
    disparity = sixteenths * np.float32(COARSE / 16)
    around = np.ones((5, 5), np.uint8)
    step = cv2.dilate(disparity, around) - cv2.erode(
        np.where(disparity < 0, np.inf, disparity), around
    )
    return np.where(step < LARGEST_STEP * disparity + 1, disparity, np.float32(-1))


def _corners(painted: Picture, grey: Picture) -> tuple[Floats, Floats]:
    """The best corner of each cell, and its strength, which is 0 if it stands alone."""
    height, width = painted.shape
    strength, uneven = (
        cv2.cornerMinEigenVal(resize(p, (width // 2, height // 2)), 3) for p in (painted, grey)
    )
    side = SPACING // 2
    cells = strength.reshape(height // SPACING, side, -1, side).swapaxes(1, 2).reshape(-1, side**2)
    best = cells.argmax(1)
    rows, columns = np.divmod(np.arange(len(cells)), width // SPACING)
    rows, columns = rows * side + best // side, columns * side + best % side
    # A speck or an outline against open water has nothing on several sides.
    padded, ring = np.pad(uneven, side), (0, side, 2 * side)
    around = np.sort([padded[rows + down, columns + across] for down in ring for across in ring], 0)
    strongest = cv2.dilate(uneven, np.ones((2 * side + 1,) * 2, np.uint8))[rows, columns]
    surrounded = around[2] > SURROUNDED * strongest
    return np.stack([columns, rows], -1).astype(np.float32) * 2, cells.max(1) * surrounded
