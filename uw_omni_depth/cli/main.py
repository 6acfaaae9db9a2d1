"""`uw-omni-depth`. Commands are imported only when chosen, so that `--help` is instant."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from uw_omni_depth import __version__
from uw_omni_depth.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        import_module(f"uw_omni_depth.cli.{arguments.command}").main(arguments)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parameters = argparse.ArgumentParser(add_help=False)
    parameters.add_argument(
        "-p",
        "--param",
        action="append",
        default=[],
        metavar="NAME:=VALUE",
        help="one of omni_depth_node's parameters, such as camera.hfov_deg:=60",
    )
    parameters.add_argument(
        "--params-file",
        action="append",
        default=[],
        type=Path,
        metavar="YAML",
        help="a ROS 2 parameter file; -p overrides it",
    )
    parser = argparse.ArgumentParser(
        "uw-omni-depth", description="Depth from underwater 360° pictures, with no ROS needed."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    run = commands.add_parser("run", parents=[parameters], help="depth for every frame of a source")
    run.add_argument("source", type=Path, help="a picture, a folder, a video or a bag")
    run.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    run.add_argument(
        "--format", choices=("files", "bag"), help="default: bag for a bag, else files"
    )
    run.add_argument("--topic", default="", help="the bag's image topic, if it has several")

    evaluate = commands.add_parser(
        "evaluate", parents=[parameters], help="score the network against measured range"
    )
    evaluate.add_argument("dataset", type=Path, help="a folder of NAME.jpg and NAME.range.png")
    evaluate.add_argument(
        "--json", type=Path, metavar="FILE", help="also write every frame's scores"
    )
    return parser
