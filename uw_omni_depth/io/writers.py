"""Where `run` puts depth: files, or a rosbag2."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from uw_omni_depth.depth.estimator import Depth
from uw_omni_depth.errors import InputError
from uw_omni_depth.geometry.cloud import Points
from uw_omni_depth.io.frame import Frame
from uw_omni_depth.io.messages import OUTPUTS, Messages
from uw_omni_depth.io.pictures import jpeg_bytes
from uw_omni_depth.report.preview import preview
from uw_omni_depth.settings import Cloud

# Takes a frame's unique name, the time at which it plays, the frame and its depth.
Write = Callable[[str, int, Frame, Depth], None]
PLY_PROPERTIES = ("float x", "float y", "float z", "uchar red", "uchar green", "uchar blue")


@contextmanager
def file_writer(folder: Path, cloud: Cloud) -> Iterator[Write]:
    def write(name: str, time_ns: int, frame: Frame, depth: Depth) -> None:
        np.save(folder / f"{name}.range.npy", depth.range)
        write_ply(folder / f"{name}.ply", depth.points(cloud))
        (folder / f"{name}.preview.jpg").write_bytes(jpeg_bytes(preview(depth)))

    yield write


@contextmanager
def bag_writer(folder: Path, cloud: Cloud) -> Iterator[Write]:
    from rosbags.rosbag2 import Writer
    from rosbags.typesys import Stores, get_typestore

    if (path := folder / "bag").exists():
        raise InputError(f"{path} exists already: choose another folder, or remove it")
    store = get_typestore(Stores.ROS2_HUMBLE)
    messages = Messages(store.types.__getitem__, lambda data: np.frombuffer(data, np.uint8))
    bag = Writer(path, version=8)
    bag.open()
    try:
        connections = {
            t: bag.add_connection(f"/{t}", kind, typestore=store) for t, kind in OUTPUTS.items()
        }

        def write(name: str, time_ns: int, frame: Frame, depth: Depth) -> None:
            for topic, connection in connections.items():
                message = messages.output(topic, depth, frame, cloud)
                bag.write(connection, time_ns, store.serialize_cdr(message, connection.msgtype))

        yield write
    finally:
        bag.close()  # unlike the writer's own `with`, keeps the frames before an interruption


def write_ply(path: Path, points: Points) -> None:
    names = [line.split()[1] for line in PLY_PROPERTIES]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment optical axes: x right, y down, z forward",
        f"element vertex {len(points)}",
        *(f"property {line}" for line in PLY_PROPERTIES),
        "end_header\n",
    ]
    packed = points[names].astype([(name, points.dtype[name]) for name in names])
    path.write_bytes("\n".join(header).encode() + packed.tobytes())
