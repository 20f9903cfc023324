"""Feeds as people type, paste and upload them."""

import io
import json

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import encode_tensor
from graphwidget.runtime.pruning import GraphElement
from graphwidget.view.running.fields import Field, Sources, spell
from graphwidget.view.running.literals import parse_literal
from graphwidget.view.running.uploads import Uploads, read_npy
from tests.sketch import sketch_def


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.5", 0.5),
        ("[0.5]", [0.5]),
        ("(1,)", [1]),
        ("1, 2, 3", [1, 2, 3]),
        ("1\t2\r\n3\t4\r\n", [[1, 2], [3, 4]]),
        ("1\n2\n", [[1], [2]]),
        ("[[1, 2,], [3, 4],]", [[1, 2], [3, 4]]),
        ("[true, False, np.True_]", [True, False, True]),
        ("[−1.5, 1e-3, -inf, 1_000]", [-1.5, 0.001, -np.inf, 1000]),
        ("[np.float32(1.5), np.int64(2)]", [1.5, 2]),
        ("np.array([1., 2.], dtype=np.float32)", [1, 2]),
        ("tf.Tensor([1 2], shape=(2,), dtype=int32)", [1, 2]),
        ("<tf.Tensor: shape=(1,), dtype=float32, numpy=array([7.], dtype=float32)>", [7]),
        ("[“a b”, b'\\xff', 'x, “y”']", ["a b", b"\xff", "x, “y”"]),
        ("[1.+2.j 3.-4.j]", [1 + 2j, 3 - 4j]),
        ("9007199254740993", 9007199254740993),
    ],
)
def test_literals(text, expected):
    assert parse_literal(text) == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[1, 2", "not closed"),
        ("1]", "closes nothing"),
        ("[1 ... 9]", "left out"),
        ("1.2.3", "not a number"),
        ("__import__('os')", "not a number"),
        ("[" * 100, "nested"),
        (" ", "empty"),
    ],
)
def test_a_wrong_literal_says_why(text, reason):
    with pytest.raises(ValueError, match=reason):
        parse_literal(text)


@pytest.mark.parametrize("seed", range(20))
def test_every_printed_form_of_an_array_reads_back(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 4, rng.integers(4))
    array = np.asarray(rng.normal(size=shape) * 10.0 ** rng.integers(-6, 9)).astype(rng.choice(["f4", "i8", "?"]))
    for text in (str(array), repr(array), json.dumps(array.tolist()), repr(array.tolist())):
        read = np.asarray(parse_literal(text))
        assert read.shape == array.shape
        np.testing.assert_allclose(read.astype(float), array.astype(float), rtol=1e-4, atol=1e-8)
    np.testing.assert_array_equal(np.array(parse_literal(spell(array)), array.dtype), array)


def read(text, graph_def=None, uploads=None, **namespace):
    model = gw.load(graph_def or sketch_def("x Placeholder"))._model
    return Field(model, GraphElement(BodyInstance(model.body), 0, 0)).read(text, Sources({}, uploads, namespace)).value


@pytest.mark.parametrize(
    "index", ["[0:1]", "[1]", "[-1, ::2]", "[:, None]", "[0][1:]", "[[0, 2]]", "[..., 0]", " [:2]"]
)
def test_a_notebook_variable_can_be_indexed(index):
    hid = np.arange(12.0).reshape(3, 4)
    np.testing.assert_array_equal(read(f"hid{index}", hid=hid), eval(f"hid{index}"), strict=False)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("hid[9]", "IndexError"),
        ("hid * 2", "Compute anything else in a cell"),
        ("hid[print(1)]", "Compute anything else in a cell"),
        ("hid.T", "Compute anything else in a cell"),
        ("hdi[0]", 'no array or number called "hdi"'),
        ("file:gone.png", "Upload it"),
    ],
)
def test_any_other_use_of_a_variable_says_what_is_possible(text, reason):
    with pytest.raises(ValueError, match=reason):
        read(text, uploads=Uploads(), hid=np.ones((3, 4)))


def test_a_string_feed_takes_a_files_bytes():
    graph_def, uploads = sketch_def("x Placeholder"), Uploads()
    graph_def.node[0].attr["dtype"].type = 7
    assert read(uploads.add("a.wav", b"RIFF\0"), graph_def, uploads).tolist() == b"RIFF\0"


def test_two_uploads_of_one_name_are_kept_apart():
    uploads = Uploads()
    texts = [uploads.add("a.npy", content) for content in (b"1", b"2", b"1")]
    assert texts == ["file:a.npy", "file:a (2).npy", "file:a.npy"]
    assert list(map(uploads.content, texts)) == [b"1", b"2", b"1"]


def test_a_pickled_npy_is_refused():
    content = io.BytesIO()
    np.save(content, np.array([{}], object), allow_pickle=True)
    with pytest.raises(ValueError, match="cannot be read"):
        read_npy(content.getvalue())


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("x Placeholder \n y Neg x", "1.0"),
        ("x Placeholder \n w Const \n y MatMul x w", "random(1, 3)"),
        ("x Placeholder \n w VariableV2 \n y ApplyGradientDescent w x w", "0.01"),
    ],
)
def test_a_feed_with_no_declared_shape_starts_with_what_its_consumer_takes(lines, expected):
    graph_def = sketch_def(lines)
    if graph_def.node[1].op == "Const":
        graph_def.node[1].attr["value"].tensor.CopyFrom(encode_tensor(np.ones((3, 2), np.float32)))
    model = gw.load(graph_def)._model
    assert Field(model, GraphElement(BodyInstance(model.body), 0, 0)).starting_text({}) == expected
