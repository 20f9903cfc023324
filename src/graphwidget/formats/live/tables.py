"""Copies the lookup tables that a function captured, such as a text layer's vocabulary."""

from itertools import product
from typing import Any

from graphwidget.build import NodeBuilder
from graphwidget.schema import protos

_KEY_DTYPES = ("string", "int64", "int32")
_VALUE_DTYPES = (*_KEY_DTYPES, "float32", "float64", "bool")


def copy_table(tf: Any, handle: Any, meta: protos.MetaGraphDef, builder: NodeBuilder, node: protos.NodeDef) -> bool:
    """Turns the placeholder into a table with an initializer. False if the handle is not a table of scalars."""
    contents = _contents(tf, handle) if handle.dtype == tf.resource else None
    if contents is None:
        return False
    keys, values = contents
    attrs = {"key_dtype": keys.dtype.name, "value_dtype": values.dtype.name, "shared_name": node.name}
    table = builder.define(node, "HashTableV2", attrs=attrs)[0]
    fill = builder.add("LookupTableImportV2", [table, keys.numpy(), values.numpy()], name=f"{node.name}/initializer")
    meta.collection_def["table_initializer"].node_list.value.append(fill.name)
    return True


def _contents(tf: Any, handle: Any) -> tuple[Any, Any] | None:
    # A handle does not tell its types. A lookup checks them, where an export with the wrong ones ends the process.
    for key_dtype, value_dtype in product(_KEY_DTYPES, _VALUE_DTYPES):
        try:
            no_keys, default = tf.zeros([0], key_dtype), tf.zeros([], value_dtype)
            tf.raw_ops.LookupTableFindV2(table_handle=handle, keys=no_keys, default_value=default)
            keys, values = tf.raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=key_dtype, Tvalues=value_dtype)
        except tf.errors.OpError:
            continue
        return (keys, values) if keys.shape.rank == values.shape.rank == 1 else None
    return None
