"""Scale from an altimeter.

Each reading is set against the range that the camera saw along the beam at that instant. Their
ratio stays put while the vehicle climbs or dives, so it can be filtered without lag.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from uw_omni_depth.depth.mounting import to_vehicle
from uw_omni_depth.errors import NoScale
from uw_omni_depth.io.measurements import Altitude
from uw_omni_depth.settings import Settings
from uw_omni_depth.tracking.beam import Beam
from uw_omni_depth.tracking.inbox import Inbox
from uw_omni_depth.tracking.steadying import Steadied

MATCH = 0.25  # seconds between a reading and a frame, at most
RECENT = 5  # readings, which can confirm the last fix
APPEAL = 6.0  # seconds of readings, which can overturn it
MAJORITY = 0.6
AGREEMENT = math.log(1.3)
MEMORY = 0.5  # seconds
STILL = math.log(1.08)  # a reading that stays the same through a larger change is stuck
USUAL_BEAM_DEG = 25.0  # a Ping's
SILENT = "the altimeter has given no reading"


class _Pair(NamedTuple):
    time: float
    metres: float
    seen: float  # log range from the camera to the beam's spot, in the steadier's unit
    log_scale: float


class AltimeterScale:
    def __init__(self, settings: Settings) -> None:
        self.inbox: Inbox[Altitude] = Inbox("the altimeter's", 1000)
        self._settings, self._latency = settings.scale, settings.camera.latency
        self.beam = Beam.of(settings.scale, to_vehicle(settings.camera))
        self._width_deg, self._stuck_at = USUAL_BEAM_DEG, math.nan
        self.reset()

    def reset(self) -> None:
        self._sights: deque[tuple[float, float]] = deque(maxlen=200)  # each frame's time and `seen`
        self._pairs: deque[_Pair] = deque(maxlen=200)
        self._read_until = -math.inf
        self.fix: _Pair | None = None
        self._cause = SILENT

    def __call__(self, steadied: Steadied, stamp: float) -> float:
        """The log of the metres in the steadier's unit."""
        now = stamp - self._latency
        trouble = self.inbox.clock_trouble(stamp, self._latency)
        start = self._sights[0][0] if self._sights else now
        # Only a first fix takes readings that no frame has caught up with.
        span = max(self._read_until, start - MATCH), now + (0 if self.fix else MATCH)
        readings = [] if trouble else self.inbox.between(*span)
        self._look(steadied, now, [reading for _, reading in readings])
        for time, reading in readings:
            self._read_until = time
            self._cause = self._pair(time, reading.metres) or self._agree(now)
        if self.fix and now - self.fix.time <= self._settings.hold_seconds:
            return self.fix.log_scale
        if now - self._read_until > self._settings.hold_seconds:
            self._cause = SILENT
        raise NoScale(trouble or self._cause)

    @property
    def spot_metres(self) -> float:
        """The last frame's range from the camera to the beam's spot, or NaN."""
        return math.exp(self._sights[-1][1] + self.fix.log_scale) if self.fix else math.nan

    def _look(self, steadied: Steadied, now: float, readings: list[Altitude]) -> None:
        stated = readings[-1].beam_deg if readings else 0
        self._width_deg = self._settings.altimeter_beam_deg or stated or self._width_deg
        valid = [reading.metres for reading in readings if reading.metres > 0]
        believed = self.fix.metres if self.fix else float(np.median(valid or [2.0]))
        seen = self.beam.seen(steadied.depth, believed, self._width_deg)
        self._sights.append((now, math.log(seen) + steadied.offset))

    def _pair(self, time: float, metres: float) -> str:
        """Returns why the reading is of no use, if it is not."""
        if not 0 < metres < math.inf:
            return "the altimeter's readings are invalid, as when it has lost the bottom"
        times, sights = np.array(self._sights).T
        if math.isnan(seen := float(np.interp(time, times, sights))):
            return "the camera sees nothing solid where the altimeter points"
        pair = _Pair(time, metres, seen, math.log(self.beam.from_camera(metres)) - seen)
        if self._pairs and metres == (first := self._pairs[-1]).metres:
            # A repeat tells nothing new, and is true only while the camera agrees.
            pair = first._replace(time=time)
            spike = self.fix and abs(pair.log_scale - self.fix.log_scale) > AGREEMENT
            if spike or abs(seen - first.seen) > STILL:
                self._stuck_at = metres
        if metres == self._stuck_at:
            return "the altimeter repeats one reading while the range changes"
        self._stuck_at = math.nan
        self._pairs.append(pair)
        return ""

    def _agree(self, now: float) -> str:
        """Makes a fix if the newest reading is one of a majority."""
        newest = self._pairs[-1]
        times, _, _, scales = np.array(self._pairs).T
        if len(scales) == 1:
            return "one reading of the altimeter is too few"
        jurors = max(RECENT, int((times > newest.time - APPEAL).sum()))
        verdicts = [(self.fix.log_scale, RECENT)] if self.fix else []
        for centre, count in [*verdicts, (np.median(scales[-jurors:]), jurors)]:
            agreed = np.abs(scales - centre) < AGREEMENT / (2 if len(scales) == 2 else 1)
            if agreed[-1] and agreed[-count:].mean() >= MAJORITY:
                weights = agreed * np.exp(-np.abs(times - min(now, newest.time)) / MEMORY)
                self.fix = newest._replace(log_scale=float(np.average(scales, weights=weights)))
                return SILENT  # should nothing follow
        return "the altimeter's readings disagree with one another or with the camera"
