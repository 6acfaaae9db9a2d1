import json

import numpy as np
import pytest
from PIL import Image
from rosbags.highlevel import AnyReader

from test.scenes import relative_difference, turned, write_bag, write_video
from uw_omni_depth.cli import run as run_command
from uw_omni_depth.cli.main import main
from uw_omni_depth.io.images import RawImage
from uw_omni_depth.io.messages import OUTPUTS
from uw_omni_depth.io.pictures import jpeg_bytes


@pytest.fixture
def run(tmp_path, estimator, monkeypatch):
    """Runs the command into tmp_path/out, sparing each test the engine's compilation."""
    monkeypatch.setattr("uw_omni_depth.model.engine.open_engine", lambda *_: estimator.engine)
    return lambda source, *options: main(
        ["run", str(source), "-o", str(tmp_path / "out"), *options]
    )


def test_a_picture_gives_range_cloud_preview_and_record(run, tmp_path, scene, estimator):
    Image.fromarray(scene.picture).save(tmp_path / "reef.1.png")
    assert run(tmp_path / "reef.1.png") == 0
    out, expected = tmp_path / "out", estimator(scene.picture)
    ranges = np.load(out / "reef.1.range.npy")
    assert ranges.dtype == np.float32
    np.testing.assert_array_equal(ranges, expected.range)

    header, body = (out / "reef.1.ply").read_bytes().split(b"end_header\n")
    points = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    assert f"element vertex {len(points)}\n".encode() in header
    np.testing.assert_array_equal(points["xyz"][:, 1], expected.points()["y"])
    np.testing.assert_array_equal(points["rgb"][:, 0], expected.points()["red"])
    assert Image.open(out / "reef.1.preview.jpg").size == (512, 512)

    record = json.loads((out / "run.json").read_text())
    assert (record["unit"], record["parameters"]["camera.projection"]) == ("normalized", "auto")
    assert record["weights_sha256"] == estimator.weights.sha256
    assert "not metres" in (out / "report.html").read_text("utf-8")


def test_a_folder_loses_no_good_picture_and_names_each_bad_one(run, tmp_path, scene, capsys):
    folder = tmp_path / "in"
    folder.mkdir()
    jpeg = jpeg_bytes(scene.picture)
    files = {"a.jpg": jpeg, "a.jpeg": jpeg, "<b>.jpg": jpeg, "cut.jpg": jpeg[:5000]}
    for name, data in (files | {"square.jpg": jpeg_bytes(scene.picture[:, :512])}).items():
        (folder / name).write_bytes(data)
    assert run(folder) == 0
    assert {p.stem for p in (tmp_path / "out").glob("*.ply")} == {"a", "a_2", "<b>"}
    errors = capsys.readouterr().err
    assert "skipped cut: the picture cannot be read" in errors
    assert "skipped square: a picture of 1.00:1 is not a panorama" in errors
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_a_command_line_parameter_beats_the_file(run, tmp_path, scene):
    (tmp_path / "front.jpg").write_bytes(jpeg_bytes(scene.picture[100:400, 300:700]))
    (tmp_path / "p.yaml").write_text(
        "/**: {ros__parameters: {camera: {hfov_deg: 30, projection: pinhole}}}"
    )
    options = ["-p", "camera.hfov_deg:=80", "--params-file", str(tmp_path / "p.yaml")]
    assert run(tmp_path / "front.jpg", *options) == 0
    parameters = json.loads((tmp_path / "out/run.json").read_text())["parameters"]
    assert (parameters["camera.hfov_deg"], parameters["camera.projection"]) == (80, "pinhole")
    assert np.load(tmp_path / "out/front.range.npy").shape == (192, 256)


def test_a_videos_frames_are_named_by_their_stamps(run, tmp_path, scene, estimator):
    pictures = [scene.picture, turned(scene.picture, 90)]
    assert run(write_video(tmp_path / "dive.mp4", pictures)) == 0
    ranges = np.load(tmp_path / "out/100000000.range.npy")
    assert relative_difference(ranges, estimator(pictures[1]).range) < 0.05


def test_a_bag_gives_a_bag_and_never_overwrites_one(run, tmp_path, scene, estimator, capsys):
    source = write_bag(tmp_path / "dive", {"/cam": [RawImage.of(scene.picture, "rgb8")] * 2})
    assert run(source) == 0
    assert run(source) == 2
    assert "exists already" in capsys.readouterr().err
    with AnyReader([tmp_path / "out/bag"]) as bag:
        assert {name: topic.msgcount for name, topic in bag.topics.items()} == {
            f"/{t}": 2 for t in OUTPUTS
        }
        last = {c.topic: bag.deserialize(data, c.msgtype) for c, _, data in bag.messages()}
    image = last["/depth/image"]
    assert (image.header.frame_id, image.header.stamp.nanosec) == ("bow_camera", 10**8)
    np.testing.assert_array_equal(image.data.view("<f4"), estimator(scene.picture).range.ravel())


def test_an_interrupted_run_keeps_its_frames(run, tmp_path, scene, monkeypatch):
    source = write_bag(tmp_path / "dive", {"/cam": [RawImage.of(scene.picture, "rgb8")]})
    entries = list(run_command.read_source(source))

    def one_frame_then_ctrl_c(*_):
        yield from entries
        raise KeyboardInterrupt

    monkeypatch.setattr(run_command, "read_source", one_frame_then_ctrl_c)
    assert run(source) == 130
    with AnyReader([tmp_path / "out/bag"]) as bag:
        assert bag.message_count == len(OUTPUTS)
    assert json.loads((tmp_path / "out/run.json").read_text())["stopped_early"] == "interrupted"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "no frame of"),
        (["-p", "device=cpu"], "name:=value"),
        (["-p", "weights:=none.pt"], "no such file"),
    ],
)
def test_a_run_that_can_do_nothing_fails_and_writes_nothing(run, tmp_path, capsys, options, cause):
    (tmp_path / "empty.jpg").touch()
    assert run(tmp_path / "empty.jpg", *options) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
