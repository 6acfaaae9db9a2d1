"""The network has only seen upright pictures, so those of a camera on its side are turned first."""

import numpy as np

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.depth.views import View
from uw_omni_depth.geometry.projections import Equirectangular, Pinhole, pixel_rays, pixel_weights
from uw_omni_depth.geometry.resizing import resize
from uw_omni_depth.geometry.rotations import as_mounted, levelled, rotation
from uw_omni_depth.model.engine import Engine
from uw_omni_depth.settings import Camera

CLEAR_DAYLIGHT = 0.15  # of `daylight`'s length
SIDEWAYS = (
    "The light comes from one side, not from above. If the camera is on its side, set "
    "camera.roll_deg; if its lens circles stand upright, run `uw-omni-depth calibrate`"
)


def estimate_upright(engine: Engine, view: View, camera: Camera) -> tuple[Floats, Picture]:
    """The engine's range and colour, back in the camera's axes."""
    (width, height), tilt = view.size, (camera.pitch_deg, camera.roll_deg)
    if isinstance(lens := view.projection, Pinhole):
        quarters = round(camera.roll_deg / 90) % 4
        for _ in range(quarters):
            lens, width, height = lens.turned_clockwise(), height, width
        picture = np.ascontiguousarray(np.rot90(view.picture, -quarters))
        ranges, colour = (np.rot90(a, quarters) for a in engine(picture, lens, (width, height)))
        return np.ascontiguousarray(ranges), np.ascontiguousarray(colour)
    if not any(tilt):
        return engine(view.picture, view.projection, view.size)
    fine = resize(view.picture, (2 * width, 2 * height))
    ranges, _ = engine(levelled(fine, *tilt), view.projection, view.size)
    return as_mounted(ranges, *tilt), resize(fine, view.size)


def daylight(panorama: Picture, camera: Camera) -> Floats:
    """Where the light comes from, in level axes. Its length is 0 for even light, and at most 1."""
    size = 32, 16
    light = np.square(resize(panorama, size).mean(2)) * pixel_weights(Equirectangular(), *size)
    pull = np.einsum("ij,ijk", light, pixel_rays(Equirectangular(), *size)) / max(light.sum(), 1)
    return rotation(0, camera.pitch_deg, camera.roll_deg) @ pull


class MountingCheck:
    """A camera on its side and upright lens circles stitch alike, but for where the daylight is."""

    def __init__(self, camera: Camera) -> None:
        self._camera, self._frames, self._warned = camera, 0, False
        self._light = np.zeros(3)

    def newly_sideways(self, panorama: Picture) -> bool:
        """By the average so far, since a wall darkens one side too. True once at most."""
        if self._warned:
            return False
        self._frames += 1
        self._light += daylight(panorama, self._camera)
        aside, down, ahead = np.abs(self._light / self._frames)
        self._warned = bool(aside > CLEAR_DAYLIGHT and aside > 2 * max(down, ahead))
        return self._warned
