"""The widget in each host, and through what happens to a page and its kernel."""

import base64
import contextlib
import io
import json
import sys

import nbformat
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.exploring import DISCONNECTED, SHOW, explore, run_prediction, shown_value, widget_on
from tests.browser.lab import Notebook, free_port, offline_page, serving, write_settings
from tests.sharing.saved import CLASSIFIER, REGRESSION, WIDGET_STATE
from tests.sketch import layers, sketch_def

CURRENT = "window.jupyterapp.shell.currentWidget"
OUTPUTS = f"{CURRENT}.content.widgets.at(-1).model.outputs.toJSON()"
WIDGET_MANAGER = "@jupyter-widgets/jupyterlab-manager/plugin"
# Waits in the kernel's main thread, holding the GIL as much as Python code can.
SPIN = "import os\nwhile not os.path.exists('free'): sum(range(10_000))\nos.remove('free')"
MARIMO_APP = f"""
import marimo
app = marimo.App()

@app.cell
def _():
    import graphwidget as gw
    {SHOW}
    return (gw,)

@app.cell
def _(gw):
    gw.load({str(CLASSIFIER)!r})
"""


@pytest.fixture
def saving_server(lab_server):
    """Pages that load meanwhile save widget state."""
    _, folder = lab_server
    write_settings(folder, {WIDGET_MANAGER: {"saveState": True}})
    yield lab_server
    write_settings(folder, {WIDGET_MANAGER: {}})


@contextlib.contextmanager
def own_page(browser):
    page = offline_page(browser)
    with contextlib.closing(page.context):
        yield page


def wait_for_still(page):
    page.wait_for_function(f"{OUTPUTS}.some((output) => output.data?.['image/png'])")
    return next(output["data"]["image/png"] for output in page.evaluate(OUTPUTS) if "image/png" in output["data"])


@pytest.mark.parametrize("line", [f"%graph {REGRESSION}", SHOW, f"gw.load({str(REGRESSION)!r})"], ids=range(3))
def test_the_cell_gets_the_picture_and_the_live_widget_is_left_alone(lab, line):
    widget = lab.show(line)
    root = widget.root.element_handle()
    widget.root.get_by_role("searchbox").fill("half typed")
    png = wait_for_still(lab.page)
    image = Image.open(io.BytesIO(base64.b64decode(png)))
    assert min(image.size) > 100
    assert len(image.getcolors()) > 10
    assert root.evaluate("root => root.isConnected")
    expect(widget.root.get_by_role("searchbox")).to_be_focused()
    expect(lab.page.locator(".jp-OutputArea img")).to_be_hidden()
    assert "model.ckpt.meta" in lab.page.evaluate(OUTPUTS)[-1]["data"]["text/html"]
    assert lab.value("type(_).__name__") == ("Graph" if line.startswith("gw.load") else "GraphWidget")


def test_two_widgets_are_apart_and_two_views_of_one_are_in_step(lab):
    lab.show(f"import ipywidgets\nw, other = {SHOW}, {SHOW}\nipywidgets.VBox([w, other])")
    first, other = widget_on(lab.page), widget_on(lab.page, 1)
    second = lab.show("w", keep=True)
    first.toggle("hidden")
    expect(second.scope("hidden")).to_have_attribute("aria-expanded", "true")
    expect(other.scope("hidden")).to_have_attribute("aria-expanded", "false")
    assert run_prediction(second) == shown_value(first)
    assert lab.value("[list(w.results), list(other.results)]") == [["prediction:0"], []]


def test_little_is_sent_before_the_first_picture(lab):
    (lab.folder / "layers.pb").write_bytes(sketch_def(layers(1700)).SerializeToString())
    lab.page.evaluate(f"""() => {{
        const kernel = {CURRENT}.sessionContext.session.kernel;
        window.early = 0;
        const count = (_, {{msg, direction}}) => {{
            if (document.querySelector('[data-node="y"]')) kernel.anyMessage.disconnect(count);
            else if (direction === "recv") window.early += JSON.stringify(msg.content).length;
        }};
        {CURRENT}.content.widgets.forEach((cell) => cell.model.outputs.clear());
        kernel.anyMessage.connect(count);
    }}""")
    lab.show("w = %graph layers.pb\nw")
    assert 50_000 < lab.page.evaluate("window.early") < 200_000
    lab.wait_for("w._snapshot_details is not None", True, seconds=120)
    lab.run("w.close()")


def test_the_graph_is_explorable_while_the_next_cell_keeps_the_kernel_busy(lab):
    lab.run("pass")
    lab.page.evaluate(
        f"""(sources) => {{
            const cells = {CURRENT}.content.model.sharedModel;
            cells.insertCells(1, sources.map((source) => ({{cell_type: "code", source, metadata: {{trusted: true}}}})));
            window.finished = window.jupyterapp.commands.execute("notebook:run-all-cells");
        }}""",
        [SHOW, SPIN],
    )
    try:
        explore(widget := widget_on(lab.page))
        assert lab.page.evaluate(f"{CURRENT}.content.widgets.at(-1).model.executionCount") is None
    finally:
        (lab.folder / "free").touch()
        lab.page.evaluate("window.finished")
    run_prediction(widget)


