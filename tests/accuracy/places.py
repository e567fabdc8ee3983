#!/usr/bin/python3
"""Scores `match --loops` and `locate` on the real data, and fails if a figure is past its limit.

    places.py PROGRAM [drive] [joined] [photographs]

Without the name of a part it runs all three, which takes about ten minutes.
"""
import json
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from figures import DATA, Figure, report

NEAR_FRAMES, NEAR_METRES, SHARE_FOUND = 5, 25, 0.95
WIDTH, HEIGHT = 480, 360  # of the joined clips
# These clips were filmed in one car park.
CAR_PARK = {"background_parking_lot_scan.mp4", "rotate.mjpeg", "zoom.mjpeg"}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def loops_in(records: IO[bytes]) -> list[tuple[int, int]]:
    """The later frame and the earlier one of each loop."""
    return [(r["frame"], r["loop"]["frame"]) for r in (json.loads(line) for line in records if b'"loop":{' in line)]


def drive(program: str, scratch: Path) -> Iterator[Figure]:
    folder = DATA / "posed/kitti00"
    cameras, returns = np.loadtxt(folder / "poses.txt")[:, 1:4], np.loadtxt(folder / "loops.txt")[:, 0]

    def seconds_of(*options: str) -> float:
        before = cpu_seconds()
        subprocess.run([program, "match", folder / "video.mp4", *options, "--quiet", "--jsonl", scratch / "records"], check=True)
        return cpu_seconds() - before

    for every in 10, 5, 1:
        seconds = seconds_of("--loops", "--every", str(every))
        with open(scratch / "records", "rb") as records:
            metres = {every * later: float(np.linalg.norm(cameras[every * later] - cameras[every * earlier]))
                      for later, earlier in loops_in(records)}
        found = [any(abs(frame - later) < NEAR_FRAMES and apart <= NEAR_METRES for later, apart in metres.items())
                 for frame in returns[returns % every == 0]]
        yield f"kitti00, every {every}: returns found, of {len(found)}", sum(found), ">=", len(found)
        yield f"kitti00, every {every}: widest of {len(metres)} loops, m", max(metres.values(), default=0), "<=", NEAR_METRES
    without = seconds_of()
    yield f"kitti00: CPU time, over {without:.0f} s without", seconds / without, "<=", 1.25


def joined(program: str, scratch: Path) -> Iterator[Figure]:
    scenes = []  # of each frame
    command = [program, "match", "-", "--size", f"{WIDTH}x{HEIGHT}", "--loops", "--quiet", "--jsonl", str(scratch / "records")]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as match:
        assert match.stdin
        for clip in sorted(DATA.glob("footage/*")):
            pixels = subprocess.run(["ffmpeg", "-v", "error", "-threads", "1", "-i", clip, "-s", f"{WIDTH}x{HEIGHT}", "-vsync", "0",
                                     "-pix_fmt", "gray", "-f", "rawvideo", "-"], check=True, stdout=subprocess.PIPE).stdout
            scenes += ["car park" if clip.name in CAR_PARK else clip.name] * (len(pixels) // (WIDTH * HEIGHT))
            match.stdin.write(pixels)
    if match.returncode:
        raise subprocess.CalledProcessError(match.returncode, command)
    with open(scratch / "records", "rb") as records:
        loops = loops_in(records)
    false = sum(scenes[later] != scenes[earlier] for later, earlier in loops)
    yield "joined clips: loops within a scene", len(loops) - false, ">=", 1
    yield "joined clips: loops between scenes", false, "<=", 0


def first_answers(program: str, index: Path, queries: list[Path]) -> list[Any]:
    output = subprocess.run([program, "locate", *queries, "--index", index, "--json"], check=True, stdout=subprocess.PIPE).stdout
    return [(result["places"] or [{"source": "", "verified": False}])[0] for result in json.loads(output)["results"]]


def photographs(program: str, scratch: Path) -> Iterator[Figure]:
    scenes = [sorted([*folder.glob("*.png"), *folder.glob("*.jpg")]) for kind in ("multiview", "sequences")
              for folder in sorted((DATA / kind).iterdir())]
    halves = {"alternate": [view for views in scenes for view in views[::2]],
              "first": [view for views in scenes for view in views[:(len(views) + 1) // 2]]}
    strangers = sorted(DATA.glob("lighting/*/*.png"))
    least_matches = {"default": {"alternate": 400, "first": 250}, "sift": {"alternate": 370, "first": 230}}
    for model, matches in least_matches.items():
        footage, index = scratch / model, scratch / "index"
        subprocess.run([program, "index", DATA / "footage", "--every", "10", "--model", model, "--quiet", "--out", footage], check=True)
        for name, indexed in halves.items():
            shutil.copy(footage, index)
            subprocess.run([program, "index", *indexed, "--quiet", "--out", index], check=True)
            queries = [view for views in scenes for view in views if view not in indexed]
            answers = first_answers(program, index, queries)
            right = [answer for query, answer in zip(queries, answers) if Path(answer["source"]).parent == query.parent]
            yield f"{model}, {name} views: right, of {len(queries)}", len(right), ">=", SHARE_FOUND * len(queries)
            yield f"{model}, {name} views: and verified", sum(answer["verified"] for answer in right), ">=", SHARE_FOUND * len(queries)
            yield f"{model}, {name} views: mean matches", np.mean([answer["matches"] for answer in right]), ">=", matches[name]
        verified = sum(answer["verified"] for answer in first_answers(program, index, strangers))
        yield f"{model}: verified, of {len(strangers)} unrelated", verified, "<=", 0


PARTS = {part.__name__: part for part in (drive, joined, photographs)}


def main(program: str, *parts: str) -> int:
    if not (DATA / "posed/kitti00").exists():
        print(f"SKIPPED: loops and the index of places, since there is no data at {DATA}")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        return report(figure for name in parts or PARTS for figure in PARTS[name](program, Path(scratch)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 and set(sys.argv[2:]) <= set(PARTS) else __doc__)
