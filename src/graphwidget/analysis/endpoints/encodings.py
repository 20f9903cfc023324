"""Makes a string that the op which parses it accepts: a record, an image, a sound or a line of CSV."""

import base64
import io
import math
import wave
from typing import NamedTuple

import numpy as np

from graphwidget.analysis.endpoints.hints import likely_shape
from graphwidget.analysis.endpoints.records import Feature, parsed_features, serialize_records
from graphwidget.analysis.shapes import shape_of
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.dtypes import numpy_dtype
from graphwidget.model.model import Model
from graphwidget.model.tensors import Shape, encode_tensor
from graphwidget.runtime.feeds import fed_dtype
from graphwidget.runtime.pruning import GraphElement

_MOST_TENSORS_FOLLOWED = 300
_DEEPEST_NESTING = 3
"""As for an image in Base64 in a record."""
_MOST_VALUES = 1_000_000
_IMAGE_SIDE = 32
_SAMPLE_RATE = 16_000
_CARRIERS = ("string", "variant")


class Encoded(NamedTuple):
    content: bytes
    description: str
    """Empty for plain text."""


def example_string(model: Model, element: GraphElement, nesting: int = 0) -> Encoded:
    parser = _parser_of(model, element) if nesting < _DEEPEST_NESTING else None
    try:
        return _accepted_by(model, parser, nesting + 1) if parser else Encoded(b"text", "")
    except (GraphError, LookupError, TypeError, ValueError):  # a file can hold any attrs, and viewing must not fail
        return Encoded(b"", "")


def record_features(model: Model, element: GraphElement) -> list[Feature]:
    """Empty unless the graph parses the tensor as tf.Examples."""
    try:
        parser = _parser_of(model, element) if fed_dtype(element) == "string" else None
        return list(parsed_features(model, parser)) if parser and parser.op in kinds.RECORD_PARSER else []
    except (GraphError, LookupError, TypeError, ValueError):
        return []


def _parser_of(model: Model, element: GraphElement) -> GraphElement | None:
    """The nearest one, through reshaping, loops over a batch, branches and calls."""
    reached, seen = [element], {element.path}
    for instance, node, port in reached:
        body = instance.body
        for used, user in body.edges.out_of(node):
            if used != (port or 0) or len(reached) > _MOST_TENSORS_FOLLOWED:
                continue
            op, inputs = body.ops[user], body.edges.data_inputs(user)
            if (op in kinds.PARSER or op in kinds.RECORD_PARSER) and inputs[0] == (node, used):
                return GraphElement(instance, user, 0)
            passed = inputs[kinds.PASSED_INPUTS.get(op, slice(None))]
            following = [
                GraphElement(called, argument, 0)
                for called in instance.called(model, [user])
                for argument, source in zip(called.body.arguments, passed, strict=False)
                if source == (node, used)
            ]
            # A TensorArray's contents follow a float that stands for them.
            is_carrier = op in kinds.CONTAINER or op in kinds.PASS_THROUGH
            dtypes = enumerate(body.output_dtypes(user))
            following += [GraphElement(instance, user, at) for at, dtype in dtypes if is_carrier or dtype in _CARRIERS]
            reached += [each for each in following if each.path not in seen]
            seen.update(each.path for each in following)
    return None


def _accepted_by(model: Model, parser: GraphElement, nesting: int) -> Encoded:
    body, op = parser.instance.body, parser.op
    attrs, dtypes = body.current_attrs(parser.node), body.output_dtypes(parser.node)
    if op in kinds.RECORD_PARSER:
        return _record(model, parser, nesting)
    if op == "DecodeWav":
        return Encoded(_silence(max(attrs["desired_channels"], 1)), "a second of silence, as a WAV file")
    if op == "DecodeCSV":
        fields = (b"text" if dtype == "string" else b"1" for dtype in dtypes)
        return Encoded(str(attrs["field_delim"]).encode().join(fields), "a line of CSV")
    if op == "DecodeBase64":
        content, description = example_string(model, parser, nesting)
        return Encoded(base64.urlsafe_b64encode(content), f"{description or 'text'}, in Base64")
    if op == "StringToNumber":
        return Encoded(b"1", "a number")
    shape = shape_of(model, parser.instance, parser.node, 0)
    taken = likely_shape(model, parser, None)
    if op in kinds.IMAGE_FORMAT:
        return _black_image(op, shape, taken)
    zeros = np.zeros(_count(taken or shape), numpy_dtype(dtypes[0] or "uint8"))
    if op in kinds.RAW_READER:
        return Encoded(zeros.tobytes(), "raw zeros")
    zeros = zeros.reshape([size or 1 for size in taken or shape or ()])
    return Encoded(encode_tensor(zeros).SerializeToString(), "a serialized tensor")


def _count(shape: Shape) -> int:
    if (count := math.prod(size or 1 for size in shape or ())) > _MOST_VALUES:
        raise ValueError("too large to write out")
    return count


def _silence(channels: int) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((min(channels, 64), 2, _SAMPLE_RATE, 0, "NONE", ""))
        sound.writeframes(bytes(2 * sound.getnchannels() * _SAMPLE_RATE))
    return file.getvalue()


def _black_image(op: str, decoded: Shape, taken: Shape) -> Encoded:
    """`taken` is the shape that the next op wants."""
    from PIL import Image

    height, width, channels = (None, None, None, *(decoded or ()))[-3:]
    if not (height and width) and taken and len(taken) == 2:  # it is reshaped
        height = width = math.isqrt(_count(taken) // (channels or 3))
    size = width or _IMAGE_SIDE, height or _IMAGE_SIDE
    _count(size)
    kind = kinds.IMAGE_FORMAT[op]
    file = io.BytesIO()
    Image.new("L" if channels == 1 else "RGB", size).save(file, kind, optimize=True)
    return Encoded(file.getvalue(), f"a black {kind} image")


def _record(model: Model, parser: GraphElement, nesting: int) -> Encoded:
    features, record = list(parsed_features(model, parser)), dict[str, object]()
    for feature in features:
        item: object = int(feature.dtype == "int64")
        if feature.dtype == "string":
            item = example_string(model, parser._replace(port=feature.port), nesting).content
        values = [item] * _count(feature.shape)
        record[feature.name] = [values] if feature.per_step else values
    name = "SequenceExample" if "Sequence" in parser.op else "Example"
    return Encoded(serialize_records(features, [record])[0], f"a tf.train.{name} with every feature that is read")
