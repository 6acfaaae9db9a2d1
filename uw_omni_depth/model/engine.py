"""What every engine does, and the choice among them."""

from typing import Literal, Protocol

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.geometry.projections import Projection
from uw_omni_depth.model.weights import Weights


class Engine(Protocol):
    description: str

    def __call__(
        self, picture: Picture, projection: Projection, size: tuple[int, int], scale: int = 1
    ) -> tuple[Floats, Picture]:
        """`RangeModel`'s range and confidence (2, H, W), and `picture`, at `size` (width, height).

        The network itself takes the picture `scale` times smaller.
        """


def open_engine(weights: Weights, wanted: Literal["auto", "cpu", "cuda"]) -> Engine:
    # Imported only now, so that wrong input is refused before torch's seconds of loading.
    import torch

    from uw_omni_depth.model.device import choose_device
    from uw_omni_depth.model.storage import load_network
    from uw_omni_depth.model.torch_engine import TorchEngine

    device = choose_device(wanted)
    network = load_network(weights).for_inference()
    if device.type == "cuda":
        return TorchEngine(network, device, torch.float16)
    from uw_omni_depth.model.openvino_engine import OpenVinoEngine

    return OpenVinoEngine(network)
