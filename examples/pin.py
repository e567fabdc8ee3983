#!/usr/bin/python3
"""Pins a picture on a flat surface in a clip: pin.py IN PICTURE X1,Y1,...,X4,Y4 OUT.mp4 (or OUT.mkv, which is lossless).

The four corners go clockwise from the top left. They are followed both ways as a plane, and the picture is drawn between
them in each frame in which the plane is visible. It also covers whatever passes in front. The clip is held in memory.
"""
import argparse
import os
from typing import Any

import cv2
import numpy as np

import patchstream


def pinned(frame: Any, picture: Any, corners: Any) -> Any:
    # The picture is first reduced to about its size in the frame, or it would shimmer.
    sides = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    width, height = (int(np.clip(sides[k::2].max(), 1, picture.shape[1 - k])) for k in (0, 1))
    small = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
    matrix = cv2.getPerspectiveTransform(np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32) - 0.5, corners)
    layer = cv2.warpPerspective(np.dstack([small, np.ones((height, width))]), matrix, frame.shape[1::-1])
    return (layer[..., :3] + (1 - layer[..., 3:]) * frame).round().astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("video", "picture", "corners", "out"):
        parser.add_argument(name)
    parser.add_argument("--frame", type=int, default=0, help="the frame in which the corners are given (0)")
    options = parser.parse_args()
    video, picture, frames = cv2.VideoCapture(options.video), cv2.imread(options.picture), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame)
    if not frames or picture is None:
        parser.error(f"cannot read {options.picture if frames else options.video}")
    if os.path.exists(options.out) and os.path.samefile(options.video, options.out):
        parser.error("the output would overwrite the video")
    try:
        paths = patchstream.track(frames, [[options.frame, *np.array(options.corners.split(","), float).reshape(8)]])
    except (ValueError, patchstream.Error) as error:
        parser.error(f"cannot follow the corners {options.corners}: {error}")
    assert paths.corners is not None
    codec = cv2.VideoWriter_fourcc(*("FFV1" if options.out.endswith(".mkv") else "mp4v"))
    rate = video.get(cv2.CAP_PROP_FPS)
    writer = cv2.VideoWriter(options.out, codec, rate if 0 < rate < 1000 else 25, frames[0].shape[1::-1])
    if not writer.isOpened():
        parser.error(f"cannot write {options.out}")
    for frame, corners, confidence in zip(frames, paths.corners[:, 0], paths.confidence[:, 0]):
        writer.write(pinned(frame, picture, corners) if confidence >= 0.5 else frame)
    writer.release()


if __name__ == "__main__":
    main()
