"""The encoders: a stem and four stages, each of which halves the picture."""

import torch.nn.functional as F
from torch import Tensor, nn

from uw_omni_depth.model.layers import Conv, max_pool, wrap_longitude
from uw_omni_depth.model.spec import ResNet

# MobileNetV3-Large (Howard et al. 2019), stage by stage: each block's inner width, outputs and
# kernel, and the width of its gate.
MOBILE_STEM = 16
MOBILE_STAGES = (
    ((64, 24, 3, 0), (72, 24, 3, 0)),
    ((72, 40, 5, 24), (120, 40, 5, 32), (120, 40, 5, 32)),
    (
        *((240, 80, 3, 0), (200, 80, 3, 0), (184, 80, 3, 0), (184, 80, 3, 0)),
        *((480, 112, 3, 120), (672, 112, 3, 168)),
    ),
    ((672, 160, 5, 168), (960, 160, 5, 240), (960, 160, 5, 240)),
)
Encoder = tuple[nn.Module, list["Stage"], list[int]]  # with the widths that each gives


class Stage(nn.ModuleList):
    def forward(self, x: Tensor, wrap: bool) -> Tensor:
        for block in self:
            x = block(x, wrap)
        return x


class ResNetStem(Conv):
    def forward(self, x: Tensor, wrap: bool = False, wrapped: bool = False) -> Tensor:
        return super().forward(x, wrap, wrapped).relu_()


class ResidualBlock(nn.Module):
    """ResNet's basic or bottleneck block. With `pool`, it first halves its input."""

    def __init__(
        self, inputs: int, inner: int, outputs: int, stride: int, bottleneck: bool, pool: bool
    ) -> None:
        super().__init__()
        shapes = (
            [(inputs, inner, 1, 1), (inner, inner, 3, stride), (inner, outputs, 1, 1)]
            if bottleneck
            else [(inputs, inner, 3, stride), (inner, outputs, 3, 1)]
        )
        self.pool = pool
        self.convs = nn.ModuleList(Conv(*shape, norm=True) for shape in shapes)
        # Starting as the identity lets a deep stack train even with fixed statistics.
        nn.init.zeros_(self.convs[-1].get_parameter("norm.weight"))
        reshapes = stride != 1 or inputs != outputs
        self.shortcut = Conv(inputs, outputs, 1, stride, norm=True) if reshapes else nn.Identity()

    def forward(self, x: Tensor, wrap: bool) -> Tensor:
        *first, last = self.convs
        branch = x = max_pool(x, wrap) if self.pool else x
        for conv in first:
            branch = conv(branch, wrap).relu_()
        return (last(branch, wrap) + self.shortcut(x)).relu_()


class MobileStem(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = Conv(3, MOBILE_STEM, 3, 2, norm=True)
        self.spread = Conv(MOBILE_STEM, MOBILE_STEM, 3, norm=True, depthwise=True)
        self.project = Conv(MOBILE_STEM, MOBILE_STEM, 1, norm=True)

    def forward(self, x: Tensor, wrap: bool) -> Tensor:
        x = F.hardswish(self.first(x, wrap))
        return x + self.project(self.spread(x, wrap).relu_())


class InvertedResidual(nn.Module):
    def __init__(
        self, inputs: int, inner: int, outputs: int, kernel: int, gate: int, stride: int, deep: bool
    ) -> None:
        super().__init__()
        self.deep, self.activation = deep, F.hardswish if deep else F.relu_
        self.expand = Conv(inputs, inner, 1, norm=True)
        self.spread = Conv(inner, inner, kernel, stride, norm=True, depthwise=True)
        self.gate = None
        if gate:
            self.gate = nn.Sequential(
                nn.Linear(inner, gate), nn.ReLU(), nn.Linear(gate, inner), nn.Hardsigmoid()
            )
        self.project = Conv(inner, outputs, 1, norm=True)
        self.residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor, wrap: bool) -> Tensor:
        # While the map is large, expanding a few more columns costs less than copying it whole.
        early = wrap and not self.deep
        wide = self.expand(wrap_longitude(x, self.spread.reach) if early else x)
        branch = self.activation(self.spread(self.activation(wide), wrap, wrapped=early))
        if self.gate is not None:
            # The gradient of `mean` would come back in another memory layout, which is slow.
            overall = F.avg_pool2d(branch, [int(side) for side in branch.shape[2:]])
            branch = branch * self.gate(overall.flatten(1))[..., None, None]
        branch = self.project(branch)
        return branch + x if self.residual else branch


def resnet(size: ResNet) -> Encoder:
    widths, stages = [size.stem_width, *size.widths], []
    for index, (depth, inner) in enumerate(zip(size.depths, size.inner_widths, strict=True)):
        inputs, outputs, bottleneck = widths[index], widths[index + 1], size.block == "bottleneck"
        first = ResidualBlock(inputs, inner, outputs, 2 if index else 1, bottleneck, pool=not index)
        rest = (
            ResidualBlock(outputs, inner, outputs, 1, bottleneck, False) for _ in range(1, depth)
        )
        stages.append(Stage([first, *rest]))
    return ResNetStem(3, size.stem_width, 7, stride=2, norm=True), stages, widths


def mobilenet() -> Encoder:
    widths, stages = [MOBILE_STEM], []
    for index, blocks in enumerate(MOBILE_STAGES):
        stages.append(stage := Stage())
        inputs = widths[-1]
        for block in blocks:
            stage.append(InvertedResidual(inputs, *block, 1 if len(stage) else 2, index > 1))
            inputs = block[1]
        widths.append(inputs)
    return MobileStem(), stages, widths
