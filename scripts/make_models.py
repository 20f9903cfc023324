"""Builds and trains the small models of the tour and the lessons. Needs TensorFlow.

The seeds are fixed, but the last digits of the weights depend on the processor, so the files are committed.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow.compat.v1 as tf
from numpy.typing import NDArray
from tensorflow import lite

MODELS = Path(__file__).resolve().parent.parent / "examples" / "models"

SHAPES = ["ring", "square", "triangle", "cross"]
IMAGE_SIDE = 12
CANVAS_SIDE = 24
MAZE_SIDE = 4
MAZE_GOAL = (3, 3)
MAZE_PITS = [(1, 1), (2, 3), (3, 0)]
MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]  # up, down, left, right
DISCOUNT = 0.9

Training = Callable[[Any], None]
"""What is done in a session between initializing the variables and saving them."""


def dense(name: str, inputs: Any, units: int, activation: Any = tf.identity) -> Any:
    with tf.variable_scope(name):
        weights = tf.get_variable("weights", [inputs.shape[-1], units])
        bias = tf.get_variable("bias", [units], initializer=tf.zeros_initializer())
        total = tf.nn.bias_add(tf.matmul(inputs, weights), bias)
        return total if activation is tf.identity else activation(total)


def convolution(name: str, inputs: Any, side: int, filters: int) -> Any:
    with tf.variable_scope(name):
        kernel = tf.get_variable("kernel", [side, side, inputs.shape[-1], filters])
        bias = tf.get_variable("bias", [filters], initializer=tf.zeros_initializer())
        features = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(inputs, kernel, 1, "SAME"), bias))
        return tf.nn.max_pool(features, 2, 2, "VALID")


def draw_shape(shape: str, random: np.random.Generator) -> NDArray[np.float32]:
    """An outline of a random size, place and thickness, with noise."""
    radius = random.uniform(3, 5.2)
    centre = (IMAGE_SIDE - 1) / 2 + random.uniform(-1, 1, (2, 1, 1)) * (5.7 - radius)
    y, x = np.indices((IMAGE_SIDE, IMAGE_SIDE)) - centre
    box = np.maximum(abs(x), abs(y)) - radius
    distance = {
        "ring": np.hypot(x, y) - radius,
        "square": box,
        "triangle": np.maximum((2 * abs(x) - y - radius) / np.sqrt(5), y - 0.9 * radius),
        "cross": np.maximum(np.minimum(abs(x), abs(y)), box),
    }[shape]
    ink = abs(distance) < random.uniform(0.5, 1)
    return np.asarray(ink + random.normal(0, random.uniform(0, 0.2), ink.shape), np.float32)


def shapes() -> Training:
    images = tf.placeholder(tf.float32, [None, IMAGE_SIDE, IMAGE_SIDE, 1], "images")
    keep_prob = tf.placeholder(tf.float32, [], "keep_prob")
    branches = [convolution("fine", images, 3, 8), convolution("coarse", images, 5, 8)]
    features = convolution("combine", tf.concat(branches, 3, name="concat"), 3, 16)
    with tf.variable_scope("classifier"):
        flat = tf.reshape(features, [-1, features.shape[1:].num_elements()], "flatten")
        hidden = dense("hidden", flat, 24, tf.nn.relu)
        with tf.name_scope("dropout"):
            mask = tf.floor(keep_prob + tf.random_uniform(tf.shape(hidden)), "mask")
            hidden = hidden / keep_prob * mask
        logits = dense("logits", hidden, len(SHAPES))
    probabilities = tf.nn.softmax(logits, name="probabilities")

    labels = tf.placeholder(tf.int64, [None], "labels")
    with tf.name_scope("loss"):
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits), name="mean")
    with tf.name_scope("accuracy"):
        accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(probabilities, 1), labels), tf.float32), name="mean")
    train = tf.train.AdamOptimizer(0.003).minimize(loss, tf.train.get_or_create_global_step(), name="train")
    with tf.name_scope("summaries"):
        tf.summary.merge([tf.summary.scalar("loss", loss), tf.summary.scalar("accuracy", accuracy)])
    tf.get_collection_ref("class_names").extend(SHAPES)
    random = np.random.default_rng(0)

    def batch(size: int, keep: float) -> dict[Any, Any]:
        kinds = random.integers(len(SHAPES), size=size)
        drawn = np.stack([draw_shape(SHAPES[kind], random) for kind in kinds])
        return {images: drawn[..., None], labels: kinds, keep_prob: keep}

    def training(session: Any) -> None:
        for _ in range(500):
            session.run(train, batch(48, keep=0.7))
        print(f"shapes: accuracy {session.run(accuracy, batch(2000, keep=1)):.3f} on 2,000 new images")

    return training


def metagraph() -> None:
    x = tf.placeholder(tf.float32, [None, 2], "x")
    y = tf.sigmoid(dense("layer", x, 1), "y")
    tf.add_to_collection("outputs", y)
    tf.add_to_collection("layer_sizes", 2)
    tf.add_to_collection("layer_sizes", 1)
    tf.add_to_collection("threshold", 0.5)


def add_any_list(meta_graph: Any) -> None:
    """TensorFlow's Python API fills the other four kinds of collection, but never this one."""
    meta_graph.collection_def["input_shape"].any_list.value.add().Pack(tf.TensorShape([None, 2]).as_proto())


