"""Dense convolutions in 8 bits, written in the form that OpenVINO runs as integers."""

from collections.abc import Mapping

import torch
from torch import Tensor

from uw_omni_depth.model.fcrn import SphericalFcrn
from uw_omni_depth.model.layers import Conv

LEVELS = 255
# Without VNNI, x86 adds two products in 16 bits. Kernels of 7 bits cannot overflow that.
LARGEST_WEIGHT = 63
MOST_INPUTS = 4608  # of one output; rounding takes their square in memory


class Int8Conv(Conv):
    """Each input channel becomes `x * gain + offset`, rounded to a level from 0 to 255."""

    gain: Tensor
    offset: Tensor
    kernel: Tensor
    step: Tensor  # of each output channel
    bias: Tensor

    def __init__(self, exact: Conv) -> None:
        outputs, inputs, side, _ = exact.conv.weight.shape
        super().__init__(inputs, outputs, side, exact.stride)
        del self.conv
        self.register_buffer("kernel", torch.zeros_like(exact.conv.weight, dtype=torch.int8))
        for name in ("gain", "offset"):
            self.register_buffer(name, torch.zeros(1, inputs, 1, 1))
        self.register_buffer("step", torch.zeros(outputs, 1, 1, 1))
        self.register_buffer("bias", torch.zeros(outputs))

    def forward(self, x: Tensor, wrap: bool = False, wrapped: bool = False) -> Tensor:
        levels = torch.fake_quantize_per_tensor_affine(x * self.gain + self.offset, 1, 0, 0, LEVELS)
        return super().forward(levels, wrap, wrapped)

    def folded(self) -> tuple[Tensor, Tensor]:
        return self.kernel.float() * self.step, self.bias


def roundable(network: SphericalFcrn) -> dict[str, Conv]:
    """Depthwise kernels would gain no speed, and the stem would lose the most accuracy."""
    return {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, Conv) and layer.groups == 1 and not layer.distortion_aware
        if name.startswith(("stages", "decoder", "head"))
        and layer.conv.weight[0].numel() <= MOST_INPUTS
    }


def with_layers(network: SphericalFcrn, layers: Mapping[str, Int8Conv]) -> SphericalFcrn:
    """`network`, changed in place. It can no longer be trained or saved."""
    for name, layer in layers.items():
        parent, _, child = name.rpartition(".")
        network.get_submodule(parent).add_module(child, layer)
    return network
