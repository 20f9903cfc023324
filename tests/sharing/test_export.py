"""`to_html` and `graphwidget export`: the file, and what stays out of it."""

import hashlib
import json
import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import graphwidget as gw
from graphwidget.cli import main
from graphwidget.widget.page import MOST_EXPORTED_NODES, page_html
from tests.data import ROOT
from tests.sharing.saved import CLASSIFIER, REGRESSION, outcomes, page_traits, run, unpacked
from tests.sketch import sketch

SECRET = re.compile(r"7\.31[2-4]")
"""Every weight is 7.313."""


def everything_in(path):
    traits = page_traits(path)
    found = [unpacked(traits), traits["_start"]]
    return re.sub(r'"seconds": (\[.*?\]|[\d.e-]+)', "", json.dumps(found))


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    import tensorflow.compat.v1 as tf

    prefix = tmp_path_factory.mktemp("secrets") / "model"
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [1, 10], name="x")
        ids = tf.placeholder(tf.int32, [2], name="ids")
        old = tf.get_variable("old", [10, 10], use_resource=False)
        new = tf.get_variable("new", [10, 10], use_resource=True)
        scalar = tf.get_variable("scalar", [], use_resource=True)
        frozen = tf.constant(np.full((10, 10), 7.313, np.float32), name="frozen")
        called = tf.function(lambda matrix: tf.transpose(matrix)[:2], autograph=False)
        copies = [
            *(tf.reshape(old, [-1])[:3], tf.gather(new, ids), tf.gather(frozen, ids), called(frozen), called(new)),
            *(tf.cast(tf.cast(old, tf.float64), tf.float32), frozen * 1.0, scalar + 0.0),
            tf.while_loop(lambda i, _: i < 2, lambda i, kept: (i + 1, kept), [0, frozen])[1],
            tf.cond(ids[0] > 0, lambda: old[0], lambda: new[0]),
            tf.assign_add(old, tf.zeros([10, 10])),
            tf.assign(new, old),
            *(x * old[0], x * 0 + new[0], tf.matmul(tf.one_hot(ids, 10), frozen)),
        ]
        with tf.control_dependencies(copies):
            tf.identity(tf.matmul(x, old) + tf.matmul(x, frozen), name="y")
        tf.identity(scalar, name="scalar_copy")
        for variable in (old, new, scalar):
            variable.load(np.full(variable.shape, 7.313), session)
        tf.train.Saver().save(session, str(prefix))
    return f"{prefix}.meta"


def test_weights_stay_out_of_the_page_and_its_last_run_unless_asked_for(secrets, tmp_path):
    widget = gw.GraphWidget(secrets, feeds={"x": np.ones((1, 10)), "ids": [1, 2]})
    run(widget, "y")
    without = widget.to_html(tmp_path / "without.html")
    leaks = [key for key, outcome in outcomes(without).items() if SECRET.search(json.dumps(outcome))]
    assert not SECRET.search(everything_in(without)), leaks
    values = {key: json.dumps(outcome) for key, outcome in outcomes(without).items() if key.startswith("run_")}
    assert "146.26" in next(text for key, text in values.items() if '"y:0"' in key)
    assert "weights=True" in next(text for key, text in values.items() if '"frozen:0"' in key)
    assert any("73.1" in text for key, text in values.items() if key.startswith("run_steps"))

    shown = outcomes(widget.to_html(tmp_path / "with.html", weights=True))
    assert {"value", "run_value", "run_steps"} <= {
        key.partition("{")[0] for key, outcome in shown.items() if SECRET.search(json.dumps(outcome))
    }


@pytest.mark.parametrize("node", ["old", "frozen", "scalar_copy"])
def test_a_fetched_or_plotted_weight_stays_out_too(secrets, node, tmp_path):
    widget = gw.GraphWidget(secrets)
    run(widget, node, rounds=3, plot="scalar_copy:0")
    assert not SECRET.search(everything_in(widget.to_html(tmp_path / "without.html")))
    assert SECRET.search(everything_in(widget.to_html(tmp_path / "with.html", weights=True)))


