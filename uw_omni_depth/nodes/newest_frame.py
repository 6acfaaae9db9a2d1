"""Keeps only a camera's newest frame."""

from threading import Condition

from uw_omni_depth.io.frame import Entry


class NewestFrame:
    def __init__(self) -> None:
        self.dropped = 0
        self._newest: Entry | None = None
        self._arrived = Condition()

    def put(self, entry: Entry) -> None:
        with self._arrived:
            self.dropped += self._newest is not None
            self._newest = entry
            self._arrived.notify()

    def take(self, timeout: float) -> Entry | None:
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest, timeout)
            newest, self._newest = self._newest, None
        return newest
