"""The spherical FCRN: the one model definition that training and every engine share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_omni_depth.model.encoders import mobilenet, resnet
from uw_omni_depth.model.head import Head, detail
from uw_omni_depth.model.layers import Attention, Conv, UpProjection, shrunk
from uw_omni_depth.model.spec import GEOMETRY_CHANNELS, GEOMETRY_STRIDE, ModelSpec, ResNet

GEOMETRY_STAGE = 1  # the encoder stage whose output has the geometry channels' stride
TONE_CHANNELS = 6
FLATTEST = 0.04  # of a picture's deviation; keeps levelling from blowing up noise


class SphericalFcrn(nn.Module):
    """A residual encoder, attention across the whole view, and up-projections with U-Net skips."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        size = spec.architecture
        for name in ("mean", "std"):
            values = torch.tensor(getattr(spec.preprocessing, name)).view(1, 3, 1, 1)
            self.register_buffer(name, values, persistent=False)

        self.stem, stages, widths = (
            resnet(size.encoder) if isinstance(size.encoder, ResNet) else mobilenet()
        )
        self.stages, self.widths = nn.ModuleList(stages), widths
        self.geometry = Conv(GEOMETRY_CHANNELS + TONE_CHANNELS, widths[1 + GEOMETRY_STAGE], 1)
        self.attention = nn.ModuleList(Attention(widths[-1]) for _ in range(size.attention_blocks))
        self.context = Conv(widths[-1], widths[-1], 1)
        inputs = (widths[-1], *size.decoder_widths[:-1])
        self.decoder = nn.ModuleList(map(UpProjection, inputs, widths[-2::-1], size.decoder_widths))
        self.head = Head(size.decoder_widths[-1])
        for quiet in (self.geometry, self.context):
            quiet.conv.weight.data *= 0.1
        for layer in self.modules():
            if isinstance(layer, Conv) and layer.reach == layer.groups == 1:
                layer.distortion_aware = size.distortion_aware

    def forward(
        self, pictures: Tensor, geometry: Tensor, wrap: bool, guides: Tensor | None = None
    ) -> Tensor:
        """`Head`'s four maps (B, 4, h, w), at the size of `guides`.

        pictures: (B, 3, H, W), RGB from 0 to 1, with sides that are multiples of 32.
        geometry: (B or 1, 4, H/8, W/8), from `geometry_channels`.
        wrap: whether the pictures are panoramas.
        guides: the pictures at half, the same or twice the size. Edges follow them.
        """
        return self.decode(self.encode(pictures, geometry, wrap), pictures, geometry, wrap, guides)

    def encode(self, pictures: Tensor, geometry: Tensor, wrap: bool) -> list[Tensor]:
        """Features at 1/2, 1/4 and so on to 1/32 of the size, of `widths` channels."""
        mean, std = self._levels(pictures)
        skips = [x := self.stem((pictures - mean) / std, wrap)]
        for index, stage in enumerate(self.stages):
            x = stage(x, wrap)
            if index == GEOMETRY_STAGE:
                told = [geometry.expand(len(pictures), -1, -1, -1), _tones(pictures, wrap)]
                x = x + self.geometry(torch.cat(told, 1))
            skips.append(x)
        return skips

    def decode(
        self,
        features: list[Tensor],
        pictures: Tensor,
        geometry: Tensor,
        wrap: bool,
        guides: Tensor | None,
    ) -> Tensor:
        *skips, x = features
        for block in self.attention:
            x = block(x)
        # Haze says how far a thing is only beside the colour of the water as a whole.
        x = (x + self.context(x.mean((2, 3), keepdim=True))).relu_()
        for block in self.decoder:
            x = block(x, skips.pop(), wrap)
        guides = pictures if guides is None else guides
        return self.head(x, guides, self._levels(pictures)[1], geometry, wrap)

    def for_inference(self) -> "SphericalFcrn":
        """This network, changed in place so that it runs faster and can no longer be trained."""
        for layer in self.modules():
            if isinstance(layer, Conv):
                layer.fold_norm()
        return self.eval().requires_grad_(False)

    def _levels(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        if not self.spec.preprocessing.levelled:
            return self.mean, self.std
        sample = shrunk(pictures, 4)
        mean = sample.mean((2, 3), keepdim=True)
        return mean, (sample - mean).square().mean((2, 3), keepdim=True).sqrt() + FLATTEST


def _tones(pictures: Tensor, wrap: bool) -> Tensor:
    """Each block's log colour and log contrast: what water changes with range, and what an encoder
    made for naming things has learnt to ignore."""
    half = shrunk(pictures, 2)
    contrast = F.avg_pool2d(detail(half, 2, wrap).abs(), GEOMETRY_STRIDE // 2)
    colour = shrunk(pictures, GEOMETRY_STRIDE)
    return torch.cat([(colour * 3 + 0.03).log(), (contrast * 80 + 0.1).log()], 1)
