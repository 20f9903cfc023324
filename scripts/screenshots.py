"""Writes the manual's pictures to docs/images, from the lessons' models in a real JupyterLab.

Run it in the test environment. With names as arguments, it takes only those pictures.
"""

import importlib
import io
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
IMAGES = ROOT / "docs" / "images"
VIEWPORT = {"width": 1180, "height": 1100}  # leaves a cell 1,000 pixels wide
PIXEL_RATIO = 1.5
FADE_MS = 800

SETUP = """
import numpy as np
import graphwidget as gw

SHAPES = "models/shapes/model.ckpt.meta"
distance = np.hypot(*np.indices((12, 12)) - 5.5)
ring = (abs(distance - 4) < 0.8).astype("float32").reshape(1, 12, 12, 1)
x = np.linspace(-3, 3, 100).reshape(-1, 1)
wave = np.sin(x + 1)

loop = gw.Builder()
start, limit = loop.placeholder("int32", (), name="start"), loop.placeholder("int32", (), name="limit")
last = loop.while_loop(lambda value: value < limit, lambda value: loop.AddV2(value, value, name="double"), [start])
loop.Identity(last, name="result")
"""


def press(widget: Any, name: str) -> None:
    widget.root.get_by_role("button", name=name, exact=True).click()
    widget.ready()


def overview(notebook: Any) -> Any:
    return notebook.show("gw.GraphWidget(SHAPES, expanded=['fine', 'coarse'], height=680)")


def node(notebook: Any) -> Any:
    return notebook.show("gw.GraphWidget(SHAPES, selected='fine/Conv2D', height=680)")


def run(notebook: Any) -> Any:
    widget = notebook.show("gw.GraphWidget(SHAPES, selected='probabilities', tab='run')")
    widget.panel.get_by_label("images:0", exact=True).fill("ring")
    press(widget, "Run")
    widget.panel.locator("[data-run=done]").wait_for()
    return widget


def why(notebook: Any) -> Any:
    notebook.run("feeds = {'images': ring, 'keep_prob': 1}")
    view = "color_by='range', height=680"
    widget = notebook.show(f"gw.GraphWidget(gw.load(SHAPES).trace('probabilities:0', feeds), {view})")
    widget.panel.get_by_label("Top classes").get_by_role("button").first.click()
    widget.panel.get_by_text("Grad-CAM", exact=True).wait_for()
    return widget


def step(notebook: Any) -> Any:
    view = "selected='result', expanded=['while', 'while/Less'], tab='run', feeds={'start': 3, 'limit': 20}, height=720"
    widget = notebook.show(f"gw.GraphWidget(loop, {view})")
    press(widget, "Run")
    press(widget, "Forward")
    current = widget.panel.get_by_label("Current step")
    while "AddV2, iteration 1" not in current.inner_text():
        press(widget, "Forward")
    return widget


def variables(notebook: Any) -> Any:
    widget = notebook.show("gw.GraphWidget(SHAPES, expanded=['classifier'], tab='variables', height=680)")
    widget.panel.get_by_text("fine/kernel", exact=True).first.click()
    return widget


def dark(notebook: Any) -> Any:
    notebook.page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    notebook.page.locator("body[data-jp-theme-light=false]").wait_for(state="attached")
    notebook.page.locator("#jupyterlab-splash").wait_for(state="detached")
    view = "roles=['model', 'loss', 'gradient', 'optimizer', 'input'], expanded=[], selected='train', tab='run'"
    widget = notebook.show(f"gw.GraphWidget('models/regression/model.ckpt.meta', {view}, height=640)")
    for label, text in {"x:0": "x", "y:0": "wave", "learning_rate:0": "0.03", "Times": "300"}.items():
        widget.panel.get_by_label(label, exact=True).fill(text)
    press(widget, "Run")
    widget.panel.locator("[data-run=done]").wait_for()
    return widget


SCENES: list[Callable[[Any], Any]] = [overview, node, run, why, step, variables, dark]  # dark stays, so it is last


def save(widget: Any, path: Path) -> None:
    page = widget.settled().root.page
    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur()")
    page.wait_for_timeout(FADE_MS)
    picture = Image.open(io.BytesIO(widget.settled().root.screenshot())).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(path, optimize=True)
    print(f"{path.relative_to(ROOT)}: {path.stat().st_size // 1000} KB")


def main(names: list[str]) -> None:
    sys.path.insert(0, str(ROOT))
    lab = importlib.import_module("tests.browser.lab")  # by name, since the tests have no types for mypy to follow
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name, lab.chromium() as browser, lab.jupyter_server(Path(name)) as address:
        shutil.copytree(ROOT / "examples" / "models", Path(name) / "models")
        page = lab.offline_page(browser, viewport=VIEWPORT, device_scale_factor=PIXEL_RATIO)
        notebook = lab.Notebook(page, address, Path(name))
        notebook.run(SETUP)
        for scene in SCENES:
            if not names or scene.__name__ in names:
                save(scene(notebook), IMAGES / f"{scene.__name__}.png")


if __name__ == "__main__":
    main(sys.argv[1:])
