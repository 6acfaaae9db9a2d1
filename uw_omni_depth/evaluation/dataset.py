"""A folder of pictures with measured range: NAME.jpg, NAME.range.png and perhaps frames.csv."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from uw_omni_depth.arrays import Floats
from uw_omni_depth.errors import InputError
from uw_omni_depth.io.pictures import read_labels
from uw_omni_depth.io.sources import pictures_in
from uw_omni_depth.records import validated
from uw_omni_depth.settings import Camera

TRUTH_SUFFIX = ".range.png"
UNMEASURED, OPEN_WATER = 0, 65535
LARGEST_TABLE = 64 * 1024**2
COLUMNS = "name, hfov_deg and optionally site"


@dataclass(frozen=True)
class MeasuredFrame:
    name: str
    picture: Path
    truth: Path
    site: str = ""
    camera: Camera | None = None  # if frames.csv gives it

    def read_truth(self) -> Floats:
        """Metres along the ray; NaN where unmeasured and +Inf for open water."""
        stored = read_labels(self.truth)
        if stored.dtype.itemsize < 2:
            raise InputError(f"{self.truth} has 8 bits, but range in millimetres needs 16")
        metres = np.where(stored == OPEN_WATER, np.inf, stored / 1000)
        return np.where(stored == UNMEASURED, np.nan, metres).astype(np.float32)


def read_dataset(folder: Path) -> list[MeasuredFrame]:
    """The frames that frames.csv lists or, without it, all that have truth."""
    truths = {
        path.name.removesuffix(TRUTH_SUFFIX): path for path in folder.glob(f"[!.]*{TRUTH_SUFFIX}")
    }
    if not truths:
        raise InputError(
            f"{folder} holds no truth. Expected NAME.jpg beside NAME{TRUTH_SUFFIX} (16-bit "
            f"millimetres) and, for pinhole frames, frames.csv with the columns {COLUMNS}"
        )
    pictures = {path.stem: path for path in pictures_in(folder)}
    table = folder / "frames.csv"
    rows = _read_table(table) if table.exists() else dict.fromkeys(sorted(truths), ("", None))
    if missing := [name for name in rows if name not in truths or name not in pictures]:
        raise InputError(f"{folder} lacks the picture or the {TRUTH_SUFFIX} of {missing[0]!r}")
    return [MeasuredFrame(name, pictures[name], truths[name], *row) for name, row in rows.items()]


def _read_table(path: Path) -> dict[str, tuple[str, Camera | None]]:
    rows: dict[str, tuple[str, Camera | None]] = {}
    for line, cells in _records(path):
        where, name = f"{path}, line {line}", cells["name"]
        if name in rows:
            raise InputError(f"{where} lists {name!r} a second time")
        # An angle has no thousands, so a comma can only be the decimal mark.
        angle = cells["hfov_deg"].replace(",", ".").removesuffix("°")
        lens = {"projection": "pinhole", "hfov_deg": angle}
        camera = validated(Camera, lens, f"value in {where}") if angle else None
        rows[name] = cells.get("site", ""), camera
    if not rows:
        raise InputError(f"{path} lists no frames")
    return rows


def _records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and cells of each row under the header, however a spreadsheet saved them."""
    if path.stat().st_size > LARGEST_TABLE:
        raise InputError(f"{path} is larger than the limit, 64 MiB")
    try:
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
        for delimiter in ",;\t|":
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            header = next((n for n in map(_names, reader) if {"name", "hfov_deg"} <= set(n)), None)
            if header:
                break
        else:
            raise InputError(f"{path} has no header with the columns {COLUMNS}")
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise InputError(f"{path}, line {reader.line_num} has more cells than the header")
            if any(cells) and _names(cells) != header:
                yield reader.line_num, dict(zip_longest(header, cells, fillvalue=""))
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8; save it as that ({error})") from error


def _names(cells: list[str]) -> list[str]:
    return ["_".join(cell.lower().split()) for cell in cells]
