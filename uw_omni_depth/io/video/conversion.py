"""Decoded video frames as RGB."""

from dataclasses import dataclass
from typing import Any

import av
import numpy as np

from uw_omni_depth.arrays import Picture
from uw_omni_depth.geometry.resizing import halvings, resize
from uw_omni_depth.io.images import Size

# What cameras record, and the format that keeps its rows of colour when it is halved.
PLANAR = {"yuv420p": "yuv422p", "yuvj420p": "yuvj422p"}


@dataclass(frozen=True)
class VideoPicture:
    """Decoded frames, side by side. Only those that somebody wants are converted to RGB."""

    frames: tuple[av.VideoFrame, ...] = ()

    def decode(self, enough: Size | None = None) -> Picture:
        whole = sum(frame.width for frame in self.frames), self.frames[0].height
        shift = halvings(whole, enough) if enough else 0
        parts = [np.rot90(_rgb(frame, shift), round(frame.rotation / 90)) for frame in self.frames]
        return np.hstack(parts) if len(parts) > 1 else parts[0]


def planes_of(frame: av.VideoFrame) -> list[Picture]:
    """Views of an 8-bit planar frame's memory."""
    planes: Any = frame.planes  # buffers, though not typed as such
    return [np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in planes]


def _rgb(frame: av.VideoFrame, shift: int) -> Picture:
    width, height = frame.width >> shift, frame.height >> shift
    if shift and frame.format.name in PLANAR:  # OpenCV shrinks them several times faster
        small = av.VideoFrame(width, height, PLANAR[frame.format.name])
        small.colorspace, small.color_range = frame.colorspace, frame.color_range
        for plane, shrunk in zip(planes_of(frame), planes_of(small), strict=True):
            shrunk[:] = resize(plane, shrunk.shape[::-1])
        frame = small
    return frame.to_ndarray(format="rgb24", width=width, height=height, interpolation="AREA")
