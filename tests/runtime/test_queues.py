import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.runtime.engines import Fails, assert_graph_has, assert_runs_agree, load, raw, v1, variable

pytestmark = pytest.mark.usefixtures("graph")


def test_a_fifo_queue_through_its_life():
    queue = tf.queue.FIFOQueue(5, [tf.int32, tf.string], [[2], []])
    many = queue.enqueue_many([[[1, 2], [3, 4], [5, 6]], ["a", "b", "c"]])
    one = queue.enqueue([[7, 8], "d"])
    assert_runs_agree(
        [one, *queue.dequeue()],
        [many],
        [one],
        [queue.size(), queue.is_closed()],
        queue.dequeue_many(0),
        queue.dequeue_many(2),
        [queue.close()],
        Fails([one], match="closed"),
        Fails(queue.dequeue_many(3), match="closed"),
        queue.dequeue_up_to(3),
        Fails(queue.dequeue_up_to(3), match="closed"),
    )


def test_what_would_block_for_ever_is_an_error_that_says_so():
    queue = tf.queue.FIFOQueue(1, tf.int32, [[]])
    put = queue.enqueue(1)
    assert_runs_agree(Fails([queue.dequeue()], match="block for ever"), [put], Fails([put], match="block for ever"))


def test_padding_and_priority_queues():
    padding = tf.queue.PaddingFIFOQueue(5, [tf.float32, tf.string], [[None, 2], [None]])
    ranked = tf.queue.PriorityQueue(5, [tf.string], [[]])
    assert_runs_agree(
        [padding.enqueue([np.ones((1, 2)), ["a", "b"]])],
        [padding.enqueue([np.ones((3, 2)), ["c"]])],
        padding.dequeue_many(2),
        padding.dequeue_many(0),
        [ranked.enqueue_many([np.array([5, -1, 3]), ["a", "b", "c"]])],
        ranked.dequeue(),
        ranked.dequeue_many(2),
    )


def test_a_shuffle_queue_keeps_a_reserve_and_follows_the_seed(graph):
    queue = tf.queue.RandomShuffleQueue(50, 10, tf.int32, [[]])
    fill, everything, close = queue.enqueue_many([np.arange(20)]), queue.dequeue_many(20), queue.close()
    assert_runs_agree([fill], [queue.dequeue_many(10) < 20], Fails([queue.dequeue()], match="must keep 10"))
    assert_graph_has("RandomShuffleQueueV2")
    orders = []
    for seed in (1, 1, 2):
        session = load(graph).session(seed=seed)
        orders.append([session.run(each) for each in (fill, close, everything)][-1].tolist())
    assert orders[0] == orders[1] != orders[2]
    assert sorted(orders[0]) == list(range(20))


@pytest.mark.parametrize("kind", ["FIFOQueue", "PaddingFIFOQueue", "RandomShuffleQueue", "PriorityQueue", "FakeQueue"])
def test_queues_with_reference_handles(kind):
    types, extra = {"component_types": [tf.int64]}, []
    if kind == "PriorityQueue":
        handle = raw.PriorityQueue(**types, shapes=[[]])
        types, extra = {"component_types": [tf.int64] * 2}, [np.int64(1)]
    elif kind == "FakeQueue":
        handle = raw.FakeQueue(resource=raw.FIFOQueueV2(**types, shapes=[[]]))
    else:
        handle = getattr(raw, kind)(**types, shapes=[[]])
    assert_runs_agree(
        [raw.QueueEnqueue(handle=handle, components=[np.int64(4), *extra])],
        [raw.QueueEnqueueMany(handle=handle, components=[np.full(4, each) for each in (4, *extra)])],
        raw.QueueDequeue(handle=handle, **types),
        raw.QueueDequeueMany(handle=handle, n=2, **types),
        [raw.QueueClose(handle=handle)],
        [raw.QueueSize(handle=handle), raw.QueueIsClosed(handle=handle)],
        raw.QueueDequeueUpTo(handle=handle, n=2, **types),
    )


def test_a_queue_that_a_runner_fills_is_fed_unless_you_fill_it(graph):
    queue = tf.queue.FIFOQueue(5, tf.int32, [[]])
    put = queue.enqueue(20)
    v1.train.add_queue_runner(v1.train.QueueRunner(queue, [put]))
    result = queue.dequeue(name="next") + 1
    session = load(graph).session()
    with pytest.raises(gw.GraphError, match=r"needs 1 more feed: next:0 \(int32"):
        session.run(result)
    assert session.run(result, {"next": 1}) == 2
    session.run(put)
    assert session.run(result) == 21


def test_critical_sections_do_not_interleave():
    counter, section = variable(0, resource=True), tf.CriticalSection()
    steps = [section.execute(lambda: counter.assign(counter.read_value() + 1)).op for _ in range(4)]
    assert_runs_agree(steps, [counter])
    assert_graph_has("MutexV2 MutexLock ConsumeMutexLock")
