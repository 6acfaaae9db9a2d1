"""Every random choice follows from the seed and its place in the run, never from what ran before.

So a resumed run, or one on more cores, makes the same choices.
"""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    PATCHES = 0
    SCENE = 1
    TEACHER = 2
    SUBMERSION = 3
    BATCH = 4
    VALIDATION = 5
    DIVE = 6
    BENCHMARK = 7


def generator(seed: int, stream: Stream, *place: int) -> np.random.Generator:
    return np.random.default_rng([seed, int(stream), *place])
