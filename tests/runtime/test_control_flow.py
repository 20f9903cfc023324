import random

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import function

import graphwidget as gw
from tests.runtime.engines import Fails, assert_graph_has, assert_runs_agree, floats, load, new_graph, raw, v1, variable


def test_nested_branches_and_their_gradients(either_graph):
    x = v1.placeholder(tf.float32, [])
    y = tf.cond(x > 0, lambda: tf.cond(x > 2, lambda: x * x, lambda: tf.constant(7.0)), lambda: tf.sin(x))
    assert_runs_agree(*[([y, *tf.gradients(y, x)], {x: value}) for value in (-1, 1, 3)])


def test_nested_loops_with_branches_and_their_gradients(either_graph):
    x, count = v1.placeholder(tf.float32, [3]), v1.placeholder(tf.int32, [])

    def outer(i, total):
        def inner(j, value):
            return j + 1, tf.cond(j % 2 > 0, lambda: tf.tanh(value * x), lambda: value + x)

        return i + 1, tf.while_loop(lambda j, _: j < i, inner, [0, total])[1] * 0.9

    y = tf.while_loop(lambda i, _: i < count, outer, [0, x])[1]
    fetches = [y, *tf.gradients(y, x)]
    assert_runs_agree(*[(fetches, {x: floats(3), count: turns}) for turns in (0, 1, 4)])


def test_a_loop_on_an_untaken_branch_does_not_run(either_graph):
    x, taken = v1.placeholder(tf.float32, []), v1.placeholder(tf.bool, [])
    y = tf.cond(taken, lambda: tf.while_loop(lambda v: v < 100, lambda v: [v * 3], [x])[0], lambda: -x)
    assert_runs_agree(*[([y, *tf.gradients(y, x)], {x: 2, taken: flag}) for flag in (True, False)])


def test_loop_variables_change_places_all_at_once(either_graph):
    swapped = tf.while_loop(lambda i, a, b: i < 3, lambda i, a, b: (i + 1, b, a), [0, 1.0, 2.0])
    assert_runs_agree(list(swapped))
    assert_graph_has("StatelessWhile" if v1.control_flow_v2_enabled() else "NextIteration")


def _random_program(generator, x, depth):
    def part(value):
        return _random_program(generator, value, depth - 1) if depth else tf.sin(value) + generator.random()

    kind = generator.choice(["branch", "loop", "product"])
    if kind == "branch":
        return tf.cond(tf.reduce_sum(x) > generator.random(), lambda: part(x), lambda: part(-x))
    if kind == "loop":
        turns = generator.randrange(3)
        return tf.while_loop(lambda i, _: i < turns, lambda i, value: (i + 1, part(value) * x), [0, x])[1]
    return part(x) * part(x + 1)


@pytest.mark.parametrize("seed", range(8))
def test_random_nests_of_control_flow(seed):
    with new_graph(functional=seed == 0):
        x = v1.placeholder(tf.float32, [2])
        y = _random_program(random.Random(seed), x, depth=2)
        fetches = [y, *tf.gradients(y, x)]
        assert_runs_agree(*[(fetches, {x: floats(2, seed=each)}) for each in range(3)])


def test_merge_tells_which_input_was_alive_and_dead_tensors_cannot_be_fetched(graph):
    taken = v1.placeholder(tf.bool)
    no, yes = raw.Switch(data=1.0, pred=taken)
    merged = list(raw.Merge(inputs=[no + 1, yes + 2]))
    assert_runs_agree(
        (merged, {taken: True}),
        (merged, {taken: False}),
        Fails([yes], {taken: False}, match="branch that this run did not take"),
        Fails(merged, {taken: [True, False]}, match="must be a scalar"),
    )


def test_deadness_follows_control_edges_up_to_a_control_trigger(graph):
    taken, counter = v1.placeholder(tf.bool), variable(0)
    with tf.control_dependencies([tf.identity(raw.Switch(data=1.0, pred=taken)[1])]):
        guarded, trigger = tf.no_op(), raw.ControlTrigger()
    with tf.control_dependencies([guarded]):
        small = v1.assign_add(counter, 1)
    with tf.control_dependencies([trigger]):
        large = v1.assign_add(counter, 10)
    step = [small.op, large.op]
    assert_runs_agree((step, {taken: False}), [counter], (step, {taken: True}), [counter])


