"""What a run did: `run.json` for programs and `report.html` for people."""

import json
from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from uw_omni_depth import __version__
from uw_omni_depth.depth.estimator import UNIT_NOTICE, Depth, DepthEstimator
from uw_omni_depth.geometry.projections import pixel_weights
from uw_omni_depth.io.pictures import jpeg_bytes
from uw_omni_depth.report.preview import LEGEND, preview
from uw_omni_depth.settings import to_parameters

FORMAT_VERSION = 1
MOST_PREVIEWS = 48
MOST_EXAMPLES = 20  # names listed for each reason to skip


class RunReport:
    def __init__(self, source: Path, estimator: DepthEstimator) -> None:
        self._facts: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            "source": source.resolve().name,
            "unit": estimator.settings.scale.source,
            "engine": estimator.engine.description,
            "weights_sha256": estimator.weights.sha256,
            "parameters": to_parameters(estimator.settings),
        }
        self.frames = 0
        self.skipped: dict[str, list[str]] = {}  # frames' names, by cause
        self.stopped_early = ""
        self._previews: list[dict[str, Any]] = []
        self._every = 1

    def add(self, name: str, depth: Depth) -> None:
        if self.frames % self._every == 0:
            self._previews.append(_summary(name, depth))
        self.frames += 1
        if len(self._previews) > MOST_PREVIEWS:  # thin out, to stay evenly spread over any length
            self._previews, self._every = self._previews[::2], 2 * self._every

    def write(self, folder: Path) -> Path:
        outcome = {
            "frames": self.frames,
            "skipped": self.skipped,
            "stopped_early": self.stopped_early,
        }
        facts = self._facts | outcome
        (folder / "run.json").write_text(json.dumps(facts, indent=2), "utf-8")
        pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        page = pages.get_template("run_report.html").render(
            facts, previews=self._previews, notice=UNIT_NOTICE, legend=LEGEND, most=MOST_EXAMPLES
        )
        path = folder / "report.html"
        path.write_text(page, "utf-8", "backslashreplace")
        return path


def _summary(name: str, depth: Depth) -> dict[str, Any]:
    weights = pixel_weights(depth.projection, depth.range.shape[1], depth.range.shape[0])
    return {
        "name": name,
        "jpeg": b64encode(jpeg_bytes(preview(depth))).decode(),
        "water": round(100 * np.average(np.isinf(depth.range), weights=weights)),
        "unknown": round(100 * np.average(np.isnan(depth.range), weights=weights)),
    }
