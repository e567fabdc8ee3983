#!/usr/bin/python3
"""What COLMAP and SQLite make of --colmap."""
import os
import re
import sqlite3
import struct
import subprocess
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

import scenes
from support import PATIENCE, PROGRAM, QUICK, frames_of, main, patchstream, real_data, run, until, with_the_sink_killed

SMALL = ["--keypoints", "150", "--colmap", "out", *QUICK]


def query(statement):
    with closing(sqlite3.connect("out/database.db")) as database:
        return database.execute(statement).fetchall()


def reconstruct():
    os.mkdir("out/sparse")
    environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen"}
    run("colmap", "mapper", "--database_path", "out/database.db", "--image_path", "out/images", "--output_path", "out/sparse",
        env=environment)
    report = run("colmap", "model_analyzer", "--path", "out/sparse/0", env=environment)
    return {name: float(value) for name, value in re.findall(r"(.*): ([0-9.]+)", report)}


def pairs():
    """The verified matches of each pair that was tried."""
    return {divmod(pair, 2147483647): np.frombuffer(data, "u4").reshape(-1, 2)
            for pair, data in query("SELECT pair_id, data FROM two_view_geometries")}


def verified():
    return {pair for pair, matches in pairs().items() if len(matches)}


def keypoints():
    return [np.frombuffer(data, "f4").reshape(-1, 6)[:, :2] for data, in query("SELECT data FROM keypoints ORDER BY image_id")]


def colmap_rebuilds_a_generated_scene_from_views():
    scenes.save_video("clip.avi", [-0.4] * 6 + list(np.linspace(-0.4, 0.4, 40)))
    with_the_sink_killed("match", "clip.avi", "--keypoints", "300", "--colmap", "out", "--set", "colmap.motion=0.012", *QUICK, frames=28)
    names = [name for name, in query("SELECT name FROM images ORDER BY image_id")]
    numbers = [int(name[5:11]) for name in names]
    assert sorted(os.listdir("out/images")) == names and 10 <= len(names) <= 30 and numbers[1] > 6
    assert sorted(os.listdir("out")) == ["database.db", "images"]
    assert {len(names) - first for first, second in verified() if second == len(names)} >= {1, 2, 3, 4, 6, 9}
    assert {(last - 1, last) for last in range(2, len(names) + 1)} < verified()

    points = keypoints()
    recorded = np.array(frames_of("m.jsonl")[0]["keypoints"])[:, :2] + 0.5
    apart = np.linalg.norm(points[0][:, None] - recorded, axis=2).min(1)
    assert (apart < 1e-3).sum() > 250 and 20 < (apart > 5).sum() == (apart >= 1e-3).sum()
    # The points that fill the gaps between those are found again too.
    assert (apart[pairs()[1, 2][:, 0]] > 5).sum() > 20
    (matrix, *unset), = query("SELECT F, E, H, qvec, tvec FROM two_view_geometries WHERE pair_id = 2147483647 + 4")
    i, j = pairs()[1, 4].T
    lines = cv2.computeCorrespondEpilines(points[0][i], 1, np.frombuffer(matrix).reshape(3, 3))[:, 0]
    assert np.median(np.abs((lines[:, :2] * points[3][j]).sum(1) + lines[:, 2])) < 0.1 and unset == [None] * 4
    # A point is one keypoint in each view, whichever way it is reached.
    direct, onward = dict(pairs()[1, 4].tolist()), dict(pairs()[2, 4].tolist())
    same = [direct[a] == onward[b] for a, b in pairs()[1, 2].tolist() if a in direct and b in onward]
    assert len(same) > 100 and all(same)

    model = reconstruct()
    patchstream("match", "clip.avi", "--frames", "1", *SMALL)  # the checksums have outlived the sink, and the mapper
    assert model["Registered images"] == len(names) and model["Mean reprojection error"] < 0.15 and model["Mean track length"] > 6


