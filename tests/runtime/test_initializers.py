"""Initializers run when first needed, but act as if all had run together at the start."""

import random
import sys

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.runtime.engines import load, v1, variable

pytestmark = pytest.mark.filterwarnings("ignore::graphwidget.UninitializedWarning")


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_use_gives_what_initializing_first_does(graph, seed):
    rng, variables = random.Random(seed), []
    for number in range(7):
        sources = rng.sample(variables, min(number, 2))
        variables.append(variable(sum(map(tf.identity, sources), number + 1.0), resource=bool(seed % 2)))
    steps = [*(v1.assign_add(each, 100.0).op for each in variables), *(v1.assign(each, -1.0).op for each in variables)]
    steps = rng.sample([*steps, *map(tf.identity, variables)], 14) + list(map(tf.identity, variables))
    ours = load(graph).session()
    with v1.Session() as theirs:
        for each in variables:
            theirs.run(each.initializer)
        assert [ours.run(step) for step in steps] == [theirs.run(step) for step in steps]


@pytest.mark.parametrize("engine", ["numpy", "tensorflow"])
def test_a_moving_average_starts_from_the_first_random_value(graph, engine):
    noise = tf.random.normal([3])
    weights, twin = variable(noise, "weights"), variable(noise, "twin")
    average = v1.train.ExponentialMovingAverage(0.9)
    average.apply([weights])
    train = v1.assign_add(weights, [1.0] * 3).op
    with load(graph).session(engine=engine) as session:
        first = session.run(weights)
        session.run(train)
        assert np.array_equal(session.run([average.average(weights), twin]), [first, first])
        assert np.array_equal(session.run(weights), first + 1)


def test_a_variable_that_the_checkpoint_lacks_starts_from_the_stored_values(graph, tmp_path):
    online = variable(1.0, "online")
    with v1.Session() as session:
        session.run(v1.assign(online, 5.0))
        v1.train.Saver().save(session, str(tmp_path / "m"))
    target, train = variable(tf.identity(online), "target"), v1.assign_add(online, 10.0)
    session = gw.load(graph, checkpoint=tmp_path / "m").session()
    assert [session.run(train), session.run(target), session.run(online)] == [15, 5, 15]


def chain(sources):
    text = 'node { name: "one" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1 } } }'
    text += " DTYPE }"
    for number, source in enumerate(sources):
        text += f"""
        node {{ name: "v{number}" op: "VariableV2" DTYPE attr {{ key: "shape" value {{ shape {{}} }} }} }}
        node {{ name: "v{number}/Assign" op: "Assign" input: ["v{number}", "{source}"] }}"""
    return gw.load(text.replace("DTYPE", 'attr { key: "dtype" value { type: DT_FLOAT } }').encode())


def test_a_long_chain_of_initializers_needs_no_recursion():
    length = sys.getrecursionlimit() // 2
    assert chain(["one", *(f"v{number}" for number in range(length))]).run(f"v{length}:0") == 1


def test_initializers_that_wait_for_each_other_are_an_error():
    with pytest.raises(gw.GraphError, match="has no value"):
        chain(["v1", "v0"]).run("v0:0")
