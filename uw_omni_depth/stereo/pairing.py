"""Pairs two cameras' frames by their stamps, live or from recordings."""

from collections import deque
from dataclasses import dataclass

from uw_omni_depth.io.frame import SECOND, Frame

NEIGHBOUR, FARTHEST_NEIGHBOUR = 0.09, 2.0  # seconds from a frame, for seeing what moves
LARGEST_GAP = 0.15  # seconds between the two frames of a pair
REORDERING = 0.25  # seconds by which stamps may go back without starting anew


@dataclass(frozen=True)
class Stamped:
    name: str
    frame: Frame

    @property
    def time(self) -> float:
        return self.frame.stamp_ns / SECOND


@dataclass(frozen=True)
class Paired:
    left: Stamped
    right: Stamped | None  # the nearest in time, however far that is
    neighbours: tuple[Stamped, ...] = ()


class Pairing:
    def __init__(self, memory: int) -> None:
        """It keeps `memory` frames of each camera."""
        self.lefts: deque[Stamped] = deque(maxlen=memory)
        self.rights: deque[Stamped] = deque(maxlen=memory)
        self.waiting: deque[Stamped] = deque(maxlen=memory)  # left frames that were not yet taken

    def add(self, frame: Stamped, is_left: bool) -> None:
        frames = self.lefts if is_left else self.rights
        if frames and frame.time < frames[-1].time - REORDERING:  # a bag has looped
            frames.clear()
            if is_left:
                self.waiting.clear()
        frames.append(frame)
        if is_left:
            self.waiting.append(frame)

    def is_ready(self, left: Stamped, offset: float) -> bool:
        """Whether no better partner or neighbour can come. `offset` corrects the right stamps."""
        return self.is_partnered(left, offset) and self.lefts[-1].time >= left.time + NEIGHBOUR

    def is_partnered(self, left: Stamped, offset: float) -> bool:
        return bool(self.rights) and self.rights[-1].time + offset >= left.time

    def take(self, left: Stamped, offset: float) -> Paired:
        """Passes over any earlier frames that are waiting."""
        while self.waiting.popleft() is not left:
            pass
        right = min(self.rights, key=lambda r: abs(r.time + offset - left.time), default=None)
        neighbours = []
        for side in (-1, 1):
            near = [f for f in self.lefts if 0 < side * (f.time - left.time) <= FARTHEST_NEIGHBOUR]
            if near:
                neighbours.append(min(near, key=lambda f: abs(abs(f.time - left.time) - NEIGHBOUR)))
        return Paired(left, right, tuple(neighbours))
