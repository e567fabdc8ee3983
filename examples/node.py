#!/usr/bin/python3
"""Tracks frames that come by a callback, as in a ROS node: node.py VIDEO FX,FY,CX,CY BASELINE

A callback must return at once, so it only leaves the newest frame for a thread that tracks. If that thread is slow, frames are
dropped and none waits. A gyroscope's callback adds up its turns meanwhile. Here a video with two views side by side stands in
for the driver; in ROS, subscribe `on_pictures` and `on_gyroscope` to their topics, and publish where this prints.
"""
import json
import sys
import threading
import time
from typing import Any

import cv2
import numpy as np

import patchstream


class Node:
    def __init__(self, camera: list[float], baseline: float) -> None:
        self.tracker = patchstream.Tracker(camera=camera, baseline=baseline)
        self.changed, self.closed = threading.Condition(), False
        self.newest: tuple[Any, Any, float, Any] | None = None
        self.turn: Any = None  # since the last pictures
        self.thread = threading.Thread(target=self.work)
        self.thread.start()

    def on_gyroscope(self, rates: Any, seconds: float) -> None:
        """The camera has turned at these radians a second about its own axes, so the scene has turned the other way."""
        with self.changed:
            self.turn = cv2.Rodrigues(-seconds * np.asarray(rates, float))[0] @ (np.eye(3) if self.turn is None else self.turn)

    def on_pictures(self, left: Any, right: Any, stamp: float) -> None:
        with self.changed:
            if self.newest and self.turn is not None and self.newest[3] is not None:
                self.turn = self.turn @ self.newest[3]  # the frame is dropped, but not its turn
            self.newest, self.turn = (left.copy(), right.copy(), stamp, self.turn), None
            self.changed.notify()

    def close(self) -> None:
        with self.changed:
            self.closed = True
            self.changed.notify()
        self.thread.join()

    def work(self) -> None:
        rotation, position = np.eye(3), np.zeros(3)
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.newest or self.closed)
                if not self.newest:
                    return
                (left, right, stamp, turn), self.newest = self.newest, None
            frame = self.tracker.step(left, stamp, right=right, rotation=turn)
            if frame.motion:
                rotation = rotation @ frame.motion["rotation"].T
                position = position - rotation @ frame.motion["translation"]
            print(json.dumps({"time": stamp, "position": position.tolist(), "points": len(frame.stereo)}), flush=True)


def main(path: str, camera: str, baseline: str) -> None:
    video = cv2.VideoCapture(path)
    if not video.isOpened():
        sys.exit(f"cannot read {path}")
    node, interval, number = Node([float(x) for x in camera.split(",")], float(baseline)), 1 / (video.get(cv2.CAP_PROP_FPS) or 25), 0
    try:
        while (picture := video.read()[1]) is not None and node.thread.is_alive():
            left, right = np.hsplit(picture, 2)
            node.on_pictures(left, right, number * interval)
            number += 1
            time.sleep(interval)
    finally:
        node.close()


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 4 else sys.exit(__doc__)
