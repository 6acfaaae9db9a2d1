"""The network's building blocks. With `wrap`, the left and right edges are neighbours."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def wrap_longitude(x: Tensor, columns: int) -> Tensor:
    """`x` with `columns` from the far side added at each side."""
    return torch.cat([x[..., -columns:], x, x[..., :columns]], dim=3)


def upsample(x: Tensor, wrap: bool) -> Tensor:
    """`x` at twice the size, bilinear."""
    if wrap:
        return upsample(wrap_longitude(x, 1), wrap=False)[..., 2:-2]
    return F.interpolate(x, scale_factor=2.0, mode="bilinear", align_corners=False)


def max_pool(x: Tensor, wrap: bool) -> Tensor:
    return F.max_pool2d(wrap_longitude(x, 1) if wrap else x, 3, 2, (1, 0 if wrap else 1))


class Conv(nn.Module):
    """A convolution that keeps the size (over `stride`), with batch normalisation if `norm`."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, norm: bool = False
    ) -> None:
        super().__init__()
        self.reach, self.stride = kernel // 2, stride
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, bias=not norm)
        self.norm = nn.BatchNorm2d(outputs) if norm else None
        nn.init.kaiming_normal_(self.conv.weight, nonlinearity="linear")

    def forward(self, x: Tensor, wrap: bool = False) -> Tensor:
        padding = (self.reach, 0 if wrap else self.reach)
        if wrap and self.reach:
            x = wrap_longitude(x, self.reach)
        if self.norm is not None and self.norm.training:
            return self.norm(F.conv2d(x, self.conv.weight, None, self.stride, padding))
        return F.conv2d(x, *self.folded(), self.stride, padding)

    def fold_norm(self) -> None:
        """Move the normalisation into the kernel for good. For inference only."""
        if self.norm is not None:
            self.conv.weight, self.conv.bias = (nn.Parameter(t) for t in self.folded())
            self.norm = None

    def folded(self) -> tuple[Tensor, Tensor]:
        """The kernel and bias with fixed statistics applied; cheaper than scaling the output."""
        norm = self.norm
        if norm is None:
            assert self.conv.bias is not None
            return self.conv.weight, self.conv.bias
        assert norm.running_var is not None and norm.running_mean is not None
        gain = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        return self.conv.weight * gain[:, None, None, None], norm.bias - norm.running_mean * gain


class ResidualBlock(nn.Module):
    """ResNet's basic or bottleneck block."""

    def __init__(
        self, inputs: int, inner: int, outputs: int, stride: int, bottleneck: bool
    ) -> None:
        super().__init__()
        shapes = (
            [(inputs, inner, 1, 1), (inner, inner, 3, stride), (inner, outputs, 1, 1)]
            if bottleneck
            else [(inputs, inner, 3, stride), (inner, outputs, 3, 1)]
        )
        self.convs = nn.ModuleList(Conv(*shape, norm=True) for shape in shapes)
        # Starting as the identity lets a deep stack train even with fixed statistics.
        nn.init.zeros_(self.convs[-1].get_parameter("norm.weight"))
        reshapes = stride != 1 or inputs != outputs
        self.shortcut = Conv(inputs, outputs, 1, stride, norm=True) if reshapes else nn.Identity()

    def forward(self, x: Tensor, wrap: bool) -> Tensor:
        *first, last = self.convs
        branch = x
        for conv in first:
            branch = conv(branch, wrap).relu_()
        return (last(branch, wrap) + self.shortcut(x)).relu_()


class UpProjection(nn.Module):
    """FCRN's residual up-sampling block (Laina et al. 2016), joined by a U-Net skip.

    Both branches convolve before they enlarge, and enlarge bilinearly: a quarter of the work of
    unpooling first, and no chequerboard.
    """

    def __init__(self, inputs: int, skips: int, outputs: int) -> None:
        super().__init__()
        self.main = Conv(inputs, outputs, 3)
        self.projection = Conv(inputs, outputs, 1)
        self.skip = Conv(skips, outputs, 1)
        self.refine = Conv(outputs, outputs, 3)

    def forward(self, x: Tensor, skip: Tensor, wrap: bool) -> Tensor:
        main = (upsample(self.main(x, wrap), wrap) + self.skip(skip)).relu_()
        return (self.refine(main, wrap) + upsample(self.projection(x), wrap)).relu_()
