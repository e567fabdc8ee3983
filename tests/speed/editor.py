#!/usr/bin/python3
"""Times the editor's answers for frames all over a clip: the frames themselves, and the drafts that it has by then.

    tests/speed/editor.py CLIP
"""
import http.client
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

PROGRAM = os.environ.get("PATCHSTREAM", str(Path(__file__).resolve().parents[2] / "build/patchstream"))
SAMPLES = 20


def cpu_seconds(task: Path) -> float:
    return sum(map(int, (task / "stat").read_text().rsplit(")")[-1].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def measure(editor: "subprocess.Popen[str]") -> None:
    assert editor.stderr
    page, tasks = urlsplit(editor.stderr.readline().split()[-1]), Path(f"/proc/{editor.pid}/task")
    print(f"the address is printed after {cpu_seconds(tasks / str(editor.pid)):.2f} s of CPU")
    connection = http.client.HTTPConnection(page.netloc)
    time.sleep(2)  # so that the thread that reads ahead stands out
    reader = max(tasks.iterdir(), key=lambda task: cpu_seconds(task) * (task.name != str(editor.pid)))

    def ask(route: str) -> bytes:
        connection.request("GET", page.path + route)
        return connection.getresponse().read()

    def answering() -> float:
        return cpu_seconds(tasks.parent) - cpu_seconds(reader)

    for route, limit in ("frame", "frames"), ("draft", "read"):
        state, costs = json.loads(ask("state")), []
        for frame in random.Random(1).choices(range(state[limit]), k=SAMPLES):
            before = answering(), time.monotonic()
            assert ask(f"{route}/{frame}")[:2] == b"\xff\xd8"
            costs.append((answering() - before[0], time.monotonic() - before[1]))
        for name, seconds in zip(["CPU", "wall"], zip(*costs)):
            print(f"{route}, among {state[limit]}: {name} median {statistics.median(seconds):.2f} s, most {max(seconds):.2f} s")
    read = json.loads(ask("state"))["read"]
    print(f"reading ahead: {1000 * cpu_seconds(reader) / read:.1f} ms of CPU a frame")


with tempfile.TemporaryDirectory() as folder, subprocess.Popen([PROGRAM, "track", sys.argv[1], "--view"], stderr=subprocess.PIPE, text=True,
                                                               env={**os.environ, "XDG_STATE_HOME": folder}) as process:
    try:
        measure(process)
    finally:
        process.terminate()
