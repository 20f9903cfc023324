"""Finds values that are given where an op needs a variable itself, as a careless freeze leaves them."""

from collections.abc import Iterator

from graphwidget.analysis.problems.problem import Finding
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.runtime.pipelines import resource_of


def ops_taking_references(body: Body) -> set[str]:
    op_defs = filter(None, map(body.op_defs.get, body.op_types))
    return {op_def.name for op_def in op_defs if any(arg.is_ref for arg in op_def.input_arg)}


def false_references(body: Body, node: int) -> Iterator[int]:
    """The nodes whose values this one takes as references, traced back through switches and identities."""
    op_def = body.op_def(node)
    for arg, (source, _) in zip(op_def.input_arg if op_def else (), body.edges.data_inputs(node), strict=False):
        given = body.op_def(source) if arg.is_ref and source < body.size else None
        if given is not None and not any(output.is_ref for output in given.output_arg):
            yield resource_of(body, source) if body.ops[source] in kinds.PASS_THROUGH else source


def reference_findings(body: Body, node: int) -> Iterator[Finding]:
    for source in false_references(body, node):
        is_constant = body.ops[source] in kinds.CONSTANT
        given = f'{"the constant" if is_constant else "a value from"} "{body.names[source]}"'
        advice = " Freezing the graph again mends it." if is_constant else ""
        yield (
            "not a variable",
            f'"{body.names[node]}" ({body.ops[node]}) needs a variable but is given {given}, '
            f"so TensorFlow refuses the graph.{advice}",
        )
