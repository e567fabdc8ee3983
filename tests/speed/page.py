#!/usr/bin/python3
"""What --view costs a run, with its page closed and with it open in Chromium on the same cores.

    PATCHSTREAM=build/patchstream tests/speed/page.py [SECONDS]

The three kinds of run take turns for about SECONDS (45), and each figure is a median. A run reads a generated file as
fast as it can, and is timed over whole cycles of the camera's motion, once it has settled and the page has loaded.
"""
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from pipeline import CLIP_FRAMES, PROGRAM, looped, make_clip

sys.path.append(str(Path(__file__).resolve().parents[1] / "witness"))
from browser import browser_at  # noqa: E402

SETTLING_SECONDS, TIMED_SECONDS = 0.7, 2.5


def cpu_seconds(pid: int) -> float:
    """Of a process and its living descendants."""
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()]
    except OSError:  # It has just ended.
        return 0
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def measure(clip: str, browser: Any, view: bool, opened: bool) -> tuple[float, float, float]:
    """Frames a second, the run's CPU milliseconds for a frame, and the share of a core that the browser takes."""
    command = [PROGRAM, "match", clip, "--quiet", "--jsonl", "-", *["--view"] * view]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=1 << 16) as run:
        assert run.stdout and run.stderr
        if opened:
            browser.call("/url", {"url": run.stderr.readline().split()[-1].decode()})
        readings, frames = list[tuple[int, float, float, float]](), 0
        for least, step in ((SETTLING_SECONDS, 1), (TIMED_SECONDS, CLIP_FRAMES)):
            start = time.perf_counter()
            while time.perf_counter() - start < least:
                if not all(run.stdout.readline() for _ in range(step)):
                    sys.exit(f"the run has ended early: {run.stderr.read().decode()}")
                frames += step
            readings.append((frames, time.perf_counter(), cpu_seconds(run.pid), cpu_seconds(browser.driver.pid)))
        if opened:
            shown = re.match(r"Frame (\d+)", browser.text("caption").replace(",", ""))
            if not shown or int(shown[1]) <= readings[0][0]:
                sys.exit("the page has shown none of the timed frames")
            browser.call("/url", {"url": "about:blank"})
        run.terminate()
        run.communicate()
    timed, seconds, own, browsers = (after - before for before, after in zip(*readings))
    return timed / seconds, 1000 * own / timed, browsers / seconds


def main() -> None:
    kinds = {"Without --view": (False, False), "With --view": (True, False), "With its page open": (True, True)}
    with tempfile.TemporaryDirectory() as folder, browser_at("about:blank", 1366, 900) as browser:
        os.chdir(folder)
        clip = looped(make_clip(640, 480), 40 * CLIP_FRAMES)
        start, rounds = time.perf_counter(), list[list[tuple[float, float, float]]]()
        budget = float(sys.argv[1]) if sys.argv[1:] else 45
        while not rounds or (time.perf_counter() - start) * (1 + 1 / len(rounds)) < budget:
            rounds.append([measure(clip, browser, *kind) for kind in kinds.values()])
    medians = [[statistics.median(values) for values in zip(*runs)] for runs in zip(*rounds)]
    for name, (fps, cpu_ms, browsers) in zip(kinds, medians):
        print(f"{name:18} {fps:6.1f} fps ({fps / medians[0][0] - 1:+.1%}), {cpu_ms:.1f} CPU ms a 640x480 frame; "
              f"the browser takes {browsers:.0%} of a core")
    print(f"Opening the page costs {1 - medians[2][0] / medians[1][0]:.1%} of the rate; the aim is under 10%. Rounds: {len(rounds)}")


if __name__ == "__main__":
    main()
