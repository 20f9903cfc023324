import random
import re

import pytest

import graphwidget as gw
from graphwidget.analysis.endpoints import find_endpoints
from graphwidget.analysis.roles import ROLES, node_roles
from tests.data import CORPUS, REFERENCE, corpus_models, each_corpus_model, needs_data
from tests.sketches import anonymous, graph_of, sketch


def roles_of(graph, function=None):
    model = graph._model
    body = model.body if function is None else model.functions[function]
    return {name: ROLES[role] for name, role in zip(body.names, node_roles(model, body), strict=True)}


@pytest.fixture(scope="module")
def trained():
    """A GraphDef with every role in it, and the nodes that its predictions need."""
    tf = pytest.importorskip("tensorflow").compat.v1
    with tf.Graph().as_default() as graph:
        data = tf.data.Dataset.from_tensor_slices(([[1.0, 2.0]], [0])).batch(1)
        features, labels = tf.data.make_initializable_iterator(data).get_next()
        kernel = tf.get_variable("kernel", [2, 3])
        logits = tf.matmul(tf.nn.relu(tf.matmul(features, kernel)), tf.get_variable("top", [3, 2]))
        tf.nn.softmax(logits, name="a")
        error = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits), name="b")
        total = error + 0.1 * tf.nn.l2_loss(kernel, name="c")
        tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1, output_type=tf.int32), labels), tf.float32), name="d")
        step = tf.train.create_global_step()
        tf.train.AdamOptimizer(tf.train.polynomial_decay(0.1, step, 10, name="e")).minimize(total, step, name="f")
        tf.summary.scalar("g", total)
        tf.global_variables_initializer()
        tf.train.Saver()
    return graph.as_graph_def()


EXPECTED = {
    "model": ["IteratorGetNext", "kernel", "top", "MatMul", "Relu", "MatMul_1", "a"],
    "loss": ["b", "c", "d", "Equal"],
    "gradient": ["gradients/Relu_grad/ReluGrad"],
    "optimizer": ["e", "f", "global_step", "kernel/Adam", "beta1_power"],
    "initializer": ["init", "kernel/Assign", "kernel/Initializer/random_uniform"],
    "saver": ["save/SaveV2", "save/restore_all", "save/filename"],
    "summary": ["g"],
    "input": ["IteratorV2", "MakeIterator", "TensorSliceDataset"],
}


@pytest.mark.parametrize("role", ROLES)
def test_a_bare_training_graph_has_every_role(trained, role):
    roles = roles_of(graph_of(trained))
    assert {name: roles[name] for name in EXPECTED[role]} == dict.fromkeys(EXPECTED[role], role)


def test_the_network_is_found_without_any_names(trained):
    graph, new = anonymous(trained)
    roles = roles_of(graph)
    shown = {name for name, role in roles_of(graph_of(trained)).items() if role == "model"}
    assert {name for name in new if roles[new[name]] == "model"} == shown


def test_a_traced_training_step_keeps_only_its_forward_pass():
    tf = pytest.importorskip("tensorflow")
    kernel = tf.Variable(tf.ones([2, 1]))

    def step(x, y):
        with tf.GradientTape() as tape:
            error = tf.reduce_mean(tf.square(tf.tanh(x @ kernel) - y))
        kernel.assign_sub(0.1 * tape.gradient(error, kernel))
        return error

    traced = tf.function(step, autograph=False).get_concrete_function(tf.ones([1, 2]), tf.ones([1, 1]))
    roles = roles_of(graph_of(traced.graph.as_graph_def()))
    network = {"x", "matmul/ReadVariableOp/resource", "matmul/ReadVariableOp", "matmul", "Tanh"}
    assert {name for name, role in roles.items() if role == "model"} == network
    assert (roles["y"], roles["Mean"], roles["AssignSubVariableOp"]) == ("loss", "loss", "optimizer")


def test_a_frozen_graph_is_all_model_whatever_its_names():
    graph = sketch("x Placeholder\n gradients/w Const\n loss/y MatMul x gradients/w\n save/z Softmax loss/y")
    assert set(roles_of(graph).values()) == {"model"}


@pytest.mark.parametrize("seed", range(200))
def test_any_tangle_of_nodes_gets_roles_and_answers(seed):
    rng = random.Random(seed)
    ops = re.findall(
        r"\w+",
        "Placeholder VariableV2 Assign AssignAdd MatMul Identity Mean Sub Add ReluGrad ApplyAdam SaveV2 RestoreV2 NoOp "
        "Const Switch Merge ScalarSummary IteratorGetNext QueueEnqueueV2 Softmax GatherV2 PartitionedCall If Unheard",
    )
    count = rng.randrange(1, 30)

    def inputs():
        return " ".join(
            rng.choice(["n{}", "^n{}", "n{}:1"]).format(rng.randrange(count + 1)) for _ in range(rng.randrange(3))
        )

    graph = sketch("\n".join(f"n{node} {rng.choice(ops)} {inputs()}" for node in range(count)))
    roles = roles_of(graph)
    assert all(roles[output.name.partition(":")[0]] == "model" for output in find_endpoints(graph._model).outputs)
    assert all(repr(listing) for listing in (graph.inputs(), graph.outputs(), graph.problems()))


