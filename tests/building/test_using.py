"""What a built graph is good for, with no TensorFlow."""

import cProfile
import inspect
import pstats
import re

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.analysis.roles import has_role
from graphwidget.api.internals import model_of
from graphwidget.magic import run_magic
from graphwidget.schema.catalogue import catalogue
from tests.data import FAMILY, ROOT, needs_data

pytestmark = pytest.mark.filterwarnings("error")
X = np.linspace(-1, 1, 8, dtype="f4").reshape(-1, 1)
FEEDS = {"x:0": X, "target:0": X * 0.5}


def network(optimizer="descent"):
    g = gw.Builder()
    x, target = (g.placeholder("float32", (None, 1), name=name) for name in ("x", "target"))
    with g.scope("hidden"):
        h = g.Tanh(x @ g.variable(np.float32([[1, -2, 3]]), name="w") + g.variable(np.zeros(3, "f4"), name="b"))
    with g.scope("out"):
        y = g.MatMul(h, g.variable(np.ones((3, 1), "f4"), name="w"), name="y")
    with g.scope("loss"):
        loss = g.Mean((y - target) ** 2, [0, 1], name="mean")
    g.minimize(loss, 0.1, optimizer=optimizer, name="train")
    return g


def trained(graph, step="train", feeds=FEEDS):
    session = graph.session()
    for _ in range(5):
        session.run(step, feeds)
    return session


def test_every_op_completes_and_has_a_signature_and_help():
    g = gw.Builder()
    ops = [op for op in catalogue() if not op.startswith("_")]
    assert set(ops) <= set(dir(g))
    assert all("name" in inspect.signature(getattr(g, op)).parameters for op in ops)
    assert str(inspect.signature(g.Mean)) == "(input, reduction_indices, *, keep_dims=False, name=None)"
    assert "Slides filters" in g.Conv2D.__doc__
    assert "padding: string, one of 'SAME', 'VALID', 'EXPLICIT'" in g.Conv2D.__doc__
    assert not hasattr(g, "Conv4D")


def test_results_come_as_the_op_gives_them():
    g = gw.Builder()
    x = g.constant([[1, 5], [4, 2]], name="x")
    (only,), top, (first, second) = g.Split(0, x, num_split=1), g.TopKV2(x, k=1), x
    assert [repr(each) for each in (only, top.indices, g.NoOp(), len(x))] == [
        "<Tensor 'Split:0' int32 [2, 2]>",
        "<Tensor 'TopKV2:1' int32 [2, 1]>",
        "<Operation 'NoOp' NoOp>",
        "2",
    ]
    assert {x: 1}[g["x:0"]] == 1
    assert first != second
    assert g["x"] == x.op
    total = first + second
    assert g.graph().run(total, {x: [[1, 2], [3, 4]]}).tolist() == [4, 6]


def test_assignments_in_order_in_branches_and_in_loops():
    g = gw.Builder()
    count, flag = g.variable(0, name="count"), g.placeholder("bool", (), default=False)
    with g.control_dependencies([count.assign_add(5)]):
        after = count * 2
    chosen = g.cond(flag, lambda: count.assign(100), lambda: count.assign_sub(1))
    reset = count.assign(0)

    def turn(i):
        with g.control_dependencies([count.assign_add(i)]):
            return i + 1

    with g.control_dependencies([reset]):
        turns = g.while_loop(lambda i: count < 10, turn, [1])
    graph = g.graph()
    assert [graph.run(after), graph.run(chosen), graph.run(chosen, {flag: True})] == [10, 4, 100]
    assert [graph.run(turns), graph.run(count), count.trainable] == [5, 10, False]


def test_a_loop_waits_for_an_outer_node_and_can_grow_a_tensor():
    g = gw.Builder()
    count = g.variable(0)
    bump = count.assign_add(1)

    def turn(i, rows):
        with g.control_dependencies([bump]):
            return i + 1, g.ConcatV2([rows, [i]], 0)

    _, rows = g.while_loop(lambda i, _: i < 3, turn, [0, np.int32([9])], shape_invariants=[(), (None,)])
    graph = g.graph()
    assert (graph.run(rows).tolist(), graph.run(count), rows.shape) == ([9, 0, 1, 2], 1, (None,))


@pytest.mark.parametrize("count", [1, 2])
def test_a_training_step_waits_for_the_control_dependencies_around_it(count):
    g = gw.Builder()
    steps, loss = g.variable(0), g.AddN([g.variable(1.0) for _ in range(count)])
    with g.control_dependencies([steps.assign_add(1)]):
        g.minimize(loss, 0.5, name="train")
    assert trained(g.graph(), feeds={}).run([steps, loss]) == [5, -1.5 * count]


def test_a_random_variable_follows_the_sessions_seed_and_is_no_fault():
    g = gw.Builder()
    w = g.variable(g.RandomStandardNormal([2, 3], dtype="float32") * 0.1, name="w")
    g.variable([1.0], name="b")
    graph, values = g.graph(), []
    for seed in (1, 1, 2):
        with graph.session(seed=seed) as session:
            session.run("init")
            values.append(session.run(w).tolist())
    assert values[0] == values[1] != values[2]
    assert not graph.problems()


