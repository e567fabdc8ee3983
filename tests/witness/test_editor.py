#!/usr/bin/python3
"""patchstream track --view, in a browser. $SCREENSHOTS names a folder for pictures of it."""
import contextlib
import io
import json
import os
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import cv2
import numpy as np

import scenes
from browser import DIRECT, browser_at, place
from support import PATIENCE, PROGRAM, main, patchstream, until

WIDTH, HEIGHT = 160, 96
NAME = "=<img src=x onerror=alert(1)>, \"é\""
ENTER, CONTROL, RIGHT, DELETE = "\ue007", "\ue009", "\ue014", "\ue017"
DOWN, UP = "pointerDown", "pointerUp"


def film(name, offsets, *options, covered=()):
    """The scene moves left by each frame's offset."""
    pictures = np.array([scenes.texture(1)[200:200 + HEIGHT, x:x + WIDTH] for x in offsets])
    pictures[list(covered)] = 128
    subprocess.run(["ffmpeg", "-v", "error", "-f", "rawvideo", "-pix_fmt", "bgr24", "-s", f"{WIDTH}x{HEIGHT}", "-i", "-", *options, name],
                   input=pictures.tobytes(), check=True)
    return pictures


@contextlib.contextmanager
def editing(*arguments, status=0):
    with subprocess.Popen([PROGRAM, "track", *arguments, "--view"], stderr=subprocess.PIPE, text=True,
                          env={**os.environ, "XDG_STATE_HOME": os.path.abspath("state")}) as process:
        try:
            yield process.stderr.readline().split()[-1], process
        finally:
            process.terminate()
        assert process.wait(PATIENCE) == status, process.stderr.read()


def ask(address, body=None, **headers):
    try:
        return DIRECT.open(urllib.request.Request(address, body and json.dumps(body).encode(), headers), timeout=PATIENCE).read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def places(page):
    return {target["name"]: target["places"] for target in json.loads(ask(page + "targets"))["targets"]}


def pane_at(browser, frame):
    return until(lambda: [pane for pane in browser.panes() if pane["record"]["frame"] == frame and pane["exact"]])[0]


def names(browser):
    return browser.evaluate("[...document.querySelectorAll('#targets input')].map((input) => input.value)")


def from_the_first_click_to_the_files_of_the_command():
    film("clip.mkv", range(0, 20, 2), "-c:v", "ffv1", covered=[7])
    with browser_at("about:blank", 1300, 900) as browser:
        with editing("clip.mkv", status=-9) as (page, process):
            browser.call("/url", {"url": page})
            pane_at(browser, 0)
            browser.keep("editor-empty")
            browser.keys(RIGHT * 3)
            pane = pane_at(browser, 3)
            browser.mouse(place(pane, (130, 70)), DOWN, UP)
            browser.keys(ENTER + NAME + ENTER + "2")
            browser.mouse(place(pane, (60, 50)), DOWN, place(pane, (20, 15)), UP)
            browser.keys("3")
            for corner in (120, 10), (75, 55), (70, 12), (125, 50):
                browser.mouse(place(pane, corner), DOWN, UP)
            given = until(lambda: len(places(page)) == 3 and places(page))
            for name, numbers in {NAME: [130, 70], "box 1": [20, 15, 40, 35], "plane 1": [70, 12, 120, 10, 125, 50, 75, 55]}.items():
                assert np.allclose(given[name], [[3, *numbers]], atol=0.3), given
            until(lambda: browser.text("status") == "finished")
            browser.keep("editor")

            browser.mouse(place(pane, (130, 70)), DOWN, UP)
            browser.keys("n")
            pane_at(browser, 7)
            browser.keep("editor-doubt")
            browser.keys(RIGHT)
            pane_at(browser, 8)
            browser.mouse(place(pane, (120, 70)), DOWN, place(pane, (123, 74)), UP)  # where its path has taken it
            until(lambda: len(places(page)[NAME]) == 2)
            assert np.allclose(places(page)[NAME][1], [8, 123, 74], atol=0.6)
            browser.keys("z", holding=CONTROL)
            until(lambda: places(page) == given)
            browser.click("redo")
            browser.keys(DELETE)
            until(lambda: NAME not in places(page))
            browser.click("undo")
            corrected = until(lambda: NAME in places(page) and places(page))
            assert not (said := browser.call("/se/log", {"type": "browser"})), said
            browser.keys(ENTER + "box 1" + ENTER)
            until(lambda: "already a target 'box 1'" in browser.text("notice-text") and names(browser) == list(given))
            browser.call("/refresh", {"again": True})
            pane_at(browser, 8)
            until(lambda: names(browser) == list(given))
            process.kill()
            until(lambda: browser.text("status") == "unreachable")
        assert [path.stat().st_mode & 0o77 for path in Path("state").glob("**/*")] == [0, 0]
        until(lambda: subprocess.run(["pgrep", "-f", f"{PROGRAM} track clip.mkv --view"], capture_output=True).returncode)

        with editing("clip.mkv", "--csv", "at-the-end.csv") as (page, _):
            browser.call("/url", {"url": page})
            until(lambda: browser.text("status") == "finished")
            assert places(page) == corrected and len(corrected[NAME]) == 2
            files = {name: browser.download(f"[name='{name}']")
                     for name in ["targets.csv", "tracks.csv", "tracks.jsonl", "tracks.py", "tracks.npz", "tracks.mp4"]}
    Path("targets.csv").write_bytes(files["targets.csv"])
    patchstream("track", "clip.mkv", "--targets", "targets.csv", "--csv", "tracks.csv", "--jsonl", "tracks.jsonl", "--blender", "tracks.py",
                "--npz", "tracks.npz", "--video", "tracks.mp4")
    for name in "tracks.csv", "tracks.py", "tracks.mp4":
        assert files[name] == Path(name).read_bytes(), name
    assert Path("at-the-end.csv").read_bytes() == files["tracks.csv"]
    assert files["tracks.jsonl"].splitlines()[:-1] == Path("tracks.jsonl").read_bytes().splitlines()[:-1]  # the last has times
    arrays, downloaded = np.load("tracks.npz"), np.load(io.BytesIO(files["tracks.npz"]))
    assert all(np.array_equal(arrays[key], downloaded[key]) for key in arrays) and arrays["names"][0] == NAME
    assert np.allclose(arrays["tracks"][[0, 9], 0], [(136, 70), (121, 74)], atol=1)


