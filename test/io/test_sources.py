import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin

from test.scenes import write_bag, write_video
from uw_omni_depth.errors import InputError
from uw_omni_depth.io.images import RawImage
from uw_omni_depth.io.pictures import jpeg_bytes
from uw_omni_depth.io.sources import read_source

PICTURES = [np.full((32, 64, 3), (40 * n, 100, 200), np.uint8) for n in range(5)]
IMAGES = [RawImage.of(picture, "rgb8") for picture in PICTURES]


def assert_pictures(entries, expected=PICTURES):
    decoded = np.array([entry.frame.content.decode() for entry in entries], int)
    assert np.abs(decoded - expected).max() <= 4


def test_a_folder_is_read_in_natural_order_without_truth_or_clutter(tmp_path):
    names = ["f1.jpg", "F2.JPG", "f10.jpeg", "f11.v2.jpg", "récif.jpg"]
    for name, picture in zip(names, PICTURES, strict=True):
        (tmp_path / name).write_bytes(jpeg_bytes(picture))
    for name in ("._f1.jpg", "f1.range.png", "f1.preview.jpg", "notes.txt"):
        (tmp_path / name).write_bytes(b"x")
    entries = list(read_source(tmp_path))
    assert [entry.name for entry in entries] == ["f1", "F2", "f10", "f11.v2", "récif"]
    assert_pictures(entries)


def test_a_video_gives_every_frame_with_its_time(tmp_path):
    entries = list(read_source(write_video(tmp_path / "dive.mp4", PICTURES)))
    assert [entry.name for entry in entries] == [str(n * 10**8) for n in range(5)]
    assert_pictures(entries)


@pytest.mark.parametrize("storage", StoragePlugin)
@pytest.mark.parametrize("name", ["dive", "dive.bag"])
def test_a_bag_gives_every_frame_with_its_header(tmp_path, storage, name):
    entries = list(read_source(write_bag(tmp_path / name, {"/cam": IMAGES}, storage)))
    assert [entry.name for entry in entries] == [str((1000 + n) * 10**8) for n in range(5)]
    assert entries[0].frame.frame_id == "bow_camera"
    assert_pictures(entries)


def test_a_bags_topic_is_the_drivers_or_must_be_chosen(tmp_path):
    driver = write_bag(
        tmp_path / "a", {"/dual_fisheye/image": IMAGES[:1], "/auv/equirectangular/image": IMAGES}
    )
    assert_pictures(read_source(driver))
    other = write_bag(tmp_path / "b", {"/bow": IMAGES[:1], "/stern": IMAGES})
    assert_pictures(read_source(other, "stern"))
    for topic in ("", "/keel"):
        with pytest.raises(InputError, match="choose one of /bow, /stern"):
            next(read_source(other, topic))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.mp4", "cannot read the video"),
        ("a.mcap", "cannot read the bag"),
        ("a.db3", "cannot read the bag"),
        ("a.txt", r"one of: \.jpg"),
    ],
)
def test_an_unreadable_source_names_the_cause(tmp_path, name, cause):
    with pytest.raises(InputError, match="does not exist"):
        next(read_source(tmp_path / name))
    (tmp_path / name).write_bytes(b"not what its name says" * 20)
    with pytest.raises(InputError, match=cause):
        next(read_source(tmp_path / name))
    with pytest.raises(InputError, match="holds no pictures"):
        next(read_source(tmp_path))
