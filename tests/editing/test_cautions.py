"""Cutting, freezing and saving do what was meant, or warn."""

import warnings

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.editing.oracle import assert_close, imported, run_file
from tests.runtime.engines import new_graph, v1, variable

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X = np.float32([[1, 2, 3]])


def opened(compute):
    with new_graph(), v1.Session() as session:
        tf.identity(compute(v1.placeholder(tf.float32, (None, 3), "x")), "y")
        session.run(v1.global_variables_initializer())
        return gw.load(session)


def under_flag(flag):
    return lambda x: tf.cond(flag(), lambda: tf.nn.dropout(x, 0.5), lambda: x)


DROPOUTS = {
    "a constant rate": (True, lambda x: tf.nn.dropout(x, 0.5)),
    "the older mask": (True, lambda x: x * tf.floor(0.8 + tf.random.uniform([3]))),
    "in a function": (True, tf.function(lambda x: tf.nn.dropout(x, 0.5))),
    "on by default": (True, lambda x: tf.nn.dropout(x, 1 - v1.placeholder_with_default(0.5, ()))),
    "a flag that is on": (True, under_flag(lambda: v1.placeholder_with_default(True, ()))),
    "a flag in a variable": (True, under_flag(lambda: tf.identity(variable(True)))),
    "off by default": (False, lambda x: tf.nn.dropout(x, 1 - v1.placeholder_with_default(1.0, ()))),
    "a rate that must be fed": (False, lambda x: tf.nn.dropout(x, v1.placeholder(tf.float32, ()))),
    "a flag that is off": (False, under_flag(lambda: v1.placeholder_with_default(False, ()))),
    "plain noise": (False, lambda x: x + tf.random.uniform([3], 1, 2)),
}


@pytest.mark.parametrize("case", DROPOUTS)
def test_freezing_warns_of_a_dropout_that_is_on(case):
    is_on, compute = DROPOUTS[case]
    graph = opened(compute)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        frozen = graph.subgraph("y", freeze=True)
    assert [str(each.message) for each in caught] == frozen.warnings
    assert ["Dropout is still on" in each for each in frozen.warnings] == [True] * is_on
    assert all(each.filename == __file__ for each in caught)


@pytest.mark.parametrize("in_function", [False, True])
def test_freezing_warns_that_state_no_longer_carries(in_function):
    def compute(x):
        state = variable(np.zeros((1, 3), np.float32), "state", resource=True)

        def step(x):
            total = state + x
            with tf.control_dependencies([state.assign(total, read_value=False)]):
                return tf.identity(total)

        return (tf.function(step) if in_function else step)(x)

    graph = opened(compute)
    assert [graph.run("y:0", {"x": X})[0, 0] for _ in range(3)] == [1, 2, 3]
    with pytest.warns(UserWarning, match='"state", which no longer carries from run to run'):
        graph.subgraph("y", freeze=True)


@pytest.mark.parametrize("switch", ["RefSwitch", "Switch"])
def test_a_careless_freeze_is_a_problem_that_freezing_mends(tmp_path, switch):
    with new_graph() as graph, v1.Session() as session:
        x, training = v1.placeholder(tf.float32, (1, 3), "x"), v1.placeholder(tf.bool, (), "training")
        mean = variable([1.0, 1.0, 2.0], "mean")

        def update():
            with tf.control_dependencies([v1.assign_sub(mean, x[0])]):
                return x * 2

        y = tf.identity(tf.cond(training, update, lambda: x - mean), "y")
        session.run(mean.initializer)
        expected = [session.run(y, {x: X, training: flag}) for flag in (False, True)]
        session.run(mean.initializer)
        careless = v1.graph_util.extract_sub_graph(graph.as_graph_def(), ["y"])
    nodes = {node.name: node for node in careless.node}
    with tf.Graph().as_default():
        nodes["mean"].CopyFrom(tf.constant([1.0, 1.0, 2.0], name="mean").op.node_def)
    for node in careless.node:
        node.op = switch if node.op == "RefSwitch" else node.op
    broken = gw.load(careless)
    with pytest.raises(ValueError, match="float_ref"):
        imported(broken.save(tmp_path / "broken.pb"))
    (problem,) = broken.problems()
    assert problem.kind == "not a variable" and 'the constant "mean"' in problem.message
    mended = broken.subgraph("y", freeze=True)
    assert not mended.problems()
    path = mended.save(tmp_path / "mended.pb")
    assert_close([run_file(path, "y:0", {"x:0": X, "training:0": flag}) for flag in (False, True)], expected)


def test_the_values_in_a_dict_of_inputs_are_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="values in the dict are ignored"):
        assert list(opened(tf.negative).subgraph("y", {"Neg": False}).nodes) == ["Neg", "y"]


@pytest.mark.parametrize("ending", [".pb", ".pbtxt", ".meta"])
def test_a_pin_is_saved_or_gives_a_warning(tmp_path, ending):
    graph = opened(tf.negative)
    pinned = graph.with_shapes({"x": (4, None), "Neg": (4, 3)})
    for number, each in enumerate((pinned, pinned.subgraph("y", freeze=True), pinned.subgraph("y", "Neg"))):
        path = each.save(tmp_path / f"{number}{ending}")
        assert imported(path).get_tensor_by_name("y:0").shape == gw.load(path).tensor("y:0").shape == (4, 3)
    assert graph.nodes["x"].attrs["shape"] == pinned.nodes["x"].attrs["shape"] == (None, 3)
    with pytest.warns(UserWarning, match='pin on "Neg:0" is not saved'):
        graph.with_shapes({"Neg": (4, 3)}).save(tmp_path / f"inner{ending}")


def test_a_graph_saved_under_a_saved_models_name_gives_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="plain GraphDef"):
        opened(tf.negative).save(tmp_path / "saved_model.pb")
