"""The network for one camera as ONNX, for TensorRT and other engines."""

import io

import torch
from torch import Tensor, nn

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.model.agreement import Disagreement
from uw_omni_depth.model.inference import RangeModel
from uw_omni_depth.model.openvino_library import compiled, openvino
from uw_omni_depth.model.tracing import tracing

OPSET = 17  # the first with layer normalisation, which TensorRT 8.6 reads


class _OneCamera(nn.Module):
    geometry: Tensor

    def __init__(self, model: RangeModel, geometry: Floats) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("geometry", torch.tensor(geometry[None]))

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        return self.model(picture, self.geometry).unbind()


def as_onnx(model: RangeModel, geometry: Floats, picture: Picture) -> tuple[bytes, Disagreement]:
    """For pictures shaped like `picture`, on which the file is then run against torch."""
    module, stream = _OneCamera(model, geometry).eval(), io.BytesIO()
    with tracing():
        expected = module(torch.tensor(picture))[0].numpy()
        torch.onnx.export(
            module,
            (torch.tensor(picture).flip(0),),  # another picture, in case a value gets baked in
            stream,  # type: ignore[arg-type]
            input_names=["picture"],
            output_names=["range", "confidence"],
            opset_version=OPSET,
            dynamo=False,
        )
    found = compiled(openvino.Core().read_model(stream.getvalue()))([picture])["range"]
    return stream.getvalue(), Disagreement.of(found, expected)
