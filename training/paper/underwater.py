"""The underwater domain: pictures from folders, videos and bags. They need no range or lens."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tqdm import tqdm

from training.paper.pairs import fitting_size
from uw_omni_depth.arrays import Picture
from uw_omni_depth.commissioning.footage import sample_entries
from uw_omni_depth.depth.camera import CameraTracker
from uw_omni_depth.depth.mounting import upright
from uw_omni_depth.depth.stitching import source_size
from uw_omni_depth.depth.views import view_of
from uw_omni_depth.errors import CutOff, InputError
from uw_omni_depth.geometry.projections import Equirectangular, Pinhole, same_shape
from uw_omni_depth.geometry.resizing import resize
from uw_omni_depth.io.frame import Frame, Recording
from uw_omni_depth.io.sources import Selection
from uw_omni_depth.model.spec import Preprocessing
from uw_omni_depth.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """One picture of a domain."""

    picture: Picture
    wraps: bool


def sample_underwater(
    recordings: Sequence[Recording], most: int, settings: Settings, fed: Preprocessing
) -> list[Sample]:
    each = max(most // max(len(recordings), 1), 1)
    return [sample for dive in recordings for sample in _samples(dive, each, settings, fed)]


def _samples(
    dive: Recording, count: int, settings: Settings, fed: Preprocessing
) -> Iterator[Sample]:
    tracker, problems, found = CameraTracker(settings.camera), [], 0
    entries = sample_entries(dive, Selection(), count)
    with suppress(CutOff):
        for entry in tqdm(entries, "underwater", min(count, dive.frames), leave=False):
            try:
                if isinstance(entry.frame, InputError):
                    raise entry.frame
                yield _sample(entry.frame, tracker, settings, fed)
                found += 1
            except InputError as error:
                problems.append(f"{entry.name}: {error}")
    if not found:
        raise InputError(f"no frame of {dive.files[0]} could be used. {''.join(problems[:1])}")
    if problems:
        log.warning("left out %d underwater frames, such as %s", len(problems), problems[0])


def _sample(frame: Frame, tracker: CameraTracker, settings: Settings, fed: Preprocessing) -> Sample:
    camera, size = settings.camera, fed.input_size(Equirectangular(), 2)
    picture = frame.content.decode(source_size(size))
    is_round = camera.vfov_deg or same_shape(picture.shape[1] / len(picture), 2)
    if wraps := bool(is_round and not camera.is_pinhole):
        picture = view_of(
            picture, tracker.identify(picture, None, frame.hint), settings, size
        ).picture
    picture, _ = upright(picture, Equirectangular() if wraps else Pinhole(1, 1), camera)
    return Sample(resize(picture, fitting_size(picture, wraps, fed)), wraps)
