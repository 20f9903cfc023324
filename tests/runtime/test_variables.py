import warnings

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.runtime.engines import Fails, assert_graph_has, assert_runs_agree, floats, load, raw, v1, variable

both_kinds = pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])


def change(name, target, **arguments):
    """The reference op or its resource form."""
    if not hasattr(target, "handle"):
        return getattr(raw, name)(ref=target, **arguments)
    handle = "resource" if "Nd" not in name and "Slice" not in name else "ref"
    return getattr(raw, f"Resource{name}")(**{handle: target.handle}, **arguments)


@both_kinds
def test_assign_ops(graph, resource):
    value, x = variable([1.0, 2.0], resource=resource), v1.placeholder(tf.float32)
    steps = [v1.assign(value, x), v1.assign_add(value, x), v1.assign_sub(value, x * 3)]
    assert_runs_agree(
        *[([step], {x: [3, 5]}) for step in steps],
        Fails([steps[1]], {x: [1]}, match="shape"),
        [value, v1.is_variable_initialized(value)],
    )
    assert_graph_has(
        "VarHandleOp ReadVariableOp AssignVariableOp AssignAddVariableOp AssignSubVariableOp"
        if resource
        else "VariableV2 Assign AssignAdd AssignSub NoOp"
    )


def test_assign_changes_a_shape_only_without_validation(graph):
    value, x = variable([1.0, 2.0]), v1.placeholder(tf.float32)
    checked, unchecked = (v1.assign(value, x, validate_shape=flag) for flag in (True, False))
    assert_runs_agree(Fails([checked], {x: [1]}, match=r"\[2\]"), ([unchecked], {x: [1]}), ([checked], {x: [4]}))


@both_kinds
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_scatter_ops(graph, resource, dtype):
    table = variable(np.arange(-40, 40, 10, dtype).reshape(4, 2), resource=resource)
    updates, runs = np.array([[3, -7], [2, 9], [-4, 1]], dtype), []
    for name in ("ScatterAdd", "ScatterSub", "ScatterMul", "ScatterDiv", "ScatterMin", "ScatterMax", "ScatterUpdate"):
        for indices, values in [([1, 3, 1], updates), ([[0], [2]], dtype(3)), (2, updates[0]), ([], updates[:0])]:
            indices = np.array(indices, np.int32)
            runs += [[change(name, table, indices=indices, updates=values)], [table], [table.initializer]]
    for name in ("ScatterNdAdd", "ScatterNdSub", "ScatterNdMin", "ScatterNdMax", "ScatterNdUpdate"):
        for indices, values in [([[1], [3], [1]], updates), ([[0, 1], [2, 0]], updates[0])]:
            runs += [[change(name, table, indices=indices, updates=values)], [table]]
    skipping = change("ScatterNdAdd", table, indices=[[9], [0]], updates=updates[:2], bad_indices_policy="IGNORE")
    outside = [change("ScatterAdd", table, indices=[row], updates=updates[:1]) for row in (4, -1)]
    assert_runs_agree(*runs, [skipping], [table], *[Fails([each], match="ind") for each in outside])
    if not resource:  # the two forms share their kernels
        assert_graph_has("ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMin ScatterMax ScatterUpdate")
        assert_graph_has("ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax ScatterNdUpdate")


@both_kinds
def test_slices_and_counters(graph, resource):
    table, counter = variable(floats(3, 4), resource=resource), variable(0, resource=resource)
    count = counter.count_up_to(2)
    assert_runs_agree(
        [table[1:, ::-2].assign(floats(2, 2))],
        [table[..., None, 0].assign(floats(3, 1))],
        [count],
        [count],
        Fails([count], match="limit of 2"),
    )
    assert_graph_has("ResourceCountUpTo ResourceStridedSliceAssign" if resource else "CountUpTo StridedSliceAssign")


def test_reads_of_a_resource_variable(graph):
    table = variable(floats(2, 3, 2), resource=True)
    handle, typed = {"resource": table.handle}, {"dtype": tf.float32}
    assert_runs_agree(
        [raw.ResourceGather(**handle, indices=indices, **typed) for indices in (1, [[1, 0]], np.zeros(0, int))],
        [raw.ResourceGather(**handle, indices=[[2, 0], [1, 1]], batch_dims=1, **typed)],
        [raw.ResourceGatherNd(**handle, indices=[[1, 2]], **typed), raw.VariableShape(input=table.handle)],
        graph.create_op("_ReadVariablesOp", [table.handle], name="reads", attrs=_read_attrs()).outputs,
        Fails([raw.ResourceGather(**handle, indices=[2], **typed)], match="ind"),
        [raw.DisableCopyOnRead(**handle)],
        [raw.DestroyResourceOp(**handle)],
        [table.is_initialized()],
        Fails([table], match="has no value"),
    )


def _read_attrs():
    return {"N": v1.AttrValue(i=1), "dtypes": v1.AttrValue(list={"type": [tf.float32.as_datatype_enum]})}


def test_temporary_legacy_and_shared_variables(graph):
    temporary = raw.TemporaryVariable(shape=[2], dtype=tf.float32, var_name="sum")
    total = raw.DestroyTemporaryVariable(ref=v1.assign_add(v1.assign(temporary, [1, 2]), [3, 4]), var_name="sum")
    first, second = (raw.Variable(shape=[2], dtype=tf.int32, shared_name="both") for _ in range(2))
    unset = raw.IsVariableInitialized(ref=raw.VariableV2(shape=[], dtype=tf.int32))
    known = raw.IsVariableInitialized(ref=second)
    assert_runs_agree([total], [total], [unset], [v1.assign(first, [5, 6])], [second, known])


