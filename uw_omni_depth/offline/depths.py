"""A recording's frames, one after another, into results."""

from uw_omni_depth.colour.corrector import ColourCorrector
from uw_omni_depth.depth.estimator import DepthEstimator
from uw_omni_depth.errors import InputError, NoScale
from uw_omni_depth.io.frame import Entry
from uw_omni_depth.offline.sensors import RigPoints, Sensors
from uw_omni_depth.results import Result
from uw_omni_depth.tracking.tracker import DepthTracker


class Depths:
    def __init__(
        self,
        estimator: DepthEstimator,
        sensors: Sensors,
        rig: RigPoints | None = None,
        sequence: bool = True,
        correct_colour: bool = False,
    ) -> None:
        self._estimator, self._sensors, self._rig = estimator, sensors, rig
        self._camera, self.tracker = estimator.tracker(), DepthTracker(estimator.settings)
        self._corrector = ColourCorrector()
        self._sequence, self._correct_colour = sequence, correct_colour

    def __call__(self, entry: Entry) -> Result:
        """Raises InputError for a frame that gives no depth."""
        if not self._sequence:
            self._camera.reset()
            self._corrector.reset()
            self.tracker = DepthTracker(self._estimator.settings)
        if isinstance(frame := entry.frame, InputError):
            raise frame
        for measurement in (
            *self._sensors.until(entry),
            *(self._rig.of(entry) if self._rig else ()),
        ):
            self.tracker.add(measurement)
        try:
            depth = self.tracker(self._estimator(*self._camera(frame)), entry.stamp_ns)
        except NoScale:
            if self._rig and self._rig.refusal:
                raise NoScale(f"no scale in metres: {self._rig.refusal}") from None
            raise
        corrected = None
        if self._correct_colour:
            corrected = self._corrector(depth.colour, depth.range, entry.stamp_ns)
        return Result(frame, depth, self._estimator.settings, corrected)
