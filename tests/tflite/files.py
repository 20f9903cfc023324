"""Small TFLite files: those that TensorFlow's converter writes, and those put together with LiteRT's schema."""

import io
import tempfile
import zipfile
from functools import cache

import flatbuffers
import numpy as np
import pytest

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
litert = pytest.importorskip("ai_edge_litert.interpreter")

RESOLVERS = {
    "litert": litert.OpResolverType.BUILTIN_REF,
    "litert-optimized": litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "litert-xnnpack": litert.OpResolverType.BUILTIN,
}
IMAGES = np.random.default_rng(0).random((3, 8, 8, 3), np.float32)


def oracle(content, engine="litert", **options):
    return litert.Interpreter(model_content=content, experimental_op_resolver_type=RESOLVERS[engine], **options)


def _weights(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 0.3, shape).astype(np.float32)


def _convert(functions, module=None, **settings):
    tf = pytest.importorskip("tensorflow")
    module = module or tf.Module()
    traced = [tf.function(function).get_concrete_function(*specs) for function, *specs in functions]
    converter = tf.lite.TFLiteConverter.from_concrete_functions(traced, module)
    for name, value in settings.items():
        setattr(converter.target_spec if name.startswith("supported") else converter, name, value)
    return converter.convert()


@cache
def network(form="float32", seed=0):
    """One of each layer that has a cost. Its batch is free."""
    tf = pytest.importorskip("tensorflow")

    def classify(image):
        with tf.name_scope("first"):
            x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(image, _weights(3, 3, 3, 4), 1, "SAME"), _weights(4)))
        with tf.name_scope("second"):
            x = tf.nn.bias_add(tf.nn.depthwise_conv2d(x, _weights(3, 3, 4, 2), [1, 2, 2, 1], "SAME"), _weights(8))
        with tf.name_scope("last"):
            x = tf.reshape(x, [-1, 128]) @ _weights(128, 10, seed=seed) + _weights(10)
        return {"scores": tf.nn.softmax(x)}

    ops, small = tf.lite.OpsSet, {"optimizations": [tf.lite.Optimize.DEFAULT]}
    sampled = small | {"representative_dataset": lambda: ([each[None]] for each in IMAGES)}

    def integers(dtype, kernels):
        return sampled | {"supported_ops": [kernels], "inference_input_type": dtype, "inference_output_type": dtype}

    settings = {
        "float32": {},
        "float16": small | {"supported_types": [tf.float16]},
        "dynamic": small,
        "int8": integers(tf.int8, ops.TFLITE_BUILTINS_INT8),
        "int16": integers(tf.int16, ops.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8),
        "offsets": {"_experimental_use_buffer_offset": True},
    }
    return _convert([(classify, tf.TensorSpec([None, 8, 8, 3], name="image"))], **settings[form])


DENSE_WEIGHTS = _weights(128, 10).T
SPARSE_WEIGHTS = _weights(16, 32) * np.repeat(np.random.default_rng(1).random((16, 8)) < 0.2, 4, axis=1)


@cache
def sparse():
    tf = pytest.importorskip("tensorflow")
    functions = [(lambda x: x @ SPARSE_WEIGHTS.T, tf.TensorSpec([1, 32], name="x"))]
    return _convert(functions, optimizations=[tf.lite.Optimize.EXPERIMENTAL_SPARSITY])


@cache
def over_time():
    """A dense layer on a sequence, which the converter lays end to end by arithmetic on its shape."""
    tf = pytest.importorskip("tensorflow")
    return _convert([(lambda x: tf.tensordot(x, _weights(16, 8), 1), tf.TensorSpec([None, 6, 16], name="x"))])


@cache
def control_flow():
    tf = pytest.importorskip("tensorflow")

    def flow(x, count):
        chosen = tf.cond(count > 2, lambda: tf.sin(x @ _weights(4, 4)), lambda: tf.cos(x))
        _, y = tf.while_loop(lambda i, y: i < count, lambda i, y: (i + 1, y @ _weights(4, 4, seed=1)), (0, chosen))
        return {"y": y}

    return _convert([(flow, tf.TensorSpec([1, 4], name="x"), tf.TensorSpec([], tf.int32, name="count"))])


@cache
def counter():
    """Two signatures that share a variable, which starts at [1, 2]."""
    tf = pytest.importorskip("tensorflow")
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0])

    def add(x):
        before = module.total * 2
        module.total.assign_add(x)
        return {"doubled": before}

    def scaled(factor):
        return {"total": module.total * factor}

    return _convert([(add, tf.TensorSpec([2], name="x")), (scaled, tf.TensorSpec([], name="factor"))], module)


