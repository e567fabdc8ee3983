#!/usr/bin/python3
"""The page of --view, in a browser and at its door. $SCREENSHOTS names a folder for pictures of it."""
import contextlib
import csv
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np

import scenes
from browser import browser_at, place
from support import PATIENCE, PROGRAM, main, patchstream, run, until

Y4M = b"YUV4MPEG2 W320 H240 F10:1 Ip A1:1 Cmono\n"
NAME = "<img src=x onerror=alert(1)> & \"é\".avi"


@contextlib.contextmanager
def viewing(*arguments, status=0):
    """Gives the page's address and the process."""
    command = [PROGRAM, "match", "--view", "--set", "view.hold=yes", *arguments, "--model", "fast", "--keypoints", "150"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield urlsplit(process.stderr.readline().split()[-1]), process
        finally:
            process.terminate()
        assert process.wait(PATIENCE) == status, process.stderr.read()


def save_swing():
    scenes.save_video(NAME, 0.3 * np.sin(np.linspace(0, 2 * np.pi, 30)))


def ask(page, path, method="GET", **headers):
    connection = http.client.HTTPConnection(page.netloc, timeout=PATIENCE)
    connection.request(method, page.path[:-1] + path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    reply = connection.getresponse()
    return reply.status, reply.read()


def state(page):
    return json.loads(ask(page, "/state")[1])


def feed(process, data):
    process.stdin.buffer.write(data)
    process.stdin.flush()


def stage(process, name):
    return int(run("pgrep", "-s", process.pid, "-x", f"ps-{name}"))


def sliding(count):
    """Frames of Y4M whose scene moves two pixels to the left in each."""
    scene = scenes.texture(1)[:240, :, 1]
    return [b"FRAME\n" + scene[:, 2 * k:2 * k + 320].tobytes() for k in range(count)]


def the_page_shows_the_run_and_pauses_learning():
    save_swing()
    settings = ["train.batch=16", "mining.max_gap=4", "learn.gate=no", "learn.publish_every=4", "learn.held_out=64",
                "learn.replay=1000", "learn.max_reuse=1", "rbm_training.share=0", "mining.share=1"]
    # Not --live: a slow machine would drop all but two or three frames of each clip, and those never give a pair.
    with viewing(*[NAME] * 400, "--learn", "run", *(f"--set={s}" for s in settings)) as (page, process), \
            browser_at(page.geturl()) as browser:
        until(lambda: browser.text("source") == NAME and "Latest changes" in browser.text("swaps"))
        until(lambda: browser.evaluate("document.querySelectorAll('#pairs img, #loss path.first').length") == 2)
        until(lambda: "Layer 0" in browser.text("filters") and "RBM" in browser.text("filters"))
        assert re.findall("[a-z]+", browser.text("stages")) == "decode detect describe match pair learn sink".split()
        assert len(browser.panes()) == 1
        assert browser.evaluate("new Set(canvas.getContext('2d').getImageData(0, 99, 400, 1).data).size") > 50
        browser.keep("tracks")
        browser.click("matches")
        until(lambda: len(browser.panes()) == 2)
        browser.keep("matches")

        browser.click("pause")
        until(lambda: browser.text("pause") == "Resume learning")
        paused = state(page)
        until(lambda: state(page)["learning"]["pairs"] > paused["learning"]["pairs"] + 100)
        assert state(page)["learning"]["updates"] == paused["learning"]["updates"]
        assert browser.text("verdict").startswith("So far: ")
        Path("saved").write_bytes(browser.download("#download"))
        version = re.search(r"version +(\d+)", patchstream("model", "info", "saved"))[1]
        until(lambda: browser.text("download") == f"Download model, version {version}")
        browser.click("pause")
        until(lambda: state(page)["learning"]["updates"] > paused["learning"]["updates"])
        assert not (said := browser.call("/se/log", {"type": "browser"})), said
        process.terminate()
        said = process.stderr.read()
        until(lambda: browser.text("status") == "stopped" and "The program has ended" in browser.text("reason"))
        assert browser.download("#download") == Path("run/convnet.safetensors").read_bytes()
        assert re.search(r"versions +(\d+ published, \d+ refused)", said)[1] in browser.text("progress"), said
        assert "learning" in browser.text("verdict").lower() and browser.text("verdict") in said, said
        browser.keep("verdict")


def a_match_is_inspected_and_a_point_and_a_box_are_followed():
    with open("slide.y4m", "wb") as file:
        file.write(Y4M + b"".join(sliding(40)))
    with viewing("slide.y4m") as (page, _), browser_at(page.geturl()) as browser:
        def go(button, frame):
            browser.click(button)
            until(lambda: f"Frame {frame} (frozen)" in browser.text("caption"))
            return browser.panes()[-1]

        def target():
            return (browser.panes()[-1].get("followed") or [None])[0]

        until(lambda: "Frame 39" in browser.text("caption"))
        go("freeze", 39)
        go("back", 38)
        pane = go("back", 37)
        record = pane["record"]
        keys = np.array(record["keypoints"])[:, :2]
        _, j, distance = max(record["matches"], key=lambda m: np.sort(np.hypot(*(keys - keys[m[1]]).T))[1])
        browser.mouse(place(pane, keys[j]))
        born = min(r["frame"] for r in map(json.loads, patchstream(
            "match", "slide.y4m", "--model", "fast", "--keypoints", "150", "--jsonl", "-").splitlines())
            if record["tracks"][j] in r.get("tracks", []))
        facts = until(lambda: browser.text("facts"))
        assert f"Track {record['tracks'][j]}, {37 - born} frame" in facts and "Tracked" in facts, facts
        assert abs(float(facts.split()[-1]) - distance) < 0.001
        before, after = (browser.evaluate(f"[...document.getElementById('{name}').getContext('2d').getImageData(24, 24, 48, 48).data]")
                         for name in ("before", "after"))
        assert np.corrcoef(before[::4], after[::4])[0, 1] > 0.9
        browser.keep("inspecting")

        browser.mouse(place(pane, (150, 100)), "pointerDown", "pointerUp")
        until(target)
        go("forward", 38)
        assert np.hypot(target()["x"] - 148, target()["y"] - 100) < 1 and until(lambda: "@37" in browser.text("following"))
        browser.mouse(place(pane, (60, 60)), "pointerDown", place(pane, (140, 120)), "pointerUp")
        until(lambda: "corners" in (target() or {}))
        go("forward", 39)
        assert np.abs(np.array(target()["corners"]) - [58, 60, 138, 60, 138, 120, 58, 120]).max() < 1.5
        browser.keep("following")
        browser.call("/refresh", {"again": True})
        until(lambda: "The box that was chosen in frame 38" in browser.text("following") and browser.panes() and target())
        browser.click("unfollow")
        until(lambda: not target() and browser.evaluate("document.getElementById('target').hidden"))
        assert b"outside frame 39" in ask(page, "/follow/900,5@39", "POST")[1] and b"not kept" in ask(page, "/follow/5,5@2", "POST")[1]
        assert not (said := browser.call("/se/log", {"type": "browser"})), said
        pane = browser.panes()[0]
        browser.mouse(place(pane, (60, 60)), "pointerDown", place(pane, (140, 61)), "pointerUp")
        browser.keep("refused")
        until(lambda: "A box must be at least 4 pixels" in browser.text("notice-text"))
        assert len(browser.call("/se/log", {"type": "browser"})) == 1

        browser.click("in")
        zoomed = browser.panes()[0]
        browser.mouse(place(zoomed, (160, 120)), "pointerDown", place(zoomed, (160, 120)) + (40, 0), "pointerUp")
        assert zoomed["scale"] == 2 * pane["scale"] and abs(browser.panes()[0]["corner"][0] - zoomed["corner"][0] - 40) < 1.5

        browser.click("matches")
        browser.resize(360, 1300)
        browser.call("/refresh", {"again": True})
        first, second = until(lambda: len(browser.panes()) == 2 and browser.panes())
        assert browser.evaluate("scrollY") == 0
        assert first["box"][0] == second["box"][0] and "Lines are drawn for" in browser.text("legend")
        assert browser.evaluate("document.documentElement.scrollWidth") <= 360
        matched = second["record"]["keypoints"][second["record"]["matches"][0][1]]
        browser.point("touch", [place(second, matched), "pointerDown", "pointerUp"])
        until(lambda: browser.evaluate("inspector.getBoundingClientRect().top >= canvas.getBoundingClientRect().bottom"))
        browser.keep("phone")
        close = browser.evaluate("document.getElementById('close').getBoundingClientRect().toJSON()")
        browser.point("touch", [(close["x"] + 20, close["y"] + 10), "pointerDown", "pointerUp"])
        until(lambda: browser.evaluate("inspector.hidden"))
        assert not (said := browser.call("/se/log", {"type": "browser"})), said


def each_of_six_states_is_told_apart():
    frames = sliding(60)
    looks = {}

    def expect(status, meanwhile=lambda: None):
        until(lambda: meanwhile() or browser.text("status") == status)
        looks[status] = browser.evaluate("getComputedStyle(document.getElementById('status')).backgroundColor")
        browser.keep(status)

    def kill_match_stage(process):
        os.kill(stage(process, "match"), signal.SIGKILL)

    endings = [("finished", 0, lambda process: process.stdin.close()), ("stopped", 0, subprocess.Popen.terminate),
               ("failed", 1, kill_match_stage), ("unreachable", -9, lambda process: os.killpg(process.pid, signal.SIGKILL))]
    os.mkdir("sockets")
    with browser_at("about:blank") as browser:
        for ending, status, end in endings:
            with viewing("-", "--set=view.hold=no", "--set=pipeline.restarts=0", "--set=pipeline.address=ipc://sockets",
                         status=status) as (page, process):
                feed(process, Y4M + b"".join(frames[:5]))
                browser.call("/url", {"url": page.geturl()})
                until(lambda: "Frame" in browser.text("caption"))
                if ending == "finished":
                    expect("stalled")
                    assert browser.text("rate") == "0.0" and "No frame has come" in browser.text("reason")
                    expect("running", lambda: feed(process, frames[5]))
                    assert "the source has 10" in browser.text("source-rate")
                    os.killpg(process.pid, signal.SIGSTOP)
                    until(lambda: "may be suspended" in browser.text("reason") and browser.text("status") == "stalled")
                    os.killpg(process.pid, signal.SIGCONT)
                    until(lambda: "may be suspended" not in browser.text("reason"))
                # The page's timers stand still, as in a hidden tab, until the program has gone.
                browser.evaluate("void (asleep = [], awake = setTimeout, setTimeout = (...call) => asleep.push(call))")
                until(lambda: browser.evaluate("asleep.some((call) => call[3]?.name === 'updateState')"))
                end(process)
                process.wait(PATIENCE)
                browser.evaluate("void (setTimeout = awake, asleep.forEach((call) => setTimeout(...call)))")
                until(lambda: "The program" in browser.text("reason"))
                expect(ending)
                assert ("stage match failed" in browser.text("reason")) == (ending == "failed")
                assert browser.evaluate("['freeze', 'box', 'back', 'matches'].map((id) => document.getElementById(id))"
                                        ".every(({disabled, title}) => disabled && title.startsWith('The program'))")
    assert len(set(looks.values())) == 6


def a_target_of_a_live_file_is_steady_and_leaves_its_path():
    scene = np.tile(scenes.texture(1)[:240, :, 1], 2)
    offsets = 200 - abs(np.arange(400) - 200)
    Path("cut.y4m").write_bytes((Y4M + b"".join(sliding(4)))[:-1000])
    with open("swing.y4m", "wb") as file:
        file.write(Y4M.replace(b"F10:1", b"F40:1") + b"".join(b"FRAME\n" + scene[:, x:x + 320].tobytes() for x in offsets))
    with browser_at("about:blank") as browser:
        with viewing("cut.y4m") as (page, _):
            browser.call("/url", {"url": page.geturl()})
            until(lambda: browser.text("status") == "finished with damage" and "1 damaged packet" in browser.text("reason"))
            browser.keep("damaged")
        with viewing(*["swing.y4m"] * 20, "--live") as (page, process):
            browser.call("/url", {"url": page.geturl()})
            os.kill(until(lambda: browser.panes() and stage(process, "match")), signal.SIGSTOP)
            time.sleep(0.5)
            os.kill(stage(process, "match"), signal.SIGCONT)
            pane = until(lambda: [p for p in browser.panes() if p["record"]["source_frame"] > p["record"]["frame"]])[0]
            browser.mouse(place(pane, (130, 60)), "pointerDown")
            record = browser.panes()[0]["record"]
            until(lambda: state(page)["frames"] > record["frame"] + 40)  # it has left the recent frames
            assert browser.panes()[0]["record"] == record
            browser.mouse(place(pane, (190, 120)), "pointerUp")
            until(lambda: browser.text("following") and state(page)["choice"])
            assert int(browser.text("following").split("@")[1]) % 400 == record["source_frame"]
            assert all("followed" in json.loads(ask(page, "/frame")[1])["latest"] for _ in range(40))
            process.terminate()
            process.wait(PATIENCE)
        until(lambda: "The program has ended" in browser.text("reason"))
        rows = list(csv.DictReader(browser.download("#path").decode().splitlines()))
    truth = np.array([160 + offsets[record["source_frame"]] - offsets[int(row["source_frame"])] for row in rows])
    errors = np.abs([float(row["x"]) for row in rows] - truth)[abs(truth - 160) < 120]
    assert int(rows[0]["source_frame"]) == record["source_frame"] and len(rows) > 32 and np.median(errors) < 2, errors


def a_loop_comes_with_both_its_frames():
    pictures = [scenes.texture(seed, 300) for seed in range(4)]
    for number, picture in enumerate([*pictures, np.roll(pictures[0], 9, 0)]):
        cv2.imwrite(f"{number}.png", picture)
    with viewing(*(f"{number}.png" for number in range(5)), "--loops", "--set=loops.gap=2") as (page, _), \
            browser_at(page.geturl()) as browser:
        assert json.loads(ask(page, "/end")[1])["state"] == "finished"
        loop = json.loads(ask(page, "/loop")[1])
        assert loop["latest"]["record"]["frame"] == 4 and loop["latest"]["record"]["loop"]["frame"] == 0
        assert loop["reference"]["record"]["frame"] == 0 and loop["reference"]["picture"].startswith("data:image/jpeg")

        until(lambda: not browser.evaluate("document.getElementById('loop').hidden"))
        browser.click("loop")
        until(lambda: "Frame 4 is back at the place of frame 0" in browser.text("caption"))
        shown = browser.panes()
        assert [pane["record"]["source"] for pane in shown] == ["0.png", "4.png"]
        for pane in shown:
            picture, points = cv2.imread(pane["record"]["source"]), np.mgrid[10:300:20, 30:300:20].reshape(2, -1).T
            drawn = browser.evaluate(f"""{[place(pane, point).tolist() for point in points]}.map(([x, y]) => {{
                const {{left, top}} = canvas.getBoundingClientRect();
                return canvas.getContext('2d').getImageData(x - left, y - top, 1, 1).data[1]; }})""")
            assert np.corrcoef(drawn, picture[points[:, 1], points[:, 0], 1])[0, 1] > 0.7
        browser.mouse(place(shown[1], shown[1]["record"]["keypoints"][shown[1]["record"]["loop"]["matches"][0][1]]))
        until(lambda: (browser.text("before-name"), browser.text("after-name")) == ("Frame 0", "Frame 4"))
        browser.keep("loop")

        with viewing(*[f"{number}.png" for number in range(4)] * 500, "--live", "--rate", "4", "--loops", "--set=loops.gap=2") as (page, _):
            browser.call("/url", {"url": page.geturl() + "#view=loop"})
            until(lambda: "is back" in browser.text("caption"))
            browser.click("freeze")
            until(lambda: "(frozen) is back" in browser.text("caption"))
            held, loops = browser.text("caption"), int(browser.text("loops"))
            until(lambda: int(browser.text("loops")) > loops + 2)
            assert browser.text("caption") == held
            browser.click("freeze")
            until(lambda: browser.text("caption").split()[1] != held.split()[1])


def the_terminal_gives_a_latency_of_over_a_second():
    with viewing("-", "--live", "--set=view.hold=no") as (page, process):
        feed(process, Y4M + b"".join(sliding(5)))
        until(lambda: state(page)["frames"])
        match = stage(process, "match")
        os.kill(match, signal.SIGSTOP)
        feed(process, b"".join(sliding(5)))  # more than the pipe holds, so some have been read
        process.stdin.close()
        time.sleep(1.5)
        os.kill(match, signal.SIGCONT)
        assert int(re.search(r"99% within (\d+)", process.stderr.read())[1]) > 1100


def no_stage_is_blamed_for_a_slow_reader():
    with open("slide.y4m", "wb") as file:
        file.write(Y4M + b"".join(sliding(40)))
    os.mkfifo("records")
    with open(os.open("records", os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as records, \
            viewing(*["slide.y4m"] * 100, "--jsonl", "records") as (page, process):
        until(lambda: records.read(4096) and (now := state(page))["frames"] > 20 and now["limit"] and now["waiting"])
        process.terminate()
        until(lambda: records.read(1 << 20) == b"", pause=0.01)


def strangers_are_refused_and_a_stalled_reader_holds_nothing_up():
    save_swing()
    with viewing(*[NAME] * 3) as (page, _), socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", page.port))
        stalled.sendall(f"GET {page.path}model HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * 50)
        until(lambda: state(page)["ended"])
        assert state(page)["frames"] == 90 and state(page)["learning"] is None

        assert ask(page, "/", Host="localhost:9", Origin="http://localhost:9")[0] == 200
        assert ask(page, "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")[0] == 200
        for headers in [{"Host": "example.org"}, {"Host": "localhost.example.org"}, {"Origin": "http://example.org"},
                        {"Origin": "null"}, {"Origin": "http://127.0.0.1:9"}, {"Sec_Fetch_Site": "same-site"}]:
            assert ask(page, "/frame", **headers)[0] == ask(page, "/pause", "POST", **headers)[0] == 403
        assert ask(page, "/../Makefile")[0] == ask(page, "/pause")[0] == 404 and ask(page, "/", "PUT")[0] == 405
        assert "Address already in use" in patchstream("match", NAME, "--view", page.port, status=1)


def every_route_needs_a_secret_that_is_new_for_each_run_and_outlasts_the_sink():
    with viewing("-") as (page, process), viewing("-") as (other, second):
        for running in process, second:
            feed(running, Y4M + b"".join(sliding(5)))
        until(lambda: state(page)["frames"] and state(other)["frames"])
        assert re.fullmatch("/[0-9a-f]{32}/", page.path) and page.path != other.path
        for guess in "/", other.path, page.path[:-2] + "/", page.path[:-1] + "0/":
            for route in "/", "/script.js", "/state", "/end", "/frame", "/frames", "/model", "/filters", "/freeze":
                assert {ask(page._replace(path=guess), route, method)[0] for method in ("GET", "HEAD", "POST")} == {403}
        assert page.path[1:-1] not in run("pgrep", "-a", "-s", process.pid)
        os.kill(stage(process, "sink"), signal.SIGKILL)

        def restarts():
            with contextlib.suppress(OSError, http.client.HTTPException):
                return state(page)["restarts"]

        until(restarts)


main(the_page_shows_the_run_and_pauses_learning, a_match_is_inspected_and_a_point_and_a_box_are_followed,
     each_of_six_states_is_told_apart, a_target_of_a_live_file_is_steady_and_leaves_its_path,
     a_loop_comes_with_both_its_frames, the_terminal_gives_a_latency_of_over_a_second,
     no_stage_is_blamed_for_a_slow_reader, strangers_are_refused_and_a_stalled_reader_holds_nothing_up,
     every_route_needs_a_secret_that_is_new_for_each_run_and_outlasts_the_sink)
