"""Fair timing on a machine whose speed drifts."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

from uw_omni_depth.arrays import Picture
from uw_omni_depth.geometry.resizing import resize
from uw_omni_depth.io.frame import Frame
from uw_omni_depth.io.sources import read_source

DIVE = Path(__file__).parents[1] / "demo" / "dive.mp4"
CALLS_PER_TURN = 4


def milliseconds(contenders: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median time of a call. Contenders take turns, so that drift touches all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            run()  # refills the caches, and lets the last contender's threads stop spinning
            for _ in range(CALLS_PER_TURN):
                start = time.perf_counter()
                run()
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: median(values) for name, values in times.items()}


def panorama(width: int) -> Picture:
    """The demo dive's first frame, with enough noise that it compresses like footage."""
    frame = next(read_source(DIVE)).frame
    assert isinstance(frame, Frame)
    picture = resize(frame.content.decode(), (width, width // 2))
    noise = np.random.default_rng(0).normal(0, 3, picture.shape)
    return np.clip(picture + noise, 0, 255).astype(np.uint8)
