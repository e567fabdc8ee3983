#!/usr/bin/python3
"""patchstream track, with NumPy, Python's csv, FFmpeg and Blender as witnesses."""
import csv
import json
import os
import signal
import subprocess
from pathlib import Path

import cv2
import numpy as np

import scenes
from support import PATIENCE, PROGRAM, ROOT, frames_of, main, patchstream, run, until

WIDTH, HEIGHT, STEP = 192, 128, np.array([2, 1])
WORLD = np.tile(next(iter(scenes.views([0]))), (2, 2, 1))
ODD_NAME = '=1+1, "é" \'); import os; os.abort() #'
TARGETS = [f"{ODD_NAME}=100,70@6", "60,40,50,40@2", "wall=70,40,150,45,145,100,75,95@4"]
FOLLOW = [word for target in TARGETS for word in ("--follow", target)]


def pan(count):
    """It turns round every twelve frames."""
    offsets = np.outer(12 - abs(np.arange(count) % 24 - 12), STEP)
    return [WORLD[100 + y:100 + y + HEIGHT, 100 + x:100 + x + WIDTH] for x, y in offsets], offsets


def film(name, count=12, *options):
    pictures, offsets = pan(count)
    subprocess.run(["ffmpeg", "-v", "error", "-f", "rawvideo", "-pix_fmt", "bgr24", "-s", f"{WIDTH}x{HEIGHT}", "-i", "-",
                    *(options or ["-c:v", "ffv1"]), name], input=np.array(pictures).tobytes(), check=True)
    return offsets


def every_output_has_the_same_true_paths():
    offsets = film("clip.mkv")
    patchstream("track", "clip.mkv", *FOLLOW, "--grid", "2@11", "--jsonl", "t.jsonl", "--csv", "t.csv", "--npz", "t.npz",
                "--video", "t.mp4")
    records, arrays = [json.loads(line) for line in open("t.jsonl")], np.load("t.npz")
    assert [r["type"] for r in records] == ["header", *["frame"] * 12, "end"] and records[-1]["frames"] == 12
    assert set(records[1]) == {"type", "frame", "source", "source_frame", "time", "width", "height", "followed"}
    assert list(arrays["names"]) == [ODD_NAME, "1", "wall", "grid-0-0", "grid-0-1", "grid-1-0", "grid-1-1"]
    stored = np.load(ROOT / "tests/data/track-1.npz")  # whose arrays every later version must have too
    assert all(arrays[key].dtype.kind == stored[key].dtype.kind and arrays[key].shape[2:] == stored[key].shape[2:] for key in stored)
    given = [(6, 100, 70), (2, 85, 60), (11, 47.5, 31.5), (11, 143.5, 95.5)]
    for target, (frame, *point) in zip([0, 1, 3, 6], given):
        assert np.abs(arrays["tracks"][:, target] - (point + offsets[frame] - offsets)).max() < 0.5
    assert np.abs(arrays["corners"][0, 2] - [(78, 44), (158, 49), (153, 104), (83, 99)]).max() < 0.3 and arrays["visible"].all()
    rows = iter(csv.DictReader(open("t.csv", newline="", encoding="utf-8")))
    for number, record in enumerate(records[1:-1]):
        for k, target in enumerate(record["followed"]):
            row = next(rows)
            assert target.get("name", "1") == arrays["names"][k] == (row["name"][1:] if k == 0 else row["name"])
            assert row["name"][0] != "=" and (int(row["frame"]), int(row["source_frame"]), row["visible"]) == (number, number, "1")
            numbers = [target["x"], target["y"], target["confidence"], *target.get("corners", [])]
            assert numbers == [float(row[key]) for key in "x y confidence x1 y1 x2 y2 x3 y3 x4 y4".split() if row[key]]
            assert np.allclose(numbers, [*arrays["tracks"][number, k], arrays["confidence"][number, k],
                                         *arrays["corners"][number, k].flat][:len(numbers)], rtol=0, atol=1e-3)
    assert next(rows, None) is None
    video = cv2.VideoCapture("t.mp4")
    blue, green, red = video.read()[1][42, 85].astype(int)  # the top of the box
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == 12 and min(blue, red) > green + 60


def adapting_reads_only_what_there_is():
    offsets = film("clip.mkv", 60)
    brief = ["--adapt", "--set", "adapt.updates=2", "--npz", "t.npz"]
    patchstream("track", "clip.mkv", *FOLLOW, "--follow", "late=90,60@55", "--follow", "late=96,63@4", *brief)
    assert np.abs(np.load("t.npz")["tracks"][:, 0] - ((100, 70) + offsets[6] - offsets)).max() < 0.5
    for source in (["clip.mkv", "--frames", "1"], ["blank.mkv"]):
        run("ffmpeg", "-v", "error", "-y", "-f", "lavfi", "-i", "color=gray:64x48:d=0.2", "blank.mkv")
        said = subprocess.run([PROGRAM, "track", *source, "--follow", "20,20", *brief], check=True, capture_output=True, text=True).stderr
        assert "--adapt has no effect" in said and np.load("t.npz")["tracks"][0, 0].tolist() == [20, 20]


