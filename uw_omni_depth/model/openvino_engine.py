"""The CPU engine: the torch model, traced and compiled by OpenVINO."""

import sys
import warnings
from functools import lru_cache
from typing import Any

import torch

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.geometry.projections import Projection
from uw_omni_depth.geometry.resizing import resize
from uw_omni_depth.model.fcrn import SphericalFcrn
from uw_omni_depth.model.inference import RangeModel
from uw_omni_depth.model.spec import geometry_channels

# Importing OpenVINO reports to Google Analytics, unless its telemetry package fails to import.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

OPTIONS = {
    "PERFORMANCE_HINT": "LATENCY",
    # Left alone, ARM would run in float16 and recent x86 in bfloat16, with other results.
    "INFERENCE_PRECISION_HINT": "f32",
    "ENABLE_CPU_PINNING": False,  # the vehicle's other programs need the cores too
}


def compile_module(module: torch.nn.Module, *examples: torch.Tensor) -> Any:
    """An OpenVINO request that computes `module` on inputs shaped like `examples`."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer's, about shapes that are meant to be fixed
        traced = torch.jit.trace(module.eval(), examples, check_trace=False)
        shapes = [tuple(example.shape) for example in examples]
        model = openvino.convert_model(traced, example_input=examples, input=shapes)
    return openvino.Core().compile_model(model, "CPU", OPTIONS).create_infer_request()


class OpenVinoEngine:
    description = "cpu (OpenVINO, float32)"

    def __init__(self, network: SphericalFcrn) -> None:
        self._network = network
        self._compiled = lru_cache(maxsize=6)(self._compile)

    def __call__(
        self, picture: Picture, projection: Projection, size: tuple[int, int], scale: int = 1
    ) -> tuple[Floats, Picture]:
        colour = resize(picture, size)
        geometry = geometry_channels(projection, size[0] // scale, size[1] // scale)[None]
        request = self._compiled(projection.wraps, colour.shape, geometry.shape)
        return request.infer([colour, geometry])[0], colour

    def _compile(self, wrap: bool, picture: tuple[int, ...], geometry: tuple[int, ...]) -> Any:
        examples = torch.zeros(picture, dtype=torch.uint8), torch.zeros(geometry)
        return compile_module(RangeModel(self._network, wrap), *examples)
