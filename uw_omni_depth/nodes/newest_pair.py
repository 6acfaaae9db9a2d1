"""Gives the newest pair of frames that two cameras have completed."""

import time
from threading import Lock

from uw_omni_depth.io.frame import Entry, Frame
from uw_omni_depth.stereo.pairing import Paired, Pairing, Stamped

MEMORY = 24  # frames of each camera, which bounds how much later one may arrive
PAUSE = 0.5  # seconds without a frame, after which no better partner is waited for


class NewestPair:
    def __init__(self) -> None:
        self._pairing, self._lock, self._last_arrival = Pairing(MEMORY), Lock(), 0.0

    def put(self, entry: Entry, is_left: bool) -> None:
        assert isinstance(entry.frame, Frame)
        with self._lock:
            self._pairing.add(Stamped(entry.name, entry.frame), is_left)
            self._last_arrival = time.monotonic()

    def take(self, offset: float) -> Paired | None:
        with self._lock:
            pairing, waiting = self._pairing, self._pairing.waiting
            if not waiting or not pairing.rights:
                return None
            if time.monotonic() - self._last_arrival > PAUSE:
                return pairing.take(waiting[-1], offset)
            ready = next(
                (left for left in reversed(waiting) if pairing.is_ready(left, offset)), None
            )
            # With clocks far apart none is ever ready, and measuring one says so.
            left = ready or (waiting[0] if len(waiting) == MEMORY else None)
            return pairing.take(left, offset) if left else None
