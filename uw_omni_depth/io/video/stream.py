"""H.264 and H.265 that arrives in messages, which need not be whole frames."""

from collections import deque

import av

from uw_omni_depth.io.frame import Entry
from uw_omni_depth.io.video.bottom_edge import BottomEdge
from uw_omni_depth.io.video.decoder import Decoder
from uw_omni_depth.io.video.frame_numbers import FrameNumbers

START_CODE = 3  # bytes
LARGEST_FRAME = 64 * 1024**2
# Whole frames in a row after which the next message is taken for one too.
TRUST_AFTER, TRUST_AGAIN_AFTER = 2, 300


class VideoStream:
    """A frame gets the header of the message in which it begins.

    Only the next frame's start shows for certain that a frame has ended. If `live`, that wait is
    spared while messages have been whole frames.
    """

    def __init__(self, codec: str, live: bool) -> None:
        self.codec, self._live = codec, live
        self._parser = av.CodecContext.create(codec, "r")
        context = av.CodecContext.create(codec, "r")
        assert isinstance(context, av.VideoCodecContext)
        self._decoder = Decoder(context, threads=False)
        self._numbers = FrameNumbers() if codec == "h264" else None
        self._held: deque[tuple[bytes, Entry]] = deque()  # what the parser has not given back
        self._held_bytes = 0
        self._decoded_early = b""
        self._doubt, self._largest_whole = TRUST_AFTER, 0

    def feed(self, data: bytes, entry: Entry) -> list[Entry]:
        if not data:  # the parser would take it for the end
            return []
        self._held.append((data, entry))
        self._held_bytes += len(data)
        entries = self._take(self._parser.parse(data))
        if self._held_bytes > LARGEST_FRAME:
            return entries + self.finish()
        # A sender that splits frames splits the large ones.
        whole = not self._doubt and len(self._held) == 1 and len(data) <= self._largest_whole
        return entries + self._decode_early() if self._live and whole else entries

    def pause(self) -> list[Entry]:
        """Everything held back, when no message has come for a while but more may."""
        return self._decode_early() + (self._decoder.drain() if self._decoder.reorders else [])

    def finish(self) -> list[Entry]:
        entries = self._take(self._parser.parse(None)) + self._decoder.drain()
        self._parser = av.CodecContext.create(self.codec, "r")
        self._held.clear()
        self._held_bytes = 0
        return entries

    def _take(self, packets: list[av.Packet]) -> list[Entry]:
        entries = []
        for data in map(bytes, packets):
            self._release(START_CODE)  # its zeros may as well be the end of the message before
            rest_of_message, entry = self._held[0] if self._held else (b"", None)
            if rest_of_message.rstrip(b"\0") == data[START_CODE:].rstrip(b"\0"):
                self._doubt = max(self._doubt - 1, 0)
                self._largest_whole = max(self._largest_whole, len(data))
            else:
                self._doubt = TRUST_AGAIN_AFTER
                # Messages are lost whole, so only now can a frame lose its middle.
                self._decoder.bottom_edge = self._decoder.bottom_edge or BottomEdge(self.codec)
            self._release(len(data) - START_CODE)
            early, self._decoded_early = self._decoded_early, b""
            if not early and entry:
                entries += self._decode(data, entry)
            elif early.strip(b"\0") != data.strip(b"\0"):
                entries += self._decoder.interrupt()
        return entries

    def _release(self, count: int) -> None:
        while count > 0 and self._held:
            data, entry = self._held.popleft()
            if count < len(data):
                self._held.appendleft((data[count:], entry))
            self._held_bytes -= min(count, len(data))
            count -= len(data)

    def _decode_early(self) -> list[Entry]:
        if self._decoded_early or not self._held:
            return []
        self._decoded_early = b"".join(data for data, _ in self._held)
        return self._decode(self._decoded_early, self._held[0][1])

    def _decode(self, data: bytes, entry: Entry) -> list[Entry]:
        before = self._decoder.interrupt() if self._numbers and self._numbers.skips(data) else []
        packet = av.Packet(len(data))  # FFmpeg's own memory, with the padding that it reads into
        packet.update(data)
        return before + self._decoder.decode(packet, entry)