def regression() -> None:
    x, y = tf.placeholder(tf.float32, [None, 1], "x"), tf.placeholder(tf.float32, [None, 1], "y")
    prediction = tf.identity(dense("output", dense("hidden", x, 10, tf.tanh), 1), "prediction")
    with tf.name_scope("loss"):
        loss = tf.reduce_mean(tf.squared_difference(prediction, y), name="mean")
    optimizer = tf.train.GradientDescentOptimizer(tf.placeholder(tf.float32, [], "learning_rate"))
    tf.group(optimizer.minimize(loss, name="descent"), name="train")


def maze_transitions() -> list[NDArray[Any]]:
    """Every move from every free cell, as columns: state, action, reward, next state, and whether the game ends."""
    ends = {MAZE_GOAL: 1.0} | dict.fromkeys(MAZE_PITS, -1.0)
    boards = np.eye(MAZE_SIDE**2).reshape(MAZE_SIDE, MAZE_SIDE, -1)
    rows = []
    for cell in sorted(set(np.ndindex(MAZE_SIDE, MAZE_SIDE)) - set(ends)):
        for action, move in enumerate(MOVES):
            row, column = np.clip(np.add(cell, move), 0, MAZE_SIDE - 1).tolist()
            rows.append((boards[cell], action, ends.get((row, column), 0), boards[row, column], (row, column) in ends))
    return [np.array(column) for column in zip(*rows, strict=True)]


def dqn() -> Training:
    """Its placeholders and outputs have no names of their own, as in most checkpoints that people inherit."""

    def network(name: str, board: Any) -> Any:
        with tf.variable_scope(name):
            return dense("fc2", dense("fc1", board, 24, tf.nn.relu), len(MOVES))

    next_board, board = (tf.placeholder(tf.float32, [None, MAZE_SIDE**2]) for _ in range(2))
    action, reward, ended = (tf.placeholder(dtype, [None]) for dtype in (tf.int32, tf.float32, tf.float32))
    values, next_values = network("online", board), network("target", next_board)
    tf.argmax(values, 1)
    with tf.name_scope("loss"):
        wanted = tf.stop_gradient(reward + DISCOUNT * (1 - ended) * tf.reduce_max(next_values, 1))
        taken = tf.reduce_sum(values * tf.one_hot(action, len(MOVES)), 1)
        loss = tf.reduce_mean(tf.square(wanted - taken))
    online, target = tf.trainable_variables("online"), tf.trainable_variables("target")
    train = tf.train.AdamOptimizer(0.01).minimize(loss, var_list=online)
    with tf.name_scope("sync"):
        sync = tf.group(*map(tf.assign, target, online))

    def training(session: Any) -> None:
        feeds = dict(zip([board, action, reward, next_board, ended], maze_transitions(), strict=True))
        for _ in range(15):
            session.run(sync)
            for _ in range(100):
                session.run(train, feeds)

    return training


