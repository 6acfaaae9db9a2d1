"""A recording's other sensors, in step with its frames as they would be on the vehicle."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import merge
from operator import itemgetter

from uw_omni_depth.errors import InputError
from uw_omni_depth.io.frame import SECOND, Entry, Recording
from uw_omni_depth.io.measurements import (
    POINT_CLOUD,
    READERS,
    Measurement,
    StereoPoints,
    sensor_topics,
)
from uw_omni_depth.io.sources import Selection
from uw_omni_depth.offline.stereo_recording import StereoRecording
from uw_omni_depth.settings import Settings

LOOKING_AHEAD = SECOND // 4  # so that the first frames of a recording get a scale too
STEREO_RATE = 5.0  # pairs a second, at most; the tracker carries the points between them
Timed = tuple[int, Measurement]  # with the time at which it was recorded


class Sensors:
    def __init__(self, streams: Iterable[Iterator[Timed]]) -> None:
        self._timeline = merge(*streams, key=itemgetter(0))
        self._next = next(self._timeline, None)

    @classmethod
    def of(cls, recording: Recording, settings: Settings, has_rig: bool = False) -> "Sensors":
        topics = sensor_topics(settings)
        if POINT_CLOUD in topics and not has_rig and recording.kind != "bag":
            raise InputError("scale.source stereo needs --right, or a bag with sparse/points")
        return cls(
            recorded(recording, topic, kind)
            for kind, topic in topics.items()
            if not (has_rig and kind == POINT_CLOUD)
        )

    def until(self, entry: Entry) -> Iterator[Measurement]:
        while self._next and self._next[0] <= entry.time_ns + LOOKING_AHEAD:
            yield self._next[1]
            self._next = next(self._timeline, None)


def recorded(recording: Recording, topic: str, kind: str) -> Iterator[Timed]:
    return ((time_ns, READERS[kind](message)) for time_ns, message in recording.sensor(topic, kind))


class RigPoints:
    """Measures the points of the left camera's frames as they come up."""

    def __init__(self, pairs: StereoRecording, selection: Selection, settings: Settings) -> None:
        from uw_omni_depth.offline.sparse_job import rig_for  # it loads SciPy

        self._rig, self._sequence = rig_for(pairs, selection, settings), pairs.sequence
        self._pairs = pairs.pairs(
            replace(selection, rate=math.inf), lambda: self._rig.offset, warn=False
        )
        self._measured = -math.inf
        self.refusal = ""  # why the last pair gave no points

    def of(self, entry: Entry) -> Iterator[StereoPoints]:
        stamp_ns = entry.stamp_ns
        paired = next((p for p in self._pairs if p.left.frame.stamp_ns == stamp_ns), None)
        if not self._sequence:
            self._rig.reset()
        elif 0 < stamp_ns / SECOND - self._measured < 1 / STEREO_RATE - 1e-3:
            return
        if paired:
            try:
                truth, self.refusal = self._rig.measure(paired), ""
            except InputError as error:
                self.refusal = str(error)
                return
            self._measured = stamp_ns / SECOND
            yield StereoPoints(stamp_ns, truth.rays * truth.range[:, None])
