"""Composes one random reef: what stands where, and in which colours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from training.noise import Noise, log_uniform
from training.reef import shapes
from training.reef.mesh import Mesh, join
from training.reef.terrain import Terrain, cave
from training.reef.textures import MATERIALS, Atlas
from uw_omni_depth.arrays import Floats, Indices, Picture
from uw_omni_depth.geometry.projections import unit


@dataclass(frozen=True)
class Part:
    """A mesh and, for each of its vertices, how it looks."""

    mesh: Mesh
    tint: Floats  # (N, 3) albedo
    material: Indices
    tile_size: Floats  # metres that one tile of the material covers
    sand: Floats  # above 0.5, sand covers the material


class Reef:
    """A random scene. `detail` scales the number of triangles; `patches` are photo textures."""

    def __init__(self, rng: Generator, patches: Sequence[Picture] = (), detail: float = 1.0):
        self._rng, self._detail = rng, detail
        self.terrain = Terrain(rng)
        self.atlas = Atlas(rng, patches)
        self.warp = Noise(rng, 9.0, 2.2)
        self.caustics = Noise(rng, rng.uniform(4, 10), 2.8, lowest=10)
        self.sun = unit(np.array([*rng.normal(size=2) * 0.35, 1])).astype(np.float32)
        self.sunshine = float(rng.choice([0.0, 0.15, 0.4, 0.7]))
        self.caustic_strength = rng.uniform(0.5, 2.5) * (rng.random() < 0.35)
        self.sand_tint = rng.uniform(0.35, 0.75) * np.array([1, 0.94, rng.uniform(0.7, 0.95)])
        self._rock_tint = rng.uniform(0.12, 0.4) * np.array([1, 0.93, rng.uniform(0.55, 0.85)])
        self._colourfulness = rng.uniform(0.03, 0.25)
        self._tile_size = log_uniform(rng, 0.35, 1.6)
        self.in_cave = rng.random() < 0.16

        parts = [*self._ground(), *self._growth(), *self._swimmers(), *self._man_made()]
        self.mesh = join([part.mesh for part in parts])
        self.tint = np.concatenate([part.tint for part in parts])
        self.material = np.concatenate([part.material for part in parts])
        self.tile_size = np.concatenate([part.tile_size for part in parts]).astype(np.float32)
        self.sand = np.concatenate([part.sand for part in parts])

    def _ground(self) -> Iterator[Part]:
        seabed = self.terrain.mesh(int(340 * self._detail**0.5))
        yield self._bedrock(seabed, sand=1 - self.terrain.rock(*seabed.vertices.T[:2]))
        if self.in_cave:
            floor = self.terrain.height(np.zeros(1), np.zeros(1))[0]
            vault = cave(self._rng, floor, int(25000 * self._detail))
            # Little grows in the dark, so a roof is often bare and smooth.
            bare = self._rng.random() < 0.5
            yield self._bedrock(vault, np.zeros(len(vault.vertices)), 12 if bare else 1.5)
            spots = vault.vertices[self._rng.choice(vault.faces[:, 0], self._count(20, 400))]
            yield self._scatter(shapes.lump(self._rng, 90), spots, self._sizes(spots, 0.1, 0.8), 1)

    def _bedrock(self, mesh: Mesh, sand: Floats, coarseness: float = 1.5) -> Part:
        count = len(mesh.vertices)
        stains = np.exp(0.25 * Noise(self._rng, 12.0, 1.8).solid(mesh.vertices))
        material = np.full(count, self._rng.integers(1, MATERIALS))
        tile_size = np.full(count, self._tile_size * coarseness)
        return Part(mesh, stains[:, None] * self._rock_tint, material, tile_size, sand)

    def _growth(self) -> Iterator[Part]:
        rng = self._rng
        lushness = log_uniform(rng, 0.25, 1.5)
        # Shape, most copies, spread in metres, smallest and largest radius.
        kinds = [
            *((shapes.lump(rng, 1500), 20, 5, 0.25, 1.2) for _ in range(3)),
            *((shapes.lump(rng, 220), 130, 5, 0.08, 0.5) for _ in range(3)),
            (shapes.lump(rng, 90), 500, 16, 0.25, 1.8),
            (shapes.lump(rng, 16), 3500, 4, 0.02, 0.12),
            *((shapes.branching_coral(rng), 70, 5, 0.12, 0.8) for _ in range(2)),
            (shapes.plate_coral(rng), 80, 6, 0.15, 0.8),
            (shapes.tuft(rng), 130, 5, 0.08, 0.6),
        ]
        for shape, most, spread, smallest, largest in kinds:
            spots = self._spots(self._count(0.15 * most * lushness, 1.5 * most * lushness), spread)
            on_rock = rng.random(len(spots)) < 0.12 + self.terrain.rock(*spots.T[:2])
            if not on_rock.any():
                continue
            spots = spots[on_rock]
            sizes = self._sizes(spots, smallest, largest)
            spots[:, 2] += sizes * rng.uniform(-0.2, 0.35, len(spots))
            yield self._scatter(shape, spots, sizes, tilt=0.25)

    def _swimmers(self) -> Iterator[Part]:
        rng = self._rng
        for _ in range(int(rng.integers(0, 4))):
            centre, size = self._spots(1, 4, altitude=4), log_uniform(rng, 0.05, 0.3)
            spots = centre + rng.normal(size=(self._count(3, 90), 3)) * size * (9, 9, 4)
            yield self._scatter(shapes.fish(rng), spots, self._sizes(spots, size, size * 1.3), 0.2)
        for shape, share, smallest, largest in (
            (shapes.fish(rng), 0.5, 0.15, 1.3),
            (shapes.diver(rng), 0.35, 0.9, 1.1),
            (shapes.structure(rng), 0.15, 0.3, 1.2),
        ):
            if rng.random() < share:
                spots = self._spots(self._count(2, 9), 4, altitude=5)
                sizes = self._sizes(spots, smallest, largest)
                yield self._scatter(shape, spots, sizes, tilt=0.4, painted=True)

    def _man_made(self) -> Iterator[Part]:
        rng = self._rng
        for shape, smallest, largest in ((shapes.structure, 0.4, 4), (shapes.mooring, 0.8, 1.2)):
            if rng.random() < 0.18:
                spots = self._spots(self._count(1, 6), 5)
                sizes = self._sizes(spots, smallest, largest)
                yield self._scatter(shape(rng), spots, sizes, 0.12, painted=rng.random() < 0.5)

    def _count(self, fewest: float, most: float) -> int:
        return int(np.ceil(log_uniform(self._rng, fewest, most) * self._detail))

    def _sizes(self, spots: Floats, smallest: float, largest: float) -> Floats:
        return smallest * (largest / smallest) ** self._rng.random(len(spots)) ** 1.5

    def _spots(self, count: int, spread: float, altitude: float = 0) -> Floats:
        x, y = self._rng.normal(size=(2, count)) * spread
        z = self.terrain.height(x, y) + altitude * self._rng.uniform(0.1, 1, count)
        return np.stack([x, y, z], -1)

    def _scatter(
        self, shape: Mesh, spots: Floats, sizes: Floats, tilt: float, painted: bool = False
    ) -> Part:
        rng, count = self._rng, len(spots)
        angles = rng.normal(size=(count, 3)) * (10, tilt, tilt)
        stretch = sizes[:, None] * np.exp(rng.normal(size=(count, 3)) * 0.18)
        transforms = Rotation.from_euler("ZYX", angles).as_matrix() * stretch[:, None]
        hues = rng.normal(size=(count, 3)) * (0.5 if painted else self._colourfulness)
        brightness = rng.normal(size=(count, 1)) * (1.1 if painted else 0.35)
        tint = np.minimum(
            self._rock_tint * np.exp(hues + brightness + (-0.5 if painted else 0.2)), 0.9
        )
        materials = rng.integers(1, MATERIALS, count)
        tile_size = self._tile_size * np.exp(rng.normal(size=count) * 0.3) * (8 if painted else 1)
        looks = (tint, materials, tile_size, np.zeros(count))
        each_vertex = (np.repeat(look, len(shape.vertices), axis=0) for look in looks)
        return Part(shape.copies(transforms, spots), *each_vertex)
