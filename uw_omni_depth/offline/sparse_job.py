"""A stereo recording, into a data set."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from uw_omni_depth.errors import InputError
from uw_omni_depth.evaluation.sparse_set import BYTES_PER_PIXEL, SparseSetWriter
from uw_omni_depth.io.sources import Selection
from uw_omni_depth.offline.precautions import check_space, say, uninterrupted
from uw_omni_depth.offline.stereo_recording import StereoRecording, stamped
from uw_omni_depth.settings import Settings
from uw_omni_depth.stereo.alignment import rough_offset
from uw_omni_depth.stereo.rig import StereoRig
from uw_omni_depth.stereo.sides import own_settings

ALIGNING = 30.0  # seconds of each video
LEARNING_PAIRS, LEARNING_RATE, KNOWN_OFFSET = 12, 4.0, 0.005  # at most; a second; seconds
SMALLER = "--rate, --start and --end make the data set smaller"


def write_sparse_set(
    recording: StereoRecording, selection: Selection, settings: Settings, folder: Path
) -> tuple[list[int], Counter[str]]:
    """Returns each written pair's number of points, and why the others have none."""
    writer = SparseSetWriter(folder, settings, own_settings(settings, settings.left).camera)
    rig = rig_for(recording, selection, settings)
    points: list[int] = []
    refused: Counter[str] = Counter()
    total = selection.count(recording.left)
    for paired in tqdm(
        recording.pairs(selection, lambda: rig.offset),
        total=total,
        leave=False,
        unit=" pairs",
        disable=None,
    ):
        if not recording.sequence:
            rig.reset()
        try:
            truth = rig.measure(paired)
        except InputError as error:
            if str(error) not in refused:
                say(f"no points in {paired.left.name}: {error}")
            refused[str(error)] += 1
            continue
        if not points:
            check_space(
                folder, "The data set", total, BYTES_PER_PIXEL * truth.picture.size / 3, SMALLER
            )
        with uninterrupted():
            writer.write(paired.left.name, truth, rig.parameters)
        points.append(len(truth.range))
    if not points:
        cause = refused.most_common(1)[0][0] if refused else "the chosen stretch holds no frame"
        raise InputError(f"no pair gave any points: {cause}")
    return points, refused


def rig_for(recording: StereoRecording, selection: Selection, settings: Settings) -> StereoRig:
    """With the cameras' clocks lined up."""
    rig = StereoRig(settings)
    if recording.sequence and not settings.rig.synchronised:
        if recording.left.kind == "video" and not settings.rig.time_offset:
            rig = StereoRig(_lined_up(recording, selection, settings))
        _learn_offset(recording, selection, rig)
    return rig


def _lined_up(recording: StereoRecording, selection: Selection, settings: Settings) -> Settings:
    stretch = Selection(selection.start, selection.start + ALIGNING)
    offset = rough_offset(*(stamped(r, stretch, False) for r in (recording.left, recording.right)))
    if offset is None:
        return settings
    say(f"The right video starts {offset:+.2f} s after the left one")
    return settings.model_copy(
        update={"rig": settings.rig.model_copy(update={"time_offset": offset})}
    )


def _learn_offset(recording: StereoRecording, selection: Selection, rig: StereoRig) -> None:
    """Beforehand, so that the first pairs need not be refused for want of it."""
    rate = max(LEARNING_RATE, LEARNING_PAIRS / max(recording.left.seconds, 0.1))
    pairs = recording.pairs(replace(selection, rate=rate), lambda: rig.offset, warn=False)
    for paired in islice(pairs, LEARNING_PAIRS):
        with suppress(InputError):
            rig.measure(paired)
        if rig.offset_sigma < KNOWN_OFFSET:
            return
