"""One camera's pictures in the colours that they would have in air."""

import math

import numpy as np

from uw_omni_depth.arrays import Floats, Mask, Picture
from uw_omni_depth.colour.restoring import LINEAR, restored, table_of
from uw_omni_depth.colour.water_model import WaterModel
from uw_omni_depth.errors import InputError
from uw_omni_depth.io.frame import SECOND

SAMPLES = 4000  # pixels, at least
MEMORY, LONGEST_GAP = 0.7, 2.0  # seconds


class ColourCorrector:
    """Learns the water from the frames that it corrects."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._table: Floats | None = None
        self._time = -math.inf

    def __call__(self, picture: Picture, ranges: Floats, stamp_ns: int = 0) -> Picture:
        """`ranges` are aligned with it, in any unit. Open water and unknown stay as they are."""
        if ranges.shape != picture.shape[:2]:
            sizes = ("x".join(map(str, x.shape[1::-1])) for x in (picture, ranges))
            raise InputError("the picture is {} and its range {}".format(*sizes))
        solid = (ranges > 0) & (ranges < np.inf)
        self._learn(picture, ranges, solid, stamp_ns / SECOND)
        if self._table is None or not solid.any():
            return picture
        return restored(self._table, picture, ranges, solid)

    def _learn(self, picture: Picture, ranges: Floats, solid: Mask, now: float) -> None:
        seconds, self._time = now - self._time, now
        if not 0 < seconds <= LONGEST_GAP:
            self._table = None
        step = max(int(math.sqrt(np.count_nonzero(solid) / SAMPLES)), 1)
        grid = np.s_[::step, ::step]
        if model := WaterModel.fit(LINEAR[picture[grid][solid[grid]]], ranges[grid][solid[grid]]):
            # The fitted numbers trade off against one another, so their effect is what is smoothed.
            table = table_of(model)
            if self._table is not None:
                table += math.exp(-seconds / MEMORY) * (self._table - table)
            self._table = table
