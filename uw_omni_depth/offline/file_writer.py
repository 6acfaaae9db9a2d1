"""`--format files`."""

import io
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np

from uw_omni_depth.depth.estimator import Depth
from uw_omni_depth.io.frame import Entry
from uw_omni_depth.io.pictures import jpeg_bytes, png_bytes
from uw_omni_depth.io.ply import ply_bytes
from uw_omni_depth.offline.outputs import OUTPUTS
from uw_omni_depth.report.preview import preview
from uw_omni_depth.settings import Settings


class FileWriter:
    def __init__(self, folder: Path, outputs: Sequence[str], settings: Settings) -> None:
        self._folder, self._outputs, self._cloud = folder, outputs, settings.cloud
        self._repeats: tuple[str, int] = ("", 0)

    def write(self, entry: Entry, depth: Depth) -> str:
        """All of a frame's files or none. Returns the name that they got."""
        name, written = self._free_name(entry.name), []
        try:
            for output in self._outputs:
                path = self._folder / (name + OUTPUTS[output].suffix)
                with path.open("xb") as file:
                    written.append(path)
                    file.write(self._content(output, depth))
        except BaseException:
            for path in written:
                path.unlink()
            raise
        return name

    def close(self) -> None:
        """Each frame is complete as soon as it is written."""

    def _free_name(self, stem: str) -> str:
        """Two frames can share a stem or a stamp, and neither may overwrite the other."""
        suffix = OUTPUTS[self._outputs[0]].suffix
        last_stem, last_number = self._repeats  # a camera with no clock repeats one for ever
        for number in count(last_number + 1 if stem == last_stem else 1):
            name = stem if number == 1 else f"{stem}_{number}"
            if not (self._folder / (name + suffix)).exists():
                break
        self._repeats = stem, number
        return name

    def _content(self, output: str, depth: Depth) -> bytes:
        match output:
            case "range":
                np.save(stream := io.BytesIO(), depth.range)
                return stream.getvalue()
            case "points":
                return ply_bytes(depth.points(self._cloud))
            case "color":
                return png_bytes(depth.colour)
            case "preview":
                return jpeg_bytes(preview(depth))
        raise KeyError(output)
