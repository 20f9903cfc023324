"""Drives a real JupyterLab in Chromium. The benchmarks and the screenshot script use it too."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time

from playwright.sync_api import expect, sync_playwright

START_SECONDS = 120
WAIT_MS = int(os.environ.get("GRAPHWIDGET_TEST_WAIT_MS", 30_000))
VIEWPORT = {"width": 1500, "height": 950}
QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Unlike a route in Playwright, this leaves the cache on, and takes no round trip for each request.
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}
# Replaces the notebook's cells with one, or adds one at the end, and makes it the active cell.
SET_CELL = """([source, keep]) => {
    const notebook = window.jupyterapp.shell.currentWidget.content;
    const cells = notebook.model.sharedModel;
    const count = cells.cells.length;
    cells.insertCell(count, {cell_type: "code", source, metadata: {trusted: true}});
    if (!keep) cells.deleteCellRange(0, count);
    notebook.activeCellIndex = cells.cells.length - 1;
}"""
RUN_CELL = """async () => {
    await window.jupyterapp.commands.execute("notebook:run-cell");
    return window.jupyterapp.shell.currentWidget.content.activeCell.model.outputs.toJSON();
}"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(command, port, folder, env=None):
    """Runs a server on loopback for as long as the block lasts."""
    with open(folder / f"server-{port}.log", "w") as log:
        process = subprocess.Popen(command, cwd=folder, env=os.environ | (env or {}), stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + START_SECONDS
        while True:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
                break
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command} did not start:\n{(folder / f'server-{port}.log').read_text()}")
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        process.wait(30)


def write_settings(folder, settings):
    """A page reads them when it loads."""
    for plugin, values in settings.items():
        path = folder / ".settings" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))


@contextlib.contextmanager
def jupyter_server(folder, app="jupyterlab", python=sys.executable, settings=None):
    """Yields a function from a page's path to its address. The user's own settings are left alone."""
    port, token = free_port(), secrets.token_hex(8)
    write_settings(folder, SETTINGS | (settings or {}))
    env = {
        "JUPYTERLAB_SETTINGS_DIR": str(folder / ".settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(folder / ".workspaces"),
        "JUPYTER_CONFIG_DIR": str(folder / ".config"),
        "JUPYTER_DATA_DIR": str(folder / ".data"),
        "IPYTHONDIR": str(folder / ".ipython"),
    }
    command = [python, "-m", app, "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    command += [f"--IdentityProvider.token={token}", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    command += ["--JupyterNotebookApp.expose_app_in_browser=True"]
    with serving(command, port, folder, env):
        yield lambda path: f"http://127.0.0.1:{port}/{path}?token={token}"


@contextlib.contextmanager
def chromium():
    """The one that GRAPHWIDGET_CHROMIUM names or PATH has, or else Playwright's own."""
    path = os.environ.get("GRAPHWIDGET_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=[*QUIET_CHROMIUM, "--no-proxy-server", ONLY_LOOPBACK]
        )
        yield browser
        browser.close()


def offline_page(browser, **options):
    """A page of its own. In a browser from `chromium`, its requests to any other host fail."""
    context = browser.new_context(
        **{"viewport": VIEWPORT, "permissions": ["clipboard-read", "clipboard-write"]} | options
    )
    context.set_default_timeout(2 * WAIT_MS)
    return context.new_page()


class Widget:
    """The page's stable hooks, within one widget."""

    def __init__(self, root):
        self.root = root

    def ready(self):
        expect(self.root).to_have_attribute("data-state", "ready")
        return self

    def settled(self):
        """Ready, and no longer moving."""
        self.ready().root.page.wait_for_function(
            "root => !root.querySelector('[data-gliding]') && !root.getAnimations({subtree: true}).length",
            arg=self.root.element_handle(),
        )
        return self

    def node(self, path):
        return self.root.locator(f"[data-node={json.dumps(path, ensure_ascii=False)}]")

    def scope(self, path):
        return self.root.locator(f"[data-scope={json.dumps(path, ensure_ascii=False)}]")

    def toggle(self, path):
        was_open = self.scope(path).get_attribute("aria-expanded") == "true"
        self.scope(path).dispatch_event("dblclick")
        expect(self.scope(path)).to_have_attribute("aria-expanded", "false" if was_open else "true")
        return self.ready()

    def find(self, text):
        self.root.get_by_role("searchbox").fill(text)
        self.root.get_by_role("searchbox").press("Enter")
        return self.ready()

    def tab(self, name):
        self.root.get_by_role("tab", name=name).click()
        self.ready()
        return self.panel

    @property
    def panel(self):
        return self.root.get_by_role("tabpanel")


class Notebook:
    def __init__(self, page, address, folder, name="test.ipynb", route="lab/tree"):
        self.page = page
        self.folder = folder
        self.errors = []
        page.on("pageerror", lambda error: self.errors.append(f"{error}\n{error.stack}"))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        if not (folder / name).exists():
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
            (folder / name).write_text(
                json.dumps({"cells": [], "metadata": kernel, "nbformat": 4, "nbformat_minor": 5})
            )
        page.goto(address(f"{route}/{name}"))
        self.wait_for_kernel()
        self.errors.clear()

    def wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'",
            timeout=START_SECONDS * 1000,
        )
        self.page.evaluate("window.jupyterapp.shell.collapseLeft?.()")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def run(self, source, keep=False):
        """Runs a cell and returns its outputs. Unless `keep` is set, it replaces all earlier cells."""
        self.page.evaluate(SET_CELL, [source, keep])
        outputs = self.page.evaluate(RUN_CELL)
        failures = ["\n".join(output["traceback"]) for output in outputs if output["output_type"] == "error"]
        assert not failures, failures[0]
        return outputs

    def show(self, source, keep=False):
        """Runs a cell that displays a widget, and waits for it to be ready."""
        before = self.page.locator(".graphwidget").count() if keep else 0
        outputs = self.run(source, keep)
        assert not [output["text"] for output in outputs if "UsageError" in output.get("text", "")], outputs
        return Widget(self.page.locator(".graphwidget").nth(before)).ready()

    def value(self, expression):
        """Evaluates a Python expression in the kernel, without a cell, and returns it through JSON."""
        reply = self.page.evaluate(
            """async (expression) => {
                const kernel = window.jupyterapp.shell.currentWidget.sessionContext.session.kernel;
                const request = {code: "", silent: true, user_expressions: {value: expression}};
                return (await kernel.requestExecute(request).done).content.user_expressions.value;
            }""",
            f"__import__('json').dumps({expression}).encode().hex()",
        )
        assert reply["status"] == "ok", reply
        return json.loads(bytes.fromhex(reply["data"]["text/plain"].strip("'")))

    def wait_for(self, expression, expected, seconds=20):
        """Traits reach the kernel a moment after the page changes."""
        deadline = time.monotonic() + seconds
        while (found := self.value(expression)) != expected and time.monotonic() < deadline:
            self.page.wait_for_timeout(50)
        assert found == expected
