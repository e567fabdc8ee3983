#!/usr/bin/python3
"""Scores what a robot gives the tracker and takes from it: a rig with lenses, a gyroscope, and covariances.

    odometry.py PROGRAM

The rig is the real drive, with each camera turned and distorted. The rest is rendered, inside a box whose walls are frames of the
footage, so that the true place of every point is known.
"""
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import patchstream
from figures import DATA, Figure, records, report

WIDTH, HEIGHT, FOCAL, WALL = 640, 480, 500.0, 900
CAMERA = [FOCAL, FOCAL, (WIDTH - 1) / 2, (HEIGHT - 1) / 2]
ELLIPSE = -2 * np.log(0.05)  # the squared Mahalanobis distance that holds 95% of a Gaussian
LENSES = {"radtan": [-0.2, 0.05, 0.001, -0.0005], "equidistant": [0.05, -0.02, 0.005, 0]}

Pose = tuple[Any, Any]  # the rotation from the world to the camera, and the camera's centre


def turn(*degrees: float) -> Any:
    return cv2.Rodrigues(np.radians(degrees))[0]


def pictures(path: Path) -> Iterator[Any]:
    video = cv2.VideoCapture(str(path))
    while (picture := video.read()[1]) is not None:
        yield cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


def drift(frames: list[Any], rotation: Any) -> float:
    """The largest distance from the true position, in percent of the way. `rotation` is from the true camera to ours."""
    truth, pose, path = np.loadtxt(DATA / "stereo/drive/positions.txt"), rotation.T, [np.zeros(3)]
    for frame in frames[1:]:
        pose = pose @ np.reshape(frame["motion"]["rotation"], (3, 3)).T
        path.append(path[-1] - pose @ frame["motion"]["translation"])
    return float(100 * np.linalg.norm(path - truth, axis=1).max() / np.linalg.norm(np.diff(truth, axis=0), axis=1).sum())


def rigs(program: str, folder: Path) -> Iterator[Figure]:
    drive, turns = DATA / "stereo/drive", [turn(1, -1.5, 1), turn(-1, 1, -1.5)]
    fx, fy, cx, cy, baseline = np.loadtxt(drive / "rig.txt")
    matrix, sides = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), [list(pictures(drive / f"{side}.mp4")) for side in ("left", "right")]
    plain = drift(records(program, drive / "left.mp4", "--stereo", drive / "right.mp4", "--camera", f"{fx},{fy},{cx},{cy}",
                          "--baseline", str(baseline)), np.eye(3))
    yield "drive: drift, %", plain, "<=", 1
    height, width = sides[0][0].shape
    pixels = np.mgrid[:height, :width][::-1].transpose(1, 2, 0).astype(np.float32).reshape(-1, 1, 2)
    between = np.r_[np.c_[turns[1] @ turns[0].T, turns[1] @ [-baseline, 0, 0]], [[0, 0, 0, 1]]]
    for lens, numbers in LENSES.items():
        for side, rotation in enumerate(turns):
            sources = cv2.fisheye.undistortPoints(pixels, matrix, np.array(numbers), R=rotation.T, P=matrix) if lens == "equidistant" else \
                cv2.undistortPointsIter(pixels, matrix, np.array(numbers), rotation.T, matrix, (cv2.TERM_CRITERIA_COUNT, 20, 0))
            np.array([cv2.remap(picture, sources.reshape(height, width, 2), None, cv2.INTER_CUBIC) for picture in sides[side]]) \
                .tofile(folder / f"{side}.gray")
        camera = f"  camera_model: pinhole\n  intrinsics: {[fx, fy, cx, cy]}\n  distortion_model: {lens}\n" \
                 f"  distortion_coeffs: {numbers}\n  resolution: {[width, height]}\n"
        (folder / "rig.yaml").write_text(f"cam0:\n{camera}cam1:\n{camera}  T_cn_cnm1: {between.tolist()}\n")
        frames = records(program, folder / "0.gray", "--stereo", folder / "1.gray", "--size", f"{width}x{height}",
                         "--rig", folder / "rig.yaml")
        yield f"drive, {lens}: drift, %", drift(frames, turns[0]), "<=", 1.5 * plain


def on_walls(pose: Pose, points: Any) -> Any:
    """Where the rays of these pixels meet the box from -1 to 1."""
    rays = np.c_[(points - CAMERA[2:]) / FOCAL, np.ones(len(points))] @ pose[0]
    return pose[1] + rays * ((np.copysign(1, rays) - pose[1]) / (rays + np.copysign(1e-12, rays))).min(1, keepdims=True)


