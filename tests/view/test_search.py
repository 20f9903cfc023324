import pytest

import graphwidget as gw
from graphwidget.model.paths import BodyInstance
from graphwidget.view.panels.attributes import attr_rows
from graphwidget.view.search import search
from graphwidget.view.search_terms import value_fits
from graphwidget.view.view import View
from tests.data import CORPUS, needs_data
from tests.sharing.saved import CLASSIFIER
from tests.sharing.test_snapshot import calling_graph
from tests.sketch import sketch_def


@pytest.fixture(scope="module")
def view():
    graph_def = sketch_def("""
        x Placeholder
        dense/kernel Const
        dense/MatMul MatMul x dense/kernel
        dense_1/product MatMul dense/MatMul dense/kernel
        extra/parts Mystery x
        y Add extra/parts:1 x
    """)
    graph_def.node[2].attr["transpose_a"].b = True
    graph_def.node[3].device = "/device:GPU:0"
    return View(gw.load(graph_def)._model, None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("matmul", ["dense/MatMul", "dense_1/product"]),
        ("op:Add", ["y"]),
        ("name:matmul", ["dense/MatMul"]),
        ("device:gpu", ["dense_1/product"]),
        ("attr:transpose_a=true", ["dense/MatMul"]),
        ("attr:transpose_a=False", ["dense_1/product"]),
        ("dense_1 op:MatMul", ["dense_1/product"]),
        (r"/^dense_\d/", ["dense_1/product"]),
        (' "dense/kernel:0" ', ["dense/kernel"]),
        (r"op:MatMul /^dense_\d/", ["dense_1/product"]),
        (r"/t$/ dense", ["dense_1/product"]),
        ("nothing", []),
    ],
)
def test_search_finds(view, text, expected):
    assert [hit["path"] for hit in search(view, {"text": text})["hits"]] == expected


@pytest.mark.parametrize(
    ("text", "path", "is_scope"),
    [("x", "x", False), ("dense", "dense", True), ("extra/parts:1", "extra/parts:1", False)],
)
def test_the_whole_name_is_the_best_hit(view, text, path, is_scope):
    best = search(view, {"text": text})["hits"][0]
    assert (best["path"], best["is_scope"]) == (path, is_scope)


def test_a_broken_regular_expression_is_explained(view):
    with pytest.raises(gw.GraphError, match="not a regular expression"):
        search(view, {"text": "/(/"})


@needs_data
def test_search_looks_inside_functions_and_prefers_the_served_one():
    found = search(View(gw.load(CORPUS / "keras-lstm")._model, None), {"text": "sequential/dense/MatMul"})
    assert found["hits"][0]["path"] == "StatefulPartitionedCall:f/StatefulPartitionedCall:f/sequential/dense/MatMul"


@pytest.mark.parametrize(
    ("typed", "printed", "expected"),
    [
        ("1", "16", False),
        ("1", "-1", False),
        ("1000000", "1000001", False),
        ("1e-3", "0.001", True),
        ("0.0010000000474974513", "0.001", True),
        ("(1,2,2,1)", "[1, 2, 2, 1]", True),
        ("2", "[1, 2, 2, 1]", True),
        ("[2]", "[1, 2, 2, 1]", False),
        ("(None, 784)", "[?, 784]", True),
        ("DT_FLOAT", "float32", True),
        ("DT_HALF_REF", "float16", True),
        ("tf.int32", "int32", True),
        ("int32", "uint32", False),
        ("kernel", '["loc:@dense/kernel"]', True),
        ("[3, 4]", "int32 [2]: 3, 4", True),
        ("2", "int32 [2]: 3, 4", False),
    ],
)
def test_a_typed_value_fits_a_printed_one(typed, printed, expected):
    assert value_fits(typed, printed, loosely=True) == expected


def test_every_value_that_the_node_tab_prints_finds_its_node():
    model = gw.load(CLASSIFIER)._model
    nodes = {}
    for node, name in enumerate(model.body.names):
        for row in attr_rows(BodyInstance(model.body), node, 1000):
            nodes[f"attr:{row['name']}={row['value']}"] = name
    assert len(nodes) > 100
    for text, name in nodes.items():
        hits = search(View(model, None), {"text": text, "most": 1000})["hits"]
        assert name in [hit["path"] for hit in hits], text


def test_a_whole_op_anywhere_rules_out_parts_of_others():
    graph_def = sketch_def("x Placeholder \n branch StatelessIf x")
    function = graph_def.library.function.add(signature={"name": "f"})
    function.node_def.add(name="below", op="Less")
    view = View(gw.load(graph_def)._model, None)
    assert [hit["op"] for hit in search(view, {"text": "op:Less"})["hits"]] == ["Less"]
    assert [hit["op"] for hit in search(view, {"text": "op:stateless"})["hits"]] == ["StatelessIf"]


def test_a_function_that_nothing_calls_comes_last_and_the_list_goes_on():
    view = View(calling_graph(60, 1)._model, None)
    first, more = (search(view, {"text": "abs", "most": most}) for most in (50, 250))
    assert (len(first["hits"]), len(more["hits"]), first["total"]) == (50, 61, 61)
    assert more["hits"][:50] == first["hits"]
    assert more["hits"][-1]["path"] == ":unused/inner/abs"
