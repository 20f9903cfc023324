"""Runs of TFLite files, against LiteRT on the untouched file."""

import json
import os
import signal

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.api.internals import model_of
from tests.data import FAMILY, each_family_model
from tests.tflite import files
from tests.tflite.files import IMAGES, RESOLVERS, made, oracle


def images_for(graph):
    dtype = graph.inputs()[0].dtype
    return IMAGES if dtype == "float32" else ((IMAGES - 0.5) * np.iinfo(dtype).max).astype(dtype)


@pytest.mark.parametrize(
    ("form", "engine"),
    [
        *((form, "litert") for form in ("float32", "float16", "dynamic", "int16", "offsets")),
        *(("int8", engine) for engine in RESOLVERS),
    ],
)
def test_a_call_gives_what_litert_gives_at_any_batch_size(form, engine):
    graph, expected = gw.load(files.network(form)), oracle(files.network(form), engine).get_signature_runner()
    with graph.session(engine=engine) as session:
        for batch in (images_for(graph), images_for(graph)[:1]):
            np.testing.assert_array_equal(session.call(batch)["scores"], expected(image=batch)["scores"], strict=True)


def test_any_tensor_can_be_fetched_or_fed_by_either_name():
    graph, whole = gw.load(files.network()), oracle(files.network(), experimental_preserve_all_tensors=True)
    whole.get_signature_runner()(image=IMAGES[:1])
    expected = {each["name"]: whole.get_tensor(each["index"]) for each in whole.get_tensor_details() if each["name"]}
    found = graph.run({name: graph.tensor(name) for name in expected}, {graph.inputs()[0]: IMAGES[:1]})
    assert len(found) > 10
    for name, value in expected.items():
        np.testing.assert_array_equal(found[name], value, err_msg=name)
    (dense,), (scores,) = graph.find(op="FULLY_CONNECTED"), graph.outputs()
    rows, weights, bias = dense.inputs
    assert np.allclose(graph.run(scores, {dense.outputs[0]: np.zeros((2, 10))}), 0.1)
    feeds = {rows: np.ones((1, 128)), weights: np.ones((10, 128)), bias: np.arange(10)}
    np.testing.assert_array_equal(graph.run(dense.outputs[0], feeds), [128 + np.arange(10)])


def test_branches_and_loops_are_functions_and_run():
    graph, expected = gw.load(files.control_flow()), oracle(files.control_flow()).get_signature_runner()
    assert len(graph.functions) == 4 and graph.problems() == []
    (loop,), (sine,) = graph.find(op="WHILE"), graph.find(op="SIN", functions=True)
    assert loop.attrs["body"].name in graph.functions
    assert graph.costs().total.multiply_adds == graph.costs().total.parameters == 32
    for count in (0, 2, 5):
        feeds = {"x": np.float32([[1, 2, 3, 4]]), "count": np.array(count, np.int32)}
        np.testing.assert_array_equal(graph.call(feeds)["y"], expected(**feeds)["y"])
    with pytest.raises(gw.GraphError, match="cannot be fetched or fed"):
        graph.run(sine.outputs[0])


@pytest.mark.parametrize("engine", ["litert", "litert-xnnpack"])
def test_variables_last_across_signatures_and_fetches_until_a_reset(engine):
    graph = gw.load(files.counter())
    assert graph.problems() == [] and graph.find(op="CALL_ONCE") and len(graph.functions) == 1
    with graph.session(engine=engine) as session, graph.session() as other:
        assert session.call([10, 20], "add")["doubled"].tolist() == [2, 4]
        assert session.call(1, "scaled")["total"].tolist() == [11, 22]
        assert session.call([1, 1], "add")["doubled"].tolist() == [22, 44]
        assert session.run(graph.find(op="READ_VARIABLE", scope="scaled")[0].outputs[0]).tolist() == [12, 23]
        assert other.call(1, "scaled")["total"].tolist() == [1, 2]
        session.reset()
        assert session.call(1, "scaled")["total"].tolist() == [1, 2]


def test_a_cell_keeps_its_state_whatever_is_fetched():
    def stored(value, *shape):
        return {"shape": shape, "data": np.full(shape, value, np.float32).tobytes()}

    inputs = [{"shape": [1, 1]}, stored(1, 1, 1), stored(2, 1, 1), stored(0, 1), {"shape": [1, 1], "isVariable": True}]
    graph = gw.load(files.one_op("RNN", inputs, [{"shape": [1, 1]}], made("RNNOptions")))
    with graph.session() as session:
        assert [session.run("t5:0", {"t0": [[1]]}).item() for _ in range(2)] == [1, 3]
        assert [session.run("t4:0").item() for _ in range(2)] == [3, 3]
        assert session.run(["t5:0", "t4:0"], {"t0": [[1]]}) == [7, 7]
        assert session.run("t5:0", {"t0": [[1]], "t4": [[10]]}) == 21
        session.reset()
        assert session.run("t5:0", {"t0": [[1]]}) == 1
    assert [layer.kind for layer in graph.layers()] == ["RNN"]


