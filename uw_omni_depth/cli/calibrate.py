"""`uw-omni-depth calibrate`."""

from argparse import Namespace

from uw_omni_depth.cli.arguments import refuse_existing, settings_from
from uw_omni_depth.commissioning.footage import sample_pictures
from uw_omni_depth.commissioning.lens_fit import fit_lenses
from uw_omni_depth.depth.camera import CameraTracker, DualFisheye
from uw_omni_depth.errors import InputError
from uw_omni_depth.geometry.resizing import resize
from uw_omni_depth.io.sources import Selection, open_recording
from uw_omni_depth.io.yaml_files import params_text

FRAMES = 24
SIZE = 1920, 960


def main(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    refuse_existing(arguments.output)
    recording = open_recording(arguments.source, arguments.topic, fisheye=True)
    stretch, tracker = (
        Selection(arguments.start, arguments.end),
        CameraTracker(settings.camera, SIZE),
    )
    samples = sample_pictures(recording, stretch, FRAMES, tracker)
    pictures = [resize(picture, SIZE) for picture, layout in samples if layout == DualFisheye()]
    if not pictures:
        raise InputError(
            f"{arguments.source} shows no two lens circles, so there is nothing to fit"
        )
    fit = fit_lenses(pictures, settings.fisheye, settings.camera)

    # The launch file takes one parameter file, so this one keeps whatever else was given.
    parameters = settings.model_dump(exclude_defaults=True) | {"fisheye": fit.fisheye.model_dump()}
    summary = (
        f"Residual {fit.residual_deg:.2f} deg, from {fit.start_residual_deg:.2f}: the median over "
        f"{fit.matches} spots. Frames: {len(pictures)}."
    )
    text = f"# {summary}\n{params_text(parameters)}"
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text(text, "utf-8")
    print(f"{text}\nWrote {arguments.output}. Pass it as params_file:= or --params-file.")
    if not fit.saw_daylight:
        print("No daylight showed which way is up, so fisheye.front_turn_deg is as it was given.")
    print(
        f"Footage cannot show which lens is the front, and the {fit.fisheye.front} one was taken. "
        "If a preview's middle looks astern, run again with -p fisheye.front:= the other side."
    )
