"""All that can be had of one frame. Each part is worked out when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property

from uw_omni_depth.arrays import Picture
from uw_omni_depth.depth.estimator import Depth
from uw_omni_depth.io.frame import Frame
from uw_omni_depth.navigation.scan import Bearings
from uw_omni_depth.settings import Settings


@dataclass(frozen=True)
class Result:
    frame: Frame
    depth: Depth
    settings: Settings
    corrected: Picture | None = None

    @cached_property
    def bearings(self) -> Bearings:
        return Bearings.of(self.depth, self.settings.scan)
