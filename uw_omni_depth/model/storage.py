"""Moves a torch network into a weights file and back."""

from pathlib import Path

from safetensors.torch import load_file, save_file

from uw_omni_depth.io.frame_files import whole
from uw_omni_depth.model import format_1
from uw_omni_depth.model.fcrn import SphericalFcrn
from uw_omni_depth.model.weights import Weights, metadata, unusable


def save_network(network: SphericalFcrn, path: Path) -> None:
    # Kernels are nearly all of the bytes. Statistics stay whole: a variance can be tiny.
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    with whole(path) as unfinished:
        save_file(tensors, unfinished, metadata(network.spec))


def load_network(weights: Weights) -> SphericalFcrn:
    """The network in evaluation mode. Every tensor must be there, finite and of its shape."""
    network = SphericalFcrn(weights.spec)
    tensors = load_file(weights.path)
    if weights.version == 1:
        try:
            tensors = format_1.migrate_tensors(tensors)
        except (KeyError, RuntimeError) as error:
            raise unusable(weights.path, f"the tensor {error} does not fit its format") from error
    expected = {(name, tensor.shape) for name, tensor in network.state_dict().items()}
    if odd := expected ^ {(name, tensor.shape) for name, tensor in tensors.items()}:
        raise unusable(weights.path, f"the tensor {min(odd)[0]} does not fit its architecture")
    if broken := [name for name, tensor in tensors.items() if not tensor.isfinite().all()]:
        raise unusable(weights.path, f"the tensor {broken[0]} is not finite")
    network.load_state_dict(tensors)
    return network.eval()
