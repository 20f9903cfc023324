"""Our text parser gives what protobuf's own does."""

import random

import pytest
from google.protobuf import text_format

import graphwidget as gw
from graphwidget.formats.text import parse_text
from graphwidget.schema import protos
from tests.data import CORPUS, REFERENCE, needs_data

CLEAN = 'node {\n  name: "x"\n  op: "Placeholder"\n}\nnode {\n  name: "y"\n  op: "Neg"\n  input: "x"\n}\n'


def assert_same(text, message_class=protos.GraphDef):
    ours, warnings = parse_text(text.encode(), message_class, "text")
    theirs = text_format.Merge(text, message_class(), descriptor_pool=protos.POOL)
    assert ours.SerializeToString(deterministic=True) == theirs.SerializeToString(deterministic=True)
    assert warnings == []


def random_value(rng, field, depth):
    if field.message_type:
        return random_fields(rng, field.message_type, depth + 1)
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    return {
        field.TYPE_STRING: "".join(rng.choices("ab/ \"'\\\n{}#输", k=rng.randrange(4))),
        field.TYPE_BYTES: rng.randbytes(rng.randrange(3)) + b"\\" * rng.randrange(3),
        field.TYPE_BOOL: rng.random() < 0.5,
        field.TYPE_FLOAT: rng.choice([-0.0, 1e-40, float("-inf"), rng.gauss(0, 1e9)]),
        field.TYPE_DOUBLE: rng.gauss(0, 1),
        field.TYPE_INT64: rng.randrange(-(2**63), 2**63),
        field.TYPE_SINT64: rng.randrange(-(2**63), 2**63),
        field.TYPE_INT32: rng.randrange(-2, 2),
    }.get(field.type, rng.randrange(2**32))


def random_fields(rng, kind, depth=0):
    fields = {}
    for field in kind.fields:
        if rng.random() < 0.9 - depth * 0.14:
            items = [random_value(rng, field, depth) for _ in range(2 if field.is_repeated else 1)]
            if field.message_type and field.message_type.GetOptions().map_entry:
                fields[field.name] = {item["key"]: item["value"] for item in items if len(item) == 2}
            else:
                fields[field.name] = items if field.is_repeated else items[0]
    return fields


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_parse_alike_in_every_layout(seed):
    rng = random.Random(seed)
    graph = protos.GraphDef(**random_fields(rng, protos.GraphDef.DESCRIPTOR))
    for option in ("indent", "as_one_line", "pointy_brackets", "use_short_repeated_primitives", "as_utf8"):
        text = text_format.MessageToString(graph, **{option: True}) + "\n"
        assert_same(text * 2)
        assert_same("\r\n".join(" " * rng.randrange(3) + line.strip() for line in text.split("\n")) * 2)


@pytest.mark.parametrize(
    "text",
    [
        "float_val: [1f, -inf, Infinity, .5, 1e40] int_val: [0x1F, -017, 0]; bool_val: [t, False, 1], dtype: 3",
        r"""string_val: "a" 'b' # c"""
        + "\n"
        + r""" "\x41\1\u00e9\a\\" string_val: [] tensor_shape: < dim [{}, {}] >""",
        'string_val: "a"\n"b"\nversion_number: 1 version_number: 0 tensor_shape { dim {} } tensor_shape { dim {} }',
    ],
)
def test_short_forms_parse_alike(text):
    assert_same(text, protos.TensorProto)


def test_an_expanded_any_is_packed():
    assert_same(
        'value { [type.googleapis.com/tensorflow.AssetFileDef] { filename: "a" } }', protos.CollectionDef.AnyList
    )


@needs_data
def test_real_text_graphs_parse_alike():
    assert_same((REFERENCE / "deepq/my_deepq.pbtxt").read_text())
    assert_same((CORPUS / "dl4j-gru-dynamic/frozen_graph.pbtxt").read_text())
    assert_same((CORPUS / "opencv-face-text/opencv_face_detector.pbtxt").read_text())
    assert_same((REFERENCE / "collections/model.meta.pbtxt").read_text(), protos.MetaGraphDef)


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace(" ", "\xa0"), f"```\n...\n{CLEAN}:\n…\n```"],
)
def test_saved_and_pasted_text_gives_the_clean_graph(text):
    assert [node.node_def for node in gw.load(text.encode()).nodes.values()] == list(
        text_format.Parse(CLEAN, protos.GraphDef()).node
    )


def test_a_printed_node_is_a_graph():
    assert list(gw.load(b'name: "x"\nop: "NoOp"\n').nodes) == ["x"]


def test_what_is_dropped_is_named():
    graph, warnings = parse_text(
        b'node { name: "x"\nnew { a: [1] }\nattr { value { type: DT_NEW } } }', protos.GraphDef, "t"
    )
    assert graph.node[0].name == "x"
    assert warnings == [
        'Reading t left out the field "new" of NodeDef, first on line 2.',
        'Reading t left out the DataType "DT_NEW", first on line 3.',
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('node {\n  name: "输" op: 3\n}', "line 2, column 17.*string in quotes"),
        ('node {\n  name: "x\n}', "line 2, column 9.*not closed"),
        ('node {\n  name: "x"\n', "truncated.*opened on line 1"),
        ("versions { producer: 99999999999 }", "column 22.*cannot hold"),
        ("node { " + "a { " * 5000, "nested deeper"),
    ],
)
def test_errors_give_their_place(text, message):
    with pytest.raises(gw.GraphError, match=message):
        gw.load(text.encode())
