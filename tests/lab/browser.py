"""Headless Chromium, driven over its DevTools protocol on loopback. It needs no driver program, and finds no host."""

import base64
import itertools
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import websocket
from ansible_collections.accelfleet.core.plugins.module_utils._base.files import text_or_empty
from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll

from tests.lab.machine import require_programs

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --disable-dev-shm-usage --no-proxy-server --hide-scrollbars --remote-debugging-port=0"
)
_KEY_CODES = {"Enter": 13, "ArrowLeft": 37, "/": 191, "Tab": 9}


def chromium():
    """Its path, or None. Root gets Debian's package if there is none."""
    if os.geteuid() == 0:
        require_programs("chromium")
    return shutil.which("chromium")


class Browser:
    """One tab. `events` has what it has reported since the last `open`."""

    def __init__(self, program):
        self._program, self._numbers, self.events = program, itertools.count(), []

    def __enter__(self):
        with ExitStack() as self._stack:
            self._start()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def open(self, path, width=1440, height=900, scheme="light", view=""):
        """`view` is the fragment of its address."""
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self._call("Emulation.setDeviceMetricsOverride", **metrics)
        self._call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        # Without a new query, the browser would go to another fragment of the same file without loading it.
        self._load("Page.navigate", url=f"{Path(path).as_uri()}?{next(self._numbers)}{view}")

    def reload(self):
        self._load("Page.reload")

    def back(self):
        self.evaluate("new Promise((done) => (addEventListener('popstate', () => done()), history.back()))")

    def evaluate(self, expression):
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer["result"].get("description")
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((each) => each.textContent)")

    def act(self, selector, action="click()", text=None):
        """On the first element that fits, and has that text if one is given."""
        fits = f"(each) => {json.dumps(text)} === null || each.textContent === {json.dumps(text)}"
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].find({fits}).{action}")

    def type(self, text):
        self._call("Input.insertText", text=text)

    def press(self, key):
        fields = {"key": key, "windowsVirtualKeyCode": _KEY_CODES[key]}
        self._call("Input.dispatchKeyEvent", type="keyDown", text={"Enter": "\r", "/": "/"}.get(key, ""), **fields)
        self._call("Input.dispatchKeyEvent", type="keyUp", **fields)

    def print(self):
        """The page as a PDF, on A4."""
        return base64.b64decode(self._call("Page.printToPDF", paperWidth=8.27, paperHeight=11.69)["data"])

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))

    @property
    def cpu_seconds(self):
        """Of the page's own thread, which other work on the machine hardly moves."""
        return next(it["value"] for it in self._call("Performance.getMetrics")["metrics"] if it["name"] == "ThreadTime")

    @property
    def requests(self):
        urls = (event["request"]["url"] for event in self._reported("Network.requestWillBeSent"))
        return [url.partition("?")[0] for url in urls if not url.startswith("data:")]

    @property
    def complaints(self):
        """Uncaught errors, and what the browser blocked."""
        thrown = [each["exceptionDetails"]["exception"] for each in self._reported("Runtime.exceptionThrown")]
        logged = [each["entry"] for each in self._reported("Log.entryAdded")]
        return [each["description"] for each in thrown] + [each["text"] for each in logged if each["level"] == "error"]

    def _start(self):
        # Its helper processes may still be writing there as they end.
        profile = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="chromium-", ignore_cleanup_errors=True))
        flags = [*_FLAGS.split(), f"--user-data-dir={profile}", "--host-resolver-rules=MAP * ~NOTFOUND"]
        # It does not start as root with its sandbox, and it ends with this process, however that ends.
        command = ["setpriv", "--pdeathsig=KILL", self._program, *flags, *(["--no-sandbox"] * (os.geteuid() == 0))]
        log = Path(profile, "log")
        with log.open("w") as stream:
            environment = {"HOME": profile, "PATH": os.environ["PATH"]}
            process = subprocess.Popen([*command, "about:blank"], env=environment, stdout=stream, stderr=stream)
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        address = poll(lambda: text_or_empty(Path(profile, "DevToolsActivePort")).split(), bool, 60, 0.05)
        assert address, log.read_text()[-2000:]
        options = {"timeout": 60, "suppress_origin": True, "http_no_proxy": ["127.0.0.1"]}
        self._socket = websocket.create_connection("ws://127.0.0.1:{}{}".format(*address), **options)
        self._stack.callback(self._socket.close)
        self._session = {}
        tab = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log", "Performance"):
            self._call(f"{domain}.enable")

    def _load(self, method, **params):
        self.events.clear()
        self._call(method, **params)
        while not self._reported("Page.loadEventFired"):
            self._receive()

    def _call(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params, **self._session}))
        while (message := self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        message = json.loads(self._socket.recv())
        if "method" in message:
            self.events.append(message)
        return message

    def _reported(self, method):
        return [event["params"] for event in self.events if event["method"] == method]
