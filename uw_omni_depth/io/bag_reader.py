"""The frames of one image topic in a bag, with no ROS installed."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from natsort import natsorted
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.typesys import Stores, get_typestore

from uw_omni_depth.errors import InputError
from uw_omni_depth.io.frame import Frame
from uw_omni_depth.io.images import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    Calibration,
    camera_info_topic,
)

DRIVER_PANORAMAS = "equirectangular/image"


def read_bag(path: Path, topic: str) -> Iterator[tuple[int, Frame | InputError]]:
    """Each frame, with the time in nanoseconds at which it was recorded."""
    try:
        # rosbags takes any name that ends in .bag for ROS 1, even a ROS 2 bag's folder.
        misnamed = path.is_dir() and path.suffix == ".bag"
        parts = natsorted([*path.glob("*.db3"), *path.glob("*.mcap")]) if misnamed else [path]
        # Humble's bags carry no message definitions.
        with AnyReader(parts, default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
            yield from _frames(reader, _choose_topic(reader, path, topic))
    except InputError:
        raise
    except Exception as error:  # each storage library has its own errors for a damaged file
        raise InputError(f"cannot read the bag {path}: {error}") from error


def _frames(reader: AnyReader, topic: str) -> Iterator[tuple[int, Frame | InputError]]:
    wanted = {(topic, IMAGE), (topic, COMPRESSED_IMAGE), (camera_info_topic(topic), CAMERA_INFO)}
    connections = [c for c in reader.connections if (c.topic, c.msgtype) in wanted]
    infos = [c for c in connections if c.msgtype == CAMERA_INFO]
    calibration = None
    if infos:  # the first one may be recorded just after the first frame
        for connection, _, data in islice(reader.messages(infos), 1):
            calibration = Calibration.of(reader.deserialize(data, connection.msgtype))
    for connection, time_ns, data in reader.messages(connections):
        try:
            message = reader.deserialize(data, connection.msgtype)
        except AnyReaderError as error:
            yield time_ns, InputError(f"the message is broken: {error}")
            continue
        if connection.msgtype == CAMERA_INFO:
            calibration = Calibration.of(message)
        else:
            yield time_ns, Frame.of(message, calibration)


def _choose_topic(reader: AnyReader, path: Path, wanted: str) -> str:
    kinds = (IMAGE, COMPRESSED_IMAGE)
    topics = sorted({c.topic for c in reader.connections if c.msgtype in kinds and c.msgcount})
    if not topics:
        raise InputError(
            f"{path} holds no images. Its topics: {', '.join(reader.topics) or 'none'}"
        )
    if len(topics) == 1 and not wanted:
        return topics[0]
    name = "/" + (wanted or DRIVER_PANORAMAS).strip("/")
    for candidate in (name, f"{name}/compressed"):
        matches = [t for t in topics if f"/{t.lstrip('/')}" == candidate]
        matches = matches or [t for t in topics if t.endswith(candidate)]
        if len(matches) == 1:
            return matches[0]
    cause = f"has no single image topic {wanted}" if wanted else "has several image topics"
    raise InputError(f"{path} {cause}; choose one of {', '.join(topics)}")
