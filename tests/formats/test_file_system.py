"""What opening and saving do to files, beyond their contents."""

import os
import stat
from pathlib import Path

import pytest

import graphwidget as gw
from graphwidget.api.internals import model_of
from graphwidget.formats import graph_files
from graphwidget.runtime.assets import find_asset

TEXT = b'node { name: "x" op: "NoOp" }'
SAVER = b"""
node { name: "name" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
node { name: "save" op: "Save" input: ["name", "name", "name"] attr { key: "T" value { list { type: DT_STRING } } } }
"""
NETWORK_PATHS = ["//host.invalid/share/m", r"\\\\host.invalid\\share\\m", "/??/UNC/host.invalid/share/m"]


@pytest.fixture
def looked_at(monkeypatch):
    """Records the paths that are looked at, and keeps those of the made-up host from the system."""
    paths = []

    def watching(function):
        def watched(path, *arguments, **options):
            paths.append(str(path))
            if "host.invalid" in str(path):
                raise FileNotFoundError(2, "No such file")
            return function(path, *arguments, **options)

        return watched

    for name in ("stat", "lstat", "scandir", "listdir"):
        monkeypatch.setattr(os, name, watching(getattr(os, name)))
    return paths


@pytest.mark.parametrize("named", NETWORK_PATHS)
def test_a_network_path_that_a_model_names_is_never_looked_at(tmp_path, looked_at, named):
    gw.load(TEXT).save(tmp_path / "m.meta")
    (tmp_path / "assets").mkdir()
    (tmp_path / "checkpoint").write_text(f'model_checkpoint_path: "{named}"\n')
    graph = gw.load(tmp_path)
    with pytest.raises(gw.GraphError, match="not in the assets folder"):
        find_asset(model_of(graph), named.replace("\\", "/").encode())
    with pytest.raises(gw.GraphError, match="outside save_dir"):
        gw.load(SAVER).session(save_dir=tmp_path).run("save", {"name": named})
    assert str(tmp_path / "m.index") in looked_at
    assert not [path for path in looked_at if "host.invalid" in path]


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mappings")
def test_a_failed_load_does_not_keep_the_file_mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(graph_files, "_LEAST_MAPPED_BYTES", 1)
    path = gw.load(TEXT).save(tmp_path / "cut.pb")
    path.write_bytes((path.read_bytes() * 50)[:-2])
    with pytest.raises(gw.GraphError, match="truncated") as kept:
        gw.load(path)
    assert kept.tb and str(path) not in Path("/proc/self/maps").read_text()


def test_a_chunked_saved_model_is_named(tmp_path):
    (tmp_path / "saved_model.cpb").write_bytes(bytes.fromhex("83af70d10d884a3f") + bytes(56))
    for source in (tmp_path, (tmp_path / "saved_model.cpb").read_bytes()):
        with pytest.raises(gw.GraphError, match="is a chunked SavedModel"):
            gw.load(source)


def test_saving_needs_no_hard_links(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "link")
    assert list(gw.load(gw.load(TEXT).save(tmp_path / "a.pb")).nodes) == ["x"]
    assert os.listdir(tmp_path) == ["a.pb"]


def test_overwriting_keeps_the_mode_and_follows_a_link(tmp_path):
    (real := tmp_path / "real.pb").write_bytes(b"old")
    real.chmod(0o600)
    (link := tmp_path / "link.pb").symlink_to(real)
    gw.load(TEXT).save(link, overwrite=True)
    assert link.is_symlink() and list(gw.load(real).nodes) == ["x"]
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


def test_only_a_regular_file_is_overwritten(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link.pb").symlink_to(tmp_path / "pipe")
    with pytest.raises(gw.GraphError, match="not a regular file"):
        gw.load(TEXT).save(tmp_path / "link.pb", overwrite=True)
    assert (tmp_path / "pipe").is_fifo()
