"""From a recipe to a weights file: render, label the photos, train."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from training.batches import BatchSource
from training.descent import one_thread_per_job
from training.examples import Example
from training.measured import load_measured
from training.photos import Photo, cutouts, load_photos, texture_patches
from training.recipe import BatchPlan, Recipe
from training.render_set import render_scenes
from training.seeds import Stream, generator
from training.teacher import label_photos
from training.trainer import Trainer
from uw_omni_depth.errors import InputError
from uw_omni_depth.model.storage import save_network

log = logging.getLogger(__name__)


def make_weights(
    recipe: Recipe,
    photo_folder: Path | None,
    folder: Path,
    device: torch.device,
    measured_folders: Sequence[Path] = (),
) -> Path:
    """Run `recipe` in `folder`, or carry on from wherever an earlier run there stopped."""
    if recipe.teaching and photo_folder is None:
        raise InputError("this recipe labels photos: give --photos, or set `teaching: null`")
    photos = load_photos(photo_folder) if photo_folder else []
    measured = [e for path in measured_folders for e in load_measured(path, recipe.preprocessing)]
    recipe = _with_measured_batch(recipe, bool(measured))
    _claim(folder, recipe, photos, measured)
    patches = texture_patches(photos, generator(recipe.seed, Stream.PATCHES))
    renders, held_out = render_scenes(recipe, patches, folder / "renders")
    source = BatchSource(renders, cutouts(photos), [], recipe.preprocessing, device, measured)
    weights = folder / "weights.safetensors"

    with one_thread_per_job() as pool:
        if recipe.teaching:
            cache = folder / "photo_labels.safetensors"
            labelled = label_photos(photos, source, recipe.teaching, recipe.seed, pool, cache)
            source = replace(source, photos=labelled)
        trainer = Trainer(recipe, source, pool, folder / "checkpoint.pt")
        validation = replace(source, renders=held_out, cutouts=[])
        while trainer.step < recipe.learning.steps:
            trainer.run(min(trainer.step + recipe.learning.checkpoint_every, recipe.learning.steps))
            for plan in (BatchPlan(kind="panoramas", size=1), BatchPlan(kind="pinholes", size=3)):
                log.info(
                    "AbsRel on held-out %s: %.3f", plan.kind, trainer.validate(validation, plan)
                )
        save_network(trainer.network, weights)
    return weights


def _with_measured_batch(recipe: Recipe, have_frames: bool) -> Recipe:
    batches = recipe.learning.batches
    if any(plan.kind == "measured" for plan in batches) == have_frames:
        return recipe
    if not have_frames:
        raise InputError("this recipe has a batch of measured frames: give --measured")
    learning = recipe.learning.model_copy(
        update={"batches": (*batches, BatchPlan(kind="measured", size=1))}
    )
    return recipe.model_copy(update={"learning": learning})


def _claim(folder: Path, recipe: Recipe, photos: list[Photo], measured: list[Example]) -> None:
    """Refuse to mix this run with the leftovers of a different one."""
    digest = hashlib.sha256()
    for photo in photos:
        digest.update(photo.picture.tobytes() + photo.classes.tobytes())
    for example in measured:
        digest.update(example.picture.tobytes() + example.log_range.tobytes())
    run = {"recipe": recipe.model_dump(mode="json"), "photos": digest.hexdigest()}
    record = folder / "run.json"
    if record.exists() and json.loads(record.read_bytes()) != run:
        raise InputError(
            f"{folder} holds a run with another recipe or other photos: choose a new folder"
        )
    folder.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(run, indent=2))
