"""Every lesson, as a student meets it: Run All in JupyterLab."""

import shutil

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.lab import Widget
from tests.test_lessons import EXAMPLES, each_lesson

RUN_ALL = """async (sources) => {
    const notebook = window.jupyterapp.shell.currentWidget.content;
    const cells = notebook.model.sharedModel;
    const count = cells.cells.length;
    cells.insertCells(count, sources.map((source) => ({cell_type: "code", source, metadata: {trusted: true}})));
    cells.deleteCellRange(0, count);
    await window.jupyterapp.commands.execute("notebook:run-all-cells");
    return notebook.widgets.flatMap((cell) => cell.model.outputs.toJSON());
}"""


@pytest.fixture
def fresh_lab(lab):
    shutil.copytree(EXAMPLES / "models", lab.folder / "models", dirs_exist_ok=True)
    lab.run("%reset -f")
    yield lab
    lab.run("import numpy as np\nimport graphwidget as gw")


def is_still(data):
    """Each widget has one such output, which is empty until its picture comes."""
    return data == {"text/plain": ""} or "graphwidget-still" in str(data)


@each_lesson
def test_run_all_draws_every_graph_and_its_run_button_works(fresh_lab, path):
    cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    outputs = fresh_lab.page.evaluate(RUN_ALL, cells)
    assert [output for output in outputs if output["output_type"] == "error" or output.get("name") == "stderr"] == []
    count = sum(output["output_type"] == "display_data" and is_still(output["data"]) for output in outputs)
    roots = fresh_lab.page.locator(".graphwidget")
    assert count > 0
    expect(roots).to_have_count(count)
    for position in range(count):
        expect(Widget(roots.nth(position)).ready().root.locator(".gw-waiting")).to_have_count(0)
    last = Widget(roots.last)
    if (run := last.panel.get_by_role("button", name="Run", exact=True)).count():
        run.click()
        expect(last.panel.locator("[data-run=done]")).to_be_attached()
