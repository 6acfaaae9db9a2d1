"""The one path from a picture to depth, which the node and the command line both take."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uw_omni_depth.arrays import Floats, Picture
from uw_omni_depth.depth.camera import identify, latitude_span
from uw_omni_depth.errors import InputError
from uw_omni_depth.geometry.cloud import Points, point_cloud
from uw_omni_depth.geometry.projections import Equirectangular, Projection, pixel_weights
from uw_omni_depth.geometry.resizing import resize
from uw_omni_depth.geometry.statistics import weighted_median
from uw_omni_depth.io.frame import Frame
from uw_omni_depth.model.weights import SHIPPED, Weights
from uw_omni_depth.settings import Cloud, Settings

UNIT_NOTICE = "Ranges are normalized, not metres: solid surfaces have a median range of 1."
MEDIAN_SAMPLE = 32768  # pixels


@dataclass(frozen=True)
class Depth:
    range: Floats  # (H, W) along the ray; +Inf for open water and NaN for unknown
    colour: Picture  # (H, W, 3), the picture that `range` is aligned with
    projection: Projection

    def points(self, cloud: Cloud = Cloud()) -> Points:  # noqa: B008 (it is immutable)
        return point_cloud(self.range, self.colour, self.projection, cloud.max_incidence_deg)


class DepthEstimator:
    """Remembers nothing from one picture to the next. Use it from one thread at a time."""

    def __init__(self, settings: Settings = Settings()) -> None:  # noqa: B008 (it is immutable)
        self.settings = settings
        self.weights = Weights.open(
            Path(settings.weights).expanduser() if settings.weights else SHIPPED
        )
        # Imported only now, so that a wrong file is refused before torch's seconds of loading.
        from uw_omni_depth.model.engine import open_engine

        self.engine = open_engine(self.weights, settings.device)
        self.panorama_size = self.weights.spec.preprocessing.input_size(Equirectangular(), 2)

    def __call__(self, picture: Picture, projection: Projection | None = None) -> Depth:
        """The depth of an RGB picture. Unless given, `projection` follows from the settings."""
        if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3:
            raise InputError(f"a picture is uint8 (H, W, 3), not {picture.dtype} {picture.shape}")
        projection = projection or identify(picture, self.settings.camera)
        aspect = picture.shape[1] / picture.shape[0]
        size = self.weights.spec.preprocessing.input_size(projection, aspect)
        span = latitude_span(aspect, self.settings.camera) if projection.wraps else 180
        unseen = min(round(size[1] * (1 - span / 180) / 2), size[1] // 2 - 1)  # rows at each pole
        if unseen:
            band = resize(picture, (size[0], size[1] - 2 * unseen))
            picture = np.pad(band, ((unseen, unseen), (0, 0), (0, 0)), "symmetric")
        ranges, colour = self.engine(picture, projection, size)
        if unseen:
            for cap in (slice(unseen), slice(-unseen, None)):
                ranges[cap], colour[cap] = np.nan, 0
        return Depth(normalized(ranges, projection), colour, projection)

    def decode(self, frame: Frame) -> tuple[Picture, Projection]:
        """The arguments for a call, from a frame of a topic or a recording."""
        picture = frame.content.decode(enough=self.panorama_size)
        lens = frame.calibration.pinhole() if frame.calibration else None
        return picture, identify(picture, self.settings.camera, lens)

    def warm_up(self) -> None:
        """Compile for panoramas now, so that the first frame is not seconds late."""
        if self.settings.camera.projection != "pinhole" and not self.settings.camera.hfov_deg:
            self(np.zeros((*self.panorama_size[::-1], 3), np.uint8), Equirectangular())


def normalized(ranges: Floats, projection: Projection) -> Floats:
    """`ranges` scaled so that solid surfaces have a median of 1, by solid angle."""
    solid = np.isfinite(ranges)
    if not solid.any():
        return ranges
    # Whole rows, so that turning the panorama leaves the sample the same.
    rows = np.flatnonzero(solid.any(1))[:: 1 + np.count_nonzero(solid) // MEDIAN_SAMPLE]
    weights = pixel_weights(projection, ranges.shape[1], ranges.shape[0])
    sample = solid[rows]
    return ranges / np.float32(weighted_median(ranges[rows][sample], weights[rows][sample]))
