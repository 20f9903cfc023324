"""Which nodes a snapshot covers, and the index in which the front end searches them."""

import numpy as np

from graphwidget.analysis.roles import ROLES, Role, node_roles
from graphwidget.model.body import Body
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, first_instances
from graphwidget.scheduler import checkpoint
from graphwidget.view.panels.attributes import AttrTexts
from graphwidget.view.search import outside_model
from graphwidget.view.snapshot.messages import InstanceIndex, NameIndex

MOST_REPEATED_NODES = 3000
"""Call sites multiply with depth, and never end in a recursive function."""
MOST_CALLS_DEEP = 32
"""Each reply spells out its node's whole path, so a snapshot would grow with the square of the depth."""


def node_total(model: Model) -> int:
    """The nodes of the graph and its functions. It decodes nothing, so a refusal is quick."""
    return model.body.size + sum(len(function.node_def) for function in model.graph_def.library.function)


def covered_instances(model: Model) -> list[BodyInstance]:
    """Every function at one call site, and then at further ones, outermost first, within the limits."""
    depths = {"": 0}

    def is_shallow(instance: BodyInstance) -> bool:
        depths[instance.prefix] = depths[instance.caller[0].prefix] + 1 if instance.caller else 0
        return depths[instance.prefix] <= MOST_CALLS_DEEP

    instances = list(filter(is_shallow, first_instances(model)))
    known, budget = {instance.prefix for instance in instances}, MOST_REPEATED_NODES
    for instance in instances:
        for called in instance.called(model):
            size = len(called.body) + 1
            if called.prefix not in known and size <= budget and is_shallow(called):
                budget -= size
                instances.append(called)
    return instances


def present_roles(model: Model) -> list[Role]:
    bodies = [model.body, *model.functions.values()]
    return [ROLES[code] for code in np.unique(np.concatenate([node_roles(model, body) for body in bodies]))]


class _AttrTable:
    """Each different attr once, since most nodes share theirs."""

    def __init__(self) -> None:
        self.positions: dict[tuple[str, str | None], int] = {}
        self._texts = AttrTexts()

    def add(self, body: Body, node: int) -> list[int]:
        op_def, attrs = body.op_def(node), body.attrs(node)
        names = (name for name in attrs if not op_def or name in op_def.attrs or name.startswith("_"))
        rows = ((name, self._texts.of(value)) for name in names if (value := attrs.proto(name)) is not None)
        return [self.positions.setdefault(row, len(self.positions)) for row in rows]


def name_index(model: Model, instances: list[BodyInstance]) -> NameIndex:
    searched, table = {instance.prefix for instance in first_instances(model)}, _AttrTable()
    indexes = [
        _instance_index(model, instance, table if instance.prefix in searched else None) for instance in instances
    ]
    return {"places": indexes, "attrs": list(table.positions), "roles": present_roles(model)}


def _instance_index(model: Model, instance: BodyInstance, table: _AttrTable | None) -> InstanceIndex:
    body = instance.body
    index: InstanceIndex = {
        "prefix": instance.prefix,
        "searched": table is not None,
        "names": body.names,
        "ops": body.ops,
        "output_counts": [],
        "outside_model": outside_model(model, instance),
        "devices": [],
        "attrs": [],
    }
    for node in range(len(body)):
        checkpoint()
        index["output_counts"].append(len(body.output_dtypes(node)))
        index["devices"].append(body.node_def(node).device)
        index["attrs"].append(table.add(body, node) if table else [])
    return index
