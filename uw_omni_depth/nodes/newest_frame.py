"""Keeps only the newest frame, or pair of frames, for another thread."""

from threading import Condition
from typing import Generic, TypeVar

T = TypeVar("T")


class NewestFrame(Generic[T]):
    def __init__(self) -> None:
        self.dropped = 0
        self._newest: T | None = None
        self._arrived = Condition()

    def put(self, entry: T) -> None:
        with self._arrived:
            self.dropped += self._newest is not None
            self._newest = entry
            self._arrived.notify()

    def take(self, timeout: float) -> T | None:
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest, timeout)
            newest, self._newest = self._newest, None
        return newest
