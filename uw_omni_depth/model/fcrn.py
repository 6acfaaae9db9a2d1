"""The spherical FCRN: the one model definition that training and every engine share."""

import torch
from torch import Tensor, nn

from uw_omni_depth.model.layers import Conv, ResidualBlock, UpProjection, max_pool, upsample
from uw_omni_depth.model.spec import GEOMETRY_CHANNELS, Architecture, ModelSpec

GEOMETRY_STAGE = 1  # the encoder stage whose output has the geometry channels' stride


class SphericalFcrn(nn.Module):
    """A ResNet encoder and an up-projection decoder with U-Net skips."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        size = spec.architecture
        for name in ("mean", "std"):
            values = torch.tensor(getattr(spec.preprocessing, name)).view(1, 3, 1, 1)
            self.register_buffer(name, values, persistent=False)

        widths = (size.stem_width, *size.encoder_widths)
        self.stem = Conv(3, size.stem_width, 7, stride=2, norm=True)
        self.stages = nn.ModuleList(Stage(size, index, widths[index]) for index in range(4))
        self.geometry = Conv(GEOMETRY_CHANNELS, size.encoder_widths[GEOMETRY_STAGE], 1)
        self.context = Conv(widths[-1], widths[-1], 1)
        inputs = (widths[-1], *size.decoder_widths[:-1])
        self.decoder = nn.ModuleList(map(UpProjection, inputs, widths[-2::-1], size.decoder_widths))
        self.head = Conv(size.decoder_widths[-1], 2, 3)
        for quiet in (self.head, self.geometry, self.context):
            quiet.conv.weight.data *= 0.1

    def forward(self, pictures: Tensor, geometry: Tensor, wrap: bool) -> Tensor:
        """Log range, up to an offset, and the logit of open water, as (B, 2, H, W).

        pictures: (B, 3, H, W), RGB from 0 to 1, with sides that are multiples of 32.
        geometry: (B or 1, 4, H/8, W/8), from `geometry_channels`.
        wrap: whether the pictures are panoramas.
        """
        skips = [self.stem((pictures - self.mean) / self.std, wrap).relu_()]
        x = max_pool(skips[0], wrap)
        for index, stage in enumerate(self.stages):
            x = stage(x, wrap)
            if index == GEOMETRY_STAGE:
                x = x + self.geometry(geometry)
            skips.append(x)
        # Haze says how far a thing is only beside the colour of the water as a whole.
        x = (x + self.context(skips.pop().mean((2, 3), keepdim=True))).relu_()
        for block in self.decoder:
            x = block(x, skips.pop(), wrap)
        return upsample(self.head(x, wrap), wrap)

    def for_inference(self) -> "SphericalFcrn":
        """This network, changed in place so that it runs faster and can no longer be trained."""
        for layer in self.modules():
            if isinstance(layer, Conv):
                layer.fold_norm()
        return self.eval().requires_grad_(False)


class Stage(nn.ModuleList):
    """The residual blocks of one resolution."""

    def __init__(self, size: Architecture, index: int, inputs: int) -> None:
        inner, outputs = size.inner_widths[index], size.encoder_widths[index]
        bottleneck = size.block == "bottleneck"
        super().__init__([ResidualBlock(inputs, inner, outputs, 2 if index else 1, bottleneck)])
        for _ in range(size.encoder_depths[index] - 1):
            self.append(ResidualBlock(outputs, inner, outputs, 1, bottleneck))

    def forward(self, x: Tensor, wrap: bool) -> Tensor:
        for block in self:
            x = block(x, wrap)
        return x