def test_a_reference_is_read_when_it_is_used(graph):
    counter = variable(1.0)
    step = v1.assign_add(counter, 1.0)
    with tf.control_dependencies([step]):
        after = counter * 10  # through the "read" Identity, which does not wait for the step
    assert_runs_agree([after], [after], [counter, step.op], [tf.identity(counter), step.op])


@both_kinds
def test_reads_come_before_unrelated_writes(graph, resource):
    weight = variable(1.0, resource=resource)
    step = v1.assign(weight, 5.0).op
    slow = tf.constant(1.0)
    for _ in range(5):
        slow = tf.identity(slow + 0)
    with tf.control_dependencies([slow]):
        loss = weight * slow
    session = load(graph).session()
    session.run(weight.initializer)
    assert session.run([step, loss])[1] == 1
    assert session.variables[weight.op.name] == 5


@both_kinds
def test_training_a_recurrent_net(either_graph, resource):
    weights, x = variable(floats(3, 3), resource=resource), v1.placeholder(tf.float32, [None, 1, 3])
    loss = tf.reduce_sum(tf.scan(lambda state, row: tf.tanh(state @ weights + row), x) ** 2)
    step = v1.train.AdamOptimizer(0.1).minimize(loss)
    assert_runs_agree(*[([loss, step], {x: floats(4, 1, 3, seed=seed)}) for seed in range(3)], [weights])


@both_kinds
def test_a_loop_sees_its_own_assignments(graph, resource):
    total = variable(1, resource=resource)

    def body(i, seen):
        with tf.control_dependencies([v1.assign_add(total, i)]):
            seen = seen * 10 + total
        with tf.control_dependencies([seen]):
            return i + 1, seen

    assert_runs_agree([tf.while_loop(lambda i, _: i < 4, body, [0, 0], parallel_iterations=1)[1]], [total])


@pytest.fixture
def saved(graph, tmp_path):
    """A checkpoint that holds "stored" but not "fresh" or "copy"."""
    stored = variable([1.0, 2.0], "stored")
    with v1.Session() as session:
        session.run(v1.assign(stored, [3.0, 4.0], name="other"))
        v1.train.Saver().save(session, str(tmp_path / "model"), write_meta_graph=False)
    fresh = variable(tf.random.uniform([2]), "fresh")
    variable(fresh.initialized_value(), "copy")
    v1.assign_add(stored, [1.0, 1.0], name="step")
    v1.global_variables_initializer()
    v1.train.export_meta_graph(str(tmp_path / "model.meta"))
    return gw.load(tmp_path / "model.meta")


def test_variables_outside_the_checkpoint_are_initialized_with_one_warning(saved):
    with pytest.warns(gw.UninitializedWarning, match="fresh, copy") as caught:
        stored, copy, fresh = saved.run(["stored:0", "copy:0", "fresh:0"])
    assert [warning.filename for warning in caught] == [__file__]
    assert stored.tolist() == [3, 4]
    assert copy.tolist() == fresh.tolist()
    assert saved._default_session._runner.uninitialized == ["fresh", "copy"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert saved.run("fresh:0").tolist() == fresh.tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observers", [[], [lambda step: None]], ids=["quick", "observed"])
def test_running_the_initializers_yourself_gives_no_warning(saved, observers):
    session = saved.session()
    session._runner.run(["init"], {}, observers)
    assert session.variables["stored"].tolist() == [1, 2]
    assert session.variables["copy"].tolist() == session.variables["fresh"].tolist()


def test_state_belongs_to_a_session(saved):
    session = saved.session()
    session.run("step")
    assert session.variables["stored"].tolist() == [4, 5]
    assert saved.run("stored:0").tolist() == saved.variables["stored"].value.tolist() == [3, 4]
    session.reset()
    assert session.run("stored:0").tolist() == [3, 4]


def test_corrupt_weights_are_an_error_and_never_initialized(saved, tmp_path):
    data = tmp_path / "model.data-00000-of-00001"
    data.write_bytes(bytes(len(data.read_bytes())))
    for _ in range(2):
        with pytest.raises(gw.GraphError, match="stored") as caught:
            saved.run("stored/read:0")
        assert not isinstance(caught.value, KeyError)


def test_saving_needs_a_folder_and_is_refused_before_anything_runs(saved, tmp_path):
    session = saved.session()
    with pytest.raises(gw.GraphError, match="save_dir"):
        session.run(["step", "save/control_dependency"])
    assert session.variables["stored"].tolist() == [3, 4]
    saved.session(save_dir=tmp_path / "out").run("save/control_dependency")
    assert tf.train.load_variable(str(tmp_path / "out/model"), "stored").tolist() == [3, 4]


@both_kinds
def test_a_fed_variable_keeps_its_own_value(graph, resource):
    weight = variable([1.0, 2.0], "weight", resource)
    doubled = weight * 2
    session = load(graph).session()
    session.run(weight.initializer)
    assert session.run(doubled, {weight.name: [5, 6]}).tolist() == [10, 12]
    assert session.run(doubled).tolist() == [2, 4]


def test_no_array_is_shared_with_the_caller(graph):
    x, weight = v1.placeholder(tf.float32), variable([0.0, 0.0], "weight")
    step, constant = v1.assign(weight, x), tf.constant([1.0, 2.0]) + 1
    session, fed = load(graph).session(), np.ones(2, np.float32)
    for array in [fed, *session.run([step, x, constant], {x: fed}), session.variables["weight"]]:
        array += 100
    assert fed.tolist() == [101, 101]
    assert [each.tolist() for each in session.run([weight, constant])] == [[1, 1], [2, 3]]
