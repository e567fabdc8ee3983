"""Generated footage with depth, whose cameras are known."""
import functools

import cv2
import numpy as np

WIDTH, HEIGHT, FOCAL = 480, 360, 450.0


def intrinsics(width, height, focal):
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])


INTRINSICS = intrinsics(WIDTH, HEIGHT, FOCAL)


@functools.cache
def drawn(seed, side):
    random = np.random.default_rng(seed)
    picture = np.zeros((side, side, 3), np.uint8)
    for radius in sorted(3 / random.random(2500) ** 0.6, reverse=True):
        cv2.circle(picture, random.integers(0, side, 2).tolist(), int(min(radius, side)),
                   random.integers(0, 256, 3).tolist(), -1, cv2.LINE_AA)
    return cv2.GaussianBlur(picture, (0, 0), 0.8)


def texture(seed, side=500):
    return drawn(seed, side).copy()


def pose(angle):
    """The rotation from the world to a camera that swings about the corner, and that camera's centre."""
    centre = np.array([1, -1, 0]) * np.sin(angle) * 0.8 + np.array([0.7, 0.7, 0.65]) * np.cos(angle)
    ahead = (0.15 - centre) / np.linalg.norm(0.15 - centre)
    right = np.cross(ahead, [0, 0, 1])
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(ahead, right), ahead]), centre


def view(rotation, centre, walls=None, size=(WIDTH, HEIGHT), focal=FOCAL):
    """The inside of a corner of three walls."""
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    for axis, wall in enumerate(walls or [texture(seed) for seed in range(3)]):
        plane = np.column_stack([np.delete(np.eye(3), axis, 1) / len(wall), -centre])
        picture = np.maximum(picture, cv2.warpPerspective(wall, intrinsics(*size, focal) @ rotation @ plane, size))
    return picture


def views(angles, walls=None, size=(WIDTH, HEIGHT), focal=FOCAL):
    return (view(*pose(angle), walls, size, focal) for angle in angles)


def save_video(path, angles):
    video = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"MJPG"), 10, (WIDTH, HEIGHT))
    for picture in views(angles):
        video.write(picture)
    video.release()
