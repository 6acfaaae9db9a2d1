"""The CUDA engine. On the CPU in float32 it is also the reference for the other engines."""

from collections.abc import Callable
from functools import lru_cache
from threading import Lock
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.geometry.projections import Projection
from uw_omni_depth.geometry.resizing import halvings
from uw_omni_depth.model.fcrn import SphericalFcrn
from uw_omni_depth.model.inference import RangeModel
from uw_omni_depth.model.spec import geometry_channels

WARM_UP_RUNS = 3  # in which cuDNN picks its kernels, as it may not during a capture
Outputs = tuple[Tensor, Tensor]
T = TypeVar("T")


class TorchEngine:
    """Takes the full-size picture to the device, and resizes, infers and masks it there."""

    def __init__(self, network: SphericalFcrn, device: torch.device, dtype: torch.dtype) -> None:
        self.description = f"{device.type} (torch, {str(dtype).removeprefix('torch.')})"
        self._network = network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self._dtype = device, dtype
        self._in_use, self._prepared = Lock(), lru_cache(maxsize=4)(self._prepare)

    @torch.no_grad()
    def __call__(
        self, picture: Picture, projection: Projection, size: tuple[int, int], scale: int = 1
    ) -> tuple[Floats, Picture]:
        with self._in_use:
            staging, run = self._prepared(picture.shape, projection, size, scale)
            np.copyto(staging.numpy(), picture)
            maps, colour = run()
            return maps.cpu().numpy(), colour.cpu().numpy()

    def _prepare(
        self, shape: tuple[int, ...], projection: Projection, size: tuple[int, int], scale: int
    ) -> tuple[Tensor, Callable[[], Outputs]]:
        on_gpu = self._device.type == "cuda"
        staging = torch.zeros(shape, dtype=torch.uint8, pin_memory=on_gpu)
        picture = torch.zeros_like(staging, device=self._device)
        geometry = torch.tensor(
            geometry_channels(projection, size[0] // scale, size[1] // scale)[None]
        )
        geometry = geometry.to(self._device, self._dtype)
        model = RangeModel(self._network, projection.wraps)

        def compute() -> Outputs:
            colour = _resize(picture, size)
            return model(colour, geometry), colour

        replay = record_graph(compute) if on_gpu else compute

        def run() -> Outputs:
            picture.copy_(staging, non_blocking=True)
            return replay()

        return staging, run


def record_graph(compute: Callable[[], T]) -> Callable[[], T]:
    """`compute` as one CUDA graph launch. Each call overwrites the tensors of the one before."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    graph = torch.cuda.CUDAGraph()
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_RUNS):
                compute()
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph):
            outputs = compute()

    # The graph reads the tensors that `compute` holds by address, so it must outlive this call.
    def replay(_keep_alive: object = compute) -> T:
        graph.replay()
        return outputs

    return replay


def _resize(picture: Tensor, size: tuple[int, int]) -> Tensor:
    """What `geometry.resizing.resize` does, on the device."""
    factor = 1 << halvings((picture.shape[1], picture.shape[0]), size)
    planes = picture.permute(2, 0, 1).unsqueeze(0).float()
    planes = F.interpolate(planes, (size[1] * factor, size[0] * factor), mode="bilinear")
    return F.avg_pool2d(planes, factor)[0].permute(1, 2, 0).round().byte().contiguous()
