"""Drives Debian's Chromium over its debugging pipe: on local files only, and with no network."""

import base64
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--no-sandbox",  # Containers cannot make one.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--no-first-run",
    "--no-pings",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
]


class Browser:
    """One tab. `complaints` gets every uncaught error, logged error and dialog."""

    def __init__(self) -> None:
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # Chromium reads from descriptor 3 and writes to 4.
        script = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        self.process = subprocess.Popen(
            [
                "sh",
                "-c",
                script,
                "sh",
                *FLAGS,
                f"--user-data-dir={self.profile.name}",
                "about:blank",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.pending = b""
        self.serial = 0
        self.session: dict[str, str] = {}
        self.events: list[str] = []
        self.complaints: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def receive(self) -> Any:
        assert self.process.stdout is not None
        while b"\0" not in self.pending:
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            if not more:
                raise RuntimeError("Chromium has gone")
            self.pending += more
        text, self.pending = self.pending.split(b"\0", 1)
        message = json.loads(text)
        method = message.get("method", "")
        self.events.append(method)
        if method in ("Runtime.exceptionThrown", "Log.entryAdded"):
            self.complaints.append(message["params"])
        if method == "Page.javascriptDialogOpening":
            raise RuntimeError(f"the page opened a dialog: {message}")
        return message

    def call(self, method: str, **parameters: object) -> Any:
        assert self.process.stdin is not None
        self.serial += 1
        request = {"id": self.serial, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.serial:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def wait(self, event: str, method: str, **parameters: object) -> None:
        self.events.clear()
        self.call(method, **parameters)
        while event not in self.events:
            self.receive()

    def open(
        self,
        path: Path,
        width: int = 1400,
        height: int = 900,
        theme: str = "light",
        address: str = "",
    ) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        scheme = {"name": "prefers-color-scheme", "value": theme}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        # A new query makes it a new page, even where only the address after "#" differs.
        url = f"{path.resolve().as_uri()}?{self.serial}{address}"
        self.wait("Page.loadEventFired", "Page.navigate", url=url)

    def reload(self) -> None:
        self.wait("Page.loadEventFired", "Page.reload")

    def back(self) -> None:
        """To an earlier address of the same page."""
        script = """new Promise((done) => {
            addEventListener("popstate", () => done(), {once: true});
            history.back();
        })"""
        self.call("Runtime.evaluate", expression=script, awaitPromise=True)

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def each(self, selector: str, expression: str = "element.textContent") -> Any:
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map((element) => {expression})")

    def areas(self, selector: str) -> Any:
        return self.each(selector, "element.getBoundingClientRect().toJSON()")

    def middle(self, selector: str) -> tuple[float, float]:
        area = self.areas(selector)[0]
        return area["x"] + area["width"] / 2, area["y"] + area["height"] / 2

    def mouse(self, action: str, x: float, y: float, **more: object) -> None:
        self.call("Input.dispatchMouseEvent", type=action, x=x, y=y, **more)

    def drag(self, x: float, y: float, right: float = 0, down: float = 0) -> None:
        self.mouse("mousePressed", x, y, button="left", clickCount=1)
        if right or down:
            self.mouse("mouseMoved", x + right, y + down, button="left")
        self.mouse("mouseReleased", x + right, y + down, button="left", clickCount=1)

    def click(self, selector: str) -> None:
        element = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{element}.scrollIntoView({{block: 'nearest'}})")
        self.drag(*self.middle(selector))

    def press(self, key: str) -> None:
        self.call(
            "Input.dispatchKeyEvent",
            type="keyDown",
            key=key,
            windowsVirtualKeyCode=9 if key == "Tab" else 0,
        )

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def close(self) -> None:
        """Chromium ends when its pipe does."""
        try:
            self.process.communicate(timeout=20)
        finally:
            self.process.kill()
            self.profile.cleanup()
