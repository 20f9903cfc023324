"""Times the widget in JupyterLab beside TensorBoard and Netron: python -m benchmarks.picture GRAPHS

GRAPHS is a folder with transformer_2k, transformer_20k, transformer_100k, flat_5k and frozen_400mb, each as
NAME.pb and as an event file in logs/NAME. docs/benchmarks.md has the method and the figures.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from graphwidget.widget.bundle import packed_bundle
from tests.browser.lab import SET_CELL, Notebook, Widget, chromium, free_port, jupyter_server, offline_page, serving

RUNS = 3
PEERS = {
    "transformer_2k": "TensorBoard",
    "transformer_20k": "TensorBoard",
    "transformer_100k": "TensorBoard",
    "flat_5k": "TensorBoard",
    "frozen_400mb": "Netron",
}
LARGE_SCOPES = ("model/encoder", "gradients", "Adam")
LAYER = "model/encoder/layer_60"
MEASURES = {
    "click": "Click to details",
    "early click": "Click to details, before they were fetched ahead",
    "search": "Search",
}
SCRIPTS = (Path(__file__).parent / "picture.js").read_text()
BIN = Path(sys.executable).parent


def report(measure: str, ours: float, unit: str, peer: float | None = None) -> None:
    beside = f"{peer:,.0f} {unit} | {peer / ours:.1f}" if peer else " | "
    print(f"| {measure} | {ours:,.0f} {unit} | {beside} |", flush=True)


def scripted_page(browser: Any) -> Any:
    page = offline_page(browser)
    page.add_init_script(SCRIPTS)
    page.set_default_timeout(180_000)
    return page


@contextmanager
def tensorboard(logs: Path, folder: Path) -> Iterator[str]:
    port = free_port()
    with serving([BIN / "tensorboard", "--logdir", logs, "--host=127.0.0.1", f"--port={port}"], port, folder):
        address = f"http://127.0.0.1:{port}"
        for _ in range(600):
            with urllib.request.urlopen(f"{address}/data/plugin/graphs/info") as reply:
                if json.load(reply):
                    break
            time.sleep(0.2)
        yield f"{address}/#graphs"


@contextmanager
def netron(model: Path, folder: Path) -> Iterator[str]:
    port = free_port()
    with serving([BIN / "netron", model, "--host=127.0.0.1", f"--port={port}"], port, folder):
        yield f"http://127.0.0.1:{port}/"


def peer_pages(browser: Any, address: str) -> Iterator[Any]:
    for _ in range(RUNS):
        page = scripted_page(browser)
        page.context.add_cookies([{"name": "consent", "value": "1", "url": address}])
        page.goto(address, wait_until="commit")
        yield page
        page.context.close()


def time_netron(browser: Any, model: Path, folder: Path) -> float:
    with netron(model, folder) as address:
        return float(statistics.median(page.evaluate("timing.netron()") for page in peer_pages(browser, address)))


def time_peer(browser: Any, graphs: Path, name: str, folder: Path) -> dict[str, float]:
    """Milliseconds to the first picture, and for the largest graph to open its large scopes."""
    if PEERS[name] == "Netron":
        return {"first": time_netron(browser, graphs / f"{name}.pb", folder)}
    times: dict[str, list[float]] = {}
    with tensorboard(graphs / "logs" / name, folder) as address:
        for page in peer_pages(browser, address):
            times.setdefault("first", []).append(page.evaluate("timing.board()"))
            for scope in ("model", *LARGE_SCOPES) if name == "transformer_100k" else ():
                times.setdefault(scope, []).append(page.evaluate("scope => timing.boardOpens(scope)", scope))
    return {key: statistics.median(values) for key, values in times.items()}


def time_first_widget(browser: Any, address: Callable[[str], str], folder: Path, source: str) -> float:
    """Each run has a new page, with an empty cache, as each of the peers' has."""
    times = []
    for name in (uuid.uuid4().hex for _ in range(RUNS)):
        notebook = Notebook(scripted_page(browser), address, folder, f"{name}.ipynb", f"lab/workspaces/{name}/tree")
        times.append(time_cell(notebook, source))
        notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        notebook.page.context.close()
    return statistics.median(times)


def draw(notebook: Notebook, source: str) -> float:
    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    notebook.wait_for_kernel()
    return time_cell(notebook, source)


def time_cell(notebook: Notebook, source: str) -> float:
    """In a kernel that has loaded the extension but not the file."""
    notebook.run("%load_ext graphwidget\nimport graphwidget as gw")
    notebook.page.evaluate(SET_CELL, [source, False])
    notebook.page.locator(".jp-Cell .cm-content").first.click()
    notebook.page.wait_for_timeout(1000)
    notebook.page.evaluate("timing.startOnEnter()")
    notebook.page.keyboard.press("Shift+Enter")
    return float(notebook.page.evaluate("timing.drawn"))


