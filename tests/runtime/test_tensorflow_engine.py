"""Each session costs an import of TensorFlow, so each test here checks a lot with one."""

import os
import re
import threading

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.errors import RunError
from graphwidget.model import kinds
from graphwidget.runtime.allowlist import tensorflow_ops
from graphwidget.runtime.observer import Cancelled
from graphwidget.schema.catalogue import catalogue
from tests.runtime.engines import floats, load, new_graph, raw, v1, variable
from tests.runtime.test_setup import export_with_vocabulary, vocabulary


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "private.txt").write_text("cat\n")
    with new_graph():
        x, stride = v1.placeholder(tf.float32, [None, 2], "x"), v1.placeholder(tf.int32, [], "stride")
        with tf.device("/gpu:3"):
            weights, bias = variable(floats(2, 2), "weights"), variable([0.0, 1.0], "bias", resource=True)
        y = tf.function(lambda value: tf.add(value, bias, name="inner") + 1)(x @ weights)
        v1.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(y * y, name="loss"), name="train")
        tf.identity(tf.while_loop(lambda i: i < 5, lambda i: [i + stride], [0])[0], name="count")
        tf.reshape(x, [3, 2], name="triple")
        tf.strings.length(tf.io.read_file("private.txt", name="read"), name="length")
        raw.UnicodeScript(input=[65], name="script")
        raw.RandomUniform(shape=[2], dtype=tf.float32, name="noise")
        tf.identity(vocabulary(folder / "private.txt").lookup(tf.constant(["cat"])), name="word")
        weights_file = str(folder / "private.txt")
        tf.random.fixed_unigram_candidate_sampler([[0]], 1, 1, False, 2, vocab_file=weights_file, name="sampled")
        with v1.Session(config=v1.ConfigProto(allow_soft_placement=True)) as session:
            session.run(v1.global_variables_initializer())
            v1.train.Saver().save(session, str(folder / "model"), write_meta_graph=False)
        variable(4, "late")
        v1.train.export_meta_graph(str(folder / "model.meta"))
    return gw.load(folder / "model.meta")


@pytest.fixture(scope="module")
def session(model, tmp_path_factory):
    with model.session(engine="tensorflow", seed=1, save_dir=tmp_path_factory.mktemp("saves")) as opened:
        yield opened


def test_training_saving_and_restoring_match_the_built_in_engine(model, session):
    built_in, feeds = model.session(), {"x": floats(3, 2)}
    fetches = ["loss:0", "StatefulPartitionedCall:f/inner_0:0", "bias:0"]
    for run in (["train"], ["train"], fetches, ["save/restore_all"], fetches, ["train"], fetches):
        for ours, theirs in zip(built_in.run(run, feeds), session.run(run, feeds), strict=True):
            assert ours is theirs is None or np.allclose(ours, theirs, atol=1e-5)
    session.run("save/control_dependency")
    saved = tf.train.load_variable(str(session._runner._save_dir / "model"), "weights")
    np.testing.assert_allclose(saved, built_in.variables["weights"], atol=1e-5)
    feeds["bias"] = [5, 5]
    assert np.allclose(session.run("loss:0", feeds), built_in.run("loss:0", feeds))
    with pytest.warns(gw.UninitializedWarning, match="late"):
        assert session.run("late/read:0") == 4


def test_it_runs_harmless_ops_that_the_built_in_engine_lacks(model, session):
    with pytest.raises(gw.GraphError, match='engine="tensorflow"\\), runs UnicodeScript'):
        model.run("script:0")
    assert session.run("script:0").tolist() == [25]
    draws = [session.run("noise:0"), session.run("noise:0"), session.run(["noise:0", "script"])[0]]
    assert len(set(np.ravel(draws))) == 6


def test_it_opens_no_files(session):
    with pytest.raises(gw.GraphError, match="unsupported op: ReadFile"):
        session.run("length:0")
    assert session.run("length:0", {"read": b"ab\0"}) == 3
    with pytest.raises(gw.GraphError, match="assets"):
        session.run("word:0")
    with pytest.raises(gw.GraphError, match="not in the assets folder"):
        session.run("sampled:1")


