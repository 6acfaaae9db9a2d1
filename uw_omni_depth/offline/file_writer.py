"""`--format files`."""

from collections.abc import Sequence
from pathlib import Path

from uw_omni_depth.depth.estimator import Depth
from uw_omni_depth.io.frame import Entry
from uw_omni_depth.io.frame_files import FrameFiles, npy_bytes
from uw_omni_depth.io.pictures import jpeg_bytes, png_bytes
from uw_omni_depth.io.ply import ply_bytes
from uw_omni_depth.offline.outputs import OUTPUTS
from uw_omni_depth.report.preview import preview
from uw_omni_depth.settings import Settings


class FileWriter:
    def __init__(self, folder: Path, outputs: Sequence[str], settings: Settings) -> None:
        self._files, self._outputs, self._cloud = FrameFiles(folder), outputs, settings.cloud

    def write(self, entry: Entry, depth: Depth) -> str:
        """Returns the name that the frame got."""
        contents = {OUTPUTS[name].suffix: self._content(name, depth) for name in self._outputs}
        return self._files.write(entry.name, contents)

    def close(self) -> None:
        """Each frame is complete as soon as it is written."""

    def _content(self, output: str, depth: Depth) -> bytes:
        match output:
            case "range":
                return npy_bytes(depth.range)
            case "points":
                return ply_bytes(depth.points(self._cloud))
            case "color":
                return png_bytes(depth.colour)
            case "confidence":
                return npy_bytes(depth.confidence)
            case "preview":
                return jpeg_bytes(preview(depth))
        raise KeyError(output)
