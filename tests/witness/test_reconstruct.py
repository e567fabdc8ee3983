#!/usr/bin/python3
"""patchstream reconstruct, on a generated scene whose cameras are known."""
import json
import os
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

import scenes
from support import QUICK, main, patchstream, run

SMALL = ["--keypoints", "120", "--out", "out", *QUICK[2:]]


def save_photographs(angles):
    for number, picture in enumerate(scenes.views(angles)):
        cv2.imwrite(f"{number:02}.png", picture)


def observations():
    """For each point of the model in turn, its keypoint in each image that shows it."""
    with closing(sqlite3.connect("out/database.db")) as database:
        keypoints = {image: (f"images/{name}", np.frombuffer(data, "f4").reshape(-1, 6)[:, :2]) for image, name, data in
                     database.execute("SELECT image_id, name, data FROM images JOIN keypoints USING (image_id)")}
    data, at = Path("out/sparse/0/points3D.bin").read_bytes(), 8
    while at < len(data):
        count, = struct.unpack_from("<Q", data, at + 43)
        track = np.frombuffer(data, "<u4", 2 * count, at + 51).reshape(-1, 2)
        yield [(keypoints[image][0], keypoints[image][1][index]) for image, index in track]
        at += 51 + 8 * count


def reprojection_errors():
    transforms = json.loads(Path("out/transforms.json").read_text())
    frames = {frame["file_path"]: {**transforms, **frame} for frame in transforms["frames"]}
    header, body = Path("out", transforms["ply_file_path"]).read_bytes().split(b"end_header\n", 1)
    points = np.frombuffer(body, [("at", "<f4", 3), ("rgb", "u1", 3)])
    assert f"element vertex {len(points)}\n".encode() in header and len(points) > 100 and points["rgb"].std() > 20
    errors = []
    for point, seen in zip(points["at"], observations(), strict=True):
        for name, keypoint in seen:
            frame = frames[name]
            ray = (np.linalg.inv(frame["transform_matrix"]) @ [*point, 1])[:3] * [1, -1, -1]
            matrix = np.array([[frame["fl_x"], 0, frame["cx"]], [0, frame["fl_y"], frame["cy"]], [0, 0, 1]])
            lens = np.array([frame[term] for term in ("k1", "k2", "p1", "p2", "k3")], float)
            assert ray[2] > 0
            errors.append(np.linalg.norm(cv2.projectPoints(ray, np.zeros(3), np.zeros(3), matrix, lens)[0].ravel() - keypoint))
    return np.array(errors)


def a_video_gives_true_cameras_through_which_the_points_land_on_their_keypoints():
    angles = np.linspace(-0.4, 0.4, 32)
    scenes.save_video("clip.avi", angles)
    patchstream("reconstruct", "clip.avi", "--views", "8", *SMALL)
    assert sorted(os.listdir("out")) == ["database.db", "images", "points.ply", "report.html", "sparse", "transforms.json"]
    transforms = json.loads(Path("out/transforms.json").read_text())
    assert 7 <= len(transforms["frames"]) == len(os.listdir("out/images")) <= 9 and abs(transforms["fl_x"] / scenes.FOCAL - 1) < 0.02
    worlds = [np.array(frame["transform_matrix"])[:3, :3] * [1, -1, -1] @ scenes.pose(angles[int(frame["file_path"][-10:-4])])[0]
              for frame in transforms["frames"]]
    assert np.abs(worlds - worlds[0]).max() < 0.01 and np.percentile(reprojection_errors(), 95) < 0.5

    Path("out/transforms.json").write_text("{}")
    assert "would be lost" in patchstream("reconstruct", "clip.avi", *SMALL, status=2)
    assert Path("out/transforms.json").read_text() == "{}" and Path("out/sparse/0/images.bin").exists()


def a_view_that_is_left_out_is_named_and_each_camera_keeps_its_lens():
    save_photographs(np.linspace(-0.3, 0.3, 4))
    cv2.imwrite("04.png", next(scenes.views([0.1], size=(400, 300), focal=375)))
    cv2.imwrite("<b>.png", scenes.texture(7))
    for _ in range(2):
        patchstream("reconstruct", "*.png", *SMALL)
    assert "<li>&#60;b&#62;.jpg</li>" in Path("out/report.html").read_text()
    assert [frame["w"] for frame in json.loads(Path("out/transforms.json").read_text())["frames"]] == [480] * 4 + [400]
    assert np.percentile(reprojection_errors(), 95) < 0.5


# The mapper gets a copy of the database in which the last view has just one pair, a false one. It has taken the keypoints of
# the second view, as if the room had two like corners, and with them the matches of that view and the third.
FORCED = """#!/usr/bin/python3
import os, shutil, sqlite3, sys
import numpy as np
words, factor = sys.argv[1:], 2147483647
if words[0] == "mapper":
    words[2] = shutil.copy(words[2], "forced.db")
    database = sqlite3.connect("forced.db", isolation_level=None)
    (data,), = database.execute("SELECT data FROM two_view_geometries WHERE pair_id = ?", [2 * factor + 3])
    matches = np.frombuffer(data, "u4").reshape(-1, 2)[:, ::-1]
    database.execute("DELETE FROM two_view_geometries WHERE pair_id % ? = 5", [factor])
    database.execute("UPDATE keypoints SET (rows, data) = (SELECT rows, data FROM keypoints WHERE image_id = 2) WHERE image_id = 5")
    database.execute("INSERT INTO two_view_geometries (pair_id, rows, cols, data, config) VALUES (?, ?, 2, ?, 3)",
                     [3 * factor + 5, len(matches), matches.tobytes()])
    database.close()
os.execv(COLMAP, ["colmap", *words])
"""


def a_model_with_a_false_pair_forced_into_it_is_reported_as_wrong():
    save_photographs(np.linspace(-0.3, 0.3, 5))
    os.mkdir("bin")
    Path("bin/colmap").write_text(FORCED.replace("COLMAP", repr(shutil.which("colmap"))))
    os.chmod("bin/colmap", 0o755)
    said = patchstream("reconstruct", "*.png", *SMALL, status=1, env={**os.environ, "PATH": f"bin:{os.environ['PATH']}"})
    assert "the model is wrong" in said and "04.jpg" in said
    assert sorted(os.listdir("out")) == ["database.db", "images", "report.html"]


def what_cannot_be_reconstructed_is_refused_with_the_reason():
    save_photographs([0, 0.2])
    assert "its package is colmap" in patchstream("reconstruct", "*.png", *SMALL, status=1, env={**os.environ, "PATH": "nowhere"})
    assert not os.path.exists("out")
    assert "--out DIR" in patchstream("reconstruct", "*.png", status=2)
    assert "K4" in patchstream("reconstruct", "*.png", "--camera", "450,450,240,180,0,0,0,0,0,0.1,0,0", *SMALL, status=2)
    assert "needs 3 views" in patchstream("reconstruct", "*.png", *SMALL, status=1)
    run("cp", "00.png", "01.png")
    run("cp", "00.png", "02.png")
    assert "the camera must move" in patchstream("reconstruct", "*.png", *SMALL, status=1)


main(a_video_gives_true_cameras_through_which_the_points_land_on_their_keypoints,
     a_view_that_is_left_out_is_named_and_each_camera_keeps_its_lens, a_model_with_a_false_pair_forced_into_it_is_reported_as_wrong,
     what_cannot_be_reconstructed_is_refused_with_the_reason)
