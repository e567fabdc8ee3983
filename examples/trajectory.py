#!/usr/bin/python3
"""Prints the path of a calibrated camera: trajectory.py VIDEO FX,FY,CX,CY[,K1,K2,P1,P2[,K3]] > path.txt

Each line is `time tx ty tz qx qy qz qw`, from the camera to the world, as in the TUM benchmark. Two views start the map. From then
on each frame is placed by the tracks that have been triangulated, which carries the scale along. Each view triangulates
more, and is adjusted with those before it. One camera cannot know the unit of length: it is the median depth of the first points.
Loops are not closed. The times of a file's frames come from FFmpeg's ffprobe.

With --stereo and a calibration of both cameras, the path is in metres. It is the chain of the motions that the `patchstream`
command measures, which must then be installed.
"""
import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np

import patchstream

MIN_POINTS = 20
PARALLAX = 0.05  # a frame is kept as a view once the camera has moved by this share of the scene's depth
MIN_SHARE = 0.6  # or once less than this share of the last view's tracks is left
WINDOW, FIXED = 8, 2  # the views that are adjusted together, and the oldest of them, which stay and so keep the scale
TOLERANCE = 2  # pixels

View = tuple[Any, Any]  # the ids of a frame's tracks, and their points, undistorted and with a focal length of 1
Pose = tuple[Any, Any]  # the rotation from the camera to the world, and the camera's centre


def refine(points: Any, rotations: Any, centres: Any, seen: Any, visible: Any, tolerance: float) -> Any:
    """One robust Gauss-Newton step of bundle adjustment, in place. Arrays go by point, then by view. Returns the errors before it."""
    local = np.einsum("nvi,vij->nvj", points[:, None] - centres, rotations)
    depth = np.where(visible[:, :, None], local[:, :, 2:], 1)
    projected = local[:, :, :2] / depth
    errors = np.linalg.norm(seen - projected, axis=2) * visible
    weights = visible[:, :, None] / np.hypot(1, 4 * errors / tolerance)[:, :, None]
    residuals = (weights * (seen - projected))[..., None]
    by_local = np.concatenate([np.broadcast_to(np.eye(2), (*visible.shape, 2, 2)), -projected[..., None]], 3) * (weights / depth)[..., None]
    by_point = by_local @ rotations.transpose(0, 2, 1)
    by_pose = np.concatenate([np.cross(by_local, local[:, :, None]), -by_point], 3)[:, FIXED:]
    # The points are eliminated first (the Schur complement), which leaves six unknowns for each view that may move.
    flat = by_point.reshape(len(points), -1, 3)
    inverse = np.linalg.inv(flat.transpose(0, 2, 1) @ flat + 1e-12 * np.eye(3))
    pull = flat.transpose(0, 2, 1) @ residuals.reshape(len(points), -1, 1)
    coupling = (by_pose.transpose(0, 1, 3, 2) @ by_point[:, FIXED:]).reshape(len(points), -1, 3)
    system, side = -np.tensordot(coupling @ inverse, coupling, ([0, 2], [0, 2])), -(coupling @ (inverse @ pull)).sum(0)[:, 0]
    for view in range(by_pose.shape[1]):
        rows, block = by_pose[:, view].reshape(-1, 6), slice(6 * view, 6 * view + 6)
        system[block, block] += rows.T @ rows * (1 + 1e-5 * np.eye(6)) + 1e-9 * np.eye(6)
        side[block] += rows.T @ residuals[:, FIXED + view].ravel()
    step = np.linalg.solve(system, side)
    points += (inverse @ (pull - (step @ coupling)[:, :, None]))[:, :, 0]
    for view, (turn, shift) in enumerate(step.reshape(-1, 2, 3), FIXED):
        rotations[view], centres[view] = rotations[view] @ cv2.Rodrigues(turn)[0], centres[view] + shift
    return errors


