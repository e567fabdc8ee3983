"""Headless Chromium, through ChromeDriver."""
import base64
import contextlib
import json
import os
import re
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import numpy as np

from support import PATIENCE, until

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Browser:
    def __init__(self, driver, port, profile, width, height):
        self.driver = driver
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                 "--disable-component-update", "--disable-sync", "--hide-scrollbars", f"--user-data-dir={profile}",
                 f"--window-size={width},{height}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self.url = f"http://127.0.0.1:{port}/session"
        wanted = {"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}}
        self.url += "/" + self.call("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]

    def call(self, path, body=None, method=None):
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), method=method)
        return json.load(DIRECT.open(request, timeout=PATIENCE))["value"]

    def evaluate(self, expression):
        return self.call("/execute/sync", {"script": f"return {expression}", "args": []})

    def text(self, name):
        return self.evaluate(f"document.getElementById('{name}').textContent")

    def click(self, name):
        self.evaluate(f"document.getElementById('{name}').click()")

    def point(self, kind, *paths):
        """A path is a pointer's steps: each a place in the window, or "pointerDown" or "pointerUp"."""
        self.call("/actions", {"actions": [{"type": "pointer", "id": f"{kind}{number}", "parameters": {"pointerType": kind}, "actions": [
            {"type": step, "button": 0} if isinstance(step, str) else {"type": "pointerMove", "x": round(step[0]), "y": round(step[1])}
            for step in steps]} for number, steps in enumerate(paths)]})

    def mouse(self, *steps):
        self.point("mouse", steps)

    def keys(self, text, holding=""):
        steps = [*(("keyDown", key) for key in holding), *((way, key) for key in text for way in ("keyDown", "keyUp")),
                 *(("keyUp", key) for key in holding)]
        self.call("/actions", {"actions": [{"type": "key", "id": "keys", "actions": [{"type": way, "value": key} for way, key in steps]}]})

    def download(self, selector):
        """Clicks it, and gives the file that the browser saves."""
        with tempfile.TemporaryDirectory() as folder:
            self.call("/goog/cdp/execute", {"cmd": "Browser.setDownloadBehavior", "params": {"behavior": "allow", "downloadPath": folder}})
            self.evaluate(f"document.querySelector({json.dumps(selector)}).click()")
            return until(lambda: [path for path in Path(folder).glob("[!.]*") if path.suffix != ".crdownload"
                                  and len(os.listdir(folder)) == 1 and path.stat().st_size])[0].read_bytes()

    def panes(self):
        """For each picture on the canvas: its record, its scale, and where in the window its corner is."""
        return self.evaluate("""import('./canvas.js').then(({panes}) => panes.map(({frame, x, y, scale, box}) => {
            const {left, top} = canvas.getBoundingClientRect();
            return {record: frame.record, followed: frame.followed, exact: frame.exact, scale, box, corner: [left + x, top + y]}; }))""")

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("/goog/cdp/execute", {"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics})

    def keep(self, name):
        """Saves a picture of the page, if $SCREENSHOTS names a folder."""
        if "SCREENSHOTS" in os.environ:
            self.screenshot(f"{os.environ['SCREENSHOTS']}/{name}.png")

    def screenshot(self, path):
        with open(path, "wb") as file:
            file.write(base64.b64decode(self.call("/screenshot")))


def place(pane, point):
    return np.array(pane["corner"]) + (np.array(point[:2]) + 0.5) * pane["scale"]


@contextlib.contextmanager
def browser_at(url, width=1300, height=1300):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile, \
            subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            port = next(found[1] for line in driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
            browser = Browser(driver, port, profile, width, height)
            try:
                browser.call("/url", {"url": url})
                yield browser
            finally:
                browser.call("", method="DELETE")
        finally:
            driver.terminate()
