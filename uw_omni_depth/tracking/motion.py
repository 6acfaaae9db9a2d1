"""How the camera has moved between two frames, by the flow."""

from dataclasses import dataclass

import cv2
import numpy as np

from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.projections import pixel_rays, pixel_weights
from uw_omni_depth.geometry.resizing import sampled
from uw_omni_depth.tracking.flow import Flow

FEWEST_SAMPLES = 30  # below which the camera is taken not to have moved
FLOW_ERROR = 0.004  # radians


@dataclass(frozen=True)
class Motion:
    turn: Floats  # (3, 3), from the camera's earlier axes to its present ones
    shift: Floats  # in its present axes, and in the unit of the range that it was found with

    @classmethod
    def of(cls, flow: Flow, log_range: Floats, match: Floats) -> "Motion":
        """Flicker does not move the flow, so this tells a real approach from one."""
        size, turn = flow.coarse_size, np.eye(3, dtype=np.float32)
        log_range, weights = sampled(log_range, size), sampled(match, size)
        used = (weights > 0) & np.isfinite(log_range)
        if np.count_nonzero(used) < FEWEST_SAMPLES:
            return cls(turn, np.zeros(3, np.float32))
        then, now = flow.earlier_rays(size)[used], pixel_rays(flow.projection, *size)[used]
        turning = np.cross(now[:, None], np.eye(3)).transpose(0, 2, 1)
        sideways = (np.eye(3) - now[:, None] * now[..., None]) / np.exp(log_range[used, None, None])
        terms = np.concatenate([turning, sideways], 2)
        prior = trust = (weights * pixel_weights(flow.projection, *size))[used]
        for _ in range(3):
            weighted = (terms * trust[:, None, None]).reshape(-1, 6).T
            normal = weighted @ terms.reshape(-1, 6) + 1e-4 * np.eye(6)
            step = np.linalg.solve(normal, weighted @ (then @ turn.T - now).ravel())
            turn = cv2.Rodrigues(step[:3])[0] @ turn  # a turn is linear only when it is small
            missed = np.square(then @ turn.T - now - sideways @ step[3:]).sum(1)
            trust = prior / (1 + missed / (FLOW_ERROR**2 + np.median(missed)))
        return cls(turn.astype(np.float32), step[3:].astype(np.float32))
