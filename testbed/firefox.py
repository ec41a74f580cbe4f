"""Debian's Firefox, headless, over WebDriver BiDi. Playwright sends it commands that it does not know."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from testbed.support import eventually, free_port, program

# With no names to look up, it can reach only the addresses that a test gives it.
_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "browser.download.folderList": 2}


class Firefox:
    """One tab. `errors` lists what went wrong in it."""

    def __init__(self, socket, width):
        self._socket, self._ids = socket, count()
        self.errors = []
        self._ask("session.new", capabilities={})
        self._ask("session.subscribe", events=["log.entryAdded"])
        self._tab = self._ask("browsingContext.create", type="tab")["context"]
        self._ask("browsingContext.setViewport", context=self._tab, viewport={"width": width, "height": 900})

    def goto(self, url):
        self._ask("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, function, argument=None):
        expression = f"JSON.stringify(({function})({json.dumps(argument)}) ?? null)"
        answer = self._ask(
            "script.evaluate", expression=expression, target={"context": self._tab}, awaitPromise=False
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def wait_for(self, selector, pattern=""):
        texts = "(selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent)"
        eventually(lambda: any(re.search(pattern, text) for text in self.evaluate(texts, selector)))

    def click(self, selector, drag=0):
        """With the mouse, in the element's middle, moving `drag` pixels to the right before letting go."""
        self.wait_for(selector)
        middle = """(selector) => {
            const element = document.querySelector(selector);
            element.scrollIntoView({block: "center"});
            const {x, y, width, height} = element.getBoundingClientRect();
            return [x + width / 2, y + height / 2].map(Math.round);
        }"""
        x, y = self.evaluate(middle, selector)
        self._perform(
            "pointer",
            {"type": "pointerMove", "x": x, "y": y},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "x": x + drag, "y": y},
            {"type": "pointerUp", "button": 0},
        )

    def enter(self, text):
        """Type it where the focus is, and press Enter."""
        self._perform(
            "key", *({"type": move, "value": key} for key in f"{text}\ue007" for move in ("keyDown", "keyUp"))
        )

    def _perform(self, device, *actions):
        self._ask(
            "input.performActions",
            context=self._tab,
            actions=[{"type": device, "id": device, "actions": actions}],
        )

    def _ask(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(120)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def firefox(folder, width=1280):
    """Its profile and its downloads go into `folder`."""
    profile, log, port = folder / "firefox", folder / "firefox.log", free_port()
    profile.mkdir()
    preferences = _PREFERENCES | {"browser.download.dir": str(folder)}
    (profile / "user.js").write_text(
        "".join(f'user_pref("{key}", {json.dumps(it)});\n' for key, it in preferences.items())
    )
    command = [
        program("firefox-esr"),
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        f"--remote-debugging-port={port}",
    ]
    with log.open("wb") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | {"HOME": str(profile)})
    try:
        eventually(lambda: process.poll() is not None or "BiDi listening" in log.read_text())
        assert process.poll() is None, log.read_text()
        with connect(f"ws://127.0.0.1:{port}/session", proxy=None) as socket:
            yield Firefox(socket, width)
    finally:
        process.terminate()
        process.wait()