def the_way_back_is_right_in_every_container():
    h264 = ["-c:v", "libx264", "-g", "30", "-crf", "12", "-pix_fmt", "yuv420p"]
    for name, options in [("a.mp4", h264), ("a.ts", h264), ("a.h264", h264), ("a.avi", ["-q:v", "2"]), ("a.mjpeg", ["-q:v", "2"]),
                          ("a.y4m", ["-pix_fmt", "yuv420p"])]:
        offsets = film(name, 110, *options)[3::2]
        patchstream("track", name, "--start", "3", "--every", "2", "--follow", "100,70@53", "--npz", "t.npz")
        arrays = np.load("t.npz")
        assert np.abs(arrays["tracks"][:, 0] - ((100, 70) + offsets[53] - offsets)).max() < 0.7, name
        assert np.array_equal(arrays["source_frames"], np.arange(3, 110, 2))


def targets_are_read_as_spreadsheets_save_them():
    film("clip.mkv", 3)
    plain = 'name,frame,x,y,width,height\n"pâte, left",1,100.5,70,,\n\'=b,0,60,40,50,40\n'
    european = "Y;X;NAME; Frame ;Width;Height;note\r\n70;100,5;pâte, left;1;;;\r\n;;;;;;\r\n\r\n40;60;'=b;0,0;50;40;a box\r\n"
    results = set()
    for contents in [plain.encode(), ("\n" + plain).replace("\n", "\r\n").encode("utf-8-sig"), plain.replace("\n", "\r").encode(),
                     european.encode("cp1252"), ("sep=;\r\n" + european).encode(), european.replace(";", "\t").encode("utf-16")]:
        Path("t.csv").write_bytes(contents)
        results.add(patchstream("track", "clip.mkv", "--targets", "t.csv", "--jsonl", "-"))
    assert results == {patchstream("track", "clip.mkv", "--follow", "pâte, left=100.5,70@1", "--follow", "=b=60,40,50,40", "--jsonl", "-")}
    film("clip.mp4", 3, "-pix_fmt", "yuv420p")
    for row, words in [("c,0,five,5", "the x, 'five'"), ("c,0.5,5,5", "whole"), ("c,3,5,5", "after the last frame"),
                       ("c,0,900,5", "outside"), ("c,0,5,5,9", "the height"), ("=b,1,5,5", "is a box"),
                       ("c,0,5,5,,,7", "more fields"), ('"c,0,5,5', "quotation"),
                       ('c,0,"1,234",5', "plain number"), ("c,1.000,5,5", "plain whole")]:
        Path("t.csv").write_text(f"{plain}\n{row}\n")
        said = patchstream("track", "clip.mp4", "--targets", "t.csv", "--csv", "no.csv", status=2)
        assert "t.csv, row 5" in said and words in said and not os.path.exists("no.csv"), said
    for row in ["a\t0\t1,200\t5", "a;0;1.200;5"]:
        Path("t.csv").write_text(row[1].join(["name", "frame", "x", "y"]) + f"\n{row}")
        assert "plain number" in patchstream("track", "clip.mp4", "--targets", "t.csv", "--csv", "no.csv", status=2)


def a_target_may_lie_in_a_later_and_larger_picture():
    film("a.ts", 3, "-s", "96x64", "-q:v", "2")
    film("b.ts", 3, "-q:v", "2")
    Path("both.ts").write_bytes(Path("a.ts").read_bytes() + Path("b.ts").read_bytes())
    patchstream("track", "both.ts", "--follow", "150,100@3", "--jsonl", "t.jsonl")
    records = frames_of("t.jsonl")
    assert (records[0]["width"], records[3]["width"], records[3]["followed"][0]["x"]) == (96, 192, 150)


