"""Writes the Python that runs an output."""

import json
from collections.abc import Sequence

from graphwidget.analysis.endpoints.dropout import value_without_dropout
from graphwidget.analysis.shapes import dtype_of, shape_of
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance

_NUMPY_KINDS = ("float16", "float32", "float64", "complex", "int", "uint", "bool")


def write_snippet(model: Model, fetch: str, feeds: Sequence[Endpoint]) -> str:
    if not feeds:
        return f"graph.run({_literal(fetch)})"
    entries = "".join(f"    {_literal(model.body.tensor_name(feed))}: {_example(model, feed)}\n" for feed in feeds)
    imports = "import numpy as np\n\n" if ": np." in entries else ""
    return f"{imports}graph.run({_literal(fetch)}, {{\n{entries}}})"


def _literal(name: str) -> str:
    return json.dumps(name, ensure_ascii=False) if name.isprintable() else repr(name)


def _example(model: Model, feed: Endpoint) -> str:
    """A value, its comma and perhaps a comment. Open sizes are 1, and so are integers, which may be lengths."""
    instance = BodyInstance(model.body)
    dtype, shape = dtype_of(model, instance, *feed) or "float32", shape_of(model, instance, *feed)
    if not shape:
        if (neutral := value_without_dropout(model.body, feed[0])) is not None:
            return f"{neutral},  # no dropout"
        if shape == () or dtype == "bool":
            return {"bool": "False,", "string": 'b"",'}.get(dtype, "1," if "int" in dtype else "1.0,")
    sizes = (1,) if shape is None else tuple(1 if size is None else size for size in shape)
    note = "  # the file does not give the shape" if shape is None else ""
    if dtype == "string":
        return f'np.full({sizes}, b"", object),{note}'
    typed = f', "{dtype}"' if dtype.startswith(_NUMPY_KINDS) and dtype not in ("int4", "uint4", "int2", "uint2") else ""
    return f"np.{'ones' if 'int' in dtype else 'zeros'}({sizes}{typed}),{note}"