@cache
def strings():
    tf = pytest.importorskip("tensorflow")
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(["a", "bb"], np.array([5, 7], np.int64)), -1
    )

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="words")])
    def look_up(words):
        ids = module.table.lookup(words)
        return {"ids": ids, "names": tf.gather(["unknown", "known"], tf.cast(ids > 0, tf.int32))}

    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, look_up)
        return tf.lite.TFLiteConverter.from_saved_model(folder).convert()


@cache
def flex():
    tf = pytest.importorskip("tensorflow")
    ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    return _convert([(lambda x: {"y": tf.math.erf(tf.abs(x)) + 1}, tf.TensorSpec([2], name="x"))], supported_ops=ops)


def made(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    vars(table).update(fields)
    return table


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def one_op(op, inputs, outputs, options=None, custom=None, metadata=None):
    """A tensor is a dict of its fields, where `data` is its bytes. Those with neither that nor state are inputs."""
    buffers, tensors = [made("Buffer")], []
    for number, fields in enumerate([*inputs, *outputs]):
        fields = {"name": f"t{number}"} | fields
        if "data" in fields:
            buffers.append(made("Buffer", data=np.frombuffer(fields.pop("data"), np.uint8)))
            fields["buffer"] = len(buffers) - 1
        tensors.append(made("Tensor", **fields))
    taken, given = list(range(len(inputs))), list(range(len(inputs), len(tensors)))
    kind = getattr(schema.BuiltinOptions, type(options).__name__[:-1], 0)
    operator = made("Operator", inputs=taken, outputs=given, builtinOptions=options, builtinOptionsType=kind)
    operator.customOptions = custom and np.frombuffer(custom, np.uint8)
    number = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
    fed = [index for index in taken if not tensors[index].buffer and not tensors[index].isVariable]
    return packed(
        made(
            "Model",
            version=3,
            operatorCodes=[
                made("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127), customCode=op)
            ],
            subgraphs=[made("SubGraph", tensors=tensors, inputs=fed, outputs=given, operators=[operator])],
            buffers=[*buffers, made("Buffer", data=metadata and np.frombuffer(metadata, np.uint8))],
            metadata=metadata and [made("Metadata", name="TFLITE_METADATA", buffer=len(buffers))],
        )
    )


def description(label_type=2, mean=127.5, deviation=127.5):
    """Metadata for one input with a normalization, and one output with labels. A table is a dict by slot."""
    builder = flatbuffers.Builder()

    def write(value):
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        if isinstance(value, list):
            items = [write(each) for each in value]
            builder.StartVector(4, len(items), 4)
            for each in reversed(items):
                builder.PrependUOffsetTRelative(each)
            return builder.EndVector()
        offsets = {slot: write(each) for slot, each in value.items() if not isinstance(each, int)}
        builder.StartObject(max(value) + 1)
        for slot, each in value.items():
            prepend = builder.PrependUOffsetTRelativeSlot if slot in offsets else builder.PrependInt8Slot
            prepend(slot, offsets.get(slot, each), 0)
        return builder.EndObject()

    image = {0: "image", 4: [{0: 1, 1: {0: np.float32([mean]), 1: np.float32([deviation])}}]}
    scores = {0: "scores", 6: [{0: "labels.txt", 2: label_type}]}
    builder.Finish(write({0: "Pets", 3: [{2: [image], 3: [scores]}], 4: "Someone"}), b"M001")
    return bytes(builder.Output())


def with_labels(content, text):
    file = io.BytesIO(content)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels.txt", text)
    return file.getvalue()


def quantized(scale, zero_point, axis=0):
    return made("QuantizationParameters", scale=scale, zeroPoint=zero_point, quantizedDimension=axis)


def pets(labels="cat\r\ndog\r\nfish\r\n", **described):
    """The mean of each colour of an int8 picture, as three scores."""
    numbers = {"type": schema.TensorType.INT8, "quantization": quantized([1 / 128], [0])}
    axes = {"shape": [2], "type": schema.TensorType.INT32, "data": np.int32([1, 2]).tobytes()}
    inputs = [{"name": "image", "shape": [1, 8, 8, 3], **numbers}, axes]
    outputs = [{"name": "scores", "shape": [1, 3], **numbers}]
    return with_labels(
        one_op("MEAN", inputs, outputs, made("ReducerOptions"), metadata=description(**described)), labels
    )
