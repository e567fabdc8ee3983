#!/usr/bin/python3
"""The page of --view, in a browser and at its door. $SCREENSHOTS names a folder for pictures of it."""
import contextlib
import http.client
import json
import os
import re
import socket
import subprocess

import numpy as np

import scenes
from browser import browser_at
from support import PATIENCE, PROGRAM, main, patchstream, until

NAME = "<img src=x onerror=alert(1)> & \"é\".avi"


@contextlib.contextmanager
def viewing(*arguments):
    """Gives the port."""
    scenes.save_video(NAME, 0.3 * np.sin(np.linspace(0, 2 * np.pi, 30)))
    command = [PROGRAM, "match", "--view", *arguments, "--model", "fast", "--keypoints", "150", "--quiet",
               "--set", "view.hold=yes"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield int(re.search(r"127.0.0.1:(\d+)/", process.stderr.readline())[1])
        finally:
            process.terminate()
        assert process.wait(PATIENCE) == 0, process.stderr.read()


def ask(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    reply = connection.getresponse()
    return reply.status, reply.read()


def state(port):
    return json.loads(ask(port, "/state")[1])


def keep(browser, name):
    if "SCREENSHOTS" in os.environ:
        browser.screenshot(f"{os.environ['SCREENSHOTS']}/{name}.png")


def the_page_shows_the_run_and_pauses_learning():
    settings = ["train.batch=16", "mining.max_gap=4", "learn.gate=no", "learn.publish_every=4", "learn.held_out=64",
                "learn.replay=1000", "learn.max_reuse=1", "rbm_training.share=0"]
    with viewing(*[NAME] * 200, "--live", "--learn", "run", *(f"--set={s}" for s in settings)) as port, \
            browser_at(f"http://127.0.0.1:{port}/") as browser:
        until(lambda: browser.text("source") == NAME and "Latest swaps" in browser.text("swaps"))
        until(lambda: browser.evaluate("document.querySelectorAll('#pairs img, #loss path.first').length") == 2)
        until(lambda: "Layer 0" in browser.text("filters") and "RBM" in browser.text("filters"))
        assert re.findall("[a-z]+", browser.text("stages")) == "decode detect describe match pair learn sink".split()
        shape = "canvas.width / canvas.height"
        assert abs(browser.evaluate(shape) - 4 / 3) < 0.01
        assert browser.evaluate("new Set(canvas.getContext('2d').getImageData(0, 99, 400, 1).data).size") > 50
        keep(browser, "tracks")
        browser.click("matches")
        until(lambda: browser.evaluate(shape) > 2.5)
        keep(browser, "matches")

        browser.click("pause")
        until(lambda: browser.text("pause") == "Resume learning")
        paused = state(port)
        until(lambda: state(port)["learning"]["pairs"] > paused["learning"]["pairs"] + 100)
        assert state(port)["learning"]["updates"] == paused["learning"]["updates"]
        with open("saved", "wb") as file:
            file.write(ask(port, browser.evaluate("download.pathname"))[1])
        assert int(re.search(r"version +(\d+)", patchstream("model", "info", "saved"))[1]) >= \
            paused["learning"]["swaps"][-1]["version"]
        browser.click("pause")
        until(lambda: state(port)["learning"]["updates"] > paused["learning"]["updates"])
        assert browser.call("/se/log", {"type": "browser"}) == []


def strangers_are_refused_and_a_stalled_reader_holds_nothing_up():
    with viewing(*[NAME] * 3) as port, socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", port))
        stalled.sendall(b"GET /model HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50)
        until(lambda: state(port)["ended"])
        assert state(port)["frames"] == 90 and state(port)["learning"] is None

        assert ask(port, "/", Host="localhost:9", Origin="http://localhost:9")[0] == 200
        assert ask(port, "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")[0] == 200
        for headers in [{"Host": "example.org"}, {"Host": "localhost.example.org"}, {"Origin": "http://example.org"},
                        {"Origin": "null"}, {"Origin": "http://127.0.0.1:9"}, {"Sec_Fetch_Site": "same-site"}]:
            assert ask(port, "/frame", **headers)[0] == ask(port, "/pause", "POST", **headers)[0] == 403
        assert ask(port, "/../Makefile")[0] == ask(port, "/pause")[0] == 404 and ask(port, "/", "PUT")[0] == 405
        assert "Address already in use" in patchstream("match", NAME, "--view", port, status=1)


main(the_page_shows_the_run_and_pauses_learning, strangers_are_refused_and_a_stalled_reader_holds_nothing_up)
