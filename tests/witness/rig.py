"""Two cameras side by side, that swing about the corner of scenes.py."""
import subprocess

import cv2
import numpy as np

import scenes
from support import QUICK, frames_of, patchstream

SIZE, FOCAL, BASELINE = (320, 240), 300.0, 0.04
MATRIX = scenes.intrinsics(*SIZE, FOCAL)
CAMERA = [FOCAL, FOCAL, *MATRIX[:2, 2]]
CALIBRATED = ["--camera", ",".join(map(str, CAMERA)), "--baseline", BASELINE]
POSES = [scenes.pose(angle) for angle in np.linspace(0, 0.14, 8)]
FEW = [*QUICK, "--keypoints", 300]


def turn(*degrees):
    return cv2.Rodrigues(np.radians(degrees))[0]


def film(poses, offset=0.0, rotation=np.eye(3)):
    return [scenes.view(rotation @ r, centre + offset * r[0], size=SIZE, focal=FOCAL)[:, :, 1].copy() for r, centre in poses]


LEFT, RIGHT = film(POSES), film(POSES, BASELINE)


def save(name, pictures, *options, rate=10):
    size = "x".join(map(str, pictures[0].shape[::-1]))
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-f", "rawvideo", "-pix_fmt", "gray", "-s", size, "-r", str(rate), "-i", "-", *options,
                    "-c:v", "ffv1", name], input=np.array(pictures).tobytes(), check=True)
    return name


def match(*arguments):
    patchstream("match", *FEW, "--jsonl", "m.jsonl", *arguments)
    return frames_of("m.jsonl")


def on_walls(pose, points):
    rays = np.c_[points, np.ones(len(points))] @ np.linalg.inv(MATRIX).T @ pose[0]
    return pose[1] + rays * np.where(rays < 0, -pose[1] / np.minimum(rays, -1e-12), np.inf).min(1, keepdims=True)


def project(pose, places, offset=0.0):
    local = (places - pose[1]) @ pose[0].T - [offset, 0, 0]
    return FOCAL * local[:, :2] / local[:, 2:] + CAMERA[2:]