def test_every_allowed_attr_or_input_that_may_name_a_file_is_guarded():
    suspect = re.compile("file|path|dir(?!ection)|prefix|stream|url|uri|target|address|source|config|device|library")
    named = {
        part.name
        for op in (catalogue()[op] for op in tensorflow_ops() & set(catalogue()) - kinds.SAVE - kinds.RESTORE)
        for part in (*op.attr, *op.input_arg)
        if part.type in ("string", "list(string)", tf.string.as_datatype_enum) and suspect.search(part.name)
    }
    led_to_assets, cleared = {"filename", "vocab_file"}, {"config", "config_proto", "output_stream", "allowed_devices"}
    only_labels = {"source", "device_names"}  # of TensorArrayGrad and DeviceIndex
    assert named == led_to_assets | cleared | only_labels


def test_the_allowlist_has_real_ops_and_none_that_reach_outside():
    outside = {"ReadFile", "WriteFile", "ImmutableConst", "PyFunc", "PyFuncStateless", "EagerPyFunc", "Abort"}
    outside |= {
        "MatchingFiles",
        "RemoteCall",
        "Send",
        "Recv",
        "CreateSummaryFileWriter",
        "DecodeProtoV2",
        "DebugIdentity",
    }
    assert not outside & tensorflow_ops()
    assert not [op for op in tensorflow_ops() if op.endswith("Dataset")]
    assert len(tensorflow_ops() - set(catalogue())) < 10  # a few that TensorFlow has since dropped


def test_a_failure_names_its_node(session):
    with pytest.raises(RunError, match='"triple" \\(Reshape\\) failed in TensorFlow: Input to reshape') as caught:
        session.run("triple:0", {"x": [[1, 2]]})
    assert caught.value.node == "triple"


def test_a_cancel_ends_an_endless_loop_and_keeps_the_variables(session):
    def cancel(step):
        raise Cancelled("Cancelled.")

    session.run("train", {"x": floats(3, 2)})
    trained = session.run("weights/read:0")
    assert session.run("count:0", {"stride": 2}) == 6
    with pytest.raises(Cancelled):
        session._runner.run(["count:0"], {"stride": 0}, [cancel])
    assert np.array_equal(session.run("weights/read:0"), trained)


def test_waiting_for_the_child_needs_no_thread_and_ctrl_c_does_not_reach_it(session, monkeypatch):
    monkeypatch.delattr(threading.Thread, "start")
    assert session.run("count:0", {"stride": 2}) == 6
    assert os.getpgid(session._runner._engine._link.child._process.pid) != os.getpgid(0)


def test_each_engine_does_what_it_says_it_can(model, session):
    for runner in (model.session()._runner, session._runner):
        steps = []
        runner.run(["count:0"], {"stride": 2}, [steps.append])
        assert any(not step.waiting for step in steps) == runner.abilities.steps
    with pytest.raises(gw.GraphError, match=r'Only the built-in engine runs Python functions.*engine="numpy"'):
        model.session(engine="tensorflow", ops={"Neg": abs})
    with pytest.raises(gw.GraphError, match="Only the TensorFlow engine can run on a target"):
        model.session(target="local")


def test_a_crash_is_an_error(session):
    session.run("count:0", {"stride": 2})
    child = session._runner._engine._link.child._process
    with pytest.raises(RunError, match="process ended"):
        session._runner.run(["count:0"], {"stride": 0}, [lambda step: child.kill()])


def test_tables_are_filled_from_the_models_assets(tmp_path):
    graph = export_with_vocabulary(tmp_path)
    with graph.session(engine="tensorflow") as session:
        assert session.run(graph.outputs()[0], {"serving_default_word": ["dog", "cat"]}).tolist() == [511, 10]


def test_a_cluster_keeps_its_own_variables_and_our_placement(graph):
    server = tf.distribute.Server({"worker": ["localhost:0"]})
    with tf.device("/job:worker/task:0"):
        counters = [variable(1, "plain"), variable(1, "resource", resource=True)]
        steps = [v1.assign_add(counter, 1).op for counter in counters]
    with v1.Session(server.target) as theirs:
        theirs.run([v1.assign(counter, 100) for counter in counters])
        with tf.device("/job:worker/task:0/gpu:7"):
            misplaced = tf.negative(counters[0])
        with load(graph).session(engine="tensorflow", target=server.target) as session:
            session.run([counter.initializer for counter in counters])
            session.run(steps)
            assert session.run(counters) == [2, 2]
            with pytest.raises(RunError, match="GPU:7"):
                session.run(misplaced)
    with new_graph(), v1.Session(server.target) as later:
        assert later.run([variable(1, "plain"), variable(1, "resource", resource=True)]) == [100, 100]
