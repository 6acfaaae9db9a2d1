"""The weights file: one safetensors file that says what network it holds and how to feed it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from uw_omni_depth.errors import InputError
from uw_omni_depth.model.spec import ModelSpec

FORMAT = "uw_omni_depth.weights"
FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "onboard.safetensors"
LARGEST_FILE = 2 * 1024**3


@dataclass(frozen=True)
class Weights:
    """A weights file whose header has been checked. Opening one does not import torch."""

    path: Path
    spec: ModelSpec
    sha256: str

    @classmethod
    def open(cls, path: Path = SHIPPED) -> "Weights":
        try:
            return cls(path, _read_spec(path), hashlib.sha256(path.read_bytes()).hexdigest())
        except (OSError, SafetensorError, ValidationError, InputError) as error:
            raise unusable(path, str(error)) from error

    @classmethod
    def named(cls, parameter: str) -> "Weights":
        """By the `weights` parameter."""
        return cls.open(Path(parameter).expanduser() if parameter else SHIPPED)


def metadata(spec: ModelSpec) -> dict[str, str]:
    return {"format": FORMAT, "format_version": str(FORMAT_VERSION), "spec": spec.model_dump_json()}


def unusable(path: Path, cause: str) -> InputError:
    return InputError(
        f"cannot use the weights {path}: {cause}. Give a .safetensors file written by "
        "`python -m training`, or leave `weights` empty for the shipped one"
    )


def _read_spec(path: Path) -> ModelSpec:
    if not path.is_file():
        raise InputError("there is no such file")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"it is larger than {LARGEST_FILE >> 30} GiB")
    with safe_open(path, "numpy") as stored:
        header = stored.metadata() or {}
    if header.get("format") != FORMAT:
        raise InputError("it holds some other program's tensors")
    if (version := header.get("format_version")) != str(FORMAT_VERSION):
        raise InputError(f"its format version is {version} and this release reads {FORMAT_VERSION}")
    return ModelSpec.model_validate_json(header.get("spec", ""))
