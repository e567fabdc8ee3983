#!/usr/bin/python3
"""Time the whole program: beside OpenCV, live, on more cores, and on larger and longer inputs.

    PATCHSTREAM=build/patchstream tests/speed/pipeline.py [SECTION]...

The footage is generated. CPU time and memory (PSS) are summed over all processes.
"""
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

os.environ["OPENBLAS_NUM_THREADS"] = "1"
import cv2  # noqa: E402
import numpy as np  # noqa: E402

PROGRAM = os.path.abspath(os.environ.get("PATCHSTREAM", "build/patchstream"))
CLIP_FRAMES = 150


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: list[float]
    totals: dict[str, Any]

    @property
    def cpu_ms(self) -> float:
        return 1000 * self.cpu_seconds / int(self.totals["frames"])

    @property
    def fps(self) -> float:
        return int(self.totals["frames"]) / self.seconds


def make_clip(width: int, height: int, frames: int = CLIP_FRAMES) -> str:
    """A camera that drifts, turns and zooms over overlapping discs."""
    path = f"{width}x{height}x{frames}.mp4"
    if os.path.exists(path):
        return path
    random = np.random.default_rng(1)
    world = np.full((2 * height, 2 * width), 128, np.uint8)
    for radius in sorted(2.5 / np.sqrt(random.uniform(0.002, 1, world.size // 50)), reverse=True):
        centre = int(random.integers(2 * width)), int(random.integers(2 * height))
        cv2.circle(world, centre, int(radius), int(random.integers(256)), -1, cv2.LINE_AA)
    pictures = []
    for frame in range(frames):
        phase = 2 * np.pi * frame / CLIP_FRAMES
        warp = cv2.getRotationMatrix2D((width, height), 20 * np.sin(phase), 1.2 + 0.25 * np.cos(phase))
        warp[:, 2] -= width / 2 + 100 * np.sin(phase), height / 2 + 60 * np.cos(phase)
        pictures.append(cv2.warpAffine(world, warp, (width, height)).tobytes())
    subprocess.run(["ffmpeg", "-v", "error", "-f", "rawvideo", "-pix_fmt", "gray", "-s", f"{width}x{height}", "-r", "30",
                    "-i", "-", "-pix_fmt", "yuv420p", "-preset", "veryfast", path], input=b"".join(pictures), check=True)
    return path


def looped(clip: str, frames: int) -> str:
    path = f"{frames}-of-{clip}"
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-stream_loop", "-1", "-i", clip, "-c", "copy", "-frames:v", str(frames), path],
                   stdin=subprocess.DEVNULL, check=True)
    return path


def megabytes_of(pid: int) -> float:
    try:
        own = next((int(line.split()[1]) for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
                    if line.startswith("Pss:")), 0)
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # It has just ended.
        return 0
    return own * 1024 / 1e6 + sum(megabytes_of(int(child)) for child in children)


def match(*arguments: str, cores: int = 0, command: str = "match") -> Cost:
    pinning = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))] if cores else []
    before, start, samples = os.times(), time.perf_counter(), list[float]()
    with subprocess.Popen([*pinning, PROGRAM, command, *arguments, "--quiet", "--jsonl", "-"], stdout=subprocess.PIPE) as run:
        # Only the last record is kept: 50,000 frames make gigabytes.
        with subprocess.Popen(["tail", "-n", "1"], stdin=run.stdout, stdout=subprocess.PIPE) as tail:
            while run.poll() is None:
                if time.perf_counter() - start > (len(samples) + 1) * min(1, 0.05 + len(samples) / 100):
                    samples.append(megabytes_of(run.pid))
                time.sleep(0.01)
            after, seconds = os.times(), time.perf_counter() - start
            last = tail.communicate()[0]
    if run.returncode:
        sys.exit(f"{command} {' '.join(arguments)} failed")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(seconds, cpu, samples, json.loads(last))


