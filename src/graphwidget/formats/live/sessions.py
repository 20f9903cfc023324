"""A tf.Graph, and a Session with its current values."""

from typing import Any

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.formats.sources import Choice, SourceGraph
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.weights import MemoryWeights
from graphwidget.schema import protos

_VARIABLE_COLLECTIONS = ("variables", "local_variables", "trainable_variables")


def copied_value(value: Any) -> Array:
    return np.array(value, object if isinstance(value, bytes) else None)


def _meta_graph(tf: Any, graph: Any) -> protos.MetaGraphDef:
    try:
        with graph.as_default():
            exported = tf.compat.v1.train.export_meta_graph(graph=graph)
    except ValueError as error:
        raise GraphError(f"TensorFlow could not export the graph: {error}") from error
    return protos.MetaGraphDef.FromString(exported.SerializeToString())


def graph_choice(tf: Any, graph: Any) -> Choice:
    return Choice.of(SourceGraph(_meta_graph(tf, graph), "the graph", "tf.Graph"))


def session_choice(tf: Any, session: Any) -> Choice:
    """Adds nothing to the session's graph."""
    graph = session.graph
    variables = {each.op.name: each for key in _VARIABLE_COLLECTIONS for each in graph.get_collection(key)}
    variables |= {op.name: op.outputs[0] for op in graph.get_operations() if op.type in kinds.REF_VARIABLE}
    try:
        values = _current_values(tf, session, variables)
    except RuntimeError as error:
        raise GraphError(f"The session's values cannot be read: {error} Pass `session.graph` instead.") from error
    weights = MemoryWeights("the session", values) if values else None
    return Choice.of(SourceGraph(_meta_graph(tf, graph), "the session", "Session", live_weights=weights))


def _current_values(tf: Any, session: Any, variables: dict[str, Any]) -> dict[str, Array]:
    """Leaves out the variables that are not initialized."""
    unset = (tf.errors.FailedPreconditionError, tf.errors.NotFoundError)
    try:
        return {name: copied_value(value) for name, value in session.run(variables).items()}
    except unset:
        values = {}
    for name, variable in variables.items():
        try:
            values[name] = copied_value(session.run(variable))
        except unset:
            continue
    return values
