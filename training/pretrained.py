"""Starts the encoder from an ImageNet ResNet, thinning the blocks that are narrower here."""

import numpy as np
import scipy.linalg
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from uw_omni_depth.errors import InputError
from uw_omni_depth.model.fcrn import SphericalFcrn
from uw_omni_depth.model.layers import Conv, ResidualBlock, max_pool

FIT_POSITIONS = 400  # of each picture


def download_resnet(name: str) -> dict[str, Tensor]:
    return load_file(hf_hub_download(name, "model.safetensors"))


@torch.no_grad()
def start_from_resnet(
    network: SphericalFcrn, resnet: dict[str, Tensor], pictures: Tensor
) -> list[nn.Module]:
    """Fill the stem and the stages that `resnet` (with timm's names) fits, and return them.

    pictures: (B, 3, H, W), on which thinned blocks are fitted to answer as the whole ones do.
    """
    network.eval()
    size = network.spec.architecture
    bottleneck = size.block == "bottleneck"
    if bottleneck != ("layer1.0.conv3.weight" in resnet):
        raise InputError(f"`pretrained` must be a ResNet of {size.block} blocks, as this size is")
    _copy(network.stem, resnet, "conv1", "bn1")
    filled: list[nn.Module] = [network.stem]
    ours = theirs = max_pool(network.stem((pictures - network.mean) / network.std).relu(), False)
    for number, (stage, outputs) in enumerate(
        zip(network.stages, size.encoder_widths, strict=True), 1
    ):
        if len(resnet[f"layer{number}.0.bn{3 if bottleneck else 2}.weight"]) != outputs:
            break
        for index, block in enumerate(stage.children()):
            assert isinstance(block, ResidualBlock)
            name = f"layer{number}.{index}"
            inner, inputs = resnet[f"{name}.conv1.weight"].shape[:2]
            stride = 2 if number > 1 and index == 0 else 1
            whole = ResidualBlock(inputs, inner, outputs, stride, bottleneck).eval()
            for position, conv in enumerate(_convs(whole), 1):
                _copy(conv, resnet, f"{name}.conv{position}", f"{name}.bn{position}")
            if isinstance(whole.shortcut, Conv):
                _copy(whole.shortcut, resnet, f"{name}.downsample.0", f"{name}.downsample.1")
            if inner == size.inner_widths[number - 1]:
                block.load_state_dict(whole.state_dict())
            else:
                _thin(whole, theirs, block, ours)
            ours, theirs = block(ours, False), whole(theirs, False)
        filled.append(stage)
    return filled


def _thin(whole: ResidualBlock, theirs: Tensor, thin: ResidualBlock, ours: Tensor) -> None:
    """Keep the inner channels that say the most, and refit the last kernel by least squares."""
    (first, last), (thin_first, thin_last) = _convs(whole), _convs(thin)
    assert last.norm is not None and thin_last.norm is not None
    inner = first(theirs).relu()
    influence = last.folded()[0].transpose(0, 1).flatten(1).norm(dim=1)
    effects = _rows(inner.flatten(2)) * influence
    order = scipy.linalg.qr((effects - effects.mean(0)).numpy(), mode="r", pivoting=True)[1]
    kept = torch.from_numpy(np.sort(order[: thin_first.conv.out_channels]))
    thin_first.load_state_dict({k: v[kept] if v.ndim else v for k, v in first.state_dict().items()})
    thin.shortcut.load_state_dict(whole.shortcut.state_dict())

    patches = torch.cat([_rows(F.unfold(x[None], 3, padding=1)) for x in thin_first(ours).relu()])
    wanted = _rows(F.conv2d(inner, last.conv.weight, padding=1).flatten(2))
    centred = patches - patches.mean(0)
    gram = (centred.T @ centred).double()
    ridge = torch.diag(1e-2 * gram.diagonal() + 1e-6 * gram.diagonal().mean())
    kernel = torch.linalg.solve(gram + ridge, (centred.T @ wanted).double()).float()
    thin_last.conv.weight.copy_(kernel.T.reshape(thin_last.conv.weight.shape))
    thin_last.norm.load_state_dict(last.norm.state_dict())
    thin_last.norm.get_buffer("running_mean").sub_(wanted.mean(0) - patches.mean(0) @ kernel)


def _rows(maps: Tensor) -> Tensor:
    """(B, C, positions) as rows (N, C), from positions spread over each picture."""
    spread = torch.linspace(0, maps.shape[2] - 1, min(FIT_POSITIONS, maps.shape[2])).long()
    return maps[..., spread].transpose(1, 2).flatten(0, 1)


def _convs(block: ResidualBlock) -> list[Conv]:
    return [conv for conv in block.convs if isinstance(conv, Conv)]


def _copy(layer: Conv, resnet: dict[str, Tensor], conv: str, norm: str) -> None:
    sources = {"conv": conv, "norm": norm}
    parts = (name.split(".") for name in layer.state_dict())
    layer.load_state_dict({f"{a}.{b}": resnet[f"{sources[a]}.{b}"] for a, b in parts})
