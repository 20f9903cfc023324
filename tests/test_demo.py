import os
import sys

import pytest
from click.testing import CliRunner

import graphwidget as gw
from graphwidget.cli import main
from tests.data import ROOT


@pytest.fixture
def launched(monkeypatch, tmp_path):
    """The commands that would have replaced this process. tests/browser/test_installation.py lets one do so."""
    commands = []
    monkeypatch.setattr(os, "execv", lambda _, command: commands.append(command))
    monkeypatch.chdir(tmp_path)
    return commands


def demo(*arguments):
    return CliRunner().invoke(main, ["demo", *arguments])


def test_the_tour_and_its_trained_model_go_into_the_default_folder(launched, tmp_path):
    assert demo().exit_code == 0
    folder = tmp_path / "graphwidget-tour"
    assert (folder / "tour.ipynb").read_bytes() == (ROOT / "examples" / "01_tour.ipynb").read_bytes()
    assert gw.load(folder / "models" / "shapes" / "model.ckpt.meta").variables["global_step"].value == 500
    [command] = launched
    assert command[:3] == [sys.executable, "-m", "jupyterlab"]
    assert f"--ServerApp.root_dir={folder}" in command


def test_a_second_start_keeps_changed_files_and_brings_back_missing_ones(launched, tmp_path):
    demo("my tour")
    notebook, index = tmp_path / "my tour" / "tour.ipynb", tmp_path / "my tour/models/shapes/model.ckpt.index"
    notebook.write_text("my work")
    index.unlink()
    demo("my tour")
    assert notebook.read_text() == "my work"
    assert index.exists()


def test_an_option_of_the_user_replaces_the_default_since_jupyter_refuses_repeats(launched):
    demo("--", "--port=9999", "--allow-root", "--LabApp.default_url=/lab")
    [command] = launched
    assert command[-3:] == ["--port=9999", "--allow-root", "--LabApp.default_url=/lab"]
    assert not [option for option in command[:-3] if "allow_root" in option or "default_url" in option]


def test_without_jupyterlab_the_error_says_what_to_install(launched, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    result = demo()
    assert result.exit_code == 1
    assert 'pip install ".[demo]"' in result.output
    assert launched == list(tmp_path.iterdir()) == []


def test_a_file_in_place_of_the_folder_is_refused_and_kept(launched, tmp_path):
    (tmp_path / "notes").write_text("mine")
    result = demo("notes")
    assert result.exit_code == 1
    assert "Name another folder" in result.output
    assert (tmp_path / "notes").read_text() == "mine"
    assert launched == []
