"""The whole recipe at toy size, with tiny local stand-ins for the two downloaded models."""

import logging
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import Dinov2Config, Dinov2Model

from test.stereo.rigs import SIDE_BY_SIDE, START, expose
from training import trainer
from training.measured import load_measured
from training.photos import FISH, REEF, WATER
from training.pipeline import make_weights
from training.pretrained import start_from_resnet
from training.recipe import SHIPPED, Recipe, load_recipe
from uw_omni_depth.cli.main import main
from uw_omni_depth.depth.estimator import DepthEstimator
from uw_omni_depth.errors import InputError
from uw_omni_depth.model.fcrn import SphericalFcrn
from uw_omni_depth.model.layers import max_pool
from uw_omni_depth.model.spec import SIZES, ModelSpec, Preprocessing
from uw_omni_depth.settings import Settings

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def photos(tmp_path_factory, scene):
    folder = tmp_path_factory.mktemp("photos")
    for left in (200, 400):
        window = np.s_[150:440, left : left + 380]
        classes = np.where(np.isinf(scene.truth[window]), WATER, REEF).astype(np.uint8)
        classes[20:60, 20:70] = FISH
        Image.fromarray(scene.picture[window]).save(folder / f"{left}.jpg")
        Image.fromarray(classes).save(folder / f"{left}.classes.png")
    return folder


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    backbone = tmp_path_factory.mktemp("backbone")
    config = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, patch_size=14)
    Dinov2Model(config).save_pretrained(backbone)
    values = load_recipe(SHIPPED).model_dump()
    values |= {
        "pretrained": None,
        "preprocessing": {"panorama_height": 64, "pinhole_pixels": 64 * 96},
    }
    values["rendering"] |= {
        "scenes": 2,
        "validation_scenes": 1,
        "detail": 0.03,
        "panorama_size": (128, 64),
        "pinhole_size": (128, 96),
    }
    values["teaching"] = {"backbone": str(backbone), "renders": 16, "epochs": 4}
    values["learning"] |= {"steps": 30, "checkpoint_every": 15}
    return Recipe.model_validate(values)


def test_training_learns_and_a_killed_run_resumes_to_the_same_weights(
    recipe, photos, scene, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(trainer, "VALIDATION_PICTURES", 2)
    with caplog.at_level(logging.INFO, "training"):
        whole = make_weights(recipe, photos, tmp_path / "whole", CPU)
    early, late = (record.args[1].sum() for record in caplog.records if "loss" in record.msg)
    assert late < 0.95 * early
    assert DepthEstimator(Settings(weights=str(whole)))(scene.picture).range.shape == (64, 128)

    shutil.copytree(tmp_path / "whole/renders", tmp_path / "killed/renders")
    descend, steps = trainer.descend, []

    def die_once_at_step_18(*arguments):
        steps.append(arguments)
        if len(steps) == 18:
            raise KeyboardInterrupt
        return descend(*arguments)

    monkeypatch.setattr(trainer, "descend", die_once_at_step_18)
    with pytest.raises(KeyboardInterrupt):
        make_weights(recipe, photos, tmp_path / "killed", CPU)
    resumed = make_weights(recipe, photos, tmp_path / "killed", CPU)
    assert len(steps) == 18 + 15
    torch.testing.assert_close(load_file(resumed), load_file(whole), rtol=0, atol=0)
    with pytest.raises(InputError, match="another recipe"):
        make_weights(recipe.model_copy(update={"seed": 1}), photos, tmp_path / "killed", CPU)


def test_missing_photos_say_what_is_expected(recipe, tmp_path):
    with pytest.raises(InputError, match="--photos"):
        make_weights(recipe, None, tmp_path, CPU)
    with pytest.raises(InputError, match=r"NAME\.classes\.png"):
        make_weights(recipe, tmp_path, tmp_path, CPU)


def test_thinning_loses_nothing_where_channels_were_redundant():
    torch.manual_seed(0)
    resnet = {"conv1.weight": torch.randn(64, 3, 7, 7) / 12, "layer2.0.bn2.weight": torch.ones(1)}
    norms = ["bn1"]
    for block in ("layer1.0", "layer1.1"):
        resnet[f"{block}.conv1.weight"] = (torch.randn(32, 64, 3, 3) / 24).repeat_interleave(2, 0)
        resnet[f"{block}.conv2.weight"] = torch.randn(64, 64, 3, 3) / 24
        norms += [f"{block}.bn1", f"{block}.bn2"]
    for norm in norms:
        resnet |= {f"{norm}.{k}": v for k, v in torch.nn.BatchNorm2d(64).state_dict().items()}
    pictures = torch.rand(16, 3, 64, 64)

    def features(inner):
        size = SIZES["onboard"].model_copy(update={"inner_widths": (inner, 64, 160, 128)})
        network = SphericalFcrn(ModelSpec(architecture=size)).requires_grad_(False)
        assert len(start_from_resnet(network, resnet, pictures[4:])) == 2
        return network.stages[0](
            max_pool(network.stem((pictures[:4] - 0.45) / 0.225).relu(), False), False
        )

    whole, thin = features(64), features(32)
    assert (thin - whole).std() < 0.05 * whole.std()


def test_training_reads_what_sparse_wrote(recipe, scene, tmp_path, caplog):
    for side, at in (("l", START), ("r", START @ SIDE_BY_SIDE)):
        Image.fromarray(expose(scene, at).picture).save(tmp_path / f"{side}.png")
    paths = [str(tmp_path / name) for name in ("l.png", "r.png", "set")]
    assert main(["sparse", *paths[:2], "-o", paths[2], "-p", "rig.baseline:=0.3"]) == 0
    (example,) = load_measured(tmp_path / "set", Preprocessing())
    known = np.isfinite(example.log_range)
    assert known.sum() > 1000
    assert np.nanmedian(np.abs(example.log_range - np.log(scene.truth[::2, ::2]))) < 0.03
    np.testing.assert_array_equal(example.water == 0, known)

    values = recipe.model_dump() | {"teaching": None}
    values["learning"] |= {"steps": 1, "batches": [{"kind": "pinholes", "size": 1}]}
    with caplog.at_level(logging.INFO, "training"):
        make_weights(Recipe.model_validate(values), None, tmp_path / "run", CPU, [tmp_path / "set"])
    rendered, measured = next(record.args[1] for record in caplog.records if "loss" in record.msg)
    assert min(rendered, measured) > 0.1
