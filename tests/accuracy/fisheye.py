#!/usr/bin/python3
"""Counts the true matches that geometry keeps through a fisheye lens, with `--camera` and without.

    fisheye.py PROGRAM [generated]

A camera with a view of 170 degrees walks and turns in a rendered room, whose six sides are photographs, or with
`generated` drawings. A match is true if it lies within 1.5 pixels of where the room puts it. Each count is compared with
that of `--geometry none`.
"""
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from accuracy import draw_scene
from figures import DATA, Figure, records, report

SIDE, FOCAL, VIEWS, TOLERANCE = 800, 270, 6, 1.5
MIDDLE = (SIDE - 1) / 2
CAMERA = f"OPENCV_FISHEYE,{FOCAL},{FOCAL},{SIDE / 2},{SIDE / 2},0,0,0,0"


def pose(view: int) -> tuple[Any, Any]:
    """The rotation from the room to the camera, and the camera's centre. The room reaches from -1 to 1 each way."""
    return cv2.Rodrigues(np.array([0.03, 0.15, 0.02]) * view)[0], np.array([0.12, 0.02, 0.08]) * view - 0.3


def in_room(pixels: Any, view: int) -> Any:
    turn, centre = pose(view)
    offsets = (pixels - MIDDLE) / FOCAL
    angles = np.linalg.norm(offsets, axis=-1, keepdims=True)
    rays = np.concatenate([offsets * np.sinc(angles / np.pi), np.cos(angles)], -1) @ turn
    return centre + rays / (rays / (np.copysign(1, rays) - centre)).max(-1, keepdims=True)


def in_picture(points: Any, view: int) -> Any:
    turn, centre = pose(view)
    rays = (points - centre) @ turn.T
    across = np.linalg.norm(rays[:, :2], axis=1, keepdims=True)
    return MIDDLE + FOCAL * rays[:, :2] * np.arctan2(across, rays[:, 2:]) / across


def render(walls: list[Any], view: int) -> Any:
    pixels = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE)))
    points, picture = in_room(pixels, view), np.zeros((SIDE, SIDE), np.uint8)
    for k, wall in enumerate(walls):
        shown = points[..., k // 2] * (-1) ** k > 1 - 1e-6
        sources = (np.delete(points, k // 2, 2) + 1) / 2 * (len(wall) - 1)
        picture[shown] = cv2.remap(wall, sources.astype("f4"), None, cv2.INTER_CUBIC)[shown]
    return picture * (np.linalg.norm(pixels - MIDDLE, axis=2) < SIDE / 2)


def true_matches(program: str, folder: str, *options: str) -> int:
    frames, count = records(program, folder, *options), 0
    for frame in frames[1:]:
        i, j = np.reshape([match[:2] for match in frame["matches"]], (-1, 2)).astype(int).T
        first, second = np.array(frames[frame["reference"]]["keypoints"])[i, :2], np.array(frame["keypoints"])[j, :2]
        expected = in_picture(in_room(first, frame["reference"]), frame["frame"])
        count += int((np.linalg.norm(expected - second, axis=1) < TOLERANCE).sum())
    return count


def shares(program: str, folder: str) -> Iterator[Figure]:
    presets: dict[str, list[str]] = {"default": [], "redetect": ["--config", "redetect"]}
    cases: dict[str, list[str]] = {"no camera": [], "with it": ["--camera", CAMERA],
                                   "essential": ["--camera", CAMERA, "--geometry", "essential"]}
    for name, preset in presets.items():
        unfiltered = true_matches(program, folder, *preset, "--geometry", "none")
        yield f"{name}: true matches without geometry", unfiltered, ">=", 500 * (VIEWS - 1)
        for case, options in cases.items():
            share = true_matches(program, folder, *preset, *options) / unfiltered
            yield f"{name}: share kept, {case}", share, ">=", 0.97 if options else 0.6
            if not options:  # or the room would not show whether the lens is heeded
                yield f"{name}: share kept, {case}", share, "<=", 0.9


def main(program: str, generated: bool) -> int:
    pictures = ([draw_scene(seed) for seed in range(6)] if generated else
                [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(DATA.glob("sequences/*/1.png"))[:6]])
    walls = [cv2.resize(picture, (500, 500), interpolation=cv2.INTER_AREA) for picture in pictures]
    if len(walls) < 6:
        print(f"SKIPPED: the fisheye lens, since there are no photographs at {DATA}")
        return 0
    with tempfile.TemporaryDirectory() as folder:
        for view in range(VIEWS):
            cv2.imwrite(f"{folder}/{view}.png", render(walls, view))
        return report(shares(program, folder))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], len(sys.argv) > 2) if len(sys.argv) > 1 and sys.argv[2:] in ([], ["generated"]) else __doc__)
