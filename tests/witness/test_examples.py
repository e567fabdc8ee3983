#!/usr/bin/python3
"""The programs of examples/, on generated footage whose motion is known."""
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from distributed import LocalCluster

import scenes
from support import PROGRAM, ROOT, main, package, run

ps = package()
WALL = scenes.texture(1)
SIZE = (200, 150)


def example(name, *arguments, **options):
    return run(sys.executable, ROOT / "examples" / name, *arguments, **options)


def save_pan(path, corners):
    video = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"FFV1"), 25, SIZE)
    for x, y in corners:
        video.write(WALL[y:y + SIZE[1], x:x + SIZE[0]])
    video.release()


def frames_in(path):
    video = cv2.VideoCapture(path)
    while (frame := video.read()[1]) is not None:
        yield frame


def the_stabiliser_removes_the_shake_and_keeps_the_pan():
    save_pan("shaky.mkv", [(50 + 2 * n, 100) for n in range(30)] + np.random.default_rng(1).integers(-5, 6, (30, 2)))
    example("stabilise.py", "shaky.mkv", "steady.mkv", "--smoothing", 4, "--zoom", 1)
    corners = [cv2.minMaxLoc(cv2.matchTemplate(WALL[90:260, 40:320], frame[20:-20, 20:-20], cv2.TM_SQDIFF))[2]
               for frame in frames_in("steady.mkv")]
    steps = np.diff(corners, axis=0)[6:-6]
    assert len(corners) == 30 and np.abs(steps - [2, 0]).max() <= 1 and abs(steps[:, 0].mean() - 2) < 0.4
    assert "overwrite" in example("stabilise.py", "shaky.mkv", "./shaky.mkv", status=2)


def the_mosaic_is_the_wall():
    save_pan("pan.mkv", [(20 + 12 * n, 40 + 3 * n) for n in range(20)])
    for flags in [[], ["--perspective"]]:
        assert "placed 20 of 20" in example("mosaic.py", "pan.mkv", "mosaic.png", *flags)
        mosaic = cv2.imread("mosaic.png")
        assert np.abs(np.array(mosaic.shape[1::-1]) - [200 + 12 * 19, 150 + 3 * 19]).max() <= 6
        assert cv2.matchTemplate(mosaic, WALL[105:182, 30:438], cv2.TM_CCOEFF_NORMED).max() > 0.9


def the_picture_stays_where_it_is_pinned():
    save_pan("pan.mkv", [(20 + 3 * n, 40 + n) for n in range(12)])
    cv2.imwrite("red.png", np.full((90, 120, 3), (0, 0, 255), np.uint8))
    example("pin.py", "pan.mkv", "red.png", "59.5,39.5,139.5,39.5,139.5,99.5,59.5,99.5", "pinned.mkv", "--frame", 5)
    boxes = [cv2.boundingRect(cv2.inRange(frame, (0, 0, 255), (0, 0, 255))) for frame in frames_in("pinned.mkv")]
    assert np.abs(np.array(boxes) - [(75 - 3 * n, 45 - n, 80, 60) for n in range(12)]).max() <= 2
    assert "cannot follow" in example("pin.py", "pan.mkv", "red.png", "1,2,3", "pinned.mkv", status=2)


def the_trajectory_keeps_its_scale_as_the_camera_speeds_up():
    angles = 0.5 * np.linspace(0, 1, 25) ** 2
    scenes.save_video("swing.avi", angles)
    run("ffmpeg", "-i", "swing.avi", "-vf", "setpts=N+max(N-9\\,0)", "-vsync", "vfr", "-crf", "10", "uneven.mp4")
    lines = np.loadtxt(example("trajectory.py", "uneven.mp4", "450,450,239.5,179.5").splitlines())
    assert lines.shape == (25, 8) and np.allclose(lines[:, 0], [(n + max(n - 9, 0)) / 10 for n in range(25)])
    start, origin = scenes.pose(0)
    truth = np.array([start @ (scenes.pose(angle)[1] - origin) for angle in angles])
    scale = np.linalg.norm(truth[-1]) / np.linalg.norm(lines[-1, 1:4])
    assert np.linalg.norm(scale * lines[:, 1:4] - truth, axis=1).max() < 0.02 * np.linalg.norm(truth[-1])
    axis, w = lines[-1, 4:7], lines[-1, 7]
    rotation = cv2.Rodrigues(2 * np.arccos(w) * axis / np.linalg.norm(axis))[0]
    assert np.allclose(rotation, start @ scenes.pose(angles[-1])[0].T, atol=0.01)


def the_c_program_prints_the_trackers_points():
    run("cc", "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", ROOT / "examples/track.c", f"-I{ROOT}/api", "-o", "track",
        f"-L{Path(PROGRAM).parent}", "-lpatchstream")
    frames = np.array([WALL[:150, x:x + 200, 1] for x in (0, 3, 6)])
    frames.tofile("frames.gray")
    with open("frames.gray") as file:
        rows = np.loadtxt(run("./track", *SIZE, stdin=file).splitlines(), delimiter=",", skiprows=1)
    ids, points = list(map(ps.Tracker().track, frames))[-1]
    assert len(ids) > 50 and np.allclose(rows[rows[:, 0] == 2, 1:], np.column_stack([ids, points]), atol=1e-3)
    done = subprocess.run(["./track", "200", "149"], input=frames.tobytes(), capture_output=True)
    assert done.returncode == 1 and b"is the size right" in done.stderr


def the_archive_goes_on_where_it_stopped():
    os.makedirs("videos/day 2")
    save_pan("videos/a.mkv", [(0, 0), (3, 0), (6, 0)])
    Path("videos/day 2/a.MKV").write_text("not yet a video")
    first = subprocess.run([sys.executable, ROOT / "examples/archive.py", "videos", "out"], capture_output=True, text=True)
    assert first.returncode == 1 and "a.MKV: failed" in first.stdout and "a.mkv: 3 frames" in first.stdout, first
    written = os.stat("out/a.mkv.npz").st_mtime_ns
    shutil.copy("videos/a.mkv", "videos/day 2/a.MKV")
    with LocalCluster(n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None) as cluster:
        assert "1 of 2 videos are done" in example("archive.py", "videos", "out", "--scheduler", cluster.scheduler_address)
    a, b = np.load("out/a.mkv.npz"), np.load("out/day 2/a.MKV.npz")
    assert os.stat("out/a.mkv.npz").st_mtime_ns == written and all(np.array_equal(a[key], b[key]) for key in ("frame", "track", "point"))
    _, i, j = np.intersect1d(a["track"][a["frame"] == 0], a["track"][a["frame"] == 2], return_indices=True)
    assert np.allclose(np.median(a["point"][a["frame"] == 2][j] - a["point"][i], axis=0), [-6, 0], atol=0.1)


main(the_stabiliser_removes_the_shake_and_keeps_the_pan, the_mosaic_is_the_wall, the_picture_stays_where_it_is_pinned,
     the_trajectory_keeps_its_scale_as_the_camera_speeds_up,
     the_c_program_prints_the_trackers_points, the_archive_goes_on_where_it_stopped)