def it_works_by_touch_on_a_phone():
    film("clip.mkv", range(0, 12, 2), "-c:v", "ffv1")
    with editing("clip.mkv") as (page, _), browser_at(page) as browser:
        browser.resize(360, 900)
        browser.call("/refresh", {"again": True})
        pane = pane_at(browser, 0)
        browser.point("touch", [place(pane, (80, 50)), DOWN, UP])
        until(lambda: browser.text("status") == "finished")
        browser.click("play")
        pane = pane_at(browser, 5)
        middle = place(pane, (70, 50))
        browser.point("touch", *([middle + (side * 40, 30), DOWN, middle + (side * 80, 30), UP] for side in (-1, 1)))
        zoomed = until(lambda: [now for now in browser.panes() if abs(now["scale"] / pane["scale"] - 2) < 0.05])[0]
        browser.point("touch", [place(zoomed, (72, 52)), DOWN, place(zoomed, (82, 52)), UP])
        until(lambda: len(places(page)["point 1"]) == 2)
        assert np.allclose(places(page)["point 1"], [[0, 80, 50], [5, 80, 50]], atol=0.8) and len(places(page)) == 1
        assert browser.evaluate("document.documentElement.scrollWidth") <= 360
        browser.keep("editor-phone")


def a_long_clip_gives_any_frame_and_a_preview_of_a_change():
    offsets = 100 - abs(np.arange(400) % 200 - 100)
    pictures = film("clip.mp4", offsets, "-c:v", "libx264", "-g", "50", "-crf", "12", "-pix_fmt", "yuv420p")[5::2]
    with editing("clip.mp4", "--start", "5", "--every", "2", "--npz", "never.npz", status=1) as (page, _):
        assert json.loads(ask(page + "state"))["frames"] == len(pictures)
        for route, frame in ("frame", 197), ("frame", 60), ("frame", 61), ("frame", 60), ("draft", 120):
            picture = cv2.imdecode(np.frombuffer(until(lambda: ask(f"{page}{route}/{frame}")), np.uint8), cv2.IMREAD_COLOR)
            errors = np.abs(pictures.astype(int) - picture).mean((1, 2, 3))
            assert errors[frame] < errors[frame - 1] and errors[frame] < 1.1 * errors.min(), (route, frame)

        def post(*targets, revision=0, **headers):
            listed = [{"name": "a", "places": [target]} for target in targets]
            return ask(page + "targets", {"revision": revision, "near": 190, "targets": listed}, **headers)

        for refusal, words in [(post([190, 200, 5]), "outside frame 190"), (post([190, 5]), "2, 4 or 8"), (post([190, 5, "5"]), "numbers"),
                               (post([190, 5, 5], revision=7), "another window"), (ask(page + "frame/198"), "no frame 198"),
                               (ask(page + "tracks.csv"), "not been tracked")]:
            assert refusal[0] == 400 and words in refusal[1], refusal
        assert post([190, 5, 5], Origin="http://127.0.0.1:9")[0] == ask(page[:-33] + "targets")[0] == 403 and not places(page)
        post([190, 120, 50])
        head, rows = until(lambda: ask(page + "preview")).split(b"\n", 1)
        path, moves = np.frombuffer(rows, np.float32).reshape(-1, 3), offsets[5::2][190] - offsets[5::2][145:]
        assert json.loads(head)["first"] == 145 and np.abs(path[:, 1] - (120 + moves)).max() < 1
        post(revision=1)
    assert not os.path.exists("never.npz")


main(from_the_first_click_to_the_files_of_the_command, it_works_by_touch_on_a_phone,
     a_long_clip_gives_any_frame_and_a_preview_of_a_change)
