import json
import sys
import zipfile

import pytest
from click.testing import CliRunner

from graphwidget import GraphError
from graphwidget.cli import main
from graphwidget.site.output import publish
from graphwidget.site.packages import FROM_PYODIDE
from tests.teaching.distribution import official_lock


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def site(*arguments):
    return CliRunner().invoke(main, ["site", *map(str, arguments)])


def test_a_site_has_the_folder_less_hidden_files_and_a_kernel_that_preloads_graphwidget(tmp_path, jupyterlite):
    notebook = json.dumps({"cells": [], "metadata": {"kernelspec": {"name": "mine"}}, "nbformat": 4})
    files = {"第 1 课.ipynb": notebook, "build/model.pb": "", ".env": "", "venv/pyvenv.cfg": ""}
    out = write(tmp_path, files) / "site"
    result = site(out, tmp_path)
    assert result.exit_code == 0, result.output
    assert {path.name for path in (out / "files").rglob("*")} == {"第 1 课.ipynb", "build", "model.pb"}
    assert json.loads((out / "files/第 1 课.ipynb").read_text())["metadata"]["kernelspec"]["name"] == "python"
    [kernel] = json.loads((out / "jupyter-lite.json").read_text())["jupyter-config-data"]["litePluginSettings"].values()
    packages = kernel["loadPyodideOptions"]["packages"]
    assert [name for name in packages if name in official_lock()["packages"]] == list(FROM_PYODIDE)
    worker = next(out.glob("extensions/**/comlink.worker*.js"))
    held = {
        name for wheel in packages[len(FROM_PYODIDE) :] for name in zipfile.ZipFile(worker.parent / wheel).namelist()
    }
    assert {"graphwidget/static/widget.js", "anywidget/__init__.py", "markdown_it/__init__.py"} <= held


def test_what_cannot_be_built_is_refused_and_nothing_is_written(tmp_path, jupyterlite):
    write(tmp_path, {"mine/index.html": "mine", "broken/a.ipynb": "{"})
    for arguments, message in [
        ([tmp_path / "mine"], "not a site that this command built"),
        ([tmp_path / "out", tmp_path / "mine"], "has no notebook"),
        ([tmp_path / "out", tmp_path / "broken"], "a.ipynb is not a notebook"),
        ([tmp_path / "out", "--pyodide", tmp_path], "pyodide-lock.json"),
    ]:
        result = site(*arguments)
        assert (result.exit_code, message in result.output) == (1, True), result.output
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.ipynb", "broken", "index.html", "mine"]


def test_without_the_extra_the_error_has_the_install_line(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlite_core", None)
    assert 'pip install ".[site]"' in site(tmp_path / "out").output


def test_building_again_replaces_only_unedited_files_of_the_earlier_site(tmp_path):
    out, second = tmp_path / "out", write(tmp_path / "second", {"index.html": "2"})
    publish(write(tmp_path / "first", {"index.html": "1", "files/old.ipynb": ""}), out)
    publish(second, write(out, {"CNAME": "mine"}))
    assert {path.name: path.read_text() for path in out.glob("[!.]*")} == {"index.html": "2", "CNAME": "mine"}
    with pytest.raises(GraphError, match="was edited"):
        publish(second, write(out, {"index.html": "edited"}))
