"""A dual fisheye to a panorama, straight at the network's resolution.

The ring that both lenses see is unrolled, merged, and put under the picture, so that one
resampling makes the whole panorama.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats, Indices, Mask, Picture
from uw_omni_depth.depth.lenses import clear_angle
from uw_omni_depth.geometry.fisheye import Lens, in_pixels, polar_rays
from uw_omni_depth.geometry.projections import Equirectangular, pixel_rays
from uw_omni_depth.geometry.resizing import resize

Size = tuple[int, int]
Pixels = tuple[Indices, Indices]  # in fixed point, which OpenCV samples twice as fast
WIDEST_SEAM, NARROWEST_SEAM = 14, 1  # degrees
LARGEST_GAIN, SMALLEST_GAIN = 1.6, 1.02
FAINT = 5.0  # 8-bit levels; detail below this is blended, and above it is kept whole
RIM_SHARE = 0.5  # of the other lens's light, below which an outermost pixel is rim


@dataclass(frozen=True)
class Plan:
    seam: tuple[Pixels, Pixels] | None  # each lens's pixels for the ring, front edge first
    panorama: Pixels  # of the picture with the ring under it
    gap: Mask | None


def source_size(size: Size) -> Size:
    """A dual fisheye with as much detail as a panorama of `size` can use.

    A little under twice that size, which is a halving of what cameras record.
    """
    return size[0] * 15 // 8, size[1] * 15 // 8


def stitch(
    picture: Picture, lenses: tuple[Lens, Lens], size: Size, fine: bool = True
) -> tuple[Picture, Mask | None]:
    """The panorama at `size`, or twice it if `fine`, and the pixels at `size` that no lens sees."""
    picture = resize(picture, source_size(size))
    # In whole degrees, so that few plans serve a dive.
    front, back = (math.floor(clear_angle(picture, lens)) for lens in lenses)
    plan = _plan(lenses, front, back, size, fine)
    parts = [picture]
    if plan.seam:
        rings = [_sample(picture, pixels).astype(np.float32) for pixels in plan.seam]
        height = len(picture)
        for lens, ring, gain in zip(lenses, rings, _gains(*rings), strict=True):
            if gain.max() > SMALLEST_GAIN:
                half = picture[:, int(lens.centre[0]) * height :][:, :height]
                half[:] = cv2.transform(half, np.diag(gain))
                np.minimum(ring * gain, 255, out=ring)
        parts.append(_merge(*rings))
    if not fine:  # as good against aliasing as halving the fine panorama, for half the work
        parts = [cv2.blur(part, (2, 2)) for part in parts]
    return _sample(np.vstack(parts), plan.panorama), plan.gap


def _sample(picture: Picture, pixels: Pixels) -> Picture:
    return cv2.remap(picture, *pixels, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _fixed(pixels: Floats) -> Pixels:
    return cv2.convertMaps(pixels, None, cv2.CV_16SC2)  # type: ignore[call-overload]


def _gains(front: Floats, back: Floats) -> tuple[Floats, Floats]:
    """A step in exposure would look like the edge of something.

    Only the darker lens changes, and upwards, so that what is burnt out stays white.
    """
    middle = len(front) // 2
    ratios = (back[middle, ::4] + 4) / (front[middle, ::4] + 4)
    ratio = np.median(ratios, axis=0)
    return np.clip(ratio, 1, LARGEST_GAIN), np.clip(1 / ratio, 1, LARGEST_GAIN)


def _merge(front: Floats, back: Floats) -> Picture:
    """Fades from one lens to the other, but favours whichever shows something there.

    A near rope lies at different places in the two lenses. A cut can lose it, and a plain fade
    leaves two faint copies.
    """
    greys = [cv2.transform(ring, np.full((1, 3), 1 / 3)) for ring in (front, back)]
    fade = np.linspace(1, 0, len(front), dtype=np.float32)[:, None]
    weights: list[Floats] = []
    for order in (1, -1):
        grey, other = (ring[::order] for ring in greys[::order])  # from the inside to the rim
        usual = cv2.blur(grey.mean(0, keepdims=True), (15, 1))
        detail: Floats = cv2.dilate(np.square(grey - usual), np.ones((3, 3), np.uint8))
        # A lens that sits off its stated centre shows its black rim on one side.
        dark = np.logical_and.accumulate((grey < RIM_SHARE * other)[::-1])[::-1]
        rim: Floats = cv2.dilate(dark.view(np.uint8), np.ones((5, 5), np.uint8))
        weights.append((fade * (FAINT**2 + detail) * (1 - rim) + 1e-3 * fade)[::order])
    return cv2.convertScaleAbs(cv2.blendLinear(front, back, *(w / sum(weights) for w in weights)))


@lru_cache(maxsize=2)
def _polar(lenses: tuple[Lens, Lens], width: int, height: int) -> list[tuple[Floats, Floats]]:
    rays = pixel_rays(Equirectangular(), width, height)
    return [lens.polar(rays) for lens in lenses]


@lru_cache(maxsize=9)
def _plan(
    lenses: tuple[Lens, Lens], front_limit: int, back_limit: int, size: Size, fine: bool
) -> Plan:
    (width, height), (front, back) = source_size(size), lenses
    density, blurred_by = (2, 0) if fine else (1, 0.5)  # the blur moves things half a pixel
    limits, polar = (front_limit, back_limit), _polar(lenses, size[0] * density, size[1] * density)
    # Past its limit a lens repeats its last clear ring, so that a gap shows the network no edge.
    front_pixels, back_pixels = (
        in_pixels(lens.position(np.minimum(angle, limit), bearing), height)
        for lens, limit, (angle, bearing) in zip(lenses, limits, polar, strict=True)
    )
    front_spare, back_spare = (limit - p[0] for limit, p in zip(limits, polar, strict=True))
    pixels = np.where((front_spare >= back_spare)[..., None], front_pixels, back_pixels)
    gap = np.maximum(front_spare, back_spare) < 0
    gap = gap.reshape(size[1], density, size[0], density).any((1, 3))

    # The ring, in degrees from the front lens's axis.
    tilt = math.hypot(back.yaw_deg - 180, back.pitch_deg)
    first, last = 180 - back_limit + tilt, float(front_limit)
    excess = max(last - first - WIDEST_SEAM, 0) / 2
    first, last = first + excess, last - excess
    if last - first < NARROWEST_SEAM:
        return Plan(None, _fixed(pixels + blurred_by), gap if gap.any() else None)
    rows = math.ceil((last - first) * height / front.fov_deg) + 1
    rays = polar_rays(np.linspace(first, last, rows)[:, None], np.linspace(-np.pi, np.pi, width))
    seam = [in_pixels(lens.position(*lens.polar(rays @ front.axes.T)), height) for lens in lenses]
    angle, bearing = polar[0]
    inside = (angle >= first) & (angle <= last)
    pixels[inside, 0] = (bearing[inside] / (2 * np.pi) + 0.5) * (width - 1)
    pixels[inside, 1] = height + (angle[inside] - first) / (last - first) * (rows - 1)
    return Plan((_fixed(seam[0]), _fixed(seam[1])), _fixed(pixels + blurred_by), None)
