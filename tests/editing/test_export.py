"""SavedModels and weights, from Python, the command line and the export menu."""

import json
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import tensorflow as tf
from click.testing import CliRunner
from safetensors.numpy import load_file

import graphwidget as gw
from graphwidget.api.internals import model_of
from graphwidget.cli.commands import main
from graphwidget.export import FORMATS
from graphwidget.view.dispatch import outcome_of
from tests.data import ROOT
from tests.editing.oracle import assert_close
from tests.sketch import sketch

MODELS = ROOT / "examples/models"
SHAPES = MODELS / "shapes/model.ckpt.meta"


def test_tensorflow_serves_a_checkpoint_that_had_no_signature(tmp_path):
    graph = gw.load(SHAPES)
    served = tf.saved_model.load(str(graph.save(tmp_path / "export", format="saved_model")))
    lean = graph.for_inference()
    (source,) = lean.inputs()
    x = np.random.default_rng(0).random((2, *source.shape[1:]), "float32")
    ((key, expected),) = lean.call(x).items()
    assert_close(served.signatures["serving_default"](tf.constant(x))[key], expected)
    assert_close(gw.load(tmp_path / "export").call(x)[key], expected)


@pytest.mark.parametrize("keys", [["serving_default"], ["serving_default", "negated"]])
def test_signatures_and_tables_survive(keys, tmp_path):
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1.0, 2.0]), 0.0)
    module.scale = tf.Variable(3.0)

    def signature(sign):
        function = tf.function(lambda words: {"score": sign * module.table[words] * module.scale}, autograph=False)
        return function.get_concrete_function(tf.TensorSpec([None], tf.string))

    tf.saved_model.save(module, str(tmp_path / "in"), dict(zip(keys, map(signature, (1, -1)), strict=False)))
    served = tf.saved_model.load(str(gw.load(tmp_path / "in").save(tmp_path / "out", format="saved_model")))
    for key, sign in zip(keys, (1, -1), strict=False):
        assert_close(served.signatures[key](words=tf.constant(["b", "z"]))["score"], [sign * 6.0, 0.0])


def test_a_saved_model_replaces_only_another_and_only_when_told(tmp_path):
    first, second = (sketch(f"x Placeholder\ny {op} x") for op in ("Neg", "Square"))
    first.save(tmp_path / "m", format="saved_model")
    with pytest.raises(gw.GraphError, match="already exists"):
        second.save(tmp_path / "m", format="saved_model")
    with pytest.raises(gw.GraphError, match="holds no SavedModel"):
        second.save(tmp_path, format="saved_model", overwrite=True)
    with pytest.raises(gw.GraphError, match="stored value"):
        gw.load(SHAPES, checkpoint=False).save(tmp_path / "failed", format="saved_model")
    second.save(tmp_path / "m", format="saved_model", overwrite=True)
    assert gw.load(tmp_path / "m").call(3.0)["y"] == 9
    assert [each.name for each in tmp_path.iterdir()] == ["m"]


@pytest.mark.parametrize(("ending", "read"), [("safetensors", load_file), ("npz", np.load)])
@pytest.mark.parametrize("name", ["partitioned", "shapes"])
def test_weights_are_the_checkpoints_without_slots(name, ending, read, tmp_path):
    saved = read(gw.load(MODELS / name / "model.ckpt.meta").save(tmp_path / f"w.{ending}"))
    reader = tf.train.load_checkpoint(str(MODELS / name / "model.ckpt"))
    slots = ("/Adam", "/Adam_1", "/Adagrad", "/Momentum")
    assert set(saved) == {key for key in reader.get_variable_to_shape_map() if not key.endswith(slots)}
    for key in saved:
        np.testing.assert_array_equal(saved[key], reader.get_tensor(key), strict=True)


def test_a_frozen_graphs_weights_are_its_constants(tmp_path):
    graph = gw.load(SHAPES)
    saved = np.load(graph.subgraph(graph.outputs()[0], freeze=True).save(tmp_path / "w.npz"))
    assert {name for name, each in graph.variables.items() if each.trainable} <= set(saved)


@pytest.mark.parametrize("name", FORMATS)
def test_convert_goes_by_the_ending(name, tmp_path):
    out = tmp_path / f"out{FORMATS[name].ending}"
    arguments = ["convert", str(MODELS / "regression/model.ckpt.meta"), str(out), "--json"]
    report = json.loads(CliRunner().invoke(main, arguments).stdout)
    assert out.exists()
    if name == "onnx":
        assert [each.name for each in onnx.load(out).graph.input] == report["inputs"]
    elif FORMATS[name].holds_graph:
        assert [each.name for each in gw.load(out).inputs()] == report["inputs"]
    assert "already exists" in CliRunner().invoke(main, arguments).output
    assert CliRunner().invoke(main, [*arguments, "--overwrite"]).exit_code == 0


def test_convert_fixes_what_it_is_told_to(tmp_path):
    source = sketch("x Placeholder\nk Placeholder\ny Mul x k").save(tmp_path / "in.pb")
    CliRunner().invoke(main, ["convert", str(source), str(tmp_path / "out.pb"), "-o", "y", "--fix", "k=3"])
    assert gw.load(tmp_path / "out.pb").run("y:0", {"x": 2}) == 6


@pytest.mark.parametrize("inner", [False, True])
def test_the_menu_writes_what_its_python_does(inner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = gw.load(SHAPES)
    view, selected = SimpleNamespace(model=model_of(graph)), graph.find(op="Relu")[0].name if inner else None
    choices = outcome_of(view, "export_choices", {"selected": selected})["reply"]["choices"]
    assert len(choices) == 5
    for choice in choices:
        order = {"selected": selected, "format": choice["format"], "overwrite": False}
        file = tmp_path / choice["file"] / ("saved_model.pb" if choice["format"] == "saved_model" else "")
        exec(choice["python"], {"gw": gw})
        by_python = file.read_bytes()
        file.write_bytes(b"")
        assert outcome_of(view, "export_model", order)["reply"]["exists"]
        assert not outcome_of(view, "export_model", order | {"overwrite": True})["reply"]["exists"]
        assert file.read_bytes() == by_python


def test_tensorflow_serves_a_loop_whose_functions_were_simplified(tmp_path):
    @tf.function(autograph=False)
    def compute(x):
        return tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.nn.dropout(h * 2, 0.5)), [0, x])[1]

    graph = gw.load(compute.get_concrete_function(tf.TensorSpec([2])))
    served = tf.saved_model.load(str(graph.save(tmp_path / "m", format="saved_model")))
    assert_close(*served.signatures["serving_default"](tf.ones(2)).values(), [8.0, 8.0])


def test_weights_that_a_checkpoint_lacks_are_left_out_with_a_warning(tmp_path):
    graph = sketch("a VariableV2\nb VariableV2\ny Mul a b")
    with pytest.raises(gw.GraphError, match="No checkpoint is loaded"):
        graph.save(tmp_path / "none.npz")
    saved = [tmp_path / "g.pb", tmp_path / "part"]
    tf.raw_ops.SaveV2(prefix=str(saved[1]), tensor_names=["a"], shape_and_slices=[""], tensors=[2.0])
    with pytest.warns(UserWarning, match='"b" had no usable value'):
        path = gw.load(graph.save(saved[0]), checkpoint=saved[1]).save(tmp_path / "w.npz")
    assert dict(np.load(path)) == {"a": 2}