def opencv_ms(clip: str, finder: Any, norm: int | None, frames: int = 40) -> float:
    """With a norm, all the steps that `match` takes. With none, only decoding and detection."""
    cv2.setNumThreads(1)
    video, start, earlier = cv2.VideoCapture(clip), time.process_time(), None
    for _ in range(frames):
        grey = cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2GRAY)
        if norm is None:
            finder.detect(grey)
            continue
        keypoints, descriptors = finder.detectAndCompute(grey, None)
        places = cv2.KeyPoint_convert(keypoints)
        if earlier is not None:
            kept = [best for best, second in cv2.BFMatcher(norm).knnMatch(earlier[1], descriptors, 2)
                    if best.distance < 0.8 * second.distance]
            cv2.findFundamentalMat(earlier[0][[m.queryIdx for m in kept]], places[[m.trainIdx for m in kept]], cv2.USAC_DEFAULT, 1.5)
        earlier = places, descriptors
    return 1000 * (time.process_time() - start) / frames


def flow_ms(clip: str, points: int = 1000, frames: int = 40) -> float:
    """Lucas-Kanade flow there and back, a fundamental matrix, and fresh corners in every sixth frame."""
    cv2.setNumThreads(1)
    video, start, earlier, places = cv2.VideoCapture(clip), time.process_time(), None, np.empty((0, 2), np.float32)
    for frame in range(frames):
        grey = cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2GRAY)
        if earlier is not None:
            there = cv2.calcOpticalFlowPyrLK(earlier, grey, places, None)[0]
            kept = np.hypot(*(cv2.calcOpticalFlowPyrLK(grey, earlier, there, None)[0] - places).T) < 0.5
            cv2.findFundamentalMat(places[kept], there[kept], cv2.USAC_DEFAULT, 1.5)
            places = there[kept]
        if frame % 6 == 0:
            places = cv2.goodFeaturesToTrack(grey, points, 0.003, 6).reshape(-1, 2)
        earlier = grey
    return 1000 * (time.process_time() - start) / frames


def decoding_ms(clip: str) -> float:
    """The floor under every tracker. FFmpeg's start is taken off, as the time for one frame."""
    def seconds(frames: int) -> float:
        before = os.times()
        subprocess.run(["ffmpeg", "-v", "error", "-threads", "1", "-i", looped_clip, "-frames:v", str(frames), "-f", "null", "-"],
                       stdin=subprocess.DEVNULL, check=True)
        after = os.times()
        return after.children_user + after.children_system - before.children_user - before.children_system

    looped_clip = looped(clip, 1001)
    return seconds(1001) - seconds(1)


def compare(sides: dict[str, Callable[[], float]], unit: str) -> None:
    """The sides take turns, and each gets its best of three, since a shared processor's speed varies."""
    rounds = [[side() for side in sides.values()] for _ in range(3)]
    for name, times in zip(sides, zip(*rounds)):
        print(f"{name:30} {min(times):6.1f} CPU ms {unit}")


def peers() -> None:
    clip = make_clip(640, 480)
    sides: dict[str, Callable[[], float]] = {
        "default": lambda: match(clip, "--geometry", "fundamental").cpu_ms,
        "fast": lambda: match(clip, "--geometry", "fundamental", "--model", "fast").cpu_ms,
        "OpenCV SIFT": lambda: opencv_ms(clip, cv2.SIFT_create(1000), cv2.NORM_L2),
        "OpenCV SIFT, detection alone": lambda: opencv_ms(clip, cv2.SIFT_create(1000), None),
        "OpenCV ORB": lambda: opencv_ms(clip, cv2.ORB_create(1000), cv2.NORM_HAMMING),
        "OpenCV flow": lambda: flow_ms(clip),
        "decoding alone": lambda: decoding_ms(clip),
    }
    compare(sides, "a 640x480 frame")


