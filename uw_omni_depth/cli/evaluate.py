"""`uw-omni-depth evaluate`."""

import json
from argparse import Namespace
from dataclasses import asdict

from tqdm import tqdm

from uw_omni_depth.cli.arguments import settings_from
from uw_omni_depth.depth.estimator import DepthEstimator
from uw_omni_depth.errors import InputError
from uw_omni_depth.evaluation.comparison import mean_scores, score_frame
from uw_omni_depth.evaluation.dataset import read_dataset
from uw_omni_depth.evaluation.metrics import Score


def main(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    frames = read_dataset(arguments.dataset)
    estimator = DepthEstimator(settings)
    scores = {f: score_frame(f, estimator) for f in tqdm(frames, disable=None, leave=False)}
    if empty := [frame.name for frame in frames if not scores[frame]]:
        if len(empty) == len(frames):
            raise InputError(f"no frame of {arguments.dataset} has a measured solid pixel")
        print(f"Left out, for having no measured solid pixel: {', '.join(empty)}\n")
    scores = {frame: result for frame, result in scores.items() if result}

    overall = mean_scores(scores.values())
    _print_table(f"All frames ({len(scores)})", overall)
    sites = {}
    for site in sorted({frame.site for frame in scores} - {""}):
        at_site = [result for frame, result in scores.items() if frame.site == site]
        sites[site] = mean_scores(at_site)
        _print_table(f"{site} ({len(at_site)})", sites[site])
    if arguments.json:
        results = {
            "weights_sha256": estimator.weights.sha256,
            "engine": estimator.engine.description,
            "all": overall,
            "sites": sites,
            "frames": {frame.name: result for frame, result in scores.items()},
        }
        arguments.json.write_text(json.dumps(results, indent=2, default=asdict), "utf-8")


def _print_table(title: str, scores: dict[str, Score]) -> None:
    print(f"{title:<28}{'AbsRel':>8}{'delta1':>8}{'no range':>10}")
    for name, score in scores.items():
        print(f"  {name:<26}{score.abs_rel:>8.3f}{score.delta1:>8.3f}{score.no_range:>10.1%}")
    print()