def what_cannot_be_tracked_is_refused():
    film("clip.mkv", 2)
    os.mkfifo("pipe")
    for source in ["-", "pipe", "/dev/video0", "rtsp://127.0.0.1:9/a", "lavfi:testsrc"]:
        assert "patchstream match" in patchstream("track", source, "--follow", "5,5", "--csv", "t.csv", status=2)
    for arguments, words in [(["--csv", "t.csv"], "needs --follow"), (["--follow", "5,5"], "needs an output"),
                             (["--follow", "1=5,5", "--follow", "9,9", "--csv", "t.csv"], "another's name"),
                             (["--follow", "5,5", "--npz", "clip.mkv"], "is an input"),
                             (["clip.mkv", "--follow", "5,5", "--blender", "t.py"], "needs one video")]:
        assert words in patchstream("track", "clip.mkv", *arguments, status=2)
    assert "/dev/full" in patchstream("track", "clip.mkv", "--follow", "5,5", "--csv", "/dev/full", "--npz", "t.npz", status=1)
    assert np.load("t.npz")["tracks"].shape == (2, 1, 2)


def steps_done(command):
    """By the rows that the sink keeps, of three floats for one point; they are in the last file that the command made."""
    try:
        links = sorted(Path(f"/proc/{command.pid}/fd").iterdir(), key=lambda link: int(link.name))
        files = [link for link in links if "memfd" in str(link.readlink())]
        return files[2].stat().st_size // 12 if len(files) > 2 else 0
    except FileNotFoundError:  # the command closed a file after it was listed
        return 0


def start_long_run():
    offsets = film("clip.y4m", 400, "-pix_fmt", "yuv420p")
    command = subprocess.Popen([PROGRAM, "track", "clip.y4m", "--follow", "100,70@24", "--npz", "t.npz"], stderr=subprocess.PIPE, text=True)
    return command, (100, 70) - offsets


def killed_stages_lose_no_frame_in_either_direction():
    command, truth = start_long_run()
    for step, stage in [(40, "match"), (150, "decode"), (450, "decode"), (520, "sink"), (600, "match")]:
        until(lambda: steps_done(command) >= step, pause=0.002)
        subprocess.run(["pkill", "-KILL", "-P", str(command.pid), f"ps-{stage}"])
    said = command.communicate(timeout=PATIENCE)[1]
    arrays = np.load("t.npz")
    assert command.returncode == 0 and said.count("died") >= 3, said
    assert np.abs(arrays["tracks"][:, 0] - truth).max() < 0.5 and arrays["visible"].all()


def an_interruption_keeps_what_is_done():
    command, truth = start_long_run()
    until(lambda: steps_done(command) >= 40, pause=0.002)
    command.send_signal(signal.SIGINT)
    said = command.communicate(timeout=PATIENCE)[1]
    tracks = np.load("t.npz")["tracks"][:, 0]
    assert command.returncode == 0 and "stopped early" in said and len(tracks) >= 40, said
    assert np.abs(tracks - truth[:len(tracks)])[24:].max() < 0.5


READ_MARKERS = """
import bpy, json
clip = bpy.data.movieclips[0]
def pixel(u, v): return [u * clip.size[0] - 0.5, (1 - v) * clip.size[1] - 0.5]
json.dump({"tracks": {t.name: {m.frame: [not m.mute, *pixel(*m.co)] for m in t.markers} for t in clip.tracking.tracks},
           "planes": {t.name: {m.frame: [pixel(*c) for c in m.corners] for m in t.markers} for t in clip.tracking.plane_tracks},
           "frames": clip.frame_duration}, open("markers.json", "w"))
"""


def blender_has_its_markers_on_our_points():
    name = 'a "clip".mkv'
    film(name)
    patchstream("track", name, *FOLLOW, "--follow", "3,60", "--start", "4", "--blender", "t.py", "--jsonl", "t.jsonl")
    run("blender", "--background", "--factory-startup", "--python-exit-code", "1", "--python", "t.py", "--python-expr", READ_MARKERS,
        env={**os.environ, "PATH": "/usr/bin:/bin", "HOME": os.getcwd(), "PWD": os.getcwd()})
    found, records = json.load(open("markers.json")), frames_of("t.jsonl")
    assert found["frames"] == 12 and not records[-1]["followed"][3]["visible"]
    for record in records:
        frame = str(record["source_frame"] + 1)  # Blender counts from 1
        for target in record["followed"]:
            markers = found["tracks"][target.get("name", str(target["id"]))]
            assert len(markers) == 8 and np.allclose(markers[frame], [target["visible"], target["x"], target["y"]], rtol=0, atol=0.01)
        assert np.allclose(found["planes"]["wall"][frame][::-1], np.reshape(record["followed"][2]["corners"], (4, 2)), rtol=0, atol=0.01)


main(every_output_has_the_same_true_paths, adapting_reads_only_what_there_is, the_way_back_is_right_in_every_container,
     targets_are_read_as_spreadsheets_save_them, what_cannot_be_tracked_is_refused, killed_stages_lose_no_frame_in_either_direction,
     an_interruption_keeps_what_is_done, a_target_may_lie_in_a_later_and_larger_picture, blender_has_its_markers_on_our_points)
