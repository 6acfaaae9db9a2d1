"""The frames of a bag's camera."""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from uw_omni_depth.errors import CutOff, InputError
from uw_omni_depth.geometry.projections import same_shape
from uw_omni_depth.io.bags import mcap_files, ros1_files, sqlite_files
from uw_omni_depth.io.bags.parts import find_parts, storage_format
from uw_omni_depth.io.bags.storage import (
    DAMAGE,
    LARGEST_RECORD,
    Contents,
    Storage,
    Stored,
    Topic,
    decompressing,
)
from uw_omni_depth.io.bags.topics import choose_sensor, choose_topic
from uw_omni_depth.io.frame import SECOND, Entry, Frame, Recording
from uw_omni_depth.io.images import CAMERA_INFO, COMPRESSED_IMAGE, Calibration, camera_info_topic
from uw_omni_depth.io.measurements import RANGE
from uw_omni_depth.io.video.topic import frames_per_message, video_data

STORAGES: dict[str, Storage] = {"mcap": mcap_files, "db3": sqlite_files, "bag": ros1_files}
VIDEO_SAMPLE = 300  # messages
TRIES = 3  # messages of a topic in which to find a readable one


def open_bag(path: Path, wanted: str, pinhole: bool, fisheye: bool) -> Recording:
    bag = Bag(path)
    topics = list(+bag.contents.counts)
    if fisheye and not wanted:
        topics = [topic for topic in topics if "/dual_fisheye/image" in topic.name] or topics
    topic = choose_topic(str(path), topics, wanted, partial(_fits, bag, pinhole))
    frames = bag.contents.counts[topic]
    if topic.message_type == COMPRESSED_IMAGE and any(map(video_data, bag.first(topic, TRIES))):
        frames = round(frames * frames_per_message(bag.first(topic, VIDEO_SAMPLE)))
    start_ns, end_ns = bag.contents.times_ns
    seconds = (end_ns - start_ns) / SECOND * frames / max(frames - 1, 1)  # the last one lasts too
    return Recording(
        "bag",
        bag.parts,
        frames,
        start_ns,
        seconds,
        lambda _: bag.entries(topic),
        topic.name,
        bag.sensor,
    )


class Bag:
    def __init__(self, path: Path) -> None:
        self._name = str(path)
        self.parts, self._missing = find_parts(path)
        self._storage = STORAGES[storage_format(self.parts[0])]
        self.contents = Contents()
        for part in self.parts:
            found = self._storage.contents(part)
            self.contents.counts += found.counts
            self.contents.span(*found.times_ns if found.counts.total() else ())
        # Humble's bags hold no definitions of their own.
        if self._storage is ros1_files:
            self._deserialize: Any = get_typestore(Stores.ROS1_NOETIC).deserialize_ros1
        else:
            self._deserialize = get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr
        if not self.contents.counts:
            try:
                next(self._stored(set()), None)
            except CutOff as error:
                raise InputError(f"cannot read the bag {path}: {error}") from error

    def entries(self, topic: Topic) -> Iterator[Entry]:
        infos = Topic(camera_info_topic(topic.name), CAMERA_INFO)
        calibration = None
        if infos in self.contents.counts:  # the first one may be recorded after the first frame
            with suppress(InputError):
                calibration = Calibration.of(self._message(next(self._stored({infos}))), topic.name)
        for stored in self._stored({topic, infos}):
            if stored.topic == topic:
                yield self._entry(stored, calibration)
            else:
                with suppress(InputError):
                    calibration = Calibration.of(self._message(stored), topic.name)

    def sensor(self, wanted: str, message_type: str) -> Iterator[tuple[int, Any]]:
        """A missing topic is an error at once. The camera's frames tell of any damage."""
        topic = choose_sensor(self._name, +self.contents.counts, wanted, message_type)

        def readable() -> Iterator[tuple[int, Any]]:
            with suppress(CutOff):
                for stored in self._stored({topic}):
                    with suppress(InputError):
                        yield stored.time_ns, self._message(stored)

        return readable()

    def first(self, topic: Topic, count: int) -> list[Entry]:
        entries = []
        with suppress(CutOff):
            for stored in islice(self._stored({topic}), count):
                entries.append(self._entry(stored, None))
        return entries

    def _entry(self, stored: Stored, calibration: Calibration | None) -> Entry:
        try:
            frame = Frame.of(self._message(stored), stored.topic.name, calibration)
        except InputError as error:
            return Entry(str(stored.time_ns), stored.time_ns, error)
        return Entry(str(frame.stamp_ns or stored.time_ns), stored.time_ns, frame)

    def _message(self, stored: Stored) -> Any:
        data = stored.data
        try:
            if data.startswith(zstandard.FRAME_HEADER):
                data = decompressing(io.BytesIO(data), "zstd").read(LARGEST_RECORD)
            if stored.topic.message_type == RANGE:
                with suppress(SerdeError, AssertionError):  # Iron added a variance at its end
                    return self._deserialize(data[:-4], RANGE)
            return self._deserialize(data, stored.topic.message_type)
        except (SerdeError, AssertionError, IndexError, *DAMAGE) as error:
            raise InputError("the message is broken") from error

    def _stored(self, wanted: set[Topic]) -> Iterator[Stored]:
        """Damage in one file does not cost the files after it."""
        damage = [f"{name} is missing" for name in self._missing]
        for part in self.parts:
            last_ns = None
            try:
                for stored in self._storage.messages(part, wanted):
                    last_ns = stored.time_ns
                    yield stored
            except DAMAGE as error:
                where = "before its first frame"
                if last_ns is not None:
                    seconds = (last_ns - self.contents.times_ns[0]) / SECOND
                    where = f"{seconds:.1f} s into the recording, at {last_ns / SECOND:.3f}"
                damage.append(f"{part.name} is cut off or damaged {where} ({error})")
        if damage:
            raise CutOff("; ".join(damage))


def _fits(bag: Bag, pinhole: bool, topic: Topic) -> bool:
    """Whether the topic holds pictures, and of the shape that the settings expect."""
    for entry in bag.first(topic, TRIES):
        if video_data(entry) is not None:
            return not pinhole
        if isinstance(entry.frame, Frame):
            with suppress(InputError):
                height, width = entry.frame.content.decode((64, 64)).shape[:2]
                return same_shape(width / height, 2) != pinhole
    return False
