"""Real underwater photos with class masks, laid out as NAME.jpg and NAME.classes.png."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from uw_omni_depth.arrays import Indices, Mask, Picture
from uw_omni_depth.errors import InputError
from uw_omni_depth.io.pictures import read_labels, read_picture

WATER, DIVER, PLANT, WRECK, ROBOT, REEF, FISH, SEABED = range(8)


@dataclass(frozen=True)
class Photo:
    picture: Picture
    classes: Indices


@dataclass(frozen=True)
class Cutout:
    """A whole diver, robot or fish."""

    picture: Picture
    mask: Mask

    def rgba(self, size: tuple[int, int]) -> Picture:
        layers = np.dstack([self.picture, self.mask * np.uint8(255)])
        return cv2.resize(layers, size, interpolation=cv2.INTER_AREA)


def load_photos(folder: Path) -> list[Photo]:
    masks = sorted(folder.glob("*.classes.png"))
    if not masks:
        raise InputError(f"{folder} holds no photos: expected NAME.jpg beside NAME.classes.png")
    return [
        Photo(
            read_picture(mask.with_name(mask.name.replace(".classes.png", ".jpg"))),
            read_labels(mask),
        )
        for mask in masks
    ]


def texture_patches(photos: list[Photo], rng: Generator) -> list[Picture]:
    """Sharp squares that show nothing but reef, seabed, plants or wreck."""
    patches = []
    for photo in photos:
        ground = np.isin(photo.classes, (PLANT, WRECK, REEF, SEABED))
        for _ in range(6):
            side = int(min(ground.shape) * rng.uniform(0.35, 0.65))
            top, left = (int(rng.integers(length - side)) for length in ground.shape)
            window = np.s_[top : top + side, left : left + side]
            sharpness = cv2.Laplacian(photo.picture[window][..., 1], cv2.CV_32F).std()
            if ground[window].mean() > 0.98 and sharpness > 20:
                patches.append(photo.picture[window])
    return patches


def cutouts(photos: list[Photo]) -> list[Cutout]:
    found = []
    for photo in photos:
        swimmers = np.isin(photo.classes, (DIVER, ROBOT, FISH)).astype(np.uint8)
        height, width = swimmers.shape
        _, labels, boxes, _ = cv2.connectedComponentsWithStats(swimmers)
        for label, (left, top, across, down, area) in enumerate(boxes[1:], 1):
            uncropped = min(left, top, width - left - across, height - top - down) > 1
            if uncropped and area > 900:
                window = np.s_[top : top + down, left : left + across]
                found.append(Cutout(photo.picture[window], labels[window] == label))
    return found