def test_closing_removes_the_widget_and_frees_its_graph(lab):
    run_prediction(lab.show(f"import gc, weakref\nw = {SHOW}\nmodel = weakref.ref(w.graph._model)\nw"))
    lab.run("w.close()", keep=True)
    expect(lab.page.locator(".graphwidget")).to_have_count(0)
    lab.wait_for("[gc.collect(), model() is None][1]", True)


def test_a_reload_a_restart_and_reopening_with_saved_state(browser, saving_server):
    address, folder = saving_server
    with own_page(browser) as page:
        notebook = Notebook(page, address, folder, "kept.ipynb", route="lab/workspaces/kept/tree")
        notebook.show(f"import graphwidget as gw\nw = {SHOW}\nw").toggle("output")
        notebook.wait_for("w.expanded", ["output"])
        wait_for_still(page)
        page.evaluate(f"{CURRENT}.context.save()")
        page.reload()
        notebook.wait_for_kernel()
        widget = widget_on(page)
        expect(widget.scope("output")).to_have_attribute("aria-expanded", "true")
        value = run_prediction(widget)
        expect(widget.root).not_to_contain_text(DISCONNECTED)

        notebook.wait_for("w._host.scheduler.seconds_to_next_poll", None)
        page.wait_for_timeout(300)
        page.evaluate(f"{CURRENT}.context.save()")
        saved = (folder / "kept.ipynb").read_text()
        page.evaluate(f"{CURRENT}.sessionContext.restartKernel()")
        expect(widget.root).to_contain_text(DISCONNECTED)
        explore(widget)

    (folder / "reopened.ipynb").write_text(saved)
    assert WIDGET_STATE in json.loads(saved)["metadata"]["widgets"]
    with own_page(browser) as page:
        Notebook(page, address, folder, "reopened.ipynb", route="lab/workspaces/fresh/tree")
        widget = widget_on(page)
        expect(widget.root).to_contain_text(DISCONNECTED)
        assert shown_value(widget) == value
        expect(page.locator(".jp-OutputArea img")).to_be_hidden()
        explore(widget)


@pytest.mark.parametrize(
    "ending",
    ["session.kernel.requestExecute({code: 'import os; os._exit(1)'}) && null", "shutdown()"],
    ids=["dies", "is shut down"],
)
def test_in_notebook_7_the_widget_runs_and_outlives_its_kernel(browser, lab_server, ending):
    with own_page(browser) as page:
        notebook = Notebook(page, *lab_server, f"seven{len(ending)}.ipynb", route="notebooks")
        widget = notebook.show(f"import graphwidget as gw\nw = {SHOW}\nw")
        run_prediction(widget)
        notebook.wait_for("w._snapshot_latest is not None", True)
        page.evaluate(f"{CURRENT}.sessionContext.{ending}")
        if "_exit" in ending:
            page.get_by_role("dialog").get_by_role("button").last.click()
        expect(widget.root).to_contain_text(DISCONNECTED)
        explore(widget)


def test_voila(browser, tmp_path):
    cells = [nbformat.v4.new_code_cell(f"import graphwidget as gw\n{SHOW}")]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "app.ipynb")
    port = free_port()
    command = [sys.executable, "-m", "voila", "app.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", f"--port={port}"]
    with serving(command, port, tmp_path, {"IPYTHONDIR": str(tmp_path)}), own_page(browser) as page:
        page.goto(f"http://127.0.0.1:{port}/")
        explore(widget := widget_on(page))
        run_prediction(widget)
        expect(widget.root).not_to_contain_text(DISCONNECTED)


def test_marimo(browser, tmp_path):
    (tmp_path / "app.py").write_text(MARIMO_APP)
    port = free_port()
    command = [sys.executable, "-m", "marimo", "run", "app.py", "--headless", "--host=127.0.0.1", f"--port={port}"]
    env = {"MARIMO_SKIP_UPDATE_CHECK": "1", **{f"XDG_{kind}_HOME": str(tmp_path) for kind in ("CONFIG", "STATE")}}
    with serving(command, port, tmp_path, env), own_page(browser) as page:
        page.goto(f"http://127.0.0.1:{port}/")
        widget, other = widget_on(page), widget_on(page, 1)
        assert widget.root.evaluate("root => root.getRootNode() instanceof ShadowRoot")
        explore(widget)
        run_prediction(widget)
        other.toggle("classifier")
        page.evaluate("document.body.dataset.theme = 'dark'")
        expect(widget.root).to_have_attribute("data-theme", "dark")
