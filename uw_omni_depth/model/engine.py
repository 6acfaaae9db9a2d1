"""What every engine does, and the choice among them."""

import ctypes
import sys
from typing import Protocol

import cv2

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.cores import usable_cores
from uw_omni_depth.geometry.projections import Projection
from uw_omni_depth.model.weights import Weights
from uw_omni_depth.settings import Settings

AVX2 = 11  # OpenCV's number for it


class Engine(Protocol):
    description: str

    def __call__(
        self, picture: Picture, projection: Projection, size: tuple[int, int], scale: int = 1
    ) -> tuple[Floats, Picture]:
        """`RangeModel`'s range and confidence (2, H, W), and `picture`, at `size` (width, height).

        The network itself takes the picture `scale` times smaller.
        """


def open_engine(weights: Weights, settings: Settings, lanes: int = 1) -> Engine:
    """Any thread may call it. On a CPU, up to `lanes` calls run side by side."""
    # Imported only now, so that wrong input is refused before the libraries' seconds of loading.
    if settings.device == "cuda" or (settings.device == "auto" and has_cuda_driver()):
        import torch

        from uw_omni_depth.model.device import choose_device
        from uw_omni_depth.model.storage import load_network
        from uw_omni_depth.model.torch_engine import TorchEngine

        if (device := choose_device(settings.device)).type == "cuda":
            return TorchEngine(load_network(weights).for_inference(), device, torch.float16)
    from uw_omni_depth.model.openvino_engine import OpenVinoEngine

    int8 = runs_int8(settings) and weights.has_int8
    return OpenVinoEngine(weights, int8, usable_cores(settings.threads), lanes)


def runs_int8(settings: Settings) -> bool:
    """OpenVINO's int8 has not been checked on ARM, or on x86 without AVX2."""
    return settings.precision == "auto" and cv2.checkHardwareSupport(AVX2)


def has_cuda_driver() -> bool:
    """Without one, there is no need to load torch and ask."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
