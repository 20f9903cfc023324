"""Export the signature of every op that the installed TensorFlow registers, without its prose."""

from pathlib import Path

from tensorflow.core.framework import op_def_pb2, types_pb2
from tensorflow.python.client import pywrap_tf_session

TARGET = Path(__file__).parent.parent / "src/graphwidget/schema/catalogue.binpb"


def gather_tree(name: str) -> op_def_pb2.OpDef:
    """Beam searches end in this op, which came with tf.contrib and then with TensorFlow Addons."""
    op = op_def_pb2.OpDef(name=name)
    op.input_arg.add(name="step_ids", type_attr="T")
    op.input_arg.add(name="parent_ids", type_attr="T")
    op.input_arg.add(name="max_sequence_lengths", type=types_pb2.DT_INT32)
    op.input_arg.add(name="end_token", type_attr="T")
    op.output_arg.add(name="beams", type_attr="T")
    op.attr.add(name="T", type="type").allowed_values.list.type.append(types_pb2.DT_INT32)
    return op


def main() -> None:
    registered = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    for op in registered.op:
        op.summary = op.description = ""
        for part in (*op.input_arg, *op.output_arg, *op.attr):
            part.description = ""
        if op.HasField("deprecation"):
            op.deprecation.explanation = ""
    registered.op.extend(map(gather_tree, ("GatherTree", "Addons>GatherTree")))
    ordered = op_def_pb2.OpList(op=sorted(registered.op, key=lambda op: op.name))
    TARGET.write_bytes(ordered.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
