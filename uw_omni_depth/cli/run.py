"""`uw-omni-depth run`."""

import sys
from argparse import Namespace
from functools import cache
from pathlib import Path

from uw_omni_depth.cli.arguments import settings_from
from uw_omni_depth.cores import without_helper_threads
from uw_omni_depth.depth.estimator import DepthEstimator, unit_notice
from uw_omni_depth.errors import InputError
from uw_omni_depth.io.sources import Selection, is_picture, open_pictures, open_recording
from uw_omni_depth.offline.job import Job
from uw_omni_depth.offline.outputs import DEFAULT_OUTPUTS, REPORT
from uw_omni_depth.offline.results_folder import ResultsFolder
from uw_omni_depth.offline.stereo_recording import StereoRecording
from uw_omni_depth.runner import LANES
from uw_omni_depth.settings import Settings
from uw_omni_depth.stereo.sides import for_depth


def main(arguments: Namespace) -> None:
    settings = _settings(arguments)
    selection = Selection(arguments.start, arguments.end, arguments.rate)
    estimator = cache(lambda: DepthEstimator(for_depth(settings), LANES))  # once a dive needs it
    without_helper_threads()
    sources = list(dict.fromkeys(arguments.sources))
    # `run *.jpg` means one set of pictures, not a dive for each.
    dives = [sources] if all(map(is_picture, sources)) else [[source] for source in sources]
    if arguments.right and len(sources) > 1:
        raise InputError("--right goes with one source")
    failed = []
    for dive in dives:
        try:
            job = _job(dive, selection, arguments, settings)
            folder = ResultsFolder(arguments.output, request := job.request())
            if len(dives) > 1:
                folder = ResultsFolder.among_several(arguments.output, _stem(job), request)
            if folder.is_done():
                print(f"{job.name} is already done. See {folder.path / REPORT}")
                continue
            folder.check_free()
            report = job.run(estimator(), folder)
        except (InputError, OSError) as error:
            if len(dives) == 1:
                raise
            failed.append(str(dive[0]))
            print(f"error: {error}", file=sys.stderr)
        else:
            counts = f"frames written: {report.frames}, skipped: {report.frames_skipped}"
            print(f"{job.name} is done ({counts}). See {folder.path / REPORT}")
    print(unit_notice(settings.scale))
    if failed:
        raise InputError(f"{len(failed)} of {len(dives)} dives failed: {', '.join(failed)}")


def _settings(arguments: Namespace) -> Settings:
    if not arguments.right:
        return settings_from(arguments)
    settings = settings_from(arguments, defaults={"scale.source": "stereo"})
    if settings.scale.source != "stereo":
        raise InputError(f"--right needs scale.source stereo, not {settings.scale.source}")
    return settings


def _job(dive: list[Path], selection: Selection, arguments: Namespace, settings: Settings) -> Job:
    if len(dive) > 1:
        name, recording = f"{len(dive)} pictures", open_pictures(dive)
    else:
        recording = open_recording(dive[0], arguments.topic, pinhole=settings.camera.is_pinhole)
        # Either file of an .insv pair names the same dive.
        name = recording.files[0].name if recording.kind == "video" else dive[0].resolve().name
    pairs = None
    if right := arguments.right:
        in_bag = recording.kind == "bag" and not Path(right).exists()
        second = open_recording(dive[0], right) if in_bag else open_recording(Path(right))
        pairs = StereoRecording.of(recording, second, arguments.sequence)
        recording = pairs.left
    form = arguments.format or ("bag" if recording.kind == "bag" else "files")
    sequence = arguments.sequence or recording.kind != "pictures"
    return Job(
        name,
        recording,
        selection,
        form,
        _outputs(arguments, form, settings),
        sequence,
        settings,
        pairs,
    )


def _outputs(arguments: Namespace, form: str, settings: Settings) -> tuple[str, ...]:
    possible = {"scan": settings.scale.is_metric, "views": bool(settings.views.names)}
    chosen = arguments.outputs or (*DEFAULT_OUTPUTS[form], *filter(possible.get, possible))
    for name, need in (("scan", "metres: set scale.source"), ("views", "views.names")):
        if name in chosen and not possible[name]:
            raise InputError(f"the output `{name}` needs {need}")
    return tuple(dict.fromkeys((*chosen, *["corrected"] * arguments.color_correction)))


def _stem(job: Job) -> str:
    return Path(job.name).stem if job.name == job.recording.files[0].name else job.name
