"""One class per top-level message of proto/, listed in protos.pyi.

They live in a private pool, so they never clash with TensorFlow's classes of the same names.
"""

from importlib import resources

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message

POOL = descriptor_pool.DescriptorPool()


def message_class(full_name: str) -> type[Message]:
    """Raises KeyError for a message that proto/ does not declare."""
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(full_name))


def _define_class(full_name: str) -> type[Message]:
    """Of protobuf's implementations, the pure-Python one does not attach nested classes by itself."""
    defined = message_class(full_name)
    for nested in defined.DESCRIPTOR.nested_types:
        setattr(defined, nested.name, _define_class(nested.full_name))
    return defined


def _define_classes() -> None:
    serialized = (resources.files(__package__) / "descriptors.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(serialized).file:
        POOL.Add(file)
        if file.package == "tensorflow":
            globals().update({each.name: _define_class(f"tensorflow.{each.name}") for each in file.message_type})


_define_classes()