def time_exploring(notebook: Notebook, graphs: Path, peer: dict[str, float]) -> None:
    times: dict[str, list[float]] = {}
    for _ in range(RUNS):
        options = "expanded=[], roles=['model', 'loss', 'gradient', 'optimizer', 'initializer', 'saver']"
        draw(notebook, f"gw.GraphWidget({str(graphs / 'transformer_100k.pb')!r}, {options})")
        page, widget = notebook.page, Widget(notebook.page.locator(".graphwidget"))
        for scope in ("model", *LARGE_SCOPES, "save", "#stack", LAYER, f"{LAYER}/attention"):
            page.wait_for_timeout(1000)
            times.setdefault(scope, []).append(page.evaluate("scope => timing.opens(scope)", scope))
        early = "timing.details(timing.opsInSight()[0])"
        times.setdefault("early click", []).append(page.evaluate(early))
        for node in page.evaluate("timing.opsInSight()")[1:4]:
            page.wait_for_timeout(1000)
            times.setdefault("click", []).append(page.evaluate("node => timing.details(node)", node))
        for text in ("softmax", "layer_77/ffn", "op:MatMul"):
            widget.settled()
            times.setdefault("search", []).append(page.evaluate("text => timing.search(text)", text))
    for key, values in times.items():
        measure = MEASURES.get(key, f"Open `{key}`")
        report(measure, statistics.median(values), "ms", peer.get(key) if key in LARGE_SCOPES else None)


def time_frames(notebook: Notebook, graphs: Path) -> None:
    path = str(graphs / "transformer_20k.pb")
    scopes = f"sorted({{name.rpartition('/')[0] for name in gw.load({path!r}).nodes if name.startswith('model/')}})"
    (notebook.folder / "scopes.txt").write_text("\n".join(notebook.value(scopes)))
    source = f"gw.GraphWidget({path!r}, expanded=open('scopes.txt').read().split(), roles=['model'], height=800)"
    opening = statistics.median(draw(notebook, source) for _ in range(RUNS))
    page, widget = notebook.page, Widget(notebook.page.locator(".graphwidget")).settled()
    page.wait_for_timeout(3000)
    count, area = widget.root.locator("[data-node]").count(), widget.root.get_by_role("tree").bounding_box()
    report(f"First picture with {count:,} nodes open", opening, "ms")
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)
    page.evaluate("void timing.startFrames()")
    for zoom in (40, 40, 40, -40, -40, -40):
        page.keyboard.down("Control")
        for _ in range(4):
            page.mouse.wheel(0, zoom)
        page.keyboard.up("Control")
        page.mouse.down()
        for offset in (-200, 0):
            page.mouse.move(area["x"] + area["width"] / 2, area["y"] + area["height"] / 2 + offset, steps=20)
        page.mouse.up()
    frames = page.evaluate("timing.frames")
    report(
        f"Frame while panning and zooming {count:,} nodes, 95th percentile",
        statistics.quantiles(frames, n=20)[-1],
        "ms",
    )


def measure_traffic(notebook: Notebook, graphs: Path, received: list[int]) -> None:
    """Counts from the key press until a moment after the picture, so it errs on the high side."""
    bundle = len(packed_bundle())
    draw(notebook, f"%graph {graphs / 'transformer_100k.pb'}")
    start = max(position for position, size in enumerate(received) if size > bundle * 0.9)
    report(
        "Sent before the first picture of 100,000 nodes, beside the bundle",
        (sum(received[start:]) - bundle) / 1000,
        "KB",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", type=Path)
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    arguments = parser.parse_args()
    graphs = arguments.graphs.resolve()
    print("| Measure | graphwidget | Peer | Times as fast |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder = Path(scratch)
        peers = {name: {} if arguments.alone else time_peer(browser, graphs, name, folder) for name in PEERS}
        with jupyter_server(folder) as address:
            for name, peer in PEERS.items():
                ours = time_first_widget(browser, address, folder, f"%graph {graphs / name}.pb")
                report(f"First picture of {name}, beside {peer}", ours, "ms", peers[name].get("first"))
            page = scripted_page(browser)
            received: list[int] = []
            page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(len(frame))))
            notebook = Notebook(page, address, folder)
            time_exploring(notebook, graphs, peers["transformer_100k"])
            time_frames(notebook, graphs)
            measure_traffic(notebook, graphs, received)


if __name__ == "__main__":
    main()
