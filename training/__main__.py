"""`python -m training COMMAND`."""

import argparse
import logging
import os
from pathlib import Path

from training.recipe import SHIPPED, load_recipe
from uw_omni_depth.errors import InputError


def train(arguments: argparse.Namespace) -> None:
    recipe = load_recipe(arguments.recipe)
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from training.pipeline import make_weights
    from uw_omni_depth.model.device import choose_device

    device = choose_device(arguments.device)
    print(make_weights(recipe, arguments.photos, arguments.output, device, arguments.measured))


def dive(arguments: argparse.Namespace) -> None:
    from training.dive import write_dive

    write_dive(arguments.output, arguments.seed, arguments.frames, arguments.height)
    print(arguments.output)


def main() -> None:
    parser = argparse.ArgumentParser("python -m training")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("train", help="make a weights file; run it again to resume")
    command.add_argument("-o", "--output", type=Path, required=True, help="the run's folder")
    command.add_argument("--photos", type=Path, help="a folder of NAME.jpg and NAME.classes.png")
    command.add_argument(
        "--measured",
        type=Path,
        nargs="+",
        default=[],
        metavar="DATASET",
        help="frames with measured range",
    )
    command.add_argument(
        "--recipe", type=Path, default=SHIPPED, help="default: the shipped weights'"
    )
    command.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    command.set_defaults(run=train)

    command = commands.add_parser("dive", help="render a short 360° video, like the demo's")
    command.add_argument("-o", "--output", type=Path, required=True, help="an .mp4 file")
    command.add_argument("--seed", type=int, default=0)
    command.add_argument("--frames", type=int, default=40)
    command.add_argument("--height", type=int, default=512)
    command.set_defaults(run=dive)

    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("training").setLevel(logging.INFO)
    try:
        arguments.run(arguments)
    except InputError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