def live() -> None:
    cost = match(looped(make_clip(640, 480), 1200), "--live", "--keypoints", "500", "--learn", "live",
                 *(f"--follow={140 + 40 * k},{200 + 80 * (k % 2)}" for k in range(10)))
    settings = subprocess.run([PROGRAM, "config"], capture_output=True, text=True, check=True).stdout
    batch = int(settings.split("[train]\n")[1].split("\nbatch = ")[1].split()[0])
    totals = cost.totals
    print(f"30 fps, 500 keypoints, ten targets, learning: {totals['dropped']} of 1200 frames dropped, latency {totals['latency_ms']} ms, "
          f"{totals['updates'] * batch / cost.seconds:.0f} pairs trained on a second, {max(cost.megabytes):.0f} MB")


def learning() -> None:
    """A live source that is faster than matching, so that the frames that are not dropped give matching's rate."""
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-itsscale", "0.1", "-i", looped(make_clip(640, 480), 3000), "-c", "copy", "fast.mp4"],
                   stdin=subprocess.DEVNULL, check=True)
    rounds = [(match("fast.mp4", "--live").totals, match("fast.mp4", "--live", "--learn", f"beside{n}").totals) for n in range(3)]
    alone, beside = (np.median([totals["frames"] for totals in side]) for side in zip(*rounds))
    print(f"Of 3,000 frames at 300 fps, {alone:.0f} are matched, and {beside:.0f} beside a learner")
    flags = looped(make_clip(1920, 1080, 30), 600), "--live", "--keypoints", "2000"
    plain, learned = match(*flags).totals, match(*flags, "--learn", "large").totals
    print(f"Of 600 frames of 1080p at 30 fps, with 2,000 keypoints, {plain['frames']} are matched, "
          f"and {learned['frames']} beside a learner that makes {learned['updates']} updates")


def cores() -> None:
    clip = looped(make_clip(640, 480), 300)
    for count in (1, 2):
        print(f"{count} core(s): {max(match(clip, cores=count).fps for _ in range(2)):.1f} fps")


def sizes() -> None:
    for width, height, keypoints in ((640, 480, 1000), (1280, 720, 1000), (1920, 1080, 1000), (3840, 2160, 1000),
                                     (1920, 1080, 2000), (1920, 1080, 10000)):
        cost = match(looped(make_clip(width, height, 30), 90), "--keypoints", str(keypoints))
        print(f"{width}x{height}, {cost.totals['keypoints'] // cost.totals['frames']} keypoints: {cost.cpu_ms:.1f} CPU ms a frame, "
              f"{1e6 * cost.cpu_ms / (width * height):.0f} ns a pixel, {cost.fps:.0f} fps, "
              f"{max(cost.megabytes, default=float('nan')):.0f} MB")


def mining() -> None:
    """The first 300 frames are all mined, so the cost of a later one is the difference between two lengths."""
    clip, quiet = looped(make_clip(640, 480), 1500), ("--set", "learn.updates_per_frame=0")
    added = [1000 * (match(clip, "--frames", str(frames), "--learn", f"mined{frames}", *quiet).cpu_seconds
                     - match(clip, "--frames", str(frames)).cpu_seconds) for frames in (300, 1500)]
    print(f"Mining, without training, adds {added[0] / 300:.1f} CPU ms to each of the first 300 frames of 640x480, "
          f"and {(added[1] - added[0]) / 1200:.1f} to a later one")


def stills() -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-i", make_clip(1280, 720, 30), "-vf", "framestep=20", "-frames:v", "2", "still%d.jpg"],
                   stdin=subprocess.DEVNULL, check=True)
    print(f"Two 1280x720 stills: {min(match('still1.jpg', 'still2.jpg').seconds for _ in range(3)):.2f} s from the start")
    os.mkdir("far")
    subprocess.run(["ffmpeg", "-v", "error", "-i", make_clip(640, 480), "-vf", "framestep=5", "-vsync", "0", "far/%d.jpg"],
                   stdin=subprocess.DEVNULL, check=True)
    count, flags = CLIP_FRAMES // 5, ("far", "--geometry", "fundamental")
    compare({"default": lambda: match(*flags).cpu_ms,
             "default, less a run on one": lambda: 1000 * (match(*flags).cpu_seconds - match("far/1.jpg").cpu_seconds) / (count - 1),
             "redetect": lambda: match(*flags, "--config", "redetect").cpu_ms,
             "OpenCV SIFT": lambda: opencv_ms("far/%d.jpg", cv2.SIFT_create(1000), cv2.NORM_L2, count),
             "OpenCV ORB": lambda: opencv_ms("far/%d.jpg", cv2.ORB_create(1000), cv2.NORM_HAMMING, count)},
            f"for each of {count} stills of 640x480, matched with the one before")


