"""What the storage formats have in common."""

import bz2
import io
import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple, Protocol

import lz4.frame
import zstandard

LARGEST_RECORD = 1024**3 + 4096  # holds the largest frame, in rgba16
# lz4 raises RuntimeError, and text that is not UTF-8 a ValueError.
DAMAGE = (
    *(EOFError, KeyError, OSError, RuntimeError, ValueError),
    *(sqlite3.DatabaseError, struct.error, zstandard.ZstdError),
)


class Topic(NamedTuple):
    name: str
    message_type: str


class Stored(NamedTuple):
    topic: Topic
    time_ns: int
    data: bytes


Wanted = Collection[Topic] | None  # None is all


@dataclass
class Contents:
    counts: Counter[Topic] = field(default_factory=Counter)
    times_ns: tuple[int, ...] = ()  # the first and the last

    @classmethod
    def count(cls, messages: Iterable[Stored]) -> "Contents":
        """For a file without an index."""
        contents = cls()
        with suppress(*DAMAGE):
            for message in messages:
                contents.counts[message.topic] += 1
                contents.span(message.time_ns)
        return contents

    def span(self, *times_ns: int) -> None:
        if times_ns := (*self.times_ns, *times_ns):
            self.times_ns = min(times_ns), max(times_ns)


class Storage(Protocol):
    def contents(self, path: Path) -> Contents: ...

    def messages(self, path: Path, wanted: Wanted) -> Iterator[Stored]:
        """Raises one of `DAMAGE` where it cannot go on."""


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    if size > LARGEST_RECORD:
        raise ValueError("a record is larger than the limit, 1 GiB")
    if len(data := stream.read(size)) < size:
        raise EOFError("it ends in the middle of a record")
    return data


def decompressing(stream: IO[bytes], compression: str) -> IO[bytes]:
    """As a stream, which gives all that it can of data that is cut off."""
    match compression:
        case "" | "none":
            return stream
        case "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
            return io.BufferedReader(reader)  # type: ignore[type-var]
        case "lz4":
            return lz4.frame.open(stream)
        case "bz2":
            return bz2.open(stream)
    raise ValueError(f"the compression {compression!r:.40} is none of zstd, lz4 and bz2")
