"""`graphwidget convert`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from graphwidget.api.graph import Graph
from graphwidget.api.internals import model_of
from graphwidget.cli.terminal import say, say_json
from graphwidget.cli.values import read_value
from graphwidget.errors import GraphError, warn
from graphwidget.export import choose_format, save_model
from graphwidget.export.converting import prepared
from graphwidget.rewrite.inference.terminals import signed_tensors


def convert_command(
    load: Callable[[], Graph],
    out: Path,
    outputs: Sequence[str],
    inputs: Sequence[str],
    fix: Sequence[str],
    format_name: str | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    chosen = choose_format(out, format_name or (None if out.suffix else "saved_model"))
    if fix and not chosen.holds_graph:
        raise GraphError("Weights have no flags. Leave out --fix.")
    if lacking := [each for each in fix if "=" not in each]:
        raise GraphError(f'"{lacking[0]}" has no value. Write it as NAME=VALUE, such as is_training=false.')
    pairs = (each.split("=", 1) for each in fix)
    fixed = {name.strip(): read_value(name, text, is_string=False) for name, text in pairs}
    source = model_of(load())
    model = prepared(source, chosen, outputs, inputs, fixed)
    for caution in () if model is source else model.file_warnings:
        warn(caution)
    save_model(model, out, chosen, overwrite=overwrite)
    compared = chosen.compare(model, out)
    if compared.warning:
        warn(compared.warning)
    fed, results = (list(side.values()) for side in signed_tensors(model))
    size, changes = model.body.size, list(model.origin.changes)
    if as_json:
        facts = {"nodes": size, "inputs": fed, "outputs": results, "changes": changes} if chosen.holds_graph else {}
        tried = {"difference": compared.difference} if compared.summary or compared.warning else {}
        say_json({"path": str(out), **facts, **tried})
    elif chosen.holds_graph:
        say(f"Wrote {out}: {size:,} nodes, from {', '.join(fed) or 'no inputs'} to {', '.join(results)}.")
        for change in filter(None, [*changes, compared.summary]):
            say(f"  {change}")
    else:
        say(f"Wrote {out}.")
