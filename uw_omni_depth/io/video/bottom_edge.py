"""Notices a frame that lost bytes from its middle, which FFmpeg can decode without complaint.

After the loss it paints noise up to the end or, in H.265, may stop and leave in the rest of the
picture what that memory held before. Both show at the picture's bottom edge.
"""

from collections import deque

import av
import numpy as np

from uw_omni_depth.arrays import Picture
from uw_omni_depth.io.video.conversion import PLANAR, planes_of

OLDEST_REFERENCE = 16  # frames back
CORNER = 1 / 24  # of the width; outside the circles of a dual fisheye
GREY = 128
BLACK, LIT = 20, 28  # 8-bit luma
TINTED = 12  # 8-bit chroma, from grey


class BottomEdge:
    def __init__(self, codec: str) -> None:
        self._may_stop_early = codec == "hevc"
        self._in_use: deque[av.VideoFrame] = deque()
        self._was_black = False

    def is_damaged(self, frame: av.VideoFrame) -> bool:
        """Call it for every frame of a stream that is not reordered."""
        if frame.format.name not in PLANAR:
            return False
        if self._may_stop_early:
            self._mark_when_unused(frame)
        luma, blue, red = map(_corners, _last_rows(frame))
        tint = np.abs(np.array([blue, red], int) - GREY).max()
        lit_up = self._was_black and (luma.max() > LIT or tint > TINTED)
        self._was_black = bool(luma.max() <= BLACK and tint <= TINTED / 2)
        return bool(lit_up or not (blue[-1] or red[-1]))

    def _mark_when_unused(self, frame: av.VideoFrame) -> None:
        """Zero chroma is no real colour, so it marks memory that nothing has been decoded into."""
        self._in_use.append(frame)
        if len(self._in_use) > OLDEST_REFERENCE + 1:
            for chroma in _last_rows(self._in_use.popleft())[1:]:
                chroma[-1] = 0


def _last_rows(frame: av.VideoFrame) -> list[Picture]:
    return [plane[-1] for plane in planes_of(frame)]


def _corners(row: Picture) -> Picture:
    width, middle = max(round(CORNER * len(row)), 1), len(row) // 2
    return np.concatenate([row[:width], row[middle - width : middle + width], row[-width:]])
