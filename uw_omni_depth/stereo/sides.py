"""The settings of one camera of a rig."""

from pathlib import Path

from uw_omni_depth.io.yaml_files import read_params_file
from uw_omni_depth.settings import Settings, Side, from_parameters, to_parameters


def own_settings(settings: Settings, side: Side) -> Settings:
    """With what one camera's own file and mask replace."""
    parameters = to_parameters(settings)
    if side.params_file:
        given = read_params_file(Path(side.params_file).expanduser(), "omni_depth_node")
        from_parameters(Settings, given)  # refuses a misspelt name
        parameters |= {k: v for k, v in given.items() if k.startswith(("camera.", "fisheye."))}
    return from_parameters(
        type(settings), parameters | ({"camera.mask": side.mask} if side.mask else {})
    )


def for_depth(settings: Settings) -> Settings:
    """Depth that takes its scale from a rig is the left camera's."""
    return own_settings(settings, settings.left) if settings.scale.source == "stereo" else settings
