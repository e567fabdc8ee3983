"""Headless Chromium, through ChromeDriver."""
import base64
import contextlib
import json
import os
import re
import subprocess
import tempfile
import urllib.request

from support import PATIENCE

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

    def mouse(self, *steps):
        """A step is a place in the window, or "pointerDown" or "pointerUp"."""
        actions = [{"type": step, "button": 0} if isinstance(step, str) else
                   {"type": "pointerMove", "x": round(step[0]), "y": round(step[1])} for step in steps]
        self.call("/actions", {"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]})

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("/goog/cdp/execute", {"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics})

    def screenshot(self, path):
        with open(path, "wb") as file:
            file.write(base64.b64decode(self.call("/screenshot")))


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