@pytest.mark.parametrize("optimizer", ["descent", "momentum", "adam"])
def test_each_part_has_its_role_and_the_ends_are_found(optimizer):
    graph = network(optimizer).graph()
    model = model_of(graph)
    roles = {"gradients/": "gradient", "train": "optimizer", "save/": "saver", "loss/": "loss", "out/y": "model"}
    for prefix, role in roles.items():
        mask = has_role(model, model.body, role)
        assert [name for node, name in enumerate(model.body.names) if name.startswith(prefix) and not mask[node]] == []
    assert (graph.outputs()[0].name, graph.warnings) == ("out/y:0", [])
    assert [layer.name for layer in graph.layers()] == ["hidden", "out"]


def test_trained_values_are_kept_and_leave_in_every_format(tmp_path):
    graph = network("adam").graph()
    session = trained(graph)
    expected = session.run("out/y:0", FEEDS)
    assert session.run("loss/mean:0", FEEDS) < graph.run("loss/mean:0", FEEDS)
    kept = graph.with_values(session.variables)
    served = gw.load(kept.save(tmp_path / "served", format="saved_model"))
    np.testing.assert_allclose(*served.call(X).values(), expected, rtol=1e-5)
    np.testing.assert_allclose(graph.for_inference(session=session).run("out/y:0", {"x": X}), expected, rtol=1e-5)
    np.testing.assert_array_equal(gw.Builder(kept).graph().run("out/y:0", FEEDS), expected)
    runtime = pytest.importorskip("onnxruntime").InferenceSession(kept.save(tmp_path / "m.onnx"))
    np.testing.assert_allclose(*runtime.run(None, {"x:0": X}), expected, rtol=1e-5)


def test_an_earlier_graph_and_a_given_array_stay_apart_from_the_builder():
    g, array = gw.Builder(), np.ones(2, "f4")
    w = g.variable(array, name="w")
    end = g.while_loop(lambda y: y[0] < 3, lambda y: y + w, [w])
    earlier = g.graph()
    before = model_of(earlier).meta.SerializeToString(deterministic=True)
    array[:] = 7
    g.minimize(end, 0.1)
    g.add_to_collection("ends", end)
    assert model_of(earlier).meta.SerializeToString(deterministic=True) == before
    assert g.graph().run(w).tolist() == [1, 1]
    assert (g.graph().collections["ends"], g.collection("ends")) == (["while/Exit:0"], [end])
    assert g.collection("trainable_variables") == [w]


def test_the_work_per_node_does_not_grow_with_the_graph():
    def calls(count):
        def build():
            g = gw.Builder()
            x = g.placeholder("float32", (None, 2))
            for _ in range(count):
                with g.scope("layer"):
                    x = g.Relu(g[x.name] @ g.variable(np.eye(2, dtype="f4")) + 1)
            g.minimize(x, 0.1)
            g.graph()

        profile = cProfile.Profile()
        profile.runcall(build)
        return pstats.Stats(profile).total_calls

    calls(1)
    assert calls(60) < 4.1 * calls(15)


def test_a_builder_is_taken_wherever_a_live_graph_is():
    g = network()
    assert "application/vnd.jupyter.widget-view+json" in str(g._repr_mimebundle_())
    for widget in (gw.GraphWidget(g), run_magic("g", {"g": g})):
        assert list(widget.graph.nodes) == list(gw.load(g).nodes) == list(g.graph().nodes)
        assert "gradient" in widget.roles
        widget.close()


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("variables", [None, "head"])
def test_a_new_head_trains_and_the_backbone_only_if_it_may(frozen, variables):
    base = gw.load(ROOT / "examples/models/shapes/model.ckpt.meta")
    features = "classifier/logits/BiasAdd:0"
    feeds = {"images:0": np.random.default_rng(0).random((4, 12, 12, 1)), "keep_prob:0": 1.0}
    g = gw.Builder(base.subgraph(features, freeze=True) if frozen else base)
    with g.scope("head"):
        y = g[features] @ g.variable(np.zeros((g[features].shape[1], 1), "f4"), name="w")
    loss = g.Mean((y - 1) ** 2, [0, 1])
    step = g.minimize(loss, 0.001, optimizer="momentum", variables=variables)
    session = trained(g.graph(), step, feeds)
    assert session.run(loss, feeds) < 1
    stays = np.array_equal(session.run(features, feeds), base.run(features, feeds))
    assert stays == (frozen or variables == "head")


@needs_data
def test_tflite_is_refused():
    with pytest.raises(gw.GraphError, match="cannot be extended"):
        gw.Builder(next(FAMILY.glob("lstm-int8/*.tflite")))


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/building.md").read_text(encoding="utf-8"), re.S)
    for block in blocks:
        exec(block.replace('"examples/', f'"{ROOT.as_posix()}/examples/'), names)
    assert len(blocks) > 3