def partitioned() -> None:
    with tf.variable_scope("model"):
        ids = tf.placeholder(tf.int32, [None], "ids")
        table = tf.get_variable("table", [10, 4], partitioner=tf.fixed_size_partitioner(3))
        vectors = tf.nn.embedding_lookup(table, ids, partition_strategy="div", name="lookup")
        tf.identity(vectors, "vectors")


def write(build: Callable[[], Training | None], amend: Callable[[Any], None] = lambda meta_graph: None) -> None:
    """Writes a checkpoint into a folder of the function's name."""
    folder = MODELS / build.__name__
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        training = build()
        initialize, saver = tf.global_variables_initializer(), tf.train.Saver()
        one_thread = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
        folder.mkdir(parents=True, exist_ok=True)
        with tf.Session(config=one_thread) as session:
            session.run(initialize)
            if training:
                training(session)
            # The state file would hold this machine's path.
            saver.save(session, str(folder / "model.ckpt"), write_meta_graph=False, write_state=False)
        meta_graph = saver.export_meta_graph()
        amend(meta_graph)
        (folder / "model.ckpt.meta").write_bytes(meta_graph.SerializeToString(deterministic=True))


def scattered_shapes(count: int, random: np.random.Generator) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Each shape lies anywhere on a larger canvas, so that a saliency map has something to find."""
    labels = np.arange(count) % len(SHAPES)
    images = np.zeros((count, CANVAS_SIDE, CANVAS_SIDE, 1), np.uint8)
    for image, label in zip(images, labels, strict=True):
        top, left = random.integers(CANVAS_SIDE - IMAGE_SIDE + 1, size=2)
        ink = draw_shape(SHAPES[label], random) > 0.5
        image[top : top + IMAGE_SIDE, left : left + IMAGE_SIDE, 0] = ink * random.integers(128, 256)
    return images, labels


def write_finder() -> None:
    """A Keras model, the same one in 8 bits for TFLite, and pictures that it was not trained on."""
    keras.utils.set_random_seed(1)
    random, layers = np.random.default_rng(0), keras.layers
    model = keras.Sequential(
        [
            keras.Input((CANVAS_SIDE, CANVAS_SIDE, 1), name="image"),
            layers.Conv2D(8, 3, padding="same", activation="relu", name="strokes"),
            layers.MaxPooling2D(name="shrink"),
            layers.Conv2D(16, 5, padding="same", activation="relu", name="parts"),
            layers.GlobalMaxPooling2D(name="anywhere"),
            layers.Dense(len(SHAPES), name="scores"),
            layers.Softmax(name="probabilities"),
        ],
        name="finder",
    )
    trainer = keras.Sequential([model])  # so that the saved model has no optimizer
    trainer.compile(keras.optimizers.Adam(0.003), "sparse_categorical_crossentropy", metrics=["accuracy"])
    images, labels = scattered_shapes(4000, random)
    trainer.fit(images / 255, labels, epochs=6, verbose=0)
    new_images, new_labels = scattered_shapes(200, random)
    print(f"finder: accuracy {trainer.evaluate(new_images / 255, new_labels, verbose=0)[1]:.3f} on 200 new images")

    folder = MODELS / "finder"
    folder.mkdir(exist_ok=True)
    model.save(folder / "model.keras")
    np.savez_compressed(folder / "pictures.npz", images=new_images, labels=new_labels)
    converter = lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None] / np.float32(255)] for image in images[:200])
    converter.target_spec.supported_ops = [lite.OpsSet.TFLITE_BUILTINS_INT8]
    (folder / "model.tflite").write_bytes(converter.convert())


def main() -> None:
    write_finder()
    # Reference variables, as in the files and textbooks of TensorFlow 1.
    tf.disable_v2_behavior()
    write(metagraph, add_any_list)
    for build in (shapes, regression, dqn, partitioned):
        write(build)


if __name__ == "__main__":
    main()
