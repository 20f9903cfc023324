"""A whole site, served from a subfolder on loopback. It takes a minute or two, so GRAPHWIDGET_TEST_SITE turns it on."""

import json
import os
import sys

import pytest
from playwright.sync_api import expect

import graphwidget as gw
from graphwidget.site import build_site
from tests.browser.lab import Notebook, free_port, offline_page, serving
from tests.teaching.conftest import jupyterlite  # noqa: F401
from tests.teaching.distribution import write_distribution
from tests.teaching.test_driving import FEEDS, REGRESSION

SHOW = """import graphwidget as gw, numpy as np
x = np.linspace(-1, 1, 32).reshape(-1, 1)
walk = [{"caption": "The whole"}, {"node": "hidden/MatMul", "caption": "A **product**"}]
widget = gw.GraphWidget("models/regression/model.ckpt.meta", feeds={"x": x, "y": x * x}, walk=walk)
widget"""
REFUSAL = "try:\n    widget.graph.save('a.onnx')\nexcept gw.GraphError as error:\n    print(error)"


def loss_in_ordinary_python():
    widget = gw.GraphWidget(REGRESSION, feeds=FEEDS)
    widget.run("train", times=200)
    return widget.run("loss/mean")["loss/mean:0"]


@pytest.mark.skipif(not os.environ.get("GRAPHWIDGET_TEST_SITE"), reason="GRAPHWIDGET_TEST_SITE is not set")
@pytest.mark.usefixtures("jupyterlite")
def test_a_student_opens_feeds_and_trains_a_model_with_no_install(browser, tmp_path):
    out, port = tmp_path / "course", free_port()
    lesson = build_site(out, pyodide=write_distribution(tmp_path / "pyodide")).notebooks[0]
    config = json.loads((out / "jupyter-lite.json").read_text())
    config["jupyter-config-data"]["exposeAppInBrowser"] = True
    (out / "jupyter-lite.json").write_text(json.dumps(config))
    with serving([sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)], port, tmp_path):
        address = f"http://127.0.0.1:{port}/course/lab/index.html?path={lesson}"
        lab = Notebook(offline_page(browser), lambda _: address, out / "files", lesson)
        lab.show("%load_ext graphwidget\n%graph models/shapes/model.ckpt.meta")
        widget = lab.show(SHOW)
        widget.root.get_by_role("button", name="Next").click()
        expect(widget.node("hidden/MatMul")).to_be_visible()
        lab.run("widget.selected, widget.tab = 'train', 'run'", keep=True)
        widget.panel.get_by_label("learning_rate:0", exact=True).fill("0.1")
        widget.panel.get_by_label("Times").fill("200")
        widget.panel.get_by_role("button", name="Run", exact=True).click()
        expect(widget.panel.locator("[data-run=done]")).to_contain_text("200 of 200 rounds")
        [output] = lab.run("float(widget.run('loss/mean')['loss/mean:0'])", keep=True)
        assert float(output["data"]["text/plain"]) == pytest.approx(loss_in_ordinary_python(), rel=1e-3)
        lab.run("widget.step(-1)", keep=True)
        expect(widget.panel.get_by_label("Current step")).to_contain_text("loss/mean")
        assert "no build for the browser" in str(lab.run(REFUSAL, keep=True))
        assert [error for error in lab.errors if "404" not in error] == []  # JupyterLite asks for files that may be
        lab.page.context.close()