class Map:
    """The latest views, and the points of their tracks."""

    def __init__(self, view: View, pose: Pose, tolerance: float) -> None:
        self.views, self.poses, self.tolerance = [view], [pose], tolerance
        self.points: dict[int, Any] = {}

    def add(self, view: View, pose: Pose) -> None:
        self.views, self.poses = [*self.views, view][-WINDOW:], [*self.poses, pose][-WINDOW:]
        rotations, centres = map(np.array, zip(*self.poses))
        ids = np.unique(np.concatenate([view[0] for view in self.views]))
        seen, visible = np.zeros((len(ids), len(centres), 2)), np.zeros((len(ids), len(centres)), bool)
        for column, (tracks, places) in enumerate(self.views):
            at = np.searchsorted(ids, tracks)
            seen[at, column], visible[at, column] = places, True
        # The point nearest to the rays d from the centres c has sum(I - d d') X = sum((I - d d') c).
        rays = (rotations @ np.dstack([seen, visible])[..., None])[..., 0]
        rays /= np.maximum(np.linalg.norm(rays, axis=2, keepdims=True), 1)
        count = visible.sum(1)
        sums = count[:, None, None] * np.eye(3) - rays.transpose(0, 2, 1) @ rays
        sides = visible @ centres - ((rays * centres).sum(2, keepdims=True) * rays).sum(1)
        rows = np.flatnonzero(np.linalg.det(sums) > count ** 3 * (PARALLAX / 4) ** 2)  # the rays are far enough from parallel
        points = np.linalg.solve(sums[rows], sides[rows, :, None])[:, :, 0]
        ahead = ((((points[:, None] - centres) * rays[rows]).sum(2) > 0) == visible[rows]).all(1)
        points, rows = points[ahead], rows[ahead]
        if len(rows) < MIN_POINTS:
            return
        for _ in range(2):
            errors = refine(points, rotations, centres, seen[rows], visible[rows], self.tolerance)
        self.poses = list(zip(rotations, centres))
        self.points.update(zip(ids[rows].tolist(), points))
        wanted = np.setdiff1d(ids, ids[rows][errors.max(1) > self.tolerance])  # less those that have slipped, or are on things that move
        self.points = {track: self.points[track] for track in wanted.tolist() if track in self.points}

    def locate(self, view: View) -> Pose | None:
        known = [row for row, track in enumerate(view[0].tolist()) if track in self.points]
        if len(known) < MIN_POINTS:
            return None
        world, seen = np.array([self.points[track] for track in view[0][known].tolist()]), view[1][known]
        found, turn, shift, inliers = cv2.solvePnPRansac(world, seen, np.eye(3), None, reprojectionError=self.tolerance, confidence=0.999)
        if not found or len(inliers) < MIN_POINTS:
            return None
        rotation = cv2.Rodrigues(turn)[0].T
        return rotation, -rotation @ shift[:, 0]


def start_map(first: View, second: View, pose: Pose, depth: float, tolerance: float) -> Map | None:
    """A map from two views, if they are far enough apart. The first has this pose, and sees the points at this median depth."""
    ids, i, j = np.intersect1d(first[0], second[0], return_indices=True)
    p, q = first[1][i], second[1][j]
    essential, inliers = cv2.findEssentialMat(p, q, np.eye(3), cv2.RANSAC, 0.999, tolerance / 2)
    if essential is None:
        return None
    _, rotation, shift, inliers, points = cv2.recoverPose(essential[:3], p, q, np.eye(3), distanceThresh=1 / PARALLAX, mask=inliers)
    near = inliers[:, 0] > 0
    if near.sum() < max(MIN_POINTS, len(ids) / 2):
        return None
    scale = depth / np.median(points[2, near] / points[3, near])
    started = Map(first, pose, tolerance)
    started.add(second, (pose[0] @ rotation.T, pose[1] - scale * pose[0] @ rotation.T @ shift[:, 0]))
    return started if len(started.points) >= MIN_POINTS else None


def trajectory(views: Iterable[View], tolerance: float) -> Iterator[tuple[int, Pose]]:
    """The frames that can be placed. If the map is lost, a new one starts from the last pose, with the last depth."""
    world, pose, depth = None, (np.eye(3), np.zeros(3)), 1.0
    waiting: list[tuple[int, View]] = []
    for number, view in enumerate(views):
        waiting.append((number, view))
        if not world:
            while waiting and len(np.intersect1d(waiting[0][1][0], view[0])) < 2 * MIN_POINTS:
                del waiting[0]
            if len(waiting) < 2 or not (world := start_map(waiting[0][1], view, pose, depth, tolerance)):
                continue
        for number, view in waiting:
            if placed := world.locate(view):
                pose = placed
                depth = np.median([(world.points[track] - pose[1]) @ pose[0][:, 2] for track in view[0].tolist() if track in world.points])
                yield number, pose
        moved = np.linalg.norm(pose[1] - world.poses[-1][1]) > PARALLAX * depth
        if placed and (moved or np.isin(world.views[-1][0], view[0]).mean() < MIN_SHARE):
            world.add(view, pose)
        world, waiting = (world, []) if placed else (None, waiting[-1:])


