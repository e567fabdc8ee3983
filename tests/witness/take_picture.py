#!/usr/bin/python3
"""Retakes the README's picture of the live page, on generated footage. The figures in it are real, so use an idle machine.

    tests/witness/take_picture.py [docs/viewer.jpg]
"""
import os
import subprocess
import sys
import tempfile

import cv2
import numpy as np

import scenes
from browser import browser_at
from support import PROGRAM, ROOT, until

WIDTH, HEIGHT, FRAMES = 640, 400, 60
TINTS = [(0.95, 0.75, 0.55), (0.6, 0.7, 0.85), (0.65, 0.7, 0.65)]


def save_clip(path):
    """The corner of three walls, each in one dull colour, against which the tracks stand out."""
    walls = [np.uint8(scenes.texture(seed, 700)[:, :, 1:2] * np.array(tint)) for seed, tint in enumerate(TINTS)]
    video = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"MJPG"), 30, (WIDTH, HEIGHT))
    for picture in scenes.views(0.45 * np.sin(np.arange(FRAMES) * 2 * np.pi / FRAMES), walls, (WIDTH, HEIGHT), 640):
        video.write(picture)
    video.release()


def take(browser):
    def frame():
        return browser.evaluate("import('./drawing.js').then(({panes}) => panes[0]?.frame.record.frame ?? -1)")

    def point_at_a_track():
        browser.mouse(browser.evaluate("""import('./drawing.js').then(({panes: [pane], toCanvas}) => {
            const {record, ages} = pane.frame, {left, top} = canvas.getBoundingClientRect();
            const [x, y] = toCanvas(pane, record.keypoints.find(([x, y], j) => ages[j] > 5 && Math.hypot(x - 230, y - 230) < 80));
            return [left + x, top + y]; })"""))
        return browser.text("facts")

    until(lambda: frame() > 4 * FRAMES, pause=0.5)
    until(lambda: 24 < browser.evaluate("import('./drawing.js').then(({panes}) => panes[0].frame.record.source_frame)") < 34)  # mid-swing
    browser.click("freeze")
    until(lambda: "frozen" in browser.text("caption"))
    for button in ["back"] * 5 + ["forward"] * 5:  # a trail joins the frames that the page has shown
        before = frame()
        browser.click(button)
        until(lambda: frame() != before)
    until(point_at_a_track)
    browser.screenshot("page.png")
    return cv2.imread("page.png")[:browser.evaluate("Math.round(picture.getBoundingClientRect().bottom) + 11")]


target = os.path.abspath(sys.argv[1] if sys.argv[1:] else ROOT / "docs/viewer.jpg")
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    save_clip("corner.avi")
    with subprocess.Popen([PROGRAM, "match", *["corner.avi"] * 200, "--live", "--keypoints", "500", "--view", "--quiet"],
                          stderr=subprocess.PIPE, text=True) as run:
        try:
            with browser_at(run.stderr.readline().split()[-1]) as browser:
                browser.resize(1300, 900)
                cv2.imwrite(target, take(browser), [cv2.IMWRITE_JPEG_QUALITY, 90])
        finally:
            run.terminate()
