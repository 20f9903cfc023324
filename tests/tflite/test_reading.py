"""What a TFLite file shows without being run."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers

import graphwidget as gw
from graphwidget.api.internals import model_of
from graphwidget.formats import tflite
from graphwidget.formats.tflite import metadata
from graphwidget.model import kinds
from graphwidget.model.constants import real_value
from graphwidget.ops.registry import all_ops
from graphwidget.runtime.allowlist import litert_ops
from graphwidget.schema.catalogue import catalogue
from graphwidget.schema.tflite import tflite_schema
from tests.tflite import files
from tests.tflite.files import made, one_op, schema

TYPES = schema.TensorType


def test_twins_are_real_ops_on_both_sides():
    assert set(kinds.TFLITE_TWINS) <= litert_ops() and set(kinds.TFLITE_TWINS.values()) <= catalogue().keys()
    assert all(all_ops()[op].summary for op in kinds.TFLITE_TWINS)


def test_every_option_of_every_table_reads_as_litert_wrote_it():
    checked = 0
    for union, field in (("BuiltinOptions", "builtinOptions"), ("BuiltinOptions2", "builtinOptions2")):
        for number, name in list(enumerate(tflite_schema().enums[union]))[1:]:
            options, expected = getattr(schema, f"{name}T")(), {}
            for (key, facts), member in zip(tflite_schema().tables[name].items(), vars(options), strict=True):
                assert key.replace("_", "") == member.lower()
                if "subgraph" not in key and key != "called_computations" and facts.type != "[B]":
                    item = {"string": "text", "?": not facts.default}.get(facts.type.strip("[]"), facts.slot + 2)
                    item = int(facts.enum != "CustomOptionsFormat") if facts.enum else item
                    setattr(options, member, [item] if "[" in facts.type else item)
                    if facts.enum:
                        item = next(word for word, value in vars(getattr(schema, facts.enum)).items() if value == item)
                    expected[key] = [item] if "[" in facts.type else item
            model = schema.ModelT.InitFromPackedBuf(one_op("Mine", [{}], [{}]), 0)
            vars(model.subgraphs[0].operators[0]).update({field: options, f"{field}Type": number})
            model.operatorCodes[0].builtinCode = 1000
            attrs = gw.load(files.packed(model)).nodes["t1"].attrs
            assert {key: attrs[key] for key in expected} == expected
            checked += len(expected)
    assert checked > 200


@pytest.mark.parametrize("form", ["float32", "float16", "dynamic", "int8", "int16", "offsets"])
def test_each_form_of_a_network_has_the_same_layers_and_weights(form):
    graph = gw.load(files.network(form))
    layers = [(each.name, each.kind, each.shape, each.parameters, each.multiply_adds) for each in graph.layers()]
    assert [each for each in layers if each[3]] == [
        ("first", "convolution", (None, 8, 8, 4), 112, 8 * 8 * 4 * 27),
        ("second", "convolution", (None, 4, 4, 8), 80, 4 * 4 * 8 * 9),
        ("last", "dense", (None, 10), 1290, 1280),
    ]
    assert graph.problems() == [] and graph.costs().total.parameters == 1482
    assert graph.with_shapes({graph.inputs()[0]: (5, 8, 8, 3)}).outputs()[0].shape == (5, 10)
    (convolution,), model = graph.find(op="CONV_2D"), model_of(graph)
    assert convolution.attrs["fused_activation_function"] == "RELU"
    assert convolution.op_def.attrs["padding"].allowed_values == ["SAME", "VALID"]
    (weights,) = graph.find(op="BUFFER", attr={"shape": (10, 128)})
    real = real_value(model, model.body, model.body.index[weights.name])
    np.testing.assert_allclose(real, files.DENSE_WEIGHTS, atol=0.005)


def test_a_product_counts_every_step_of_a_sequence():
    assert gw.load(files.over_time()).layers().multiply_adds == 6 * 16 * 8


def test_scales_and_zero_points_are_those_of_litert():
    graph = gw.load(files.network("int8"))
    tensors = [each for each in files.oracle(files.network("int8")).get_tensor_details() if each["name"]]
    for details in tensors:
        attrs, expected = graph.tensor(details["name"]).node.attrs, details["quantization_parameters"]
        assert attrs.get("scale", []) == expected["scales"].tolist()
        assert attrs.get("zero_point", []) == expected["zero_points"].tolist()
        assert attrs.get("quantized_dimension", 0) == expected["quantized_dimension"]
    assert any(each["quantization_parameters"]["quantized_dimension"] for each in tensors)


@pytest.mark.parametrize(
    ("dtype", "values"), [("INT4", [-1, 2, -8]), ("UINT4", [15, 2, 8]), ("INT2", [-1, -1, -2, 0, 0, -2])]
)
def test_packed_integers_are_unpacked(dtype, values):
    stored = {"shape": [len(values)], "type": getattr(TYPES, dtype), "data": bytes([0x2F, 0x08])}
    assert gw.load(one_op("DEQUANTIZE", [stored], [{}])).run("t0:0").tolist() == values


def test_custom_options_are_attrs_whatever_their_bytes():
    def attrs(op, custom):
        graph = gw.load(one_op(op, [{}], [{}], custom=custom))
        assert graph.problems() == []
        return graph.nodes["t1"].op, graph.nodes["t1"].attrs

    options = {"count": 3, "rate": 0.5, "fast": True, "sizes": [1, 2], "mode": "x", "inner": {"a": 1}, "scale": 2}
    _, found = attrs("Mine", bytes(flexbuffers.Dumps(options)))
    assert {key: found[key] for key in list(options)[:5]} == dict(list(options.items())[:5])
    assert (found["inner"], found["option_scale"]) == ("{'a': 1}", 2)
    op, found = attrs("Placeholder", b"\xff\x00\x01")
    assert (op, found["custom_options"]) == ("CustomPlaceholder", b"\xff\x00\x01")


def test_metadata_and_labels_are_read():
    file = model_of(gw.load(files.pets())).tflite
    assert (file.metadata["name"], file.metadata["author"]) == ("Pets", "Someone")
    assert file.labels["scores:0"].names == ["cat", "dog", "fish"]
    assert file.normalizations == {"image:0": ([127.5], [127.5])}


def test_a_damaged_or_huge_label_file_is_only_a_warning():
    assert "cut or damaged, so it gives no labels" in gw.load(files.pets()[:-30]).warnings[0]
    assert "past the limit of 2,000,000 bytes" in gw.load(files.pets("a" * (metadata.MAX_LABEL_BYTES + 1))).warnings[0]


def test_a_diff_finds_the_weights_and_labels_that_changed():
    assert not gw.diff(files.network(), files.network("offsets"))
    assert list(gw.diff(files.network(), files.network(seed=1)).weights) == ["last/matmul_1/weights"]
    assert "label 1 of scores:0" in str(gw.diff(files.pets(), files.pets("cat\nwolf\nfish")))


def test_a_nan_or_a_short_buffer_is_a_problem():
    for data, kind in ((np.float32([1, np.nan]), "non-finite weights"), (np.float32([1]), "unreadable weights")):
        graph = gw.load(one_op("ADD", [{"shape": [2]}, {"shape": [2], "data": data.tobytes()}], [{"shape": [2]}]))
        assert [problem.kind for problem in graph.problems()] == [kind]


def test_a_large_file_is_read_where_it_is_looked_at_and_never_stays_mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(tflite, "MOST_BYTES_KEPT", 0)
    path, maps = tmp_path / "model.tflite", Path("/proc/self/maps")
    content = one_op(
        "ADD", [{}, {"shape": [2], "data": np.float32([1, 2]).tobytes()}], [{}], metadata=files.description()
    )
    path.write_bytes(files.with_labels(content, "a\nb"))
    graph = gw.load(path)
    assert graph.run("t1:0").tolist() == [1, 2] and model_of(graph).tflite.labels
    path.write_bytes(content[:100])
    with pytest.raises(gw.GraphError, match="has changed since it was opened"):
        graph.run("t1:0")
    with pytest.raises(gw.GraphError, match="cut or damaged") as kept:
        gw.load(path)
    assert kept.value and (not maps.exists() or str(path) not in maps.read_text())


def test_viewing_imports_neither_litert_nor_tensorflow(tmp_path):
    (tmp_path / "pets.tflite").write_bytes(files.pets())
    code = "import sys, graphwidget as gw; gw.load('pets.tflite').layers(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"ai_edge_litert", "tensorflow"} & set(loaded.stdout.split())


def test_shared_offsets_cannot_unfold_without_limit():
    class Once:
        """Every use points at the same bytes."""

        def __init__(self, table):
            self.table, self.offset = table, None

        def Pack(self, builder):
            self.offset = self.offset or self.table.Pack(builder)
            return self.offset

    subgraph = made("SubGraph", tensors=[Once(made("Tensor"))] * 3000)
    with pytest.raises(gw.GraphError, match="unfold past the limit"):
        gw.load(files.packed(made("Model", subgraphs=[Once(subgraph)] * 3000)))


@pytest.mark.parametrize("name", ["pets", "control_flow", "counter", "sparse", "flex", "strings"])
def test_cut_and_flipped_files_open_or_say_why_not(name):
    content, chance, refused = getattr(files, name)(), random.Random(name), 0
    for trial in range(120):
        damaged = bytearray(content if trial % 6 else content[: chance.randrange(9, len(content))])
        for _ in range(trial % 6):
            damaged[chance.randrange(8, len(damaged))] = chance.choice([0, 1, 127, 255, chance.randrange(256)])
        try:
            graph = gw.load(damaged)
        except gw.GraphError as error:
            assert "cut or damaged TFLite file" in str(error)
            refused += 1
        else:
            assert repr([graph.problems(), graph.layers(), graph.costs(), graph.outputs(), gw.diff(content, graph)])
    assert 10 < refused < trial
