"""The frames of a picture, a folder, a video or a bag."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from uw_omni_depth.errors import InputError
from uw_omni_depth.io.frame import SECOND, Frame
from uw_omni_depth.io.images import CompressedImage, RawImage
from uw_omni_depth.io.pictures import SUFFIXES

BAG_SUFFIXES = (".mcap", ".db3", ".bag")
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".webm")
NOT_PHOTOS = (".range.png", ".classes.png", ".preview.jpg")
LARGEST_PICTURE_FILE = 1024**3


@dataclass(frozen=True)
class Entry:
    """A frame of a source, or why that frame could not be read."""

    name: str  # a picture's stem, or the stamp in nanoseconds
    time_ns: int  # when to play it
    frame: Frame | InputError


def is_bag(source: Path) -> bool:
    return (source / "metadata.yaml").is_file() or source.suffix.lower() in BAG_SUFFIXES


def read_source(source: Path, topic: str = "", folder_rate: float = 10.0) -> Iterator[Entry]:
    """Iterating raises InputError where the source as a whole cannot be read, or read further."""
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if is_bag(source):
        from uw_omni_depth.io.bag_reader import read_bag

        for time_ns, frame in read_bag(source, topic):
            stamp_ns = frame.stamp_ns if isinstance(frame, Frame) else 0
            yield Entry(str(stamp_ns or time_ns), time_ns, frame)
    elif source.is_dir() or source.suffix.lower() in SUFFIXES:
        for number, path in enumerate(pictures_in(source) if source.is_dir() else [source]):
            stamp_ns = round(number * SECOND / folder_rate)
            yield Entry(path.stem, stamp_ns, _read_file(path, stamp_ns))
    elif source.suffix.lower() in VIDEO_SUFFIXES:
        yield from _read_video(source)
    else:
        kinds = " ".join((*SUFFIXES, *VIDEO_SUFFIXES, *BAG_SUFFIXES))
        raise InputError(f"{source} is not a folder, a bag or one of: {kinds}")


def pictures_in(folder: Path) -> list[Path]:
    """In natural order, without hidden files, truth or earlier results."""
    paths = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES
        and not path.name.startswith(".")
        and not path.name.lower().endswith(NOT_PHOTOS)
    ]
    if not paths:
        raise InputError(
            f"{folder} holds no pictures ({' '.join(SUFFIXES)}) and no bag's metadata.yaml"
        )
    return natsorted(paths, key=lambda path: path.name, alg=ns.IGNORECASE)


def _read_file(path: Path, stamp_ns: int) -> Frame | InputError:
    try:
        if path.stat().st_size > LARGEST_PICTURE_FILE:
            return InputError("the file is larger than the limit, 1 GiB")
        label = path.suffix.lower().replace("jpg", "jpeg").lstrip(".")
        return Frame(CompressedImage(label, path.read_bytes()), stamp_ns)
    except OSError as error:
        return InputError(str(error))


def _read_video(path: Path) -> Iterator[Entry]:
    import av

    try:
        with path.open("rb") as file, av.open(file, "r") as video:
            if not video.streams.video:
                raise InputError(f"{path} holds no video")
            video.streams.video[0].thread_type = "AUTO"
            for picture in video.decode(video=0):
                stamp_ns = round((picture.pts or 0) * (picture.time_base or 0) * SECOND)
                upright = np.rot90(picture.to_ndarray(format="rgb24"), round(picture.rotation / 90))
                yield Entry(str(stamp_ns), stamp_ns, Frame(RawImage.of(upright, "rgb8"), stamp_ns))
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"cannot read the video {path}: {error}") from error