def test_strings_go_in_and_out_through_a_table():
    found = gw.load(files.strings()).call(["bb", "é", "a"])
    assert found["ids"].tolist() == [7, -1, 5] and found["names"].tolist() == [b"known", b"unknown", b"known"]


def test_sparse_weights_are_shown_dense_and_run():
    graph, x = gw.load(files.sparse()), np.ones((1, 32), np.float32)
    (weights,) = graph.find(attr={"sparse": True})
    np.testing.assert_array_equal(graph.checkpoint[weights.name], files.SPARSE_WEIGHTS)
    np.testing.assert_allclose(*graph.call(x).values(), x @ files.SPARSE_WEIGHTS.T, atol=1e-5)


def test_a_flex_op_is_refused_by_name_and_can_be_run_around():
    graph = gw.load(files.flex())
    (erf,) = graph.find(op="FlexErf")
    assert "FLOAT" in erf.attrs["flex_T"] and "LiteRT lacks FlexErf" in graph.outputs()[0].snippet
    with pytest.raises(gw.GraphError, match=r"unsupported op: FlexErf .* LiteRT has no such kernel"):
        graph.call([1, -2])
    assert graph.run(erf.inputs[0], {graph.inputs()[0]: [1, -2]}).tolist() == [1, 2]
    assert graph.run(graph.outputs()[0], {erf.outputs[0]: [1, 2]}).tolist() == [2, 3]


def test_a_failure_names_the_node_and_a_dead_process_is_replaced():
    ids = {"shape": [1], "type": files.schema.TensorType.INT32}
    graph = gw.load(files.one_op("GATHER", [{"shape": [2]}, ids], [{"shape": [1]}], made("GatherOptions")))
    with graph.session() as session:
        with pytest.raises(gw.GraphError, match=r'"t2" \(GATHER\) failed in LiteRT.s reference kernels: .*index'):
            session.run("t2:0", {"t0": [5, 6], "t1": [2]})
        child = session._runner._engine._child._process
        os.kill(child.pid, signal.SIGTERM)
        child.wait()
        assert session.run("t2:0", {"t0": [5, 6], "t1": [1]}) == 6


def test_a_file_that_crashes_litert_gives_an_error():
    model = files.schema.ModelT.InitFromPackedBuf(files.one_op("TRANSPOSE", [{"shape": [1]}] * 2, [{"shape": [1]}]), 0)
    model.subgraphs[0].operators[0].inputs = [0, -1]
    with pytest.raises(gw.GraphError, match="LiteRT's process ended"):
        gw.load(files.packed(model)).run("t2:0", {"t0": [1]})


def test_what_cannot_apply_is_said_plainly(tmp_path, monkeypatch):
    graph = gw.load(files.pets())
    assert "reference kernels" in repr(graph.session())
    for attempt, message in [
        (lambda: graph.session(engine="numpy"), "TFLite model, which only LiteRT runs"),
        (lambda: graph.session(ops={"MEAN": abs}), "runs only on LiteRT"),
        (lambda: gw.load(b'node { name: "x" op: "NoOp" }').session(engine="litert"), "is not a TFLite model"),
        (lambda: graph.subgraph("scores:0"), "TFLite model.* cannot be cut or frozen"),
        (lambda: graph.save(tmp_path / "model.pb"), "TFLite model.* cannot be saved"),
        (lambda: gw.load(files.pets(), checkpoint=__file__), "checkpoint"),
    ]:
        with pytest.raises(gw.GraphError, match=message):
            attempt()
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(gw.GraphError, match=r"pip install .graphwidget\[tflite\]"):
        graph.call(np.zeros((1, 8, 8, 3), np.int8))


@each_family_model("tflite")
def test_real_models_match_their_answers_and_their_inferred_shapes(entry):
    folder, graph = FAMILY / "answers" / entry["name"], gw.load(entry["path"])
    case, values = json.loads((folder / "case.json").read_text()), np.load(folder / "values.npz")
    feeds = {name: values[f"in{position}"] for position, name in enumerate(case["inputs"])}
    assert graph.warnings == [] and graph.problems() == [] and graph.layers().parameters > 0
    with graph.session() as session:
        for position, value in enumerate(session.run([graph.tensor(name) for name in case["outputs"]], feeds)):
            np.testing.assert_allclose(value, values[f"out{position}"], atol=1e-4)
        for key, sides in list(case["signatures"].items())[1:]:
            found = session.call({name: values[f"{key}_in{at}"] for at, name in enumerate(sides["inputs"])}, key)
            for position, name in enumerate(sides["outputs"]):
                np.testing.assert_allclose(found[name], values[f"{key}_out{position}"], atol=1e-4)
        pinned, body = graph.with_shapes({name: value.shape for name, value in feeds.items()}), model_of(graph).body
        names = [body.tensor_name(tensor) for tensor, place in model_of(graph).tflite.places.items() if not place[0]]
        for name, value in zip(names, session.run(names, feeds), strict=True):
            shape = pinned.tensor(name).shape
            assert shape is None or all(a in (None, b) for a, b in zip(shape, value.shape, strict=True)), name
