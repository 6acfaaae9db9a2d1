"""Where a vehicle's cameras are, and how they lean."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from training.noise import log_uniform
from training.reef.renderer import Renderer
from training.view import View
from uw_omni_depth.arrays import Floats
from uw_omni_depth.geometry.projections import Equirectangular, Pinhole, pixel_rays

# A level camera that looks along the world's x: its x is right, y down and z forward.
LEVEL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], float)
CLEARANCE = 0.25  # metres
ATTEMPTS = 30


def attitude(yaw_deg: float, pitch_down_deg: float, roll_deg: float) -> Floats:
    """The rotation from a camera's axes to the world's."""
    angles = (yaw_deg, pitch_down_deg, roll_deg)
    return Rotation.from_euler("ZYX", angles, degrees=True).as_matrix() @ LEVEL


def random_panorama(renderer: Renderer, rng: Generator, size: tuple[int, int]) -> View:
    pitch, roll = rng.normal(size=2) * rng.choice([2, 8, 16])
    rotation = attitude(rng.uniform(0, 360), pitch, roll)
    return renderer.view(Equirectangular(), size, _position(renderer, rng, 6), rotation)


def random_pinhole(renderer: Renderer, rng: Generator, size: tuple[int, int]) -> View:
    """A front or a survey camera with some reef in sight."""
    camera = Pinhole.from_hfov(log_uniform(rng, 40, 105), size[0] / size[1])
    for _ in range(ATTEMPTS):
        pitch = rng.normal(20, 16) if rng.random() < 0.8 else rng.uniform(-20, 90)
        rotation = attitude(rng.uniform(0, 360), pitch, rng.normal() * rng.choice([3, 10]))
        position = _position(renderer, rng, 3.5)
        ranges = renderer.ranges(position, pixel_rays(camera, 8, 6).reshape(-1, 3) @ rotation.T)
        if (ranges < 15).mean() > 0.3 and (np.median(ranges) > 0.9 or rng.random() < 0.2):
            break
    return renderer.view(camera, size, position, rotation)


def _position(renderer: Renderer, rng: Generator, highest: float) -> Floats:
    spread, ceiling = (1.2, 2.5) if renderer.reef.in_cave else (2.2, highest)
    for _ in range(ATTEMPTS):
        x, y = rng.normal(size=(2, 1)) * spread
        altitude = log_uniform(rng, 0.5, ceiling)
        position = np.concatenate([x, y, renderer.reef.terrain.height(x, y) + altitude])
        if renderer.clearance(position) > CLEARANCE:
            break
    return position
