"""Which way is up, by an Imu."""

import numpy as np

from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.projections import unit
from uw_omni_depth.geometry.rotations import levelling
from uw_omni_depth.io.measurements import Orientation
from uw_omni_depth.tracking.inbox import Inbox

MATCH = 0.25  # seconds between an orientation and a frame, at most
NO_ORIENTATION = (
    "the Imu's messages hold no orientation. The Insta360 driver's raw Imu has none: give the "
    "autopilot's, or a filter's"
)


class Leveller:
    def __init__(self, latency: float) -> None:
        self._latency = latency
        self.inbox: Inbox[Orientation] = Inbox("the Imu's", 2000)
        self.trouble = ""  # why the last frame was not levelled

    def __call__(self, stamp: float) -> Floats:
        """From the vehicle's axes to level ones. Without an orientation they stay the vehicle's."""
        now, self.trouble = stamp - self._latency, self.inbox.clock_trouble(stamp, self._latency)
        near = self.inbox.between(now - MATCH, now + MATCH)
        known = sorted((time, *entry.up) for time, entry in near if entry.up is not None)
        if self.trouble or not known:
            self.trouble = self.trouble or (NO_ORIENTATION if near else "the Imu is silent")
            return np.eye(3)
        times, *axes = np.array(known).T
        return levelling(unit(np.array([np.interp(now, times, axis) for axis in axes])))