def a_loop_is_closed_without_trying_all_pairs_and_a_caption_closes_none():
    caption = scenes.texture(20)[:40, :400]
    pictures = [*scenes.views([0]), *(scenes.texture(seed)[:360, :480] for seed in range(3, 9)), *scenes.views([0.1])]
    pictures[4] = scenes.texture(9)[:480, :420]
    for number, picture in enumerate(pictures):
        picture[-50:-10, 10:410] = caption
        cv2.imwrite(f"{number}.bmp", picture)
    for options in [], ["--config", "redetect", "--set", "matcher.ratio=0.8"]:
        patchstream("match", "?.bmp", "--set", "colmap.neighbours=1", "--set", "colmap.similar=2", *SMALL, "--keypoints", "400", *options)
        assert verified() == {(1, 8)} and len(pairs()) < 28
        x, y = keypoints()[0][pairs()[1, 8][:, 0]].T
        assert not ((abs(x - 210) < 195) & (abs(y - 330) < 15)).any()
    patchstream("match", "?.bmp", "--set", "colmap.neighbours=1", "--set", "colmap.similar=0", *SMALL)
    assert set(pairs()) == {(last - 1, last) for last in range(2, 9)}


def no_keypoint_lies_under_the_mask():
    scenes.save_video("clip.avi", [0, 0.15, 0.3])
    cv2.imwrite("mask.png", np.repeat([[255] * 4 + [0] + [255] * 3], 6, 0).astype(np.uint8))
    patchstream("match", "clip.avi", "--mask", "mask.png", *SMALL)
    assert len(verified()) == 3 and not any(((points[:, 0] > 240) & (points[:, 0] < 300)).any() for points in keypoints())


def save_with_exif(path, picture, make, orientation=1, film=0, millimetres=0):
    """The sensor is 24 mm wide, and the picture has been halved since it was taken."""
    def directory(entries):
        return struct.pack("<H", len(entries)) + b"".join(struct.pack("<HHI4s", *entry) for entry in entries) + bytes(4)

    def number(value):
        return struct.pack("<I", value)

    fractions = struct.pack("<4I", millimetres * 10, 10, 800, 2)
    photo = directory([(0x920a, 5, 1, number(8)), (0xa002, 4, 1, number(960)), (0xa20e, 5, 1, number(16)), (0xa210, 3, 1, number(3)),
                       (0xa405, 3, 1, number(film))])
    first = directory([(0x10f, 2, 4, make), (0x112, 3, 1, number(orientation)), (0x8769, 4, 1, number(24))])
    exif = b"Exif\0\0II*\0" + number(24 + len(photo)) + fractions + photo + first
    jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:])


def cameras():
    rows = query("SELECT camera_id, prior_focal_length, params FROM images JOIN cameras USING (camera_id) ORDER BY image_id")
    return [(camera, prior, np.frombuffer(parameters).round().tolist()) for camera, prior, parameters in rows]


def there_is_a_camera_for_each_folder_device_and_orientation():
    tags = {"a/1": (b"One", 1, 36), "a/2": (b"One", 1, 36), "a/3": (b"One", 6, 36), "a/4": (b"One", 8, 36), "a/5": (b"Two", 1, 36),
            "a/6": (b"Two", 1, 0, 20), "a/7": (b"Two",), "b/8": (b"One", 1, 36)}
    for (name, values), picture in zip(tags.items(), scenes.views(np.linspace(0, 0.4, 8))):
        save_with_exif(f"{name}.jpg", picture, *values)
    few = [*SMALL, "--set", "colmap.similar=0", "--set", "colmap.neighbours=1"]
    patchstream("match", "a", "b", *few)
    wide, tall = [499, 240, 180, 0], [499, 180, 240, 0]
    assert cameras() == [(1, 1, wide), (1, 1, wide), (3, 1, tall), (4, 1, tall), (5, 1, wide), (6, 1, [400, 240, 180, 0]),
                         (7, 0, [576, 240, 180, 0]), (8, 1, wide)]

    patchstream("match", "a/[1-4].jpg", "--camera", "450,451,240.5,177.5", "--geometry", "essential", "--jsonl", "m.jsonl", *few)
    assert cameras() == [(1, 1, [450, 451, 241, 178])] * 2 + [(3, 1, [451, 450, 182, 241]), (4, 1, [451, 450, 178, 239])]
    turn = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]) @ scenes.pose(0.8 / 7)[0] @ scenes.pose(0.4 / 7)[0].T
    assert np.abs(frames_of("m.jsonl")[2]["geometry"]["rotation"] - turn.ravel()).max() < 0.01
    assert query("SELECT config, length(E) FROM two_view_geometries WHERE pair_id = 2 * 2147483647 + 3") == [(2, 72)]


