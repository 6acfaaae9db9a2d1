"""Examples, stacked into the tensors that the network and the losses take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from training.examples import Example, Size, rendered_example
from training.hard_cases import with_hard_cases
from training.photos import Cutout
from training.recipe import BatchPlan
from training.render_set import RenderSet
from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.projections import Equirectangular, Pinhole, pixel_weights
from uw_omni_depth.model.spec import GEOMETRY_STRIDE, Preprocessing, geometry_channels

PINHOLE_ASPECTS = (4 / 3, 16 / 9)


@dataclass(frozen=True)
class Truth:
    """Maps (B, H, W). NaN marks what is not known."""

    log_range: Tensor
    water: Tensor
    weights: Tensor  # each pixel's relative solid angle
    range_trust: float = 1.0

    @classmethod
    def of(cls, examples: list[Example], device: torch.device) -> "Truth":
        return cls(
            _stack([example.log_range for example in examples], device),
            _stack([example.water for example in examples], device),
            _stack([pixel_weights(e.projection, *e.water.shape[::-1]) for e in examples], device),
        )


@dataclass(frozen=True)
class Batch:
    pictures: Tensor
    geometry: Tensor
    wrap: bool
    truth: Truth

    @classmethod
    def of(cls, examples: list[Example], device: torch.device) -> "Batch":
        height, width = examples[0].water.shape
        return cls(
            picture_tensor(examples, device),
            _stack([geometry_channels(e.projection, width, height) for e in examples], device),
            examples[0].projection.wraps,
            Truth.of(examples, device),
        )


@dataclass(frozen=True)
class BatchSource:
    renders: RenderSet
    cutouts: list[Cutout]
    photos: list[Example]
    preprocessing: Preprocessing
    device: torch.device
    measured: Sequence[Example] = ()

    def draw(self, plan: BatchPlan, rng: Generator, hard_cases: bool = False) -> Batch:
        if plan.kind == "measured":
            return self._draw_measured(plan.size, rng)
        if plan.kind == "panoramas":
            views, size = self.renders.panoramas, self._panorama_size()
        else:
            aspect = float(rng.choice(PINHOLE_ASPECTS))
            views, size = (
                self.renders.pinholes,
                self.preprocessing.input_size(Pinhole(1, 1), aspect),
            )
        if plan.kind == "photos":
            return self._draw_photos(plan.size, size, rng)
        chosen = rng.integers(len(views), size=plan.size)
        examples = [rendered_example(views[i], self.cutouts, rng, size) for i in chosen]
        if hard_cases and plan.kind == "panoramas":
            examples = [with_hard_cases(example, self.cutouts, rng) for example in examples]
        return Batch.of(examples, self.device)

    def _draw_photos(self, count: int, size: Size, rng: Generator) -> Batch:
        examples = []
        for index in rng.integers(len(self.photos), size=count):
            photo = self.photos[index]
            height, width = photo.water.shape
            unknown_lens = Pinhole.from_hfov(rng.uniform(45, 85), width / height)
            photo = replace(photo, projection=unknown_lens)
            examples.append(photo.reframed(rng, size, tightest=0.55).retouched(rng, strength=1.0))
        batch = Batch.of(examples, self.device)
        return self._as_part_of_panorama(batch, rng) if rng.random() < 0.3 else batch

    def _draw_measured(self, count: int, rng: Generator) -> Batch:
        first = self.measured[int(rng.integers(len(self.measured)))]
        kind = first.water.shape, first.projection.wraps
        alike = [e for e in self.measured if (e.water.shape, e.projection.wraps) == kind]
        examples = [first, *(alike[index] for index in rng.integers(len(alike), size=count - 1))]
        height, width = first.water.shape
        return Batch.of(
            [e.reframed(rng, (width, height)).retouched(rng, strength=0.5) for e in examples],
            self.device,
        )

    def _as_part_of_panorama(self, batch: Batch, rng: Generator) -> Batch:
        # Otherwise every panorama is a render, and what real water looks like stays a pinhole fact.
        whole = geometry_channels(Equirectangular(), *self._panorama_size())
        rows, columns = (side // GEOMETRY_STRIDE for side in batch.pictures.shape[2:])
        if rows > whole.shape[1] or columns > whole.shape[2]:
            return batch
        top = int(rng.integers((whole.shape[1] - rows) * 2 // 3 + 1))
        geometry = _stack([whole[:, top : top + rows, :columns]], self.device)
        return replace(batch, geometry=geometry, truth=replace(batch.truth, range_trust=0.4))

    def _panorama_size(self) -> Size:
        return self.preprocessing.input_size(Equirectangular(), 2)


def picture_tensor(examples: list[Example], device: torch.device) -> Tensor:
    """(B, 3, H, W) from 0 to 1, channels last in memory."""
    return _stack([example.picture for example in examples], device).permute(0, 3, 1, 2) / 255


def _stack(arrays: list[Floats], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(arrays)).to(device)
