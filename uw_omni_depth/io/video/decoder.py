"""Packets to pictures. A picture that rests on a damaged one is withheld, never patched up."""

from dataclasses import replace

import av

from uw_omni_depth.errors import InputError
from uw_omni_depth.io.frame import Entry, Frame
from uw_omni_depth.io.pictures import LIMIT, MOST_PIXELS
from uw_omni_depth.io.video.bottom_edge import BottomEdge
from uw_omni_depth.io.video.conversion import VideoPicture

SIZE_LIMIT = {"max_pixels": str(MOST_PIXELS)}  # FFmpeg checks it before it allocates a frame
LONGEST_DELAY = 40  # packets, from reordering and from threads together
NO_KEYFRAME = "the video cannot be decoded until its next keyframe"
DAMAGED = "the video is damaged or lost a packet, and cannot be decoded until its next keyframe"


class Decoder:
    """Each packet's entry comes back once, with its picture or with why it has none."""

    def __init__(self, context: av.VideoCodecContext, threads: bool) -> None:
        self._context, self._threads = context, threads
        context.options = {**SIZE_LIMIT, "err_detect": "explode"}
        # Threads over slices would hide damage; threads over frames only delay the pictures.
        context.thread_type, context.thread_count = "FRAME", 0 if threads else 1
        self._waiting: dict[int, Entry] = {}
        self._sent = 0
        self._cause = NO_KEYFRAME
        self.bottom_edge: BottomEdge | None = None

    def decode(self, packet: av.Packet, entry: Entry) -> list[Entry]:
        packet.pts = number = self._sent = self._sent + 1
        if not packet.is_discard:  # a trimmed video still needs what lies before its start
            self._waiting[number] = entry
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError:
            # With threads the error may be an earlier packet's.
            return self.interrupt(trusted_before=0 if self._threads else number)
        if damaged := [frame.pts or 0 for frame in frames if self._is_damaged(frame)]:
            return self._answer(frames, min(damaged)) + self.interrupt(min(damaged))
        delay = LONGEST_DELAY if self._threads or self._context.has_b_frames else 0
        return self._answer(frames, number + 1) + self._give_up(number - delay)

    def interrupt(self, trusted_before: int | None = None) -> list[Entry]:
        """Note damage. Without its references, FFmpeg gives nothing until the next keyframe."""
        width, height = self._context.width, self._context.height
        too_large = f"a video of {width}x{height} is past the limit, {LIMIT}"
        self._cause = too_large if width * height > MOST_PIXELS else DAMAGED
        return self.drain(trusted_before)

    def drain(self, trusted_before: int | None = None) -> list[Entry]:
        """What the decoder still holds back."""
        try:
            frames = self._context.decode(None)
        except av.FFmpegError:
            frames = []
        self._context.flush_buffers()
        limits = [frame.pts or 0 for frame in frames if frame.is_corrupt]
        limits.append(self._sent + 1 if trusted_before is None else trusted_before)
        return self._answer(frames, min(limits)) + self._give_up(self._sent + 1)

    @property
    def reorders(self) -> bool:
        return self._context.has_b_frames

    def _is_damaged(self, frame: av.VideoFrame) -> bool:
        check = None if self.reorders else self.bottom_edge
        return frame.is_corrupt or bool(check and check.is_damaged(frame))

    def _answer(self, frames: list[av.VideoFrame], before: int) -> list[Entry]:
        entries = []
        for frame in frames:
            if frame.pts in self._waiting and frame.pts < before:
                entry = self._waiting.pop(frame.pts)
                assert isinstance(entry.frame, Frame)
                decoded = replace(entry.frame, content=VideoPicture((frame,)))
                entries.append(replace(entry, frame=decoded))
        return entries

    def _give_up(self, before: int) -> list[Entry]:
        overdue = [number for number in self._waiting if number < before]
        return [replace(self._waiting.pop(n), frame=InputError(self._cause)) for n in overdue]
