"""Labels real photos with range.

A frozen DINOv2 sees renders and photos alike, so a small head that learns range on the renders
carries over to the photos far better than the on-board network does by itself.
"""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import tqdm, trange
from transformers import AutoModel

from training.batches import BatchSource, Truth, picture_tensor
from training.descent import descend, mixed_precision
from training.examples import Example, rendered_example
from training.losses import total_loss
from training.photos import WATER, Photo
from training.recipe import Teaching
from training.seeds import Stream, generator
from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.projections import Pinhole
from uw_omni_depth.model.layers import Conv, upsample
from uw_omni_depth.model.spec import Preprocessing

TOKENS = (19, 14)  # across, down
LABEL_SIZE = (4 * TOKENS[0], 4 * TOKENS[1])
LAYERS = 4  # of the backbone, evenly spread, that the head reads
HALF_BATCH = 8
DROPOUT = 0.15


class Backbone:
    def __init__(self, name: str, device: torch.device) -> None:
        self._model = AutoModel.from_pretrained(name, use_safetensors=True).eval().to(device)
        self._device = device
        patch = self._model.config.patch_size
        self.input_size = (TOKENS[0] * patch, TOKENS[1] * patch)
        self.width = LAYERS * self._model.config.hidden_size

    @torch.no_grad()
    def __call__(self, example: Example) -> Tensor:
        """Features (down, across, width), in half precision to fit thousands in memory."""
        imagenet = Preprocessing()
        picture = picture_tensor([example.resized(self.input_size)], self._device)
        mean, std = (picture.new_tensor(v)[:, None, None] for v in (imagenet.mean, imagenet.std))
        with mixed_precision(self._device):
            states = self._model((picture - mean) / std, output_hidden_states=True).hidden_states
        chosen = [states[(len(states) - 1) * (i + 1) // LAYERS] for i in range(LAYERS)]
        tokens = torch.cat([self._model.layernorm(state)[0] for state in chosen], -1)
        return tokens[-TOKENS[0] * TOKENS[1] :].view(TOKENS[1], TOKENS[0], -1).half()


class Head(nn.Module):
    """From backbone features to log range and the logit of open water, at `LABEL_SIZE`."""

    def __init__(self, features: int, width: int = 128) -> None:
        super().__init__()
        self.reduce = nn.Linear(features, width)
        self.rows = nn.Parameter(torch.zeros(width, TOKENS[1], 1))
        self.local = nn.ModuleList(Conv(width, width, 3) for _ in range(3))
        self.overall = nn.ModuleList(Conv(width, width, 1) for _ in range(3))
        self.enlarge = nn.ModuleList([Conv(width, 48, 3), Conv(48, 24, 3)])
        self.output = Conv(24, 2, 3)
        nn.init.zeros_(self.output.conv.weight)

    def forward(self, features: Tensor) -> Tensor:
        x = self.reduce(features.float()).permute(0, 3, 1, 2) + self.rows
        for local, overall in zip(self.local, self.overall, strict=True):
            x = x + 0.5 * F.gelu(local(x) + overall(x.mean((2, 3), keepdim=True)))
        for conv in self.enlarge:
            x = F.gelu(upsample(conv(x), wrap=False))
        return self.output(x)


def label_photos(
    photos: list[Photo],
    source: BatchSource,
    settings: Teaching,
    seed: int,
    pool: Executor,
    cache: Path,
) -> list[Example]:
    """`photos` with model-labelled range. The teacher's answers are kept in `cache`."""
    examples = [_unlabelled(photo) for photo in photos]
    if not cache.exists():
        backbone = Backbone(settings.backbone, source.device)
        head = _train_head(backbone, source, settings, seed, pool)
        answers = pool.map(lambda example: head(backbone(example)[None])[0].cpu(), examples)
        labels = torch.stack(list(tqdm(answers, "label photos", len(examples))))
        save_file({"labels": labels.contiguous()}, cache.with_suffix(".unfinished"))
        cache.with_suffix(".unfinished").rename(cache)
    return [
        _labelled(*pair) for pair in zip(examples, load_file(cache)["labels"].numpy(), strict=True)
    ]


def _train_head(
    backbone: Backbone,
    source: BatchSource,
    settings: Teaching,
    seed: int,
    pool: Executor,
) -> Head:
    views, device = source.renders.pinholes, source.device
    order = generator(seed, Stream.TEACHER, 0).permutation(len(views))

    def study(number: int) -> tuple[Tensor, Example]:
        rng = generator(seed, Stream.TEACHER, 1, number)
        view = views[order[number % len(views)]]
        example = rendered_example(view, source.cutouts, rng, backbone.input_size)
        return backbone(example), example.resized(LABEL_SIZE)

    lessons = list(tqdm(pool.map(study, range(settings.renders)), "features", settings.renders))
    torch.manual_seed(seed)
    head = Head(backbone.width).to(device)
    optimiser = torch.optim.AdamW(head.parameters(), 1e-3, weight_decay=0.1)

    def loss(step: int, half: int) -> Tensor:
        rng = generator(seed, Stream.TEACHER, 2, step, half)
        features, examples = zip(
            *(lessons[i] for i in rng.integers(len(lessons), size=HALF_BATCH)), strict=True
        )
        # Dropping whole channels stops the head leaning on the few that tell a render by its look.
        kept = (rng.random((HALF_BATCH, 1, 1, backbone.width)) > DROPOUT) / (1 - DROPOUT)
        inputs = torch.stack(features) * torch.tensor(kept, dtype=torch.float32, device=device)
        with mixed_precision(device):
            output = head(inputs)
        return total_loss(output, Truth.of(list(examples), device), wrap=False)

    steps = max(1, settings.epochs * settings.renders // (2 * HALF_BATCH))
    for step in (bar := trange(steps, desc="teacher")):
        halves = [partial(loss, step, half) for half in range(2)]
        bar.set_postfix(
            loss=np.mean(descend(pool, optimiser, halves, (step + 0.5) / steps)), refresh=False
        )
    return head.requires_grad_(False)


def _unlabelled(photo: Photo) -> Example:
    water = (photo.classes == WATER).astype(np.float32)
    return Example(photo.picture, Pinhole(1, 1), np.full_like(water, np.nan), water)


def _labelled(example: Example, answer: Floats) -> Example:
    size = example.water.shape[::-1]
    log_range, water_logit = (cv2.resize(layer, size) for layer in answer)
    # The masks call hazy seabed, and whatever else has no class, water.
    disputed = (example.water == 1) & (water_logit < -1)
    # The teacher blurs edges, which the network should not learn from it.
    spread = cv2.morphologyEx(log_range, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    unknown = (spread > 0.3) | ((example.water == 1) & ~disputed)
    return replace(
        example,
        log_range=np.where(unknown, np.float32(np.nan), log_range),
        water=np.where(disputed, np.float32(np.nan), example.water),
    )
