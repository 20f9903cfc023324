"""Playwright drives only its own build of Firefox, so this speaks WebDriver BiDi to an ordinary one."""

import contextlib
import json
import shutil
import time

import nbformat
import pytest
from websockets.sync.client import connect

from tests.browser.exploring import SHOW
from tests.browser.lab import RUN_CELL, START_SECONDS, VIEWPORT, WAIT_MS, free_port, serving

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
# With no names to look up, Firefox reaches only the server, whose address is a number.
OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


class Tab:
    def __init__(self, socket):
        self.socket, self.errors = socket, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]  # the first tab lacks the focus
        self.send("browsingContext.setViewport", context=self.context, viewport=VIEWPORT)

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self.socket.recv(START_SECONDS)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def evaluate(self, expression):
        done = self.send("script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True)
        assert done["type"] == "success", done
        return done["result"]

    def wait_for(self, expression):
        deadline = time.monotonic() + 2 * WAIT_MS / 1000
        while not (found := self.evaluate(expression)).get("value"):
            assert time.monotonic() < deadline, f"{expression} did not come true. Errors: {self.errors}"
            time.sleep(0.1)
        return found

    def element(self, selector, text=""):
        """Waits until the widget is at rest and has it."""
        matches = json.dumps(f".graphwidget[data-state=ready]:not(:has([data-gliding])) {selector}")
        return self.wait_for(
            f"""!document.querySelector(".graphwidget")?.getAnimations({{subtree: true}}).length &&
            [...document.querySelectorAll({matches})].find((each) => each.textContent.includes({json.dumps(text)}))"""
        )

    def click(self, selector, text="", times=1):
        origin = {"type": "element", "element": {"sharedId": self.element(selector, text)["sharedId"]}}
        press = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        actions = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *press * times]
        mouse = {"type": "pointer", "id": "mouse", "actions": actions}
        self.send("input.performActions", context=self.context, actions=[mouse])


@pytest.fixture
def tab(tmp_path):
    if not FIREFOX:
        pytest.skip("Firefox is not on PATH")
    prefs = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in OFFLINE.items()]
    (tmp_path / "user.js").write_text("\n".join(prefs))
    port = free_port()
    command = [FIREFOX, "--headless", "--no-remote", "--profile", tmp_path, f"--remote-debugging-port={port}"]
    with contextlib.ExitStack() as stack:
        stack.enter_context(
            serving(command, port, tmp_path, {"HOME": str(tmp_path), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"})
        )
        yield Tab(stack.enter_context(connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None)))


def test_in_firefox_the_widget_draws_answers_runs_and_gives_the_cell_its_picture(lab_server, tab):
    address, folder = lab_server
    cells = [nbformat.v4.new_code_cell(f"import graphwidget as gw\n{SHOW}")]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), folder / "firefox.ipynb")
    tab.send("browsingContext.navigate", context=tab.context, url=address("lab/workspaces/firefox/tree/firefox.ipynb"))
    tab.wait_for("window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'")
    tab.wait_for("!document.getElementById('jupyterlab-splash')")
    tab.errors.clear()
    tab.evaluate(f"({RUN_CELL})()")

    tab.element("[role=tabpanel]", "prediction:0")
    tab.wait_for("document.querySelector('.jp-OutputArea img')?.naturalWidth > 100")
    tab.click("[data-node=prediction]")
    tab.element("[role=tabpanel]", "float32 [?, 1]")
    tab.click("[role=tab]", "Run")
    tab.click("[role=tabpanel] .gw-primary", "Run")
    tab.element("[aria-label=Value]", "32")
    tab.click("[data-scope=hidden]", times=2)
    tab.element("[data-node='hidden/MatMul']")
    assert tab.errors == []
