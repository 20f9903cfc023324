"""Asks the panels' requests as the browser does."""

import json
from dataclasses import replace

from google.protobuf import text_format

from graphwidget.model.model import Model, Origin
from graphwidget.model.weights import MemoryWeights
from graphwidget.schema import protos
from graphwidget.view.protocol import all_requests
from graphwidget.view.view import View

EVERYTHING = {
    "roles": ["model", "loss", "gradient", "optimizer", "initializer", "saver", "summary", "input"],
    "aside": [],
    "fold": True,
}


class Panels:
    def __init__(self, model):
        self.view = View(model, self)
        self.feeds = {}
        self.walk = []
        self.same_graph = None

    def show(self, model, *, same_graph):
        self.view.model, self.same_graph = model, same_graph

    def ask(self, request, /, **query):
        return json.loads(json.dumps(all_requests()[request].handler(self.view, query), allow_nan=False))

    def node(self, path, more=0):
        return self.ask("node", path=path, more=more)

    def facts(self, path):
        return self.ask("node_facts", path=path, more=0)

    def attrs(self, path):
        return {row["name"]: row for row in self.node(path)["attrs"]}

    def cells(self, source, name):
        return self.ask("value", source=source, name=name, slice=None)["table"]["cells"]


def from_text(nodes, meta="", weights=None):
    meta_graph = text_format.Merge(f"graph_def {{ {nodes} }} {meta}", protos.MetaGraphDef())
    model = Model(meta_graph.graph_def, Origin("test.meta", "MetaGraph"), meta_graph)
    return Panels(model if weights is None else replace(model, weights=MemoryWeights("test.ckpt", weights)))


def node(name, op, *inputs, **attrs):
    listed = "".join(f'input: "{each}" ' for each in inputs)
    given = "".join(f'attr {{ key: "{key}" value {{ {value} }} }} ' for key, value in attrs.items())
    return f'node {{ name: "{name}" op: "{op}" {listed} {given} }} '


def shape(*sizes):
    return "shape { " + "".join(f"dim {{ size: {size} }} " for size in sizes) + "}"


FLOAT = "type: DT_FLOAT"


def placeholder(name, *sizes):
    return node(name, "Placeholder", dtype=FLOAT, shape=shape(*sizes))


def variable(name, *sizes):
    return node(name, "VariableV2", dtype=FLOAT, shape=shape(*sizes))
