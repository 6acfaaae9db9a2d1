"""The training loop: seeded, checkpointed, and resumed to the same result."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import tqdm

from training.descent import descend
from uw_omni_depth.io.frame_files import whole

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Course:
    model: nn.Module
    optimisers: Sequence[Optimizer]
    losses: Callable[[int], Sequence[Callable[[], Tensor]]]  # of a step, one for each core's job
    steps: int
    checkpoint: Path
    checkpoint_every: int

    def follow(self, pool: Executor) -> Iterator[int]:
        """From the start or the checkpoint. Yields the steps done at each new checkpoint."""
        parts: list[nn.Module | Optimizer] = [self.model, *self.optimisers]
        done = 0
        if self.checkpoint.exists():
            done, states = torch.load(self.checkpoint, "cpu", weights_only=True)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        while done < self.steps:
            stretch = range(done, min(done + self.checkpoint_every, self.steps))
            history = [
                descend(pool, self.optimisers, self.losses(step), (step + 0.5) / self.steps)
                for step in tqdm(stretch, self.checkpoint.stem, self.steps, False, initial=done)
            ]
            done = stretch.stop
            log.info("step %d: loss of each batch %s", done, np.mean(history, axis=0).round(3))
            with whole(self.checkpoint) as unfinished:
                torch.save((done, [part.state_dict() for part in parts]), unfinished)
            yield done
