"""The export menu: writes the model, or the part that the selected node needs, in the kernel's folder."""

import re
from pathlib import Path, PureWindowsPath
from typing import TypedDict

from graphwidget.analysis.endpoints import find_endpoints
from graphwidget.analysis.endpoints.graph_code import graph_code, string_literal
from graphwidget.errors import UnknownNameError
from graphwidget.export import FORMATS, choose_format, save_model
from graphwidget.export.converting import prepared, preparing_code
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.model.paths import find_node
from graphwidget.rewrite.inference.terminals import default_outputs
from graphwidget.view.protocol import request
from graphwidget.view.view import View


class ExportQuery(TypedDict):
    selected: str | None


class ExportChoice(TypedDict):
    format: str
    title: str
    file: str
    outputs: list[str]
    """Empty for all the weights."""
    python: str


class ExportChoices(TypedDict):
    choices: list[ExportChoice]


class ExportOrder(TypedDict):
    selected: str | None
    format: str
    overwrite: bool


class Exported(TypedDict):
    path: str
    exists: bool
    """If so, nothing was written."""
    changes: list[str]
    warnings: list[str]


@request("export_choices", slow=True)
def export_choices(view: View, query: ExportQuery) -> ExportChoices:
    model, choices = view.model, list[ExportChoice]()
    selected, code = _selected_outputs(model, query["selected"]), graph_code(model)
    best = list(default_outputs(model).values()) if find_endpoints(model).outputs else []
    for name, each in FORMATS.items():
        if each.menu_title and not model.tflite:
            file = _file_name(model, name)
            arguments = string_literal(file) + ("" if each.ending else f", format={string_literal(name)}")
            lines = [
                f"graph = {code.expression}{code.remark and f'  # {code.remark}'}",
                f"graph{preparing_code(each, [*map(string_literal, selected)])}.save({arguments})",
            ]
            python = "\n".join(lines[code.expression == "graph" and not code.remark :])
            outputs = selected or (best if each.holds_graph else [])
            choices.append(
                {"format": name, "title": each.menu_title, "file": file, "outputs": outputs, "python": python}
            )
    return {"choices": choices}


@request("export_model", slow=True)
def export_model(view: View, query: ExportOrder) -> Exported:
    """The browser chooses no path, so a page cannot aim a write."""
    model, chosen = view.model, choose_format(Path(), query["format"])
    path, overwrite = Path(_file_name(model, query["format"])).absolute(), query["overwrite"] is True
    if path.exists() and not overwrite:
        return {"path": str(path), "exists": True, "changes": [], "warnings": []}
    part = prepared(model, chosen, _selected_outputs(model, query["selected"]), [], {})
    save_model(part, path, chosen, overwrite=overwrite)
    changes, warnings = (list(each) if part is not model else [] for each in (part.origin.changes, part.file_warnings))
    compared = chosen.compare(part, path)
    changes += filter(None, [compared.summary])
    warnings += filter(None, [compared.warning])
    return {"path": str(path), "exists": False, "changes": changes, "warnings": warnings}


def _file_name(model: Model, name: str) -> str:
    stem = re.sub(r"[^\w-]+", "_", PureWindowsPath(model.origin.label).name.partition(".")[0]).strip("_-")[:80]
    return f"{stem or 'model'}_{'inference' if FORMATS[name].holds_graph else 'weights'}{FORMATS[name].ending}"


def _selected_outputs(model: Model, selected: str | None) -> list[str]:
    """None for a scope, or a node that gives no value."""
    try:
        instance, node, _ = find_node(model, selected or "")
    except UnknownNameError:
        return []
    dtypes = instance.body.output_dtypes(node)[: 1 if instance.body.ops[node] in kinds.ONE_RESULT else None]
    return [
        f"{instance.path(node)}:{port}" for port, dtype in enumerate(dtypes) if dtype not in ("resource", "variant")
    ]
