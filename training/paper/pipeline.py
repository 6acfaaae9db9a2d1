"""From in-air pairs and underwater pictures to every row's weights, and the table."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from training.descent import one_thread_per_job
from training.examples import Example
from training.paper.cyclegan import Generator
from training.paper.in_air import InAir, Item, find_in_air, measured_pair
from training.paper.lessons import Lessons
from training.paper.pairs import Pair, stored
from training.paper.recipe import PaperRecipe, WaterKind
from training.paper.regression import steps_of, train_row
from training.paper.survival import survival
from training.paper.table import Table
from training.paper.translation import train_generator
from training.paper.underwater import Sample
from training.paper.waters import physical
from training.processes import is_leader, leader_first
from training.render_set import RenderSet, render_scenes
from training.run_folder import claim, digest
from training.seeds import Stream, generator
from uw_omni_depth.errors import InputError
from uw_omni_depth.evaluation.dataset import MeasuredFrame
from uw_omni_depth.model.storage import load_network, save_network
from uw_omni_depth.model.weights import Weights

TESTS: dict[WaterKind, str] = {"cyclegan": "by the CycleGAN", "physical": "by the physical model"}
REVIEWED = 24  # held-out pairs at each checkpoint


@dataclass(frozen=True)
class Inputs:
    in_air: InAir | None  # or else the recipe's renders
    underwater: Sequence[Sample]  # or else physical water stands in
    scored: dict[str, list[MeasuredFrame]]


def reproduce(
    recipe: PaperRecipe, inputs: Inputs, rows: Sequence[str], folder: Path, device: torch.device
) -> None:
    """Train `rows` in `folder`, or carry on from wherever an earlier run there stopped."""
    claim(
        folder,
        seed=recipe.seed,
        preprocessing=recipe.preprocessing,
        data=recipe.data,
        in_air=inputs.in_air and inputs.in_air.digest(),
        underwater=digest(sample.picture for sample in inputs.underwater),
    )
    with one_thread_per_job() as pool:
        with leader_first():
            in_air = (inputs.in_air or _rendered(recipe, folder)).thinned(recipe.data.most_pairs)
            pairs = _prepared(recipe, in_air, folder / "pairs", pool)
        to_water = _stage_one(recipe, *pairs, inputs.underwater, folder / "cyclegan", device, pool)
        with leader_first():
            training, held_out = (
                Lessons(
                    recipe, found, _translated(found, to_water, folder / "cyclegan" / name, pool)
                )
                for name, found in zip(("training", "held_out"), pairs, strict=True)
            )
        kind = next(iter(recipe.fcrn.batch))
        tests = {water: _tests(held_out, kind, water) for water in TESTS}
        sets = {
            f"Held-out {kind}, put under water {TESTS[water]}": [
                partial(_as_pair, e) for e in found
            ]
            for water, found in tests.items()
        } | {
            title: [partial(measured_pair, f) for f in frames]
            for title, frames in inputs.scored.items()
        }
        preamble = _preamble(in_air, inputs, training, held_out, kind)
        table = Table(preamble, sets, recipe.preprocessing, recipe.result, pool)
        reviewed = {
            str(water): found[:: -(-len(found) // REVIEWED)] for water, found in tests.items()
        }

        for name, row in recipe.rows.items():
            weights = folder / "rows" / name / "weights.safetensors"
            if name not in rows and not weights.exists():
                continue
            start = recipe.model_dump(include={"size", "pretrained"})
            claim(weights.parent, row=row, start=start, fcrn=recipe.fcrn, cyclegan=recipe.cyclegan)
            trained = (
                None
                if weights.exists()
                else train_row(row, training, reviewed, weights.parent, device, pool)
            )
            if is_leader():
                if trained:
                    save_network(trained, weights)
                table.add(name, (network := load_network(Weights.open(weights))).to(device))
                table.write(folder / "table1.md")
                if name == recipe.result:
                    save_network(network, folder / "weights.safetensors")


def _rendered(recipe: PaperRecipe, folder: Path) -> InAir:
    assert recipe.data.rendering
    render_scenes(recipe.data.rendering, recipe.seed, [], folder / "renders")
    return find_in_air(folder / "renders", recipe.data.rendering.validation_scenes)


def _prepared(
    recipe: PaperRecipe, in_air: InAir, folder: Path, pool: Executor
) -> tuple[RenderSet, RenderSet]:
    def fitted(item: Item) -> Pair:
        return item.read().fitted(recipe.preprocessing)

    training, held_out = (
        stored([partial(fitted, item) for item in items], folder / name, pool)
        for name, items in (("training", in_air.training), ("held_out", in_air.held_out))
    )
    kinds = list(recipe.fcrn.batch)
    for pairs, needed, use in ((training, kinds, "train"), (held_out, kinds[:1], "score")):
        if lacking := [kind for kind in needed if not getattr(pairs, kind)]:
            raise InputError(
                f"the recipe's `fcrn` takes {lacking[0]}, and the in-air data has none to {use} on"
            )
    return _only(training, kinds), _only(held_out, kinds[:1])


def _only(pairs: RenderSet, kinds: list[str]) -> RenderSet:
    return RenderSet(*(paths if kind in kinds else [] for kind, paths in vars(pairs).items()))


def _stage_one(
    recipe: PaperRecipe,
    training: RenderSet,
    held_out: RenderSet,
    underwater: Sequence[Sample],
    folder: Path,
    device: torch.device,
    pool: Executor,
) -> Generator:
    claim(folder, cyclegan=recipe.cyclegan, kinds=list(recipe.fcrn.batch))
    if not (path := folder / "generator.safetensors").exists():
        rng = generator(recipe.seed, Stream.TRANSLATION)
        stand_ins = map(Pair.load, training.paths[: recipe.data.underwater_frames])
        domain = underwater or [
            Sample(physical(p, rng).picture, p.projection.wraps) for p in stand_ins
        ]
        trained = train_generator(
            recipe, training.paths, domain, held_out.paths, folder, device, pool
        )
        with leader_first():
            if is_leader():
                trained.save(path)
    return Generator.load(path).to(device)


def _translated(pairs: RenderSet, to_water: Generator, folder: Path, pool: Executor) -> RenderSet:
    def translated(path: Path) -> Pair:
        return to_water.submerged(Pair.load(path))

    return stored([partial(translated, path) for path in pairs.paths], folder, pool)


def _tests(held_out: Lessons, kind: str, water: WaterKind) -> list[Example]:
    fed = held_out.recipe.preprocessing
    examples = (
        held_out.example(kind, number, water, generator(0, Stream.VALIDATION, number))
        for number in range(held_out.count(kind))
    )
    return [
        e.resized(fed.input_size(e.projection, e.water.shape[1] / len(e.water))) for e in examples
    ]


def _as_pair(example: Example) -> Pair:
    return Pair(example.picture, example.projection, np.exp(example.log_range))


def _preamble(
    in_air: InAir, inputs: Inputs, training: Lessons, held_out: Lessons, kind: str
) -> list[str]:
    before, after = (
        list(map(Pair.load, pairs.paths)) for pairs in (held_out.in_air, held_out.translated)
    )
    underwater = (
        f"{len(inputs.underwater)} pictures" if inputs.underwater else "physical water stood in"
    )
    return [
        f"In air: {in_air.title}; {len(training.in_air.paths)} trained on. "
        f"Under water: {underwater}. Each row took {steps_of(training)} steps.",
        f"Translating the held-out {kind}: {survival(before, [pair.picture for pair in after])}.",
    ]
