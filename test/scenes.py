"""A scene whose layout the tests know, and ways to save it as users would."""

from dataclasses import dataclass

import av
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from training.dive import SENSOR, clear_water
from training.reef import shapes
from training.reef.mesh import sheet
from training.reef.renderer import Renderer
from training.reef.scene import Reef
from training.reef.vehicle import LEVEL
from training.water import Water
from uw_omni_depth.geometry.projections import Equirectangular
from uw_omni_depth.io.frame import Frame
from uw_omni_depth.io.images import CAMERA_INFO
from uw_omni_depth.io.messages import Messages

ALTITUDE = 1.5
BOULDER_DISTANCE = 3.0
STORE = get_typestore(Stores.ROS2_HUMBLE)
BAG_MESSAGES = Messages(STORE.types.__getitem__, lambda data: np.frombuffer(data, np.uint8))


class BoulderReef(Reef):
    """A flat seabed at z = 0 with stones on it, and one tall boulder along the world's x."""

    def _ground(self):
        self.in_cave = False
        x, y = np.meshgrid(*[np.sinh(np.linspace(-5, 5, 80))] * 2)
        yield self._bedrock(sheet(np.stack([x, y, 0 * x], -1)), sand=np.zeros(x.size))

    def _growth(self):
        rng = self._rng
        spot = np.array([[BOULDER_DISTANCE, 0, 1.1]])
        yield self._scatter(shapes.lump(rng, 1500), spot, np.array([1.4]), tilt=0)
        spots = rng.normal(size=(900, 3)) * (6, 6, 0)
        spots = spots[np.linalg.norm(spots, axis=1) > 0.8]
        yield self._scatter(shapes.lump(rng, 120), spots, self._sizes(spots, 0.06, 0.35), 0.2)

    def _swimmers(self):
        return []

    def _man_made(self):
        return []


@dataclass
class Scene:
    renderer: Renderer
    water: Water

    def __post_init__(self):
        self.picture, self.truth = self.photograph(Equirectangular(), (1024, 512))

    def view(self, projection, size, rotation=LEVEL):
        return self.renderer.view(projection, size, np.array([0, 0, ALTITUDE]), rotation)

    def photograph(self, projection, size, rotation=LEVEL):
        seen = self.water.submerge(self.view(projection, size, rotation))
        return SENSOR.capture(seen.radiance, seen.range, np.random.default_rng(0)), seen.range


def boulder_scene():
    rng = np.random.default_rng(1)
    water = clear_water(rng, scattering=0.14, cover=5)
    return Scene(Renderer(BoulderReef(rng), rng), water)


def turned(picture, degrees):
    """The panorama with everything moved to the right."""
    return np.roll(picture, round(picture.shape[1] * degrees / 360), axis=1)


def relative_difference(a, b):
    solid = np.isfinite(a) & np.isfinite(b)
    assert solid.mean() > 0.2
    return np.abs(a[solid] / b[solid] - 1).mean()


def dual_fisheye(panorama, side=256):
    """Two upright equidistant 190° circles on black."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, side)] * 2)
    radius = np.hypot(x, y)
    angle = radius * np.radians(95)
    front = np.stack([np.sin(angle) * x / radius, np.sin(angle) * y / radius, np.cos(angle)], -1)
    height, width = panorama.shape[:2]
    lenses = []
    for rays in (front, front * (-1, 1, -1)):
        across, down = Equirectangular().position(rays)
        lens = panorama[(down * (height - 1)).astype(int), (across * (width - 1)).astype(int)]
        lenses.append(lens * (radius <= 1)[..., None])
    return np.hstack(lenses)


def write_bag(path, topics, storage=StoragePlugin.MCAP, camera_info=None):
    """`topics` maps each name to image contents, stamped 100 s, 100.1 s and so on.

    `camera_info` is a serialized message.
    """
    with Writer(path, version=8, storage_plugin=storage) as bag:
        if camera_info:
            connection = bag.add_connection("/camera_info", CAMERA_INFO, typestore=STORE)
            bag.write(connection, 101 * 10**9, camera_info)  # after the frames
        for topic, contents in topics.items():
            connection = bag.add_connection(topic, contents[0].message_type, typestore=STORE)
            for number, content in enumerate(contents):
                frame = Frame(content, (1000 + number) * 10**8, "bow_camera")
                data = STORE.serialize_cdr(BAG_MESSAGES.image(content, frame), connection.msgtype)
                bag.write(connection, frame.stamp_ns + 5000, data)
    return path


def write_video(path, pictures):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("h264", 10, {"crf": "16", "preset": "veryfast"})
        stream.height, stream.width = pictures[0].shape[:2]
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
    return path
