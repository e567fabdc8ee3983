#!/usr/bin/python3
"""Retakes a picture of the manual, on generated footage. The live page's figures are real, so use an idle machine.

    tests/witness/take_picture.py viewer|editor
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


def add_ball_and_post(picture, frame):
    x, y = 80 + 8 * frame, round(250 + 50 * np.sin(frame / 8))
    np.copyto(picture[y - 35:y + 35, x - 35:x + 35], scenes.texture(5)[::3, ::3][:70, :70],
              where=np.hypot(*np.mgrid[-35:35, -35:35])[..., None] < 35)
    picture[150:, 235:335] = (35, 45, 60)


def save_clip(path, add=lambda picture, frame: None):
    """The corner of three walls, each in one dull colour, against which the tracks stand out."""
    walls = [np.uint8(scenes.texture(seed, 700)[:, :, 1:2] * np.array(tint)) for seed, tint in enumerate(TINTS)]
    video = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"MJPG"), 30, (WIDTH, HEIGHT))
    for frame, picture in enumerate(scenes.views(0.45 * np.sin(np.arange(FRAMES) * 2 * np.pi / FRAMES), walls, (WIDTH, HEIGHT), 640)):
        add(picture, frame)
        video.write(picture)
    video.release()


def take_viewer(browser):
    def frame():
        return browser.evaluate("import('./canvas.js').then(({panes}) => panes[0]?.frame.record.frame ?? -1)")

    def point_at_a_track():
        browser.mouse(browser.evaluate("""import('./canvas.js').then(({panes: [pane], toCanvas}) => {
            const {record, ages} = pane.frame, {left, top} = canvas.getBoundingClientRect();
            const [x, y] = toCanvas(pane, record.keypoints.find(([x, y], j) => ages[j] > 5 && Math.hypot(x - 230, y - 230) < 80));
            return [left + x, top + y]; })"""))
        return browser.text("facts")

    until(lambda: frame() > 4 * FRAMES, pause=0.5)
    until(lambda: 24 < browser.evaluate("import('./canvas.js').then(({panes}) => panes[0].frame.record.source_frame)") < 34)  # mid-swing
    browser.click("freeze")
    until(lambda: "frozen" in browser.text("caption"))
    for button in ["back"] * 5 + ["forward"] * 5:  # a trail joins the frames that the page has shown
        before = frame()
        browser.click(button)
        until(lambda: frame() != before)
    until(point_at_a_track)
    browser.screenshot("page.png")
    return cv2.imread("page.png")[:browser.evaluate("Math.round(picture.getBoundingClientRect().bottom) + 11")]


def take_editor(browser):
    until(lambda: browser.text("status") == "finished")
    browser.evaluate("document.querySelectorAll('#targets li')[1].onpointerdown()")
    until(lambda: browser.panes()[0]["exact"])
    browser.screenshot("page.png")
    return cv2.imread("page.png")[:browser.evaluate("Math.round(document.body.getBoundingClientRect().bottom)")]


def save(name, take, *arguments, frame=""):
    with subprocess.Popen([PROGRAM, *arguments, "--view", "--quiet"], stderr=subprocess.PIPE, text=True) as run:
        try:
            with browser_at(run.stderr.readline().split()[-1] + frame) as browser:
                browser.resize(1300, 900)
                cv2.imwrite(str(ROOT / f"docs/{name}.jpg"), take(browser), [cv2.IMWRITE_JPEG_QUALITY, 90])
        finally:
            run.terminate()


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ["XDG_STATE_HOME"] = folder
    if sys.argv[1:] == ["editor"]:
        save_clip("corner.avi", add_ball_and_post)
        save("editor", take_editor, "track", "corner.avi", "--follow", "wall=400,50,540,70,520,200,390,165",
             "--follow", "ball=45,215,70,70", "--follow", "spot=250,110", frame="#40")
    else:
        save_clip("corner.avi")
        save("viewer", take_viewer, "match", *["corner.avi"] * 200, "--live", "--keypoints", "500")