def test_exporting_again_replaces_only_an_unedited_page_of_the_same_graph(tmp_path):
    widget, path = gw.GraphWidget(REGRESSION), tmp_path / "graph.html"
    assert widget.to_html(str(path)) == path
    gw.GraphWidget(REGRESSION, height=300).to_html(path)
    assert page_traits(path)["height"] == 300
    with pytest.raises(gw.GraphError, match="already exists"):
        gw.GraphWidget(sketch("x Placeholder")).to_html(path)
    for content in (path.read_bytes().replace(b"<main>", b"<h1>Mine</h1><main>"), b"my notes", b""):
        path.write_bytes(content)
        with pytest.raises(gw.GraphError, match="overwrite=True"):
            widget.to_html(path)
        assert path.read_bytes() == content
    assert page_traits(widget.to_html(path, overwrite=True))["height"] == widget.height
    assert list(tmp_path.iterdir()) == [path]


def test_a_bad_path_or_too_large_a_graph_is_refused_and_writes_nothing(tmp_path):
    widget = gw.GraphWidget(sketch("x Placeholder"))
    for path, message in [(tmp_path, "is a folder"), (tmp_path / "no/a.html", "no folder"), (3, "path"), ("", "path")]:
        with pytest.raises(gw.GraphError, match=message):
            widget.to_html(path, overwrite=True)
    large = sketch([f"s{node % 10}/n{node} NoOp" for node in range(MOST_EXPORTED_NODES + 1)])
    with pytest.raises(gw.GraphError, match=r"30,001 nodes.*30,000.*subgraph"):
        gw.GraphWidget(large).to_html(tmp_path / "large.html")
    assert list(tmp_path.iterdir()) == []


def test_the_command_line_exports_with_and_without_weights(secrets, tmp_path):
    path = tmp_path / "graph.html"
    path.write_text("my notes")
    command = ["export", secrets, str(path)]
    assert CliRunner().invoke(main, command).exit_code != 0
    assert path.read_text() == "my notes"
    assert CliRunner().invoke(main, [*command, "--overwrite"]).exit_code == 0
    assert not SECRET.search(everything_in(path))
    assert CliRunner().invoke(main, [*command, "--overwrite", "--weights"]).exit_code == 0
    assert SECRET.search(everything_in(path))


def test_the_page_of_another_model_of_the_same_name_is_kept(tmp_path):
    page = gw.GraphWidget(REGRESSION).to_html(tmp_path / "graph.html")
    twin = shutil.copytree(REGRESSION.parent, tmp_path / "twin") / REGRESSION.name
    for other in (CLASSIFIER, twin):
        with pytest.raises(gw.GraphError, match="already exists"):
            gw.GraphWidget(other).to_html(page)
    page = gw.GraphWidget(sketch("x Placeholder")).to_html(tmp_path / "memory.html")
    gw.GraphWidget(sketch("x Placeholder")).to_html(page)
    with pytest.raises(gw.GraphError, match="already exists"):
        gw.GraphWidget(sketch("y Placeholder")).to_html(page)


def test_a_page_of_the_first_release_is_replaced_by_its_own_model_only(tmp_path):
    traits = json.loads((ROOT / "tests/sharing/state_version_1.json").read_text())
    traits["_start"]["node_count"] = len(gw.load(REGRESSION).nodes)  # the example has grown since
    content = page_html(traits).encode()
    digest = hashlib.sha256(b'"model.ckpt.meta"' + content).hexdigest()
    (page := tmp_path / "graph.html").write_bytes(f"<!-- graphwidget {digest} -->\n".encode() + content)
    with pytest.raises(gw.GraphError, match="already exists"):
        gw.GraphWidget(CLASSIFIER).to_html(page)
    assert gw.GraphWidget(REGRESSION).to_html(page) == page
