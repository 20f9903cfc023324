"""Small graphs, written a node to a line."""

import graphwidget as gw
from graphwidget.model.model import Model, Origin
from graphwidget.schema import protos


def sketch(lines):
    """Each line is a name, an op and the inputs. No attrs are set."""
    graph_def = protos.GraphDef()
    for line in lines.strip().splitlines():
        name, op, *inputs = line.split()
        graph_def.node.add(name=name, op=op, input=inputs)
    return graph_of(graph_def)


def graph_of(graph_def):
    return gw.Graph(Model(protos.GraphDef.FromString(graph_def.SerializeToString()), Origin("the sketch", "GraphDef")))


def anonymous(graph_def):
    """The same graph with names that say nothing, and each old name's new one."""
    copy = protos.GraphDef.FromString(graph_def.SerializeToString())
    new = {node.name: f"n{position}" for position, node in enumerate(copy.node)}
    for node in copy.node:
        node.name = new[node.name]
        for slot, text in enumerate(node.input):
            old = text.lstrip("^").partition(":")[0]
            node.input[slot] = text.replace(old, new.setdefault(old, f"n{len(new)}"), 1)
    return graph_of(copy), new


def names(items):
    return [item.name for item in items]
