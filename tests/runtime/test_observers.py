import pytest
import tensorflow as tf

from graphwidget.runtime.observer import Cancelled
from tests.runtime.engines import load, v1, variable


def trace(graph, fetches, feeds=None):
    steps = []
    load(graph).session()._runner.run([fetch.name for fetch in fetches], feeds or {}, [steps.append], warn=False)
    return steps


def named(steps, ending):
    return [step for step in steps if step.instance.path(step.node).endswith(ending)]


def test_each_iteration_is_reported(either_graph):
    def body(i):
        return [tf.function(lambda value: tf.add(value, 1, name="next"))(i)]

    steps = trace(either_graph, tf.while_loop(lambda i: i < 3, body, [0], name="loop"))
    seen = [(step.frame[:4], step.iteration, *map(int, step.inputs), *step.outputs) for step in named(steps, ":f/next")]
    assert seen == [("loop", 0, 0, 1, 1), ("loop", 1, 1, 1, 2), ("loop", 2, 2, 1, 3)]


def test_untaken_branches_are_reported_as_dead(graph):
    x = v1.placeholder(tf.float32, [], name="x")
    y = tf.cond(x > 0, lambda: tf.square(x, name="taken"), lambda: tf.negative(x, name="other"))
    steps = trace(graph, [y], {"x": 3})
    assert [(step.dead, step.outputs) for step in named(steps, "/taken") + named(steps, "/other")] == [
        (False, [9]),
        (True, [None]),
    ]


@pytest.mark.parametrize("resource", [False, True])
def test_assignments_are_reported_with_both_values(graph, resource):
    steps = trace(graph, [v1.assign_add(variable(1, "counter", resource), 2)])
    assert [each for step in steps for each in step.assignments] == [("counter", 1, 3)]
    assert resource or named(steps, "counter")[0].outputs == [1]


@pytest.mark.parametrize("stop", [Cancelled("Cancelled."), KeyboardInterrupt(), ZeroDivisionError()], ids=repr)
def test_an_observer_stops_an_endless_loop_and_the_session_goes_on(either_graph, stop):
    stride = v1.placeholder(tf.int32, [], name="stride")
    result = tf.while_loop(lambda i: i < 5, lambda i: [i + stride], [0])[0]
    runner = load(either_graph).session()._runner

    def cancel(step):
        if step.iteration == 50:
            raise stop

    with pytest.raises(type(stop)) as caught:
        runner.run([result.name], {"stride": 0}, [cancel])
    assert caught.value is stop
    assert runner.run([result.name], {"stride": 2}) == [6]