def tags_are_kept_and_give_a_position_and_by_the_table_of_sensors_a_focal_length():
    def directory(at, entries):
        """Each entry is a tag, its type and its bytes. Long ones follow the directory."""
        rows, long = b"", b""
        for tag, kind, value in entries:
            place = struct.pack("<I", at + 6 + 12 * len(entries) + len(long))
            rows += struct.pack("<HHI4s", tag, kind, len(value) // {3: 2, 4: 4, 5: 8}.get(kind, 1), value if len(value) <= 4 else place)
            long += value if len(value) > 4 else b""
        return (struct.pack("<H", len(entries)) + rows + bytes(4) + long).ljust(200, b"\0")

    def fractions(*numbers):
        return b"".join(struct.pack("<II", number, 1) for number in numbers)

    for name, model, millimetres, orientation in ("a", b"Canon EOS 5D Mark II", 24, 6), ("b", b"Canon EOS 5D Mark II", 36, 6), (
            "c", b"Unheard of", 24, 1):
        exif = b"Exif\0\0II*\0\x08\0\0\0" + directory(8, [
            (0x10f, 2, b"Canon\0"), (0x110, 2, model + b"\0"), (0x112, 3, struct.pack("<H", orientation)),
            (0x8769, 4, struct.pack("<I", 208)), (0x8825, 4, struct.pack("<I", 408))]) + directory(208, [
                (0x920a, 5, fractions(millimetres))]) + directory(408, [
                    (1, 2, b"S\0"), (2, 5, fractions(33, 30, 0)), (3, 2, b"E\0"), (4, 5, fractions(151, 0, 36)), (6, 5, fractions(20))])
        jpeg = cv2.imencode(".jpg", next(scenes.views([0])))[1].tobytes()
        Path(f"{name}.jpg").write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:])
    for _ in range(2):  # the checksums allow for all of it
        patchstream("match", "?.jpg", *SMALL)
    assert sorted(os.listdir("out")) == ["database.db", "images"]
    assert cameras() == [(1, 1, [320, 180, 240, 0]), (2, 1, [480, 180, 240, 0]), (3, 0, [576, 240, 180, 0])]
    assert query("SELECT prior_tx, prior_ty, prior_tz FROM images") == [(-33.5, 151.01, 20)] * 3
    assert cv2.imread("out/images/a.jpg").shape[:2] == (480, 360) and b"5D Mark II" in Path("out/images/a.jpg").read_bytes()


def every_still_is_a_view_and_nobody_elses_files_are_replaced():
    os.makedirs("a")
    for name, picture in zip(["it's 1.png", "a/it's 1.png", *"2.png 3.png 4.png 5.png 6.png".split()],
                             scenes.views(np.linspace(0, 0.01, 7))):
        cv2.imwrite(name, picture)
    patchstream("match", "it's 1.png", "a", "?.png", "--exhaustive", "--camera", "450,451,239.5,179.5,0.01,0", *SMALL)
    assert len(pairs()) == 21 and {"it's_1.jpg", "frame000001.jpg"} < set(os.listdir("out/images"))
    (model, parameters), = query("SELECT model, params FROM cameras")
    assert model == 4 and np.frombuffer(parameters).tolist() == [450, 451, 240, 180, 0.01, 0, 0, 0]

    assert "is an input" in patchstream("match", "out/images", *SMALL, status=2)
    assert "--camera takes" in patchstream("match", "2.png", "--camera", "PINHOLE,1", *SMALL, status=2)
    query("CREATE TABLE rigs (rig_id)")  # as COLMAP 3.12 does
    cv2.imwrite("blank.png", np.zeros((90, 90), np.uint8))
    patchstream("match", "2.png", "blank.png", "3.png", "--learn", "run", *SMALL)
    assert sorted(os.listdir("out/images")) == ["2.jpg", "3.jpg", "blank.jpg"] and verified() == {(1, 3)}
    assert not query("SELECT 1 FROM sqlite_master WHERE name = 'rigs'")
    os.remove("out/database.db")
    assert "did not write" in patchstream("match", "2.png", *SMALL, status=2)


