"""The network against Depth Anything V2 Small and the paper's ResNet-50, engine by engine.

    python -m benchmarks.network [--device cuda]

It first checks the tuned engine against plain torch. ONNX Runtime joins in if it is installed.
"""

import argparse
import io
import os
import warnings
from collections.abc import Callable
from copy import deepcopy
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

from benchmarks.inputs import panorama
from benchmarks.timing import milliseconds
from uw_omni_depth.geometry.projections import Equirectangular
from uw_omni_depth.model.device import choose_device
from uw_omni_depth.model.engine import open_engine
from uw_omni_depth.model.fcrn import SphericalFcrn
from uw_omni_depth.model.openvino_engine import compile_module
from uw_omni_depth.model.spec import SIZES, ModelSpec, geometry_channels
from uw_omni_depth.model.storage import load_network
from uw_omni_depth.model.torch_engine import TorchEngine, record_graph
from uw_omni_depth.model.weights import Weights

SIZE = (512, 256)
PEER_SIZE = (504, 252)  # the nearest that its 14-pixel patches allow, and a little smaller
AGREEMENT = 0.01
OURS, PEER = "on-board", "Depth Anything V2 Small"
Run = Callable[[], object]


class OnPanoramas(nn.Module):
    geometry: Tensor

    def __init__(self, network: SphericalFcrn) -> None:
        super().__init__()
        self.network = network.for_inference()
        self.register_buffer(
            "geometry", torch.tensor(geometry_channels(Equirectangular(), *SIZE))[None]
        )

    def forward(self, picture: Tensor) -> Tensor:
        return self.network(picture, self.geometry, True)


class DepthAnything(nn.Module):
    """V2 Small is the library's default configuration. Random weights take the same time."""

    def __init__(self) -> None:
        super().__init__()
        self.network = DepthAnythingForDepthEstimation(DepthAnythingConfig())

    def forward(self, picture: Tensor) -> Tensor:
        return self.network(picture).predicted_depth


def on_torch(module: nn.Module, picture: Tensor) -> Run:
    picture = picture.contiguous(memory_format=torch.channels_last)
    return lambda: module(picture)


def on_openvino(module: nn.Module, picture: Tensor) -> Run:
    request = compile_module(module, picture)
    return lambda: request.infer([picture.numpy()])


def on_onnx_runtime(module: nn.Module, picture: Tensor) -> Run:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module, (picture,), exported, input_names=["x"], dynamo=False)  # type: ignore[arg-type]
    session = import_module("onnxruntime").InferenceSession(exported.getvalue())
    return lambda: session.run(None, {"x": picture.numpy()})


def on_cuda(module: nn.Module, picture: Tensor) -> Run:
    replay = record_graph(on_torch(deepcopy(module).cuda().half(), picture.cuda().half()))

    def run() -> None:
        replay()
        torch.cuda.synchronize()

    return run


def check_agreement(weights: Weights, device: torch.device) -> None:
    engine = open_engine(weights, "cuda" if device.type == "cuda" else "cpu")
    plain = TorchEngine(load_network(weights), torch.device("cpu"), torch.float32)
    # A second picture shows whether a recorded graph reads its new input.
    for picture in (panorama(1920), np.roll(panorama(1920), 700, axis=1)):
        ours, theirs = (run(picture, Equirectangular(), SIZE)[0][0] for run in (engine, plain))
        solid = np.isfinite(ours) & np.isfinite(theirs)
        difference = float(np.abs(ours[solid] / theirs[solid] - 1).mean())
        disputed = float((np.isfinite(ours) != np.isfinite(theirs)).mean())
        print(f"{engine.description} against torch: range {difference:.3%}, masks {disputed:.3%}")
        if not max(difference, disputed) <= AGREEMENT:
            raise SystemExit(f"That is past {AGREEMENT:.0%}.")
    times = milliseconds({"engine": lambda: engine(picture, Equirectangular(), SIZE)}, 10)
    print(f"1920x960 in host memory to range in host memory: {times['engine']:.1f} ms\n")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--rounds", type=int, default=8)
    arguments = parser.parse_args()
    device, weights = choose_device(arguments.device), Weights.open()
    check_agreement(weights, device)

    paper = SphericalFcrn(ModelSpec(architecture=SIZES["resnet50"]))
    networks = {
        OURS: (OnPanoramas(load_network(weights)), SIZE),
        PEER: (DepthAnything(), PEER_SIZE),
        "ResNet-50 FCRN": (OnPanoramas(paper), SIZE),
    }
    engines = {"OpenVINO": on_openvino, "torch": on_torch}
    if find_spec("onnxruntime") and find_spec("onnx"):
        engines["ONNX Runtime"] = on_onnx_runtime
    if device.type == "cuda":
        engines = {"CUDA graph, float16": on_cuda}

    print(f"| Engine | {' | '.join(f'{name}, ms' for name in networks)} | Ahead of the peer |")
    for engine, prepare in engines.items():
        runs = {
            name: prepare(module.eval(), torch.rand(1, 3, height, width))
            for name, (module, (width, height)) in networks.items()
        }
        times = milliseconds(runs, arguments.rounds)
        cells = " | ".join(f"{value:.1f}" for value in times.values())
        print(f"| {engine} | {cells} | {times[PEER] / times[OURS]:.1f}x |")


if __name__ == "__main__":
    main()
