from dataclasses import replace

import pytest

import graphwidget as gw
from graphwidget.errors import GraphError
from graphwidget.schema import protos
from graphwidget.view.panels.collection_pages import PAGE_SIZE
from graphwidget.view.panels.explanations import EXPLANATIONS
from tests.data import ROOT
from tests.view.panels.asking import Panels, from_text, placeholder


def items(panels, key, page=0):
    return panels.ask("collection", key=key, page=page, more=0)["items"]


def by_name(branches):
    return {branch["name"]: branch for branch in branches}


def test_every_field_that_tensorflow_declares_is_explained():
    from tensorflow.core.framework import node_def_pb2, op_def_pb2, variable_pb2, versions_pb2
    from tensorflow.core.protobuf import meta_graph_pb2, saver_pb2

    op_def, meta_graph = op_def_pb2.OpDef, meta_graph_pb2.MetaGraphDef
    messages = [meta_graph, meta_graph.MetaInfoDef, node_def_pb2.NodeDef, op_def, op_def.ArgDef, op_def.AttrDef]
    messages += [saver_pb2.SaverDef, variable_pb2.SaveSliceInfoDef, variable_pb2.VariableDef, versions_pb2.VersionDef]
    declared = {each.DESCRIPTOR.name: set(each.DESCRIPTOR.fields_by_name) for each in messages}
    assert {name: {field for field in own if own[field]} for name, own in EXPLANATIONS.items()} == declared


def test_all_five_kinds_of_collection_are_readable():
    panels = from_text(
        placeholder("x"),
        r"""collection_def { key: "nodes" value { node_list { value: "x:0" value: "gone:0" } } }
        collection_def { key: "bytes" value { bytes_list { value: "<b>" value: "\377" } } }
        collection_def { key: "ints" value { int64_list { value: 4611686018427387905 } } }
        collection_def { key: "floats" value { float_list { value: 0.1 value: inf } } }
        collection_def { key: "nothing" value { } }""",
    )
    anys = panels.view.model.meta.collection_def["anys"].any_list.value
    anys.add().Pack(protos.SaverDef(restore_op_name="x"))
    anys.add(type_url="example/Unknown", value=b"abc")
    texts = {
        row["key"]: [item["text"] for item in items(panels, row["key"])]
        for row in panels.ask("collections")["collections"]
    }
    assert texts == {
        "nodes": ["x:0", "gone:0"],
        "bytes": ['"<b>"', r"b'\xff'"],
        "ints": ["4611686018427387905"],
        "floats": ["0.1", "inf"],
        "anys": ["SaverDef", "example/Unknown"],
        "nothing": [],
    }
    assert [item.get("node") for item in items(panels, "nodes")] == ["x", None]
    assert by_name(items(panels, "anys")[0]["children"])["restore_op_name"]["node"] == "x"
    assert panels.facts("x")["collections"] == ["nodes"]


def test_a_long_collection_comes_in_pages():
    values = "".join(f"value: {each} " for each in range(PAGE_SIZE + 2))
    panels = from_text("", f'collection_def {{ key: "ints" value {{ int64_list {{ {values} }} }} }}')
    found = items(panels, "ints") + items(panels, "ints", 1)
    assert [item["text"] for item in found] == [item["name"] for item in found] == list(map(str, range(PAGE_SIZE + 2)))


def test_variables_and_contexts_are_decoded_with_links(trained):
    panels, _ = trained
    part = items(panels, "trainable_variables")[1]
    assert part["node"] == "layer/w/part_1"
    assert by_name(by_name(part["children"])["save_slice_info_def"]["children"])["var_offset"]["text"] == "[4, 0]"
    context = by_name(items(panels, "cond_context")[0]["children"])
    assert context["pred_name"]["node"] == "cond/pred_id"


def test_all_of_saver_def_is_shown_with_its_three_links(trained):
    saver = by_name(trained[0].ask("meta_fields", more=0)["saver_def"])
    assert list(saver) == [field.name for field in protos.SaverDef.DESCRIPTOR.fields]
    assert [each["node"] for each in saver.values() if "node" in each] == [
        "save/Const",
        "save/control_dependency",
        "save/restore_all",
    ]
    assert (saver["sharded"]["text"], saver["version"]["text"]) == ("false", "V2")


def test_a_signature_links_to_its_tensors():
    tensor = 'name: "x:0" dtype: DT_FLOAT tensor_shape { dim { size: -1 } }'
    meta = f'signature_def {{ key: "serve" value {{ inputs {{ key: "in" value {{ {tensor} }} }} }} }}'
    (signature,) = from_text(placeholder("x"), meta).ask("meta_fields", more=0)["signature_def"]
    assert signature["children"][0]["children"] == [{"name": "in", "text": "x:0", "node": "x", "note": "float32 [?]"}]


def test_the_stripped_op_list_counts_every_node(trained):
    panels, _ = trained
    ops = panels.ask("op_counts")["ops"]
    assert sum(row["count"] for row in ops) == panels.ask("file")["node_count"]
    assert {"op": "Softmax", "count": 1, "first": "layer/y", "listed": True} in ops


def test_another_graph_of_the_source_can_be_chosen():
    first, second = (from_text(placeholder(name)).view.model for name in "ab")
    panels = Panels(
        replace(first, origin=replace(first.origin, choices=["a", "b"], reopen=[first, second].__getitem__))
    )
    with pytest.raises(GraphError, match="no graph number 2"):
        panels.ask("choose_graph", index=2)
    panels.ask("choose_graph", index=1)
    assert (panels.view.model, panels.same_graph) == (second, False)


def test_a_collection_of_messages_names_their_type():
    panels = Panels(gw.load(ROOT / "examples/models/metagraph/model.ckpt.meta")._model)
    types = [panels.ask("collection", key=key, page=0, more=0)["message_types"] for key in ("variables", "input_shape")]
    assert types == [["VariableDef"], ["TensorShapeProto"]]