def a_second_run_removes_only_what_is_as_it_was_written():
    for name, picture in zip("ab", scenes.views([0, 0.1])):
        cv2.imwrite(f"{name}.png", picture)
    patchstream("match", "?.png", *SMALL)
    first = {path: path.read_bytes() for path in Path("out").rglob("*.*")}

    def is_refused():
        before = {path: path.read_bytes() for path in first}
        said = patchstream("match", "b.png", *SMALL, status=2)
        assert before == {path: path.read_bytes() for path in Path("out").rglob("*.*")}
        for path, data in first.items():
            path.write_bytes(data)
        return "changed since patchstream wrote it" in said

    picture = Path("out/images/b.jpg")
    picture.write_bytes(first[picture][:-9] + bytes(9))
    assert is_refused()
    for change in ["INSERT INTO descriptors VALUES (1, 1, 1, x'07')", "UPDATE images SET prior_tx = 0", "DELETE FROM matches",
                   "UPDATE cameras SET params = zeroblob(32)", """CREATE TABLE "a ""rig" AS SELECT 1""",
                   "ALTER TABLE images ADD note DEFAULT 'good'", "DROP TABLE patchstream_checksums"]:
        with closing(sqlite3.connect("out/database.db")) as database:
            database.executescript(change)
        assert is_refused(), change
    run("colmap", "database_creator", "--database_path", "out/database.db")  # opens it, as the mapper does
    query("ALTER TABLE two_view_geometries ADD later")
    picture.unlink()
    patchstream("match", "b.png", *SMALL)
    assert os.listdir("out/images") == ["b.jpg"]


def a_reader_ends_neither_the_run_nor_the_next():
    frames = [cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).tobytes() for picture in scenes.views([0, 0.2])]
    command = subprocess.Popen([PROGRAM, "match", "-", "--size", "480x360", "--quiet", *SMALL], stdin=subprocess.PIPE)
    try:
        until(lambda: command.stdin.write(frames[0]) and Path("out/images/frame000000.jpg").exists())
        reader = sqlite3.connect("out/database.db")
        reader.execute("BEGIN")
        assert reader.execute("SELECT count(*) FROM images").fetchall() == [(1,)]
        command.communicate(frames[1], timeout=PATIENCE)
    finally:
        command.kill()
    assert command.returncode == 0 and verified() == {(1, 2)}
    scenes.save_video("clip.avi", [0, 0.2, 0.4])
    patchstream("match", "clip.avi", *SMALL)
    reader.close()
    assert len(verified()) == 3 and query("PRAGMA integrity_check") == [("ok",)]


def colmap_registers_the_fountain():
    patchstream("match", real_data("multiview/fountain"), "--colmap", "out", "--keypoints", "500")
    model = reconstruct()
    assert model["Registered images"] == 11 and model["Mean reprojection error"] < 0.22


main(colmap_rebuilds_a_generated_scene_from_views, a_loop_is_closed_without_trying_all_pairs_and_a_caption_closes_none,
     no_keypoint_lies_under_the_mask, there_is_a_camera_for_each_folder_device_and_orientation,
     tags_are_kept_and_give_a_position_and_by_the_table_of_sensors_a_focal_length,
     every_still_is_a_view_and_nobody_elses_files_are_replaced, a_reader_ends_neither_the_run_nor_the_next,
     a_second_run_removes_only_what_is_as_it_was_written, colmap_registers_the_fountain)