def test_references_pass_through_branches_and_loops(graph):
    first, second, taken = variable(1.0), variable(2.0), v1.placeholder(tf.bool, [])
    no, yes = raw.RefSwitch(data=first, pred=taken)
    merged = raw.RefMerge(inputs=[raw.RefIdentity(input=no), yes])[0]
    chosen = raw.RefSelect(index=tf.cast(taken, tf.int32), inputs=[first, second])
    entered = raw.RefEnter(data=second, frame_name="loop")
    current = raw.RefMerge(inputs=[entered, entered])[0]
    limit = raw.Enter(data=9.0, frame_name="loop", is_constant=True)
    done, going = raw.RefSwitch(data=current, pred=raw.LoopCond(input=current < limit))
    current.op._update_input(1, raw.RefNextIteration(data=v1.assign_add(going, limit)))
    assert_runs_agree(
        ([v1.assign_add(merged, 5.0)], {taken: True}),
        ([v1.assign_add(chosen, 5.0)], {taken: True}),
        [raw.RefExit(data=done)],
        [first, second],
    )


def test_a_tensor_inside_a_turning_loop_is_neither_fetched_nor_fed(graph):
    result = tf.while_loop(lambda i: i < 3, lambda i: [tf.add(i, 1, name="next")], [0], name="loop")[0]
    ours = load(graph)
    with pytest.raises(gw.GraphError, match=r"inside the loop .* Exit"):
        ours.run("loop/next:0")
    with pytest.raises(gw.GraphError, match="border of a loop"):
        ours.run(result, {"loop/next:0": 1})
    assert ours.run("loop/next:0", {"loop/Identity:0": 5, "loop/next/y:0": 2}) == 7


def test_a_loop_body_runs_once_when_the_loop_variables_are_fed(graph):
    step = v1.placeholder(tf.int32, [], name="step")
    tf.while_loop(lambda i: i < 3, lambda i: [tf.add(i, step, name="next")], [0], name="loop")
    assert load(graph).run("loop/next:0", {"loop/Identity": 5, "step": 3}) == 8


def test_calls_cases_and_counted_loops(functional_graph):
    x, index = v1.placeholder(tf.float32, [2]), v1.placeholder(tf.int32, [])
    total = variable([0.0, 0.0], resource=True)

    @tf.function
    def accumulate(value):
        total.assign_add(value)  # no result depends on this
        return tf.function(tf.square)(value)

    named = function.Defun(tf.float32, func_name="Triple")(lambda value: value * 3)
    step = function.Defun(tf.int32, tf.float32)(lambda i, value: value * 2 + tf.cast(i, tf.float32))
    step.add_to_graph(functional_graph)
    pure = tf.switch_case(index, [lambda: x + 1, lambda: x * 2, lambda: -x])
    stateful = tf.switch_case(index, [lambda: x + total, lambda: x])
    counted = raw.For(start=index, limit=-2, delta=-2, input=[x], body=step)[0]
    fetches = [pure, stateful, named(x), counted, *tf.gradients(pure, x)]
    runs = [(fetches, {x: [1, 2], index: each}) for each in (-2, -1, 0, 1, 5)]
    assert_runs_agree(
        ([accumulate(x)], {x: [3, 4]}), [total], *runs, Fails([counted], {x: [1, 2], index: -5}, match="never")
    )
    assert_graph_has("Case StatelessCase StatefulPartitionedCall")


@pytest.mark.parametrize("value", [0, 2, 0.0, b"", b"a", [0], np.zeros((2, 0))], ids=repr)
def test_any_tensor_can_be_a_condition(functional_graph, value):
    yes, no = (tf.function(lambda n=n: tf.constant(n)).get_concrete_function() for n in (1, 0))
    chosen = raw.If(cond=value, input=[], Tout=[tf.int32], then_branch=yes, else_branch=no)
    for each in (yes, no):
        each.add_to_graph()
    assert_runs_agree([*chosen, raw.ToBool(input=value)])


def test_assert_shows_its_data(graph):
    x = v1.placeholder(tf.int32, [None])
    check = raw.Assert(condition=tf.reduce_all(x > 0), data=["x is", x], summarize=2)
    assert_runs_agree(([check], {x: [1]}), Fails([check], {x: [4, 0, 6]}, match=r"x is \[4 0 \.\.\.\]"))


def test_device_index_and_fake_param(graph):
    names = [["GPU", "CPU"], ["GPU", "TPU"]]
    assert_runs_agree([raw.DeviceIndex(device_names=each) for each in names])
    assert_runs_agree([tf.shape(raw.FakeParam(dtype=tf.float32, shape=[2, 3]))])


def test_endless_recursion_is_an_error(functional_graph):
    tf.identity(function.Defun(tf.float32, func_name="Again")(lambda x: -x)(1.0), name="y")
    graph_def = functional_graph.as_graph_def()
    again = graph_def.library.function[0]
    again.node_def[0].op = "Again"
    again.node_def[0].ClearField("attr")
    output = again.signature.output_arg[0].name
    again.ret[output] = f"{again.node_def[0].name}:{output}:0"
    with pytest.raises(gw.GraphError, match="nested too deeply"):
        gw.load(graph_def).run("y:0")
