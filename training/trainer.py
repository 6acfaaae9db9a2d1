"""The training loop: seeded, checkpointed, and resumed to the same result."""

import logging
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from training.batches import BatchSource
from training.descent import descend, mixed_precision
from training.losses import total_loss
from training.pretrained import download_resnet, start_from_resnet
from training.recipe import BatchPlan, Recipe
from training.seeds import Stream, generator
from uw_omni_depth.evaluation.metrics import score
from uw_omni_depth.model.fcrn import SphericalFcrn
from uw_omni_depth.model.spec import SIZES, ModelSpec

log = logging.getLogger(__name__)
THINNING_PICTURES = 48  # of each kind
VALIDATION_PICTURES = 24


class Trainer:
    def __init__(self, recipe: Recipe, source: BatchSource, pool: Executor, checkpoint: Path):
        """Start a run, or resume the one in `checkpoint`."""
        self._recipe, self._source, self._pool, self._checkpoint = recipe, source, pool, checkpoint
        torch.manual_seed(recipe.seed)
        spec = ModelSpec(architecture=SIZES[recipe.size], preprocessing=recipe.preprocessing)
        # Batches are small and of one kind each, so their statistics would mislead: stay in eval.
        self.network = SphericalFcrn(spec).eval()
        self.step = 0
        saved = torch.load(checkpoint, "cpu", weights_only=True) if checkpoint.exists() else None
        self._pretrained: int = saved["pretrained"] if saved else self._start_from_imagenet()
        self.network.to(source.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = self._make_optimiser()
        if saved:
            self.network.load_state_dict(saved["network"])
            self._optimiser.load_state_dict(saved["optimiser"])
            self.step = saved["step"]

    def run(self, until: int) -> None:
        """Train up to step `until`, then checkpoint."""
        learning = self._recipe.learning
        history = []
        for step in tqdm(
            range(self.step, until), "train", learning.steps, initial=self.step, leave=False
        ):
            losses = [partial(self._loss, step, *job) for job in enumerate(learning.batches)]
            history.append(
                descend(self._pool, self._optimiser, losses, (step + 0.5) / learning.steps)
            )
        self.step = until
        log.info("step %d: loss of each batch %s", until, np.mean(history, axis=0).round(3))
        state = {
            "network": self.network.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "pretrained": self._pretrained,
            "step": self.step,
        }
        unfinished = self._checkpoint.with_suffix(".unfinished")
        torch.save(state, unfinished)
        unfinished.replace(self._checkpoint)

    def validate(self, held_out: BatchSource, plan: BatchPlan) -> float:
        """Mean AbsRel on batches that are the same at every call."""

        @torch.no_grad()
        def errors(number: int) -> list[float]:
            batch = held_out.draw(plan, generator(self._recipe.seed, Stream.VALIDATION, number))
            estimates = self.network(batch.pictures, batch.geometry, batch.wrap)[:, 0].exp()
            maps = (estimates, batch.truth.log_range.exp(), batch.truth.weights)
            frames = zip(*(tensor.cpu().numpy() for tensor in maps), strict=True)
            return [score(*frame).abs_rel for frame in frames if np.isfinite(frame[1]).any()]

        return float(
            np.concatenate(list(self._pool.map(errors, range(VALIDATION_PICTURES)))).mean()
        )

    def _loss(self, step: int, job: int, plan: BatchPlan) -> Tensor:
        rng = generator(self._recipe.seed, Stream.BATCH, step, job)
        batch = self._source.draw(plan, rng, hard_cases=True)
        with mixed_precision(self._source.device):
            output = self.network(batch.pictures, batch.geometry, batch.wrap)
        return plan.weight * total_loss(output, batch.truth, batch.wrap)

    def _start_from_imagenet(self) -> int:
        """Returns how many of the stem and the stages it filled."""
        if self._recipe.pretrained is None:
            return 0
        plans = [BatchPlan(kind="pinholes", size=THINNING_PICTURES)]
        if self._source.photos:
            plans.append(BatchPlan(kind="photos", size=2 * THINNING_PICTURES))
        # One seed for both draws gives them one picture size.
        batches = [
            self._source.draw(p, generator(self._recipe.seed, Stream.THINNING)) for p in plans
        ]
        pictures = torch.cat([batch.pictures for batch in batches]).cpu()
        return len(
            start_from_resnet(self.network, download_resnet(self._recipe.pretrained), pictures)
        )

    def _make_optimiser(self) -> torch.optim.Optimizer:
        learning = self._recipe.learning
        pretrained = nn.ModuleList([self.network.stem, *self.network.stages][: self._pretrained])
        if learning.frozen_stages:
            for part in list(pretrained)[: learning.frozen_stages + 1]:
                part.requires_grad_(False)
        gentle = set(pretrained.parameters())
        trained = [p for p in self.network.parameters() if p.requires_grad]
        gentle_rate = learning.learning_rate * learning.pretrained_rate_share
        groups = [
            {"params": [p for p in trained if p not in gentle], "lr": learning.learning_rate},
            {"params": [p for p in trained if p in gentle], "lr": gentle_rate},
        ]
        return torch.optim.AdamW(
            groups, betas=(0.9, 0.99), weight_decay=learning.weight_decay, foreach=True
        )
