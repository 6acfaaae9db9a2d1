"""Two cameras' frames in, measured points out."""

from contextlib import suppress

import numpy as np

from uw_omni_depth.depth.camera import CameraTracker, DualFisheye
from uw_omni_depth.depth.hull_mask import HullMask
from uw_omni_depth.depth.views import view_of
from uw_omni_depth.errors import InputError
from uw_omni_depth.geometry.projections import Equirectangular, Pinhole, pixel_rays
from uw_omni_depth.geometry.resizing import resize
from uw_omni_depth.io.frame import SECOND, Frame
from uw_omni_depth.settings import Rig, Settings
from uw_omni_depth.stereo.exposure import WIDEST_PANORAMA, Exposure
from uw_omni_depth.stereo.pairing import LARGEST_GAP, Paired
from uw_omni_depth.stereo.rig_tracker import RigTracker, Shot
from uw_omni_depth.stereo.sides import own_settings
from uw_omni_depth.stereo.sparse_truth import SparseTruth

# Each side of a seam, where the cameras may look through lenses that are not a baseline apart.
SEAM_DEG = 7
MASK_SIZE = 480, 240


class RigCamera:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.tracker = CameraTracker(settings.camera)
        self._hull = HullMask.named(settings.camera.mask)

    def expose(self, frame: Frame, whole: bool = False) -> Exposure:
        """If `whole`, its picture keeps the frame's size."""
        picture, layout = self.tracker(
            frame, None if whole else (WIDEST_PANORAMA, WIDEST_PANORAMA // 2)
        )
        height, width = picture.shape[:2]
        aspect = 2 if layout.wraps else width / height
        size = MASK_SIZE if layout.wraps else (width // 4, height // 4)
        hidden = self._hull.at(size, aspect).copy() if self._hull else np.zeros(size[::-1], bool)
        if isinstance(layout, Pinhole):
            return Exposure(picture, layout, hidden)
        side = min(width, WIDEST_PANORAMA) // 4
        # Stitching gives twice the size that it is asked for.
        wanted = (2 * side, side) if isinstance(layout, DualFisheye) else (width, width // 2)
        view = view_of(picture, layout, self.settings, wanted)
        if view.unseen is not None:
            hidden |= resize(view.unseen * np.uint8(255), size) > 0
        if isinstance(layout, DualFisheye):
            hidden |= np.abs(pixel_rays(Equirectangular(), *size)[..., 2]) < np.sin(
                np.radians(SEAM_DEG)
            )
            return Exposure(
                resize(view.picture, (width, height)) if whole else view.picture,
                view.projection,
                hidden,
            )
        return Exposure(view.picture, view.projection, hidden)


class StereoRig:
    """Use it from one thread at a time."""

    def __init__(self, settings: Settings) -> None:
        self._rig = settings.rig
        self.left, self.right = (
            RigCamera(own_settings(settings, s)) for s in (settings.left, settings.right)
        )
        self.reset()

    def reset(self) -> None:
        """Forgets all that earlier pairs have shown."""
        self._tracker = RigTracker(self._rig)
        self.left.tracker.reset()
        self.right.tracker.reset()

    @property
    def offset(self) -> float:
        """Seconds to add to the right camera's stamps."""
        return self._tracker.estimate.offset

    @property
    def offset_sigma(self) -> float:
        return float(self._tracker.estimate.covariance[5, 5] ** 0.5)

    @property
    def parameters(self) -> Rig:
        """With the pose as it is now known."""
        return self._tracker.estimate.stored(self._rig)

    def measure(self, paired: Paired) -> SparseTruth:
        """Raises InputError, with the cause, for a pair that can give no true points."""
        left, right = paired.left.frame, paired.right and paired.right.frame
        if not right:
            raise InputError("the right camera has given no frame")
        gap = (right.stamp_ns - left.stamp_ns) / SECOND
        if abs(gap + self.offset) > LARGEST_GAP:
            raise InputError(
                f"no right frame is within {LARGEST_GAP} s of the left one: frames are missing, or "
                "the cameras' clocks differ and rig.time_offset must say by how much"
            )
        neighbours = []
        for other in paired.neighbours:
            with suppress(InputError):
                seconds = (other.frame.stamp_ns - left.stamp_ns) / SECOND
                neighbours.append((seconds, self.left.expose(other.frame)))
        exposures = self.left.expose(left, whole=True), self.right.expose(right)
        if paired.neighbours and not neighbours:
            raise InputError("the frames before and after cannot be read, to see what moves")
        return self._tracker.measure(Shot(*exposures, paired.left.time, gap, neighbours))