def undistorted(tracks: Iterable[tuple[Any, Any]], camera: list[float]) -> Iterator[View]:
    fx, fy, cx, cy, *lens = camera
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    for ids, points in tracks:
        yield ids, cv2.undistortPoints(points[:, None].astype(float), matrix, np.array(lens or [0.0] * 4))[:, 0] if len(ids) else points


def quaternion(rotation: Any) -> list[float]:
    turn = cv2.Rodrigues(rotation)[0][:, 0]
    angle = np.linalg.norm(turn)
    return [*(turn * np.sinc(angle / (2 * np.pi)) / 2), np.cos(angle / 2)]


def print_pose(time: float, pose: Pose) -> None:
    print(*(f"{value:.6f}" for value in [time, *pose[1], *quaternion(pose[0])]))


def follow_rig(*arguments: str) -> None:
    """A frame that has no motion is left out, and the path goes on from the last pose."""
    rotation, centre, frames, placed = np.eye(3), np.zeros(3), 0, 0
    for record in (record for record in patchstream.run(*arguments) if record["type"] == "frame"):
        if motion := record["motion"]:
            rotation = rotation @ motion["rotation"].T
            centre = centre - rotation @ motion["translation"]
        if motion or not frames:
            print_pose(record["time"], (rotation, centre))
            placed += 1
        frames += 1
    print(f"placed {placed} of {frames} frames", file=sys.stderr)
    sys.exit(placed < 2)


def stated_times(path: str) -> list[float]:
    """The time of each frame of a file, or NaN. OpenCV cannot be asked: it gives 0 for the frames that its decoder held back."""
    said = subprocess.check_output(["ffprobe", "-v", "fatal", "-select_streams", "V:0", "-show_entries", "frame=best_effort_timestamp_time",
                                    "-of", "json", f"file:{path}"])
    stamps = [float(frame.get("best_effort_timestamp_time", "nan")) for frame in json.loads(said)["frames"]]
    return [stamp - stamps[0] for stamp in stamps]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("camera", nargs="?", help="as OpenCV calibrates it, with commas between the numbers")
    parser.add_argument("--stereo", metavar="RIGHT", help="the second camera's video, or `beside`")
    parser.add_argument("--baseline", help="the metres between a rectified pair")
    parser.add_argument("--rig", help="Kalibr's camchain file, in place of the camera and the baseline")
    options = parser.parse_intermixed_args()
    if bool(options.stereo) != bool(options.baseline or options.rig) or not (options.camera or options.rig):
        parser.error("give a camera; or --stereo, with a camera and --baseline or with --rig")
    if options.stereo:
        try:
            follow_rig(*(f"--{name}={value}" for name, value in vars(options).items() if value and name != "video"), "--", options.video)
        except patchstream.Error as error:
            sys.exit(str(error))
    video = cv2.VideoCapture(options.video)
    if not video.isOpened():
        parser.error(f"cannot read {options.video}")
    rate, camera = video.get(cv2.CAP_PROP_FPS) or 25, [float(number) for number in options.camera.split(",")]
    tracker, placed = patchstream.Tracker(camera=camera, rate=rate), 0
    stated = iter(stated_times(options.video) if os.path.isfile(options.video) else [])
    times: list[float] = []

    def tracks() -> Iterator[tuple[Any, Any]]:
        while (frame := video.read()[1]) is not None:
            time = next(stated, video.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            times.append(0 if not times else time if time > times[-1] else times[-1] + 1 / rate)
            yield tracker.track(frame, times[-1])

    for placed, (number, pose) in enumerate(trajectory(undistorted(tracks(), camera), TOLERANCE / camera[0]), 1):
        print_pose(times[number], pose)
    print(f"placed {placed} of {video.get(cv2.CAP_PROP_POS_FRAMES):.0f} frames", file=sys.stderr)
    sys.exit(not placed)


if __name__ == "__main__":
    main()
