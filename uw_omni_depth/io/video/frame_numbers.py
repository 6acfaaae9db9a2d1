"""Notices a lost H.264 frame, which FFmpeg would silently replace with the one before it.

The syntax is that of ITU-T H.264, sections 7.3.2.1.1 and 7.3.3. H.265 needs none of this: its
decoder refuses a frame whose reference is missing.
"""

import re

SLICE, KEY_SLICE, SEQUENCE_PARAMETERS = 1, 5, 7
PROFILES_WITHOUT_CHROMA_FORMAT = (66, 77, 88)
UNIT_START = re.compile(b"\0\0\1(?=.)", re.DOTALL)
LONGEST_HEADER = 1024  # bytes


class Bits:
    """Reading past the end raises ValueError."""

    def __init__(self, data: bytes) -> None:
        data = data.replace(b"\0\0\3", b"\0\0")
        self._digits, self._at = f"{int.from_bytes(data, 'big'):0{8 * len(data)}b}", 0

    def fixed(self, count: int) -> int:
        self._at += count
        return int(self._digits[self._at - count : self._at], 2)

    def golomb(self) -> int:
        zeros = self._digits.index("1", self._at) - self._at
        return self.fixed(2 * zeros + 1) - 1


class FrameNumbers:
    def __init__(self) -> None:
        self._bits = 0
        self._last_reference: int | None = None

    def skips(self, packet: bytes) -> bool:
        """Whether a frame is missing between the last packet and this one."""
        try:
            for unit in UNIT_START.finditer(packet):
                header, body = packet[unit.end()], unit.end() + 1
                if header & 31 == SEQUENCE_PARAMETERS:
                    self._bits = _number_bits(Bits(packet[body : body + LONGEST_HEADER]))
                elif header & 31 in (SLICE, KEY_SLICE) and self._bits:
                    return self._slice_skips(header, Bits(packet[body : body + 24]))
        except ValueError:
            return True
        return False

    def _slice_skips(self, header: int, bits: Bits) -> bool:
        for _ in range(3):  # the first macroblock, the slice's type and its parameter set
            bits.golomb()
        number, last = bits.fixed(self._bits), self._last_reference
        is_reference = header >> 5
        self._last_reference = number if is_reference else number - 1
        if header & 31 == KEY_SLICE or last is None:
            return False
        return (number - last) % (1 << self._bits) > 1


def _number_bits(bits: Bits) -> int:
    profile = bits.fixed(24) >> 16
    bits.golomb()  # the set's id
    if profile not in PROFILES_WITHOUT_CHROMA_FORMAT:
        full_chroma = bits.golomb() == 3
        if full_chroma:
            bits.fixed(1)
        bits.golomb(), bits.golomb(), bits.fixed(1)  # bit depths, and lossless coding
        if bits.fixed(1):
            for index in range(12 if full_chroma else 8):
                if bits.fixed(1):
                    _skip_scaling_list(bits, 16 if index < 6 else 64)
    return min(bits.golomb(), 12) + 4


def _skip_scaling_list(bits: Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return
