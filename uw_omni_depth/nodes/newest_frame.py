"""Decodes every message on a thread of its own, and keeps only the newest frame."""

import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Condition

from uw_omni_depth.errors import InputError
from uw_omni_depth.io.frame import SECOND, Entry
from uw_omni_depth.io.video.topic import TopicDecoder
from uw_omni_depth.nodes.runtime import POLL_SECONDS, Lifetime

PAUSE = 1.0  # seconds without a message, after which the decoder gives up what it holds
LONGEST_BACKLOG = 1.0  # seconds
TOO_SLOW = "the video comes faster than this computer decodes it: lower the camera's resolution"


class NewestFrame:
    def __init__(self) -> None:
        self.dropped = 0
        self._messages: SimpleQueue[Entry] = SimpleQueue()
        self._newest: Entry | None = None
        self._arrived = Condition()

    def put(self, message: Entry) -> None:
        """Its time is when it arrived, on the monotonic clock."""
        self._messages.put(message)

    def take(self, timeout: float) -> Entry | None:
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest, timeout)
            newest, self._newest = self._newest, None
        return newest

    def decode(self, lifetime: Lifetime, skip: Callable[[str], None]) -> None:
        decoder, last_message = TopicDecoder(live=True), time.monotonic()
        while lifetime.running:
            try:
                message = self._messages.get(timeout=POLL_SECONDS)
            except Empty:
                entries = decoder.pause() if time.monotonic() - last_message > PAUSE else []
            else:
                last_message = time.monotonic()
                if last_message - message.time_ns / SECOND > LONGEST_BACKLOG:
                    entries = decoder.finish()
                    self._catch_up(skip)
                else:
                    entries = decoder.feed(message)
            for entry in entries:
                if isinstance(entry.frame, InputError):
                    skip(str(entry.frame))
                else:
                    self._offer(entry)

    def _catch_up(self, skip: Callable[[str], None]) -> None:
        """A gap until the next keyframe is safer than depth that falls ever further behind."""
        skip(TOO_SLOW)
        for _ in range(self._messages.qsize()):
            self._messages.get()
            skip(TOO_SLOW)

    def _offer(self, entry: Entry) -> None:
        with self._arrived:
            self.dropped += self._newest is not None
            self._newest = entry
            self._arrived.notify()
