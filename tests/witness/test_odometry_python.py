#!/usr/bin/python3
"""Two cameras, a gyroscope and covariances in the Python package and its examples."""
import json
import os
import sys
from pathlib import Path

import numpy as np

from rig import BASELINE, CALIBRATED, CAMERA, LEFT, POSES, RIGHT, film, match, on_walls, project, save, turn
from support import PROGRAM, ROOT, main, package, run

ps = package()


def the_package_and_the_example_give_what_the_command_does():
    frames = match(save("l.mkv", LEFT), "--stereo", save("r.mkv", RIGHT), *CALIBRATED)
    tracker = ps.Tracker("fast", keypoints=300, camera=CAMERA, baseline=BASELINE, settings={"detector.double_below": 0}, rate=10)
    for left, right, record in zip(LEFT, RIGHT, frames):
        frame = tracker.step(left, right=right)
        assert np.allclose(frame.stereo, record["stereo"], atol=1e-3)
    assert np.allclose(frame.motion["translation"], frames[-1]["motion"]["translation"])

    Path("bin").mkdir()
    Path("bin/patchstream").symlink_to(Path(PROGRAM).resolve())
    path = np.loadtxt(run(sys.executable, ROOT / "examples/trajectory.py", "l.mkv", CALIBRATED[1], "--stereo", "r.mkv", *CALIBRATED[2:],
                          env={**os.environ, "PATH": "bin:" + os.environ["PATH"]}).splitlines())
    assert np.allclose(path[:, 1:4], [POSES[0][0] @ (centre - POSES[0][1]) for _, centre in POSES], atol=0.003)


def a_gyroscope_keeps_tracks_aligned_through_fast_turns():
    poses = [POSES[0]]
    for degrees in (0, 0, 40), (5, -9, -30), (-5, 9, 35):
        poses.append((turn(*degrees) @ poses[-1][0], poses[-1][1]))
    # The descriptor would find them too, at more cost. A ratio near 0 lets it find none.
    kept = []
    for given in (False, True):
        tracker = ps.Tracker(camera=CAMERA, keypoints=300, settings={"matcher.ratio": 0.01})
        frames = [tracker.step(picture, rotation=now[0] @ last[0].T if given else None)
                  for picture, now, last in zip(film(poses), poses, [poses[0], *poses])]
        kept.append(min(len(frame.matches) for frame in frames[1:]))
    assert kept[1] > 150 and kept[0] < 50, kept
    for words, tracker, rotation in ("not a rotation", tracker, 2 * np.eye(3)), ("calibration", ps.Tracker(), np.eye(3)):
        try:
            tracker.step(LEFT[0], rotation=rotation)
            raise AssertionError("it was not refused")
        except ps.Error as error:
            assert words in str(error)


def the_ellipses_hold_most_true_errors_and_reach_numpy():
    random, sizes = np.random.default_rng(1), []
    for deviation in (3, 12):
        pictures = [np.clip(picture + random.normal(0, deviation, picture.shape), 0, 255).astype(np.uint8) for picture in LEFT]
        frames = list(map(ps.Tracker("fast", keypoints=300, settings={"detector.double_below": 0}, rate=10).step, pictures))
        _, first, last = np.intersect1d(frames[0].ids, frames[-1].ids, return_indices=True)
        errors = frames[-1].features.points[last] - project(POSES[-1], on_walls(POSES[0], frames[0].features.points[first]))
        spreads = frames[-1].covariances[last]
        assert 0.85 < np.mean((errors * np.linalg.solve(spreads, errors[..., None])[..., 0]).sum(1) < 5.99) < 0.995
        sizes.append(np.median(spreads[:, 0, 0]))
    assert sizes[1] > 3 * sizes[0]
    match(save("l.mkv", pictures), "--npy", "arrays")
    assert np.allclose(np.load("arrays/covariances.npy"), np.concatenate([f.covariances.reshape(-1, 4)[:, [0, 1, 3]] for f in frames]))


def the_node_takes_frames_from_a_callback():
    said = run(sys.executable, ROOT / "examples/node.py", save("both.mkv", np.concatenate([LEFT, RIGHT], 2), rate=4), *CALIBRATED[1::2])
    last = json.loads(said.splitlines()[-1])
    assert abs(last["time"] - 1.75) < 1e-3 and np.allclose(last["position"], POSES[0][0] @ (POSES[-1][1] - POSES[0][1]), atol=0.004)


main(the_package_and_the_example_give_what_the_command_does, a_gyroscope_keeps_tracks_aligned_through_fast_turns,
     the_ellipses_hold_most_true_errors_and_reach_numpy, the_node_takes_frames_from_a_callback)
