"""Our declarations agree with TensorFlow's own descriptors."""

from importlib import import_module, resources

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, text_format

import graphwidget as gw
from graphwidget.schema import protos

# TensorFlow registers a message when its module is imported, and `import tensorflow` leaves these out.
EXTRA_MODULES = ["core.protobuf.tensor_bundle_pb2", "core.util.saved_tensor_slice_pb2"]
TENSORFLOW_NAMES = {"tensorflow.Code": "tensorflow.error.Code"}
FILES = descriptor_pb2.FileDescriptorSet.FromString(
    (resources.files("graphwidget.schema") / "descriptors.binpb").read_bytes()
).file
MESSAGES = [f"{file.package}.{message.name}" for file in FILES for message in file.message_type]


@pytest.fixture(scope="module")
def their_pool():
    for module in EXTRA_MODULES:
        import_module(f"tensorflow.{module}")
    return descriptor_pool.Default()


def facts(field):
    target = field.message_type or field.enum_type
    return (
        field.number,
        field.type,
        field.is_repeated,
        field.containing_oneof and field.containing_oneof.name,
        target and TENSORFLOW_NAMES.get(target.full_name, target.full_name),
    )


@pytest.mark.parametrize("name", MESSAGES)
def test_every_field_has_tensorflows_name_number_and_type(name, their_pool):
    waiting = [protos.POOL.FindMessageTypeByName(name)]
    while waiting:
        ours = waiting.pop()
        waiting += ours.nested_types
        theirs = their_pool.FindMessageTypeByName(ours.full_name).fields_by_name
        for field in ours.fields:
            assert facts(field) == facts(theirs[field.name]), field.full_name
            for value in field.enum_type.values if field.enum_type else ():
                assert value.number == theirs[field.name].enum_type.values_by_name[value.name].number


def test_every_field_that_a_saved_model_can_hold_is_declared(their_pool):
    waiting, seen = [their_pool.FindMessageTypeByName("tensorflow.SavedModel")], set()
    for theirs in waiting:
        ours = protos.POOL.FindMessageTypeByName(theirs.full_name).fields_by_name
        assert set(ours) == set(theirs.fields_by_name), theirs.full_name
        for field in theirs.fields:
            if field.enum_type:
                assert set(ours[field.name].enum_type.values_by_name) == set(field.enum_type.values_by_name)
            if field.message_type and field.message_type.full_name not in seen:
                seen.add(field.message_type.full_name)
                waiting.append(field.message_type)


def test_a_saved_model_as_text_opens_without_warnings_and_saves_whole(tmp_path):
    import tensorflow as tf
    from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

    module = tf.Module()
    module.weight = tf.Variable([1.0, 2.0])
    module.scale = tf.function(lambda rows, shift=-3: tf.map_fn(lambda x: x * module.weight + shift, rows.to_tensor()))
    module.scale(tf.ragged.constant([[1.0], [2.0, 3.0]]))
    tf.saved_model.save(module, tmp_path)
    saved = saved_model_pb2.SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    (meta,) = saved.meta_graphs
    meta.graph_def.debug_info.frames_by_id[2**63 + 1].line = 0
    (tmp_path / "saved_model.pb").unlink()
    (tmp_path / "saved_model.pbtxt").write_text(text_format.MessageToString(saved))

    graph = gw.load(tmp_path)
    assert not graph.warnings
    assert meta_graph_pb2.MetaGraphDef.FromString(graph.save(tmp_path / "m.meta").read_bytes()) == meta
    assert text_format.Parse(graph.save(tmp_path / "g.pbtxt").read_text(), tf.compat.v1.GraphDef()) == meta.graph_def


def test_fields_of_a_newer_tensorflow_survive_from_binary_to_binary():
    content = protos.GraphDef(node=[{"name": "x"}]).SerializeToString() + b"\xf8\x01\x07"
    assert protos.GraphDef.FromString(content).SerializeToString() == content
