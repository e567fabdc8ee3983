#!/usr/bin/python3
"""Scores the program's matches and tracks, and fails if a figure is past its limit.

    accuracy.py PROGRAM [generated]

The first part draws its own video, whose motion is known exactly. The second runs the scorers that
come with the real data ($PATCHSTREAM_DATA, or else ../shared/data), and is skipped without them, or with `generated`.
"""
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from figures import DATA, Figure, records, report

SIZE, FRAMES, WORLD = (480, 360), 70, 1000
HIDDEN, CURTAIN = range(15, 45), slice(180, 300)  # frames, and columns


def draw_scene(seed: int) -> Any:
    """Overlapping discs and bars of many sizes."""
    chance, scene = random.Random(seed), np.full((WORLD, WORLD), 128, np.uint8)
    for size in sorted((3 / chance.uniform(0.0008, 1) ** 0.5 for _ in range(20000)), reverse=True):
        x, y, grey = chance.randrange(WORLD), chance.randrange(WORLD), chance.randrange(20, 236)
        if chance.random() < 0.7:
            cv2.circle(scene, (x, y), round(size), grey, -1, cv2.LINE_AA)
        else:
            cv2.line(scene, (x, y), (x + round(chance.gauss(0, 2 * size)), y + round(chance.gauss(0, 2 * size))), grey, round(size))
    return cv2.GaussianBlur(scene, (0, 0), 0.8)


def camera(frame: int) -> Any:
    """The affine map from the scene to a frame."""
    matrix = cv2.getRotationMatrix2D((WORLD / 2, WORLD / 2), 0.4 * frame, 0.9 + 0.004 * frame)
    matrix[:, 2] += np.array(SIZE) / 2 - WORLD / 2 + [50 * np.sin(frame / 11), 25 * np.sin(frame / 7)]
    return np.vstack([matrix, [0, 0, 1]])


def film(path: Path) -> None:
    scene, curtain, noise = draw_scene(1), draw_scene(2), np.random.default_rng(1)
    pictures = []
    for frame in range(FRAMES):
        picture = cv2.warpAffine(scene, camera(frame)[:2], SIZE)
        if frame in HIDDEN:
            picture[:, CURTAIN] = curtain[:SIZE[1], CURTAIN]
        pictures.append(picture * (1 - 0.006 * frame) + noise.normal(0, 2, picture.shape))
    subprocess.run(["ffmpeg", "-v", "error", "-f", "rawvideo", "-pix_fmt", "gray", "-s", f"{SIZE[0]}x{SIZE[1]}", "-r", "30", "-i", "-",
                    "-threads", "1", "-crf", "22", "-pix_fmt", "yuv420p", path],
                   input=np.clip(pictures, 0, 255).round().astype(np.uint8).tobytes(), check=True)


def generated(program: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        film(Path(folder, "clip.mp4"))
        frames = records(program, Path(folder, "clip.mp4"))
    points = np.array([[x, y, 1] for x, y, *_ in frames[0]["keypoints"]]) @ np.linalg.inv(camera(0)).T
    truth = np.array([(points @ camera(frame).T)[:, :2] for frame in range(FRAMES)])
    in_view = ((truth[-1] > 12) & (truth[-1] < np.array(SIZE) - 12)).all(1)
    was_hidden = ((truth[HIDDEN, :, 0] > CURTAIN.start) & (truth[HIDDEN, :, 0] < CURTAIN.stop)).any(0)
    last = dict(zip(frames[-1]["tracks"], frames[-1]["keypoints"]))
    errors = np.array([np.linalg.norm(last[track][:2] - place) if track in last else np.inf
                       for track, place in zip(frames[0]["tracks"], truth[-1])])
    yield "generated: keypoints a frame", float(np.mean([len(f["keypoints"]) for f in frames])), ">=", 900
    yield "generated: share held within 1 px", np.mean(errors[in_view] < 1), ">=", 0.85
    yield "generated: share of the hidden ones", np.mean(errors[in_view & was_hidden] < 1), ">=", 0.8
    yield "generated: median error, px", np.median(errors[np.isfinite(errors)]), "<=", 0.2
    yield "generated: share over 3 px off", np.mean(errors[np.isfinite(errors)] > 3), "<=", 0.01


def scorer(name: str, *arguments: str) -> Any:
    command = [sys.executable, str(DATA.parent / "tools" / name), *arguments]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, env={**os.environ, "DATA": str(DATA)}).stdout)


def unrelated_pairs(program: str, pairs: int) -> int:
    """How many pairs of photographs of different scenes get a geometry."""
    scenes = [sorted(folder.glob("*.png")) for kind in ("sequences", "lighting") for folder in sorted((DATA / kind).glob("*/"))]
    scenes.append(sorted(DATA.glob("multiview/*/*.jpg")))  # both are of one building
    chance, scene, pictures = random.Random(1), 0, []
    for _ in range(pairs + 1):
        scene = (scene + chance.randrange(1, len(scenes))) % len(scenes)
        pictures.append(chance.choice(scenes[scene]))
    return sum(frame["geometry"] is not None for frame in records(program, *pictures))


def chosen_targets(program: str) -> Iterator[Figure]:
    forward, boxes = scorer("score_points.py", program), scorer("score_boxes.py", program)
    for name, limit in {"jaccard": 62, "position": 75, "visibility": 81}.items():
        yield f"points: {name}", forward[name], ">=", limit
    os.environ["BOTH_WAYS"] = "1"
    yield "points both ways: jaccard", scorer("score_points.py", program)["jaccard"], ">=", 68
    del os.environ["BOTH_WAYS"]
    yield "boxes: overlap", boxes["overlap"], ">=", 61
    yield "boxes: astray", boxes["astray"], "<=", 8.4


def real(program: str) -> Iterator[Figure]:
    limits: dict[str, dict[str, float]] = {
        "planar": {"correct": 700, "auc": 67, "precision": 0.9}, "multiview": {"correct": 320, "auc": 75, "error": 0.18},
        "lighting": {"correct": 200, "auc": 63}, "filmed": {"linked": 310, "auc": 64},
        "rendered": {"held": 480, "error": 0.3, "precision": 0.97, "regained": 0.6}}
    scores = scorer("score_matches.py", program, "--geometry", "auto") | scorer("score_tracks.py", program)
    for subject, figures in limits.items():
        for name, limit in figures.items():
            yield f"{subject}: {name}", scores[subject][name], "<=" if name == "error" else ">=", limit
    yield from chosen_targets(program)
    hard = scorer("score_hard_pairs.py", program)
    yield f"hard pairs: solved, of {hard['pairs']}", hard["solved"], ">=", 27
    yield "hard pairs: misled", len(hard["misled"]), "<=", 0
    yield "unrelated pairs with a geometry, of 200", unrelated_pairs(program, 200), "<=", 0


def main(program: str, only_generated: bool) -> int:
    if only_generated:
        return report(generated(program))
    has_data = (DATA.parent / "tools/score_matches.py").exists()
    failed = report(generated(program)) | (has_data and report(real(program)))
    if not has_data:
        print(f"SKIPPED: real photographs and video, since there is no data at {DATA}")
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], len(sys.argv) > 2) if len(sys.argv) > 1 and sys.argv[2:] in ([], ["generated"]) else __doc__)
