"""A checkpoint's files can change after they are opened, and a save can fail halfway."""

import errno
import itertools
import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.formats.checkpoint import open_checkpoint, write_checkpoint
from graphwidget.model.weights import Region, SavedTensor
from tests.runtime.engines import new_graph, v1, variable


def save(folder, value, **options):
    with new_graph(), v1.Session() as session:
        variables = [variable([0.0, 0.0], name) for name in "ab"]
        session.run([v1.assign(each, [value, value]) for each in variables])
        v1.train.Saver(**options).save(session, str(folder / "m"))
    return gw.load(folder / "m.meta")


def values_file(folder):
    return folder / "m" if (folder / "m").exists() else folder / "m.data-00000-of-00001"


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("used_before", [False, True])
@pytest.mark.parametrize("change", ["removed", "cut", "saved again"])
def test_weights_that_change_after_opening_are_an_error(tmp_path, version, used_before, change):
    session = save(tmp_path, 1.0, write_version=version).session()
    if used_before:
        assert session.run("a:0").tolist() == [1, 1]
    if change == "removed":
        values_file(tmp_path).unlink()
    elif change == "cut":
        os.truncate(values_file(tmp_path), 9)
    else:
        save(tmp_path, 2.0, write_version=version)
    with pytest.raises(gw.GraphError, match="since it was opened"):
        session.run("b:0")


def test_an_object_based_checkpoint_that_goes_does_not_leave_initial_values(tmp_path):
    tf.train.Checkpoint(weight=tf.Variable([5.0], name="w")).write(str(tmp_path / "m"))
    with new_graph() as graph:
        variable([0.0], "w")
    before, after = (gw.load(graph, checkpoint=tmp_path / "m") for _ in range(2))
    assert before.run("w:0") == [5]
    values_file(tmp_path).unlink()
    with pytest.raises(gw.GraphError, match="has gone"):
        after.run("w:0")


@pytest.mark.parametrize("options", [{}, {"sharded": True}, {"write_version": 1}], ids=str)
@pytest.mark.parametrize(("owner", "step"), [(os, "fsync"), (Path, "replace")], ids=["writing", "renaming"])
def test_a_save_that_fails_at_any_step_keeps_the_earlier_checkpoint(tmp_path, monkeypatch, options, owner, step):
    for name in ("earlier", "later"):
        (tmp_path / name).mkdir()
    save(tmp_path / "earlier", 1.0, **options)
    graph, real = save(tmp_path / "later", 2.0, **options), getattr(owner, step)
    session, saver = graph.session(save_dir=tmp_path / "earlier"), graph.saver_def
    for failing in itertools.count():
        calls = itertools.count()

        def flaky(*arguments, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments)

        monkeypatch.setattr(owner, step, flaky)
        try:
            session.run(saver.save_tensor_name, {saver.filename_tensor_name: "m"})
            break
        except gw.GraphError as error:
            assert "No space left" in str(error)
        assert tf.train.load_variable(str(tmp_path / "earlier/m"), "a").tolist() == [1, 1]
        assert not list(tmp_path.rglob("*.tmp"))
    assert failing and tf.train.load_variable(str(tmp_path / "earlier/m"), "a").tolist() == [2, 2]


def test_a_save_follows_no_link_out_of_its_folder(tmp_path):
    graph = save(tmp_path, 1.0)
    (tmp_path / "saves").mkdir()
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "saves/m.data-00000-of-00001").symlink_to(tmp_path / "notes")
    with pytest.raises(gw.GraphError, match="leads outside save_dir"):
        graph.session(save_dir=tmp_path / "saves").run("save/control_dependency", {"save/Const": "m"})
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("axis", [0, 1])
def test_reading_one_part_looks_only_at_the_slices_near_it(tmp_path, monkeypatch, axis):
    whole, order = np.moveaxis(np.arange(400.0).reshape(200, 2), 0, axis), slice(None, None, 1 - 2 * axis)
    parts = [Region((start, 0)[order], (2, 2)) for start in range(0, 200, 2)]
    write_checkpoint(tmp_path / "m", [SavedTensor("v", "float64", at.view(whole), whole.shape, at) for at in parts])
    weights, looks, overlap = open_checkpoint(tmp_path / "m"), [], Region.overlap
    monkeypatch.setattr(Region, "overlap", lambda *regions: looks.append(1) or overlap(*regions))
    for wanted in (parts[0], parts[50], Region((7, 1)[order], (4, 1)[order])):
        assert np.array_equal(weights.read("v", wanted), wanted.view(whole))
    assert len(looks) < 10
