"""Whether two engines give the same range."""

from dataclasses import dataclass

import numpy as np

from uw_omni_depth.arrays import Floats


@dataclass(frozen=True)
class Disagreement:
    range: float  # the mean relative difference where both see something solid
    masks: float  # the share of pixels that they do not both call solid, open water or unknown

    @classmethod
    def of(cls, ours: Floats, theirs: Floats) -> "Disagreement":
        solid = np.isfinite(ours) & np.isfinite(theirs)
        disputed = (np.isinf(ours) != np.isinf(theirs)) | (np.isnan(ours) != np.isnan(theirs))
        ratios = ours[solid] / theirs[solid]
        return cls(float(np.abs(ratios - 1).sum() / max(len(ratios), 1)), float(disputed.mean()))

    def within(self, share: float) -> bool:
        return self.range <= share and self.masks <= share

    def __str__(self) -> str:
        return f"range differs by {self.range:.2%}, and the masks on {self.masks:.2%} of the pixels"