FACTS = {
    "deepq": {
        "model": r"deepq/(observation|stochastic|eps|cond/Merge)|deepq_1/(obs_tp?1?|(target_)?q_func/sub)",
        "loss": r"deepq_1/(action|reward|Max|Mean)",
        "optimizer": r"deepq_1/(Assign(_\d+)?|group_deps|clip_by_norm.*)",
    },
    "convnet": {"model": "probabilities|training|.*/moving_mean", "optimizer": ".*AssignMovingAvg.*|global_step"},
    "lstm": {"model": "score|lengths|rnn/while/lstm_cell/MatMul", "gradient": ".*(f_count|StackPush).*"},
    "gan-mnist": {"model": r"real_img|noise_img|discriminator(_1)?/Sigmoid", "loss": "logistic_loss.*"},
    "dcscn-superres": {"model": "x2?|output", "loss": "y|mse|L2Loss.*", "optimizer": "LearningRate"},
    "lstm-crf-ner": {"model": "word_ids|proj/.*MatMul", "loss": "labels|cond(_1)?/Merge", "optimizer": "lr"},
    "word2vec": {"model": "Placeholder|embedding_lookup", "loss": "nce_loss/.*|Placeholder_1"},
    "spinningup-naf": {"model": "(main|target)/Q/add", "optimizer": r"Assign(_\d+)?"},
    "pensieve-a3c": {"model": "(actor|critic)/InputData/X", "optimizer": r"Placeholder(_\d)?"},
    "phasenet-unet": {"model": "preds/Softmax", "optimizer": "ExponentialDecay.*", "input": "create_inputs/.*"},
    "taxi-estimator": {"model": "IteratorGetNext", "input": ".*Dataset", "summary": "dnn/zero_fraction/.*"},
    "inception-v3": {"loss": ".*/l2_regularizer(/L2Loss)?", "model": ".*/SpatialSqueeze"},
    "keras-lstm": {"model": "StatefulPartitionedCall|dense/kernel", "saver": r".*Call_\d", "optimizer": "Adam/.*"},
    "events-keras": {"model": ".*"},
    "events-torch": {"model": ".*"},
    "mtcnn-frozen": {"model": ".*"},
}  # fmt: skip


@needs_data
@pytest.mark.parametrize("name", FACTS)
def test_real_models_have_the_roles_that_their_authors_meant(name):
    paths = {entry["name"]: entry["path"] for entry in corpus_models()}
    roles = roles_of(gw.load(paths.get(name, REFERENCE / name / "model.ckpt.meta"), checkpoint=False))
    for role, pattern in FACTS[name].items():
        assert {found for node, found in roles.items() if re.fullmatch(pattern, node)} == {role}, pattern


# Trainable, but no layer uses them.
OUTSIDE_THE_NETWORK = {
    "bert-base": "cls/.*",
    "lstm-crf-ner": "transitions",
    "pensieve-a3c": r"Variable(_\d)?",
    "word2vec": r"Variable_\d",
}


@each_corpus_model
def test_the_model_is_its_layers_and_none_of_the_machinery(entry):
    """What must be shown is read from the file's own list of trainable variables, and not from anything we infer."""
    graph = gw.load(entry["path"], checkpoint=False)
    shown = {name for name, role in roles_of(graph).items() if role == "model" and name in graph.nodes}
    scopes = r"(^|/)(gradients(_\d+)?|save(_\d+)?|Initializer|Adam(_\d+)?|RMSProp|report_uninitialized_variables)/"
    ops = r"Apply[A-Z]|^(Save|Restore)|Summary|Grad$|BackpropFilter|CrossEntropy|^QueueEnqueue"
    assert [name for name in shown if re.search(scopes, name) or re.search(ops, graph.nodes[name].op)] == []

    listed = graph.collections.get("trainable_variables", [])
    weights = {getattr(each, "variable_name", each).partition(":")[0] for each in listed} & graph.nodes.keys()
    outside = OUTSIDE_THE_NETWORK.get(entry["name"], "global_step")
    weights = {name for name in weights if not re.fullmatch(outside, name)}
    layers = {node.name for node in graph.find(op=["MatMul", "Conv?D"]) if is_layer(node, weights)}
    assert shown
    assert (weights | layers) - shown == set()


def is_layer(node, weights):
    """Its second input is the read of a weight."""
    read = node.inputs[1].partition(":")[0] if len(node.inputs) == 2 else ""
    return not node.name.startswith("gradients") and "_grad" not in node.name and read.removesuffix("/read") in weights


@needs_data
def test_a_function_has_the_role_of_its_work():
    graph = gw.load(CORPUS / "keras-lstm", checkpoint=False)
    for function in graph.functions:
        expected = "saver" if "_traced_" in function else "gradient" if "_backward_" in function else "model"
        assert set(roles_of(graph, function).values()) == {expected}, function
