"""Reading the lookup tables that freezing has filled."""

from graphwidget.model.dtypes import Array
from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.writer import UnwritableError, Value, Writer


def _contents(handle: Value) -> tuple[Array, Array]:
    if handle.table is None:
        raise UnwritableError("on a table whose contents are not fixed")
    return handle.table


@rule("LookupTableFind LookupTableFindV2")
def find(w: Writer, handle: Value, wanted: Value, default: Value) -> Value:
    """Looks up a position, so that the values may have any dtype. The default goes after the last of them."""
    keys, values = _contents(handle)
    if values.ndim != 1 or not len(keys) or default.shape != ():
        raise UnwritableError("on a table that is empty, or whose values or default are not scalars")
    is_text = wanted.dtype == "string"
    positions = w.LabelEncoder(
        wanted if is_text else w.int64(wanted),
        domain="ai.onnx.ml",
        gives="int64",
        values_int64s=list(range(len(keys))),
        default_int64=len(keys),
        **{"keys_strings" if is_text else "keys_int64s": keys.tolist()},
    )
    return w.Gather(w.Concat(w.constant(values), w.Reshape(default, [1]), axis=0), positions)


@rule("LookupTableSize LookupTableSizeV2")
def size(w: Writer, handle: Value) -> Value:
    return w.constant(len(_contents(handle)[0]), "int64")
