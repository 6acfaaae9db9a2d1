"""Which files make up a bag. metadata.yaml is written last, so a power cut leaves none."""

import re
from contextlib import suppress
from pathlib import Path

from natsort import natsorted, ns

from uw_omni_depth.errors import InputError
from uw_omni_depth.io.yaml_files import read_yaml

PART = re.compile(
    r"(?P<whole>(?P<bag>[^.].*?)(_\d+)?\.(?P<format>mcap|db3|bag))(\.zstd?|\.active)?",
    re.IGNORECASE | re.DOTALL,
)


def is_bag(source: Path) -> bool:
    return bool(_present(source)) or (source / "metadata.yaml").is_file()


def storage_format(part: Path) -> str:
    return _name(part)["format"].lower()


def find_parts(source: Path) -> tuple[list[Path], list[str]]:
    """The files in the order recorded, and the names of those that should be there but are not."""
    listed = _listed(source)
    # A file beside its compressed copy was being compressed, so the copy is unfinished.
    files = {_name(p)["whole"]: p for p in sorted(_present(source), reverse=True)}
    parts = natsorted(files.values(), key=lambda part: part.name, alg=ns.IGNORECASE)
    if not parts:
        raise InputError(f"{source} has a metadata.yaml, but no .mcap or .db3 file")
    families = {(_name(part)["bag"], storage_format(part)) for part in parts}
    if len(families) > 1 and not listed & files.keys():
        raise InputError(
            f"{source} holds several bags; name each as a source: {parts[0].name}, {parts[-1].name}"
        )
    if len(families) > 1:
        parts = [part for part in parts if _name(part)["whole"] in listed]
    # With none of them there, the files were renamed.
    return parts, sorted(listed - files.keys()) if listed & files.keys() else []


def _name(part: Path) -> re.Match[str]:
    match = PART.fullmatch(part.name)
    assert match
    return match


def _present(source: Path) -> list[Path]:
    paths = source.iterdir() if source.is_dir() else [source]
    return [path for path in paths if PART.fullmatch(path.name) and path.is_file()]


def _listed(source: Path) -> set[str]:
    with suppress(InputError, KeyError, TypeError):
        names = read_yaml(source / "metadata.yaml")["rosbag2_bagfile_information"]
        matches = (PART.fullmatch(Path(name).name) for name in names["relative_file_paths"])
        return {match["whole"] for match in matches if match}
    return set()
