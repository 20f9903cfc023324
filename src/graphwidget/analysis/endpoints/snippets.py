"""Writes the Python that runs an output."""

import os
import re
from collections.abc import Collection, Iterator, Sequence

from graphwidget.analysis.endpoints.examples import Example, example_for
from graphwidget.analysis.endpoints.graph_code import graph_code, string_literal
from graphwidget.analysis.endpoints.needs import is_handle, needed_feeds
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import split_port
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.runtime.allowlist import litert_ops, supported_ops, tensorflow_ops
from graphwidget.runtime.assets import asset_tensors, find_asset
from graphwidget.runtime.pruning import GraphElement

_NUMPY_DTYPE = re.compile(r"(float(16|32|64)|complex\d+|u?int(8|16|32|64)|bool)")
_LONG_RUN = re.compile(rb"(\0{40,})")
_MOST_OPS_NAMED = 4


def write_snippet(model: Model, node: int, port: int | None, needs: Sequence[str], *, shareable: bool = False) -> str:
    """`shareable` leaves out the user's folders."""
    body = model.body
    fetch = body.names[node] if port is None else body.tensor_name((node, port))
    offered = [(body.index[name], each or 0) for name, each in map(split_port, needs)]
    feeds, running = needed_feeds(model, node, port, offered)
    graph, instance = graph_code(model, shareable=shareable), BodyInstance(model.body)
    values = {
        string_literal(body.tensor_name(feed)): example_for(model, GraphElement(instance, *feed))
        for feed in feeds
        if feed[1] < len(body.output_dtypes(feed[0])) and not is_handle(model, feed)
    }
    entries = "".join(
        f"    {name}: {_spelled(each)},{each.remark and f'  # {each.remark}'}\n" for name, each in values.items()
    )
    imports = ["import graphwidget as gw\n"] * graph.expression.startswith("gw.load(")
    imports += ["import numpy as np\n"] * any(_spelled(each).startswith("np.") for each in values.values())
    remarks = [f"{graph.remark[0].upper()}{graph.remark[1:]}."] if graph.remark else []
    remarks += _obstacles(model, feeds, running)
    call = f"{graph.expression}.run({string_literal(fetch)}" + (f", {{\n{entries}}})" if entries else ")")
    return "".join([*imports, "\n" * bool(imports), *(f"# {remark}\n" for remark in remarks), call])


def _spelled(example: Example) -> str:
    sizes, item = example.sizes, example.item
    if isinstance(item, bytes):
        parts = [part for part in _LONG_RUN.split(item) if part] or [b""]
        text = " + ".join(f"bytes({len(part)})" if _LONG_RUN.fullmatch(part) else repr(part) for part in parts)
        if set(sizes) <= {1}:
            return "[" * len(sizes) + text + "]" * len(sizes)
        # np.full would pass it through a fixed-width string, and lose any zero bytes at its end.
        return f"np.tile(np.array({text}, object), {sizes})"
    if not sizes:
        return repr(item)
    typed = f', "{example.dtype}"' if _NUMPY_DTYPE.fullmatch(example.dtype) else ""
    return f"np.{'ones' if item else 'zeros'}({sizes}{typed})"


def _obstacles(model: Model, feeds: Sequence[Endpoint], running: Collection[int]) -> Iterator[str]:
    """What no choice of feeds gets round."""
    body = model.body
    if handles := [feed for feed in feeds if is_handle(model, feed)]:
        yield f"This cannot run: it needs the handle {body.tensor_name(handles[0])!r}, which the file does not make."
    runnable = litert_ops() if model.tflite else supported_ops()
    if refused := sorted(_ops_used(model, running) - runnable - kinds.RESULT - kinds.ARGUMENT):
        named = ", ".join(op if op.isprintable() else repr(op) for op in refused[:_MOST_OPS_NAMED])
        named += f" and {len(refused) - _MOST_OPS_NAMED} more" * (len(refused) > _MOST_OPS_NAMED)
        advice = ' Run it in a `.session(engine="tensorflow")`.' if tensorflow_ops().issuperset(refused) else ""
        yield f"This cannot run: {'LiteRT' if model.tflite else 'the built-in engine'} lacks {named}.{advice}"
    if missing := model.derive(_missing_assets):
        yield f"This cannot run if it looks anything up in {missing[0]!r}, which the assets folder lacks."
    if not model.weights.entries and any(body.ops[node] in kinds.VARIABLE for node in running):
        yield "This graph has no weights, so its variables start from their initializers, if they have any."


def _missing_assets(model: Model) -> list[str]:
    missing = []
    for path in asset_tensors(model).values():
        try:
            find_asset(model, path)
        except GraphError:
            missing.append(os.path.basename(os.fsdecode(path)))
    return missing


def _ops_used(model: Model, nodes: Collection[int]) -> set[str]:
    """By these nodes and by the functions that they call."""
    ops = {model.body.ops[node] for node in nodes}
    instances = list(BodyInstance(model.body).called(model, nodes)) if model.functions else []
    seen = set()
    for instance in instances:
        if (body := instance.body) not in seen:
            seen.add(body)
            ops.update(body.ops[: body.size])
            instances += instance.called(model)
    return {op for op in ops if op not in model.functions}
