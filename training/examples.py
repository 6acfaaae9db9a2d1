"""Training examples: renders under freshly drawn water, and labelled photos."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from training.noise import log_uniform
from training.photos import Cutout
from training.sensor import Sensor, retouch
from training.view import View
from training.water import Water
from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.geometry.projections import Pinhole, Projection

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Example:
    """A picture and what is true of it. NaN marks what is not known."""

    picture: Picture
    projection: Projection
    log_range: Floats  # (H, W)
    water: Floats  # (H, W), 1 for open water and 0 for solid

    def resized(self, size: Size) -> "Example":
        picture = cv2.resize(self.picture, size, interpolation=cv2.INTER_AREA)
        # Blending would put ranges between a near thing and the far one behind it.
        log_range, water = (
            cv2.resize(truth, size, interpolation=cv2.INTER_NEAREST_EXACT)
            for truth in (self.log_range, self.water)
        )
        return Example(picture, self.projection, log_range, water)

    def reframed(self, rng: Generator, size: Size, tightest: float = 0.8) -> "Example":
        """Randomly turned, or cropped down to the share `tightest`, and perhaps mirrored."""
        height, width = self.water.shape
        projection = self.projection
        maps = [self.picture, self.log_range, self.water]
        if rng.random() < 0.5:  # cameras here are centred, so the projection stays
            maps = [cv2.flip(layer, 1) for layer in maps]
        if isinstance(projection, Pinhole):
            scale = min(width / size[0], height / size[1]) * rng.uniform(tightest, 1)
            across, down = int(size[0] * scale), int(size[1] * scale)
            left, top = int(rng.integers(width - across + 1)), int(rng.integers(height - down + 1))
            maps = [layer[top : top + down, left : left + across] for layer in maps]
            projection = projection.cropped(
                left / width, top / height, across / width, down / height
            )
        else:
            turn = int(rng.integers(width))
            maps = [np.roll(layer, turn, axis=1) for layer in maps]
        return Example(maps[0], projection, maps[1], maps[2]).resized(size)

    def retouched(self, rng: Generator, strength: float) -> "Example":
        return replace(self, picture=retouch(self.picture, rng, strength))


def rendered_example(path: Path, cutouts: list[Cutout], rng: Generator, size: Size) -> Example:
    view = View.load(path)
    if cutouts and rng.random() < 0.35:
        for _ in range(int(rng.integers(1, 7 if view.projection.wraps else 3))):
            _paste(view, cutouts[rng.integers(len(cutouts))], rng)
    scene = Water.random(rng).submerge(view)
    picture = Sensor.random(rng).capture(scene.radiance, scene.range, rng)
    open_water = np.isinf(scene.range)
    log_range = np.log(np.where(open_water, np.nan, scene.range))
    water = np.where(np.isnan(scene.range), np.float32(np.nan), open_water)
    example = Example(picture, view.projection, log_range, water)
    return example.reframed(rng, size).retouched(rng, strength=0.6)


def _paste(view: View, cutout: Cutout, rng: Generator) -> None:
    """Hang a real animal or diver in front of the scene; rendered ones look like toys."""
    height, width = view.range.shape
    scale = height * log_uniform(rng, 0.06, 0.45) / max(cutout.mask.shape)
    down, across = (max(2, int(side * scale)) for side in cutout.mask.shape)
    left = int(rng.integers(width - across))
    top = int(rng.uniform(0.1, 0.75) * (height - down))
    rows, columns = slice(top, top + down), slice(left, left + across)
    layers = cutout.rgba((across, down))
    mask = layers[..., 3] > 140
    if not mask.any():
        return
    colour = np.square(layers[mask][:, :3].T / np.float32(255)) + 0.002
    colour *= (
        log_uniform(rng, 0.03, 0.35) / colour.mean(1, keepdims=True) ** 0.6 / colour.mean() ** 0.4
    )
    plausible = log_uniform(rng, 0.4, 2.0) * height / max(down, across) / 3
    behind = float(view.range[rows, columns][mask].min())
    view.range[rows, columns][mask] = min(plausible, behind * rng.uniform(0.5, 0.9))
    for planes in (view.daylit, view.lamplit):
        planes[:, rows, columns][:, mask] = colour
