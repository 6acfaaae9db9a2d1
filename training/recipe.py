"""Every setting of a training run, typed."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from uw_omni_depth.io.yaml_files import read_yaml
from uw_omni_depth.model.spec import Preprocessing
from uw_omni_depth.records import Record, validated

SHIPPED = Path(__file__).parent / "recipes" / "onboard.yaml"


class Rendering(Record):
    scenes: PositiveInt
    validation_scenes: PositiveInt
    detail: PositiveFloat
    panoramas_per_scene: PositiveInt
    pinholes_per_scene: PositiveInt
    panorama_size: tuple[PositiveInt, PositiveInt]
    pinhole_size: tuple[PositiveInt, PositiveInt]


class Teaching(Record):
    backbone: str
    renders: PositiveInt
    epochs: PositiveInt


class BatchPlan(Record):
    """One of the batches that make a step. They run side by side, each on a core."""

    kind: Literal["panoramas", "pinholes", "photos", "measured"]
    size: PositiveInt
    weight: PositiveFloat = 1.0


class Learning(Record):
    steps: PositiveInt
    batches: Annotated[tuple[BatchPlan, ...], Field(min_length=1)]
    learning_rate: PositiveFloat
    pretrained_rate_share: NonNegativeFloat
    frozen_stages: Annotated[int, Field(ge=0, le=4)]
    weight_decay: NonNegativeFloat
    checkpoint_every: PositiveInt


class Recipe(Record):
    seed: NonNegativeInt
    size: Literal["onboard", "resnet50"]
    pretrained: str | None
    preprocessing: Preprocessing = Preprocessing()
    rendering: Rendering
    teaching: Teaching | None
    learning: Learning

    @model_validator(mode="after")
    def _photos_need_a_teacher(self) -> "Recipe":
        if self.teaching is None and any(plan.kind == "photos" for plan in self.learning.batches):
            raise ValueError("a batch of photos needs `teaching` to label them")
        return self


def load_recipe(path: Path) -> Recipe:
    return validated(Recipe, read_yaml(path), f"recipe {path}")