def follow(count: int, width: int, height: int) -> list[str]:
    places = np.random.default_rng(1).uniform(0.3, 0.7, (count, 2)) * (width, height)
    return [word for x, y in places for word in ("--follow", f"{x:.1f},{y:.1f}")]


def targets() -> None:
    clip = make_clip(640, 480)
    cv2.setNumThreads(1)
    video, start = cv2.VideoCapture(clip), time.process_time()
    greys = [cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2GRAY) for _ in range(11)]
    for a, b in [*zip(greys, greys[1:]), *zip(greys[1:], greys)]:
        cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(a, b, None)
    flow, start, tracker = 100 * (time.process_time() - start), time.process_time(), cv2.TrackerCSRT_create()
    tracker.init(video.read()[1], (280, 200, 80, 80))
    for _ in range(40):
        tracker.update(video.read()[1])
    box = 25 * (time.process_time() - start)
    print(f"CPU ms a 640x480 frame: 25 points {match(clip, *follow(25, 640, 480)).cpu_ms:.1f}, OpenCV's DIS both ways {flow:.1f}; "
          f"a box {match(clip, '--follow', '280,200,80,80').cpu_ms:.1f}, OpenCV's CSRT {box:.1f}")


def network() -> None:
    """The peer of tests/speed/dense.c."""
    subprocess.run([PROGRAM, "model", "export", "dense", "--onnx", "dense.onnx"], capture_output=True, check=True)
    cv2.setNumThreads(1)
    net, times = cv2.dnn.readNetFromONNX("dense.onnx"), []
    picture = np.random.default_rng(1).uniform(0, 255, (1, 3, 288, 512)).astype(np.float32)
    for _ in range(10):
        start = time.process_time()
        net.setInput(picture)
        net.forward(["fine", "middle", "coarse"])
        times.append(time.process_time() - start)
    print(f"dense net, all of 512x288, in OpenCV's dnn: {1000 * min(times):.1f} ms")


def lengths() -> None:
    for name, flags, counts in [("10 points", follow(10, 640, 480), (150, 1500)), ("a grid of 10,000", ["--grid", "100"], (4, 40))]:
        for frames in counts:
            cost = match(looped(make_clip(640, 480), frames), *flags, command="track")
            print(f"track, {name} through {frames} frames: {cost.cpu_seconds:.1f} CPU s, {max(cost.megabytes):.0f} MB")


def large() -> None:
    for width, height in (1920, 1080), (3840, 2160):
        cost = match(looped(make_clip(width, height, 30), 300), "--live", *follow(10, width, height))
        print(f"Live {width}x{height} at 30 fps, 1,000 tracks and ten targets: {cost.totals['dropped']} of 300 frames dropped, "
              f"latency {cost.totals['latency_ms']} ms, {max(cost.megabytes):.0f} MB")


def endurance() -> None:
    memory = match(looped(make_clip(640, 480), 50000)).megabytes[:-1]
    print(f"Peak memory at 640x480: {max(memory[:len(memory) // 10]):.1f} MB in 5,000 frames, {max(memory):.1f} MB in 50,000")


def main() -> None:
    sections = {section.__name__: section for section in (peers, live, learning, cores, sizes, mining, stills, targets, network, lengths,
                                                          large, endurance)}
    chosen = sys.argv[1:] or [name for name in sections if name != "endurance"]  # That takes a quarter of an hour.
    if not set(chosen) <= set(sections):
        sys.exit(f"{__doc__}\nSections: {', '.join(sections)}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in chosen:
            sections[name]()


if __name__ == "__main__":
    main()
