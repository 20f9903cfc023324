"""Installs the package as a user would, away from the checkout, with no Node and no TensorFlow. Needs the registry."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import venv

import pytest
from playwright.sync_api import expect
from uv import find_uv_bin

from tests.browser.lab import Notebook, Widget, free_port, offline_page, serving
from tests.data import ROOT

MAIN_JOB = """
import importlib.util, json, shutil
from importlib import resources
import numpy as np
import graphwidget as gw

lessons = resources.files("graphwidget.site") / "lessons"
graph = gw.load(lessons / "models" / "shapes" / "model.ckpt.meta")
cross = np.zeros((1, 12, 12, 1))
cross[0, 5:7, 1:11] = cross[0, 1:11, 5:7] = 1
best = graph.run(graph.outputs()[0], {"images": cross, "keep_prob": 1}).argmax()
widget = gw.GraphWidget(graph, selected="fine/Conv2D")
print(json.dumps({
    "package": gw.__file__,
    "intruders": [shutil.which("node"), importlib.util.find_spec("tensorflow") is not None],
    "paddings": graph.nodes["fine/Conv2D"].op_def.attrs["padding"].allowed_values,
    "shape": graph.collections["class_names"][best].decode(),
    "has_front_end": len(widget.get_state()["_esm"]) > 50_000,
    "has_tour": (lessons / "01_tour.ipynb").is_file(),
}))
"""


class Environment:
    """A fresh virtual environment, whose PATH has only its own programs and git."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.programs = folder, folder / "bin"
        (self.programs / "git").symlink_to(shutil.which("git"))
        self.variables = {"PATH": str(self.programs), "PYTHONPATH": "", "VIRTUAL_ENV": str(folder)}
        [self.packages] = folder.glob("lib/python*/site-packages")

    def install(self, *arguments):
        self.run(sys.executable, "-m", "pip", "--python", self.folder, "install", "--no-compile", *arguments)

    def run(self, *command):
        done = subprocess.run(command, cwd=self.folder, env=os.environ | self.variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("wheel"))
    # This builds the wheel from the source archive, and so tries both.
    environment.run(sys.executable, "-m", "build", "--installer=uv", "--outdir", "dist", ROOT)
    [wheel] = environment.folder.glob("dist/*.whl")
    # uv links JupyterLab from its cache, where pip would take a minute. The install from git tries pip.
    environment.run(find_uv_bin(), "pip", "install", f"{wheel}[demo]")
    return environment


@pytest.fixture(scope="module")
def from_git(tmp_path_factory, from_wheel):
    environment = Environment(tmp_path_factory.mktemp("git"))
    # A repository of its own holds the working tree, changes and all, less what .gitignore names.
    repository = environment.folder / "graphwidget.git"
    environment.run("git", "init", "--bare", repository)
    git = ["git", "-C", ROOT, f"--git-dir={repository}", f"--work-tree={ROOT}"]
    environment.run(*git, "add", "--all")
    environment.run(*git, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Working tree")
    environment.install("--no-deps", f"git+{repository.as_uri()}")
    # Installing the dependencies a second time would only take time.
    (environment.packages / "dependencies.pth").write_text(str(from_wheel.packages))
    return environment


@pytest.mark.parametrize("installed", ["from_wheel", "from_git"])
def test_the_installed_package_loads_inspects_runs_and_builds_the_widget(installed, request):
    environment = request.getfixturevalue(installed)
    found = json.loads(environment.run(environment.programs / "python", "-c", MAIN_JOB))
    assert found == {
        "package": str(environment.packages / "graphwidget" / "__init__.py"),
        "intruders": [None, False],
        "paddings": ["SAME", "VALID", "EXPLICIT"],
        "shape": "cross",
        "has_front_end": True,
        "has_tour": True,
    }
    model = environment.packages / "graphwidget" / "site" / "lessons" / "models" / "shapes"
    assert "probabilities:0" in environment.run(environment.programs / "graphwidget", "info", model)


def test_the_demo_serves_the_tour_whose_cells_draw_a_graph_and_run_it(from_wheel, browser, tmp_path):
    port, token = free_port(), secrets.token_hex(8)
    command = [from_wheel.programs / "graphwidget", "demo", "--", "--no-browser", "--ip=127.0.0.1", f"--port={port}"]
    command += [f"--IdentityProvider.token={token}", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    page = offline_page(browser)
    with serving(command, port, tmp_path, from_wheel.variables | {"HOME": str(tmp_path)}):
        # The server's bare address must lead to the tour.
        address = f"http://127.0.0.1:{port}/?token={token}"
        Notebook(page, lambda _: address, tmp_path / "graphwidget-tour", "tour.ipynb")
        page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

        page.get_by_role("heading", name="A tour of graphwidget").scroll_into_view_if_needed()
        first = Widget(page.locator(".graphwidget").first).ready()
        first.toggle("fine")
        expect(first.node("fine/Conv2D")).to_be_attached()

        first.find("probabilities").tab("Run").get_by_label("images:0", exact=True).fill("image")
        first.panel.get_by_role("button", name="Run", exact=True).click()
        expect(first.panel.get_by_label("Value", exact=True)).to_contain_text("0.9999")
        page.context.close()