def render(walls: list[Any], pose: Pose) -> Any:
    """At twice the size, and then reduced, as a sensor averages."""
    matrix = np.array([[2 * FOCAL, 0, WIDTH - 0.5], [0, 2 * FOCAL, HEIGHT - 0.5], [0, 0, 1]])
    picture = np.zeros((2 * HEIGHT, 2 * WIDTH), "B")
    for number, wall in enumerate(walls):
        axis, side = number // 2, 2 * (number % 2) - 1
        plane = np.c_[np.delete(np.eye(3), axis, 1) * 2 / (WALL - 1), np.where(np.arange(3) == axis, side, -1) - pose[1]]
        back = np.linalg.inv(matrix @ pose[0] @ plane)
        ahead = (back[2, 0] * np.arange(2 * WIDTH))[None] > -(back[2, 1] * np.arange(2 * HEIGHT) + back[2, 2])[:, None]
        if ahead.any():
            picture = np.maximum(picture, ahead * cv2.warpPerspective(wall, back, picture.shape[::-1], flags=cv2.WARP_INVERSE_MAP | 1))
    return cv2.resize(picture, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def errors_of(frames: list[Any], poses: list[Pose]) -> Iterator[tuple[Any, Any]]:
    """For each frame, the true errors of the tracks that it has not started, and their covariances."""
    places: dict[int, Any] = {}
    for frame, pose in zip(frames, poses):
        points, ids = frame.features.points, frame.ids.tolist()
        old = np.isin(ids, list(places))
        places = dict(zip(ids, on_walls(pose, points))) | places
        local = (np.array([places[track] for track in ids]) - pose[1]) @ pose[0].T
        yield (points - FOCAL * local[:, :2] / local[:, 2:] - CAMERA[2:])[old], frame.covariances[old]


def noisy(video: list[Any], deviation: float) -> list[Any]:
    random = np.random.default_rng(1)
    return [np.clip(picture + random.normal(0.5, deviation, picture.shape), 0, 255).astype("B") for picture in video]


def gyroscope(walls: list[Any]) -> Iterator[Figure]:
    """Each turn is about another axis, and the gyroscope errs by 0.2 degrees about each."""
    random = np.random.default_rng(1)
    poses: list[Pose] = [(np.eye(3), np.zeros(3))]
    for number in range(1, 25):
        axis = random.normal(size=3)
        poses.append((turn(*15 * axis / np.linalg.norm(axis)) @ poses[-1][0], number * np.array([0.008, 0.002, 0.005])))
    video = noisy([render(walls, pose) for pose in poses], 2)
    turns = [None] + [turn(*random.normal(0, 0.2, 3)) @ now[0] @ last[0].T for last, now in zip(poses, poses[1:])]
    kept, costs = [], []
    for given in ([None] * len(video), turns):
        tracker, start = patchstream.Tracker(camera=CAMERA), time.process_time()
        frames = [tracker.step(picture, rotation=rotation) for picture, rotation in zip(video, given)]
        costs.append(1000 * (time.process_time() - start) / len(video))
        kept.append(sum((np.linalg.norm(errors, axis=1) < 1).sum() for errors, _ in errors_of(frames, poses)) / (len(video) - 1))
    yield "gyroscope: tracks kept within 1 px", kept[1], ">=", kept[0]
    yield "gyroscope: ms of CPU a frame", costs[1], "<=", costs[0]


def compressed(video: list[Any], folder: Path) -> list[Any]:
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-f", "rawvideo", "-pix_fmt", "gray", "-s", f"{WIDTH}x{HEIGHT}", "-i", "-", "-crf", "28",
                    "-preset", "veryfast", "-pix_fmt", "yuv420p", folder / "clip.mp4"], input=np.array(video).tobytes(), check=True)
    return list(pictures(folder / "clip.mp4"))


def covariances(walls: list[Any], folder: Path) -> Iterator[Figure]:
    poses = [(turn(0.2 * n, 20 + 0.9 * n, 0.4 * n), n * np.array([-0.004, 0.003, 0.012])) for n in range(40)]
    video = [render(walls, pose) for pose in poses]
    for name, clip in ("clean", noisy(video, 1)), ("noisy", noisy(video, 8)), ("compressed", compressed(noisy(video, 2), folder)):
        found = errors_of(list(map(patchstream.Tracker().step, clip)), poses)
        squares = [(errors * np.linalg.solve(spreads, errors[..., None])[..., 0]).sum(1) for errors, spreads in found]
        inside = float(np.mean(np.concatenate(squares) < ELLIPSE))
        yield f"{name}: errors in the 95% ellipse", inside, ">=", 0.92
        yield f"{name}: errors in the 95% ellipse", inside, "<=", 0.98


def walls_from(clips: list[Path]) -> list[Any]:
    return [cv2.resize(next(pictures(clip)), (WALL, WALL), interpolation=cv2.INTER_CUBIC) for clip in clips]


def main(program: str) -> int:
    if not (DATA / "stereo/drive").exists():
        print(f"SKIPPED: odometry, since there is no real data at {DATA}")
        return 0
    cv2.setNumThreads(1)
    walls = walls_from(sorted(DATA.glob("footage/mvs_*")))
    with tempfile.TemporaryDirectory() as folder:
        return report([*rigs(program, Path(folder)), *gyroscope(walls), *covariances(walls, Path(folder))])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
