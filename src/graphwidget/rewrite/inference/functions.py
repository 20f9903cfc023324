"""Lets the passes work on the functions of loops and branches, by making each a graph for a while."""

from collections.abc import Callable, Mapping

from graphwidget.build import NodeBuilder, UniqueNames
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array, dtype_name
from graphwidget.model.edges import CONTROL, Endpoint
from graphwidget.model.library import copy_used_functions
from graphwidget.model.model import Model
from graphwidget.rewrite.inference.draft import Draft
from graphwidget.rewrite.inference.plumbing import nodes_with_effects
from graphwidget.rewrite.rewiring import point_at
from graphwidget.schema import protos


def simplify_functions(main: Draft, simplify: Callable[[Draft], None]) -> None:
    """A function is copied for each set of flags that it is called with."""
    model, names = main.model, UniqueNames(main.model.functions)
    made: dict[object, str] = {}
    drafts: list[tuple[Draft, Body | None, str]] = [(main, None, "")]
    for draft, _, _ in drafts:
        for node in draft.body.nodes_with_op(kinds.BRANCH | kinds.WHILE):
            flags = _flags(draft, node)
            for attr, function in draft.body.callees(node).items():
                if function not in model.functions or not _is_plain(body := model.functions[function]):
                    continue
                key = (function, *((position, value.item()) for position, value in flags.items()))
                if key not in made:
                    made[key] = names.take(f"{function}_inference")
                    drafts.append((_as_draft(main, body, flags), body, made[key]))
                    simplify(drafts[-1][0])
                point_at(draft.body.node_def(node), attr, made[key])
    model.graph_def.library.function.extend([_as_function(draft, body, name) for draft, body, name in drafts if body])
    copy_used_functions(model.graph_def, model.graph_def.library)
    main.commit()


def _is_plain(body: Body) -> bool:
    assert body.function is not None
    return not (body.function.signature.attr or body.ghosts) and all(map(body.op_defs.get, body.ops[: body.size]))


def _flags(draft: Draft, call: int) -> dict[int, Array]:
    """The single floats and bools that are constant in every call, by the position of the argument."""
    body, found = draft.body, {}
    loop = draft.model.functions.get(body.callees(call).get("body", ""))
    for position, tensor in enumerate(body.edges.data_inputs(call)[kinds.PASSED_INPUTS[body.ops[call]]]):
        if loop and not loop.hands_back(position):
            continue
        if (value := draft.value(tensor)) is not None and not value.ndim and value.dtype.kind in "bf":
            found[position] = value
    return found


def _as_draft(main: Draft, body: Body, flags: Mapping[int, Array]) -> Draft:
    graph_def = protos.GraphDef(versions=main.model.graph_def.versions)
    builder = NodeBuilder(graph_def, reserved=body.names)
    names = list(body.names)
    for position, node in enumerate(body.arguments):
        dtype = body.node_def(node).attr["T"]
        builder.copy(names[node], "Placeholder", [], {"dtype": dtype})
        if position in flags:
            names[node] = builder.constant(flags[position], dtype_name(dtype.type), name=f"{names[node]}/fixed").name
    for node in (*range(body.size), *body.results):
        node_def, inputs = body.node_def(node), body.edges.into(node)
        spelled = [f"^{names[source]}" if port == CONTROL else f"{names[source]}:{port}" for source, port in inputs]
        attrs = {key: value for key, value in node_def.attr.items() if key not in ("_class", "_output_shapes")}
        if node in body.results:
            builder.copy(names[node], "Identity", spelled, {"T": attrs["T"]})
        else:
            builder.copy(names[node], node_def.op, spelled, attrs)
    copy_used_functions(graph_def, main.model.graph_def.library)
    draft = Draft(main.model, graph_def, (body.names[node] for node in (*body.arguments, *body.results)), main.done)
    draft.kept |= {draft.body.names[node] for node in nodes_with_effects(draft.model)}
    draft.inline()
    return draft


def _as_function(draft: Draft, original: Body, name: str) -> protos.FunctionDef:
    assert original.function is not None
    body, source = draft.body, original.function
    function = protos.FunctionDef(signature=source.signature, attr=source.attr, arg_attr=source.arg_attr)
    function.signature.name = name
    arguments = {body.index[original.names[node]] for node in original.arguments}

    def spelled(tensor: Endpoint) -> str:
        node, port = tensor
        if port == CONTROL or node in arguments:
            return "^" * (port == CONTROL) + body.names[node]
        return f"{body.names[node]}:{_output_names(draft.model, node)[port]}"

    builder = NodeBuilder(function)
    results = [original.names[node] for node in original.results]
    for node in range(body.size):
        if node not in arguments and body.names[node] not in results:  # TensorFlow makes nodes of the results' names
            inputs = [spelled(each) for each in body.edges.into(node) if each[1] != CONTROL or each[0] not in arguments]
            builder.copy(body.names[node], body.ops[node], inputs, body.node_def(node).attr)
    for arg, result in zip(source.signature.output_arg, results, strict=True):
        function.ret[arg.name] = spelled(body.edges.data_inputs(body.index[result])[0])
    effects = sorted(draft.kept.difference(results, (body.names[node] for node in arguments)))
    function.signature.control_output[:] = effects
    function.control_ret.update({each: each for each in effects})
    return function


def _output_names(model: Model, node: int) -> list[str]:
    op_def, attrs = model.body.op_def(node), model.body.current_attrs(node)
    assert op_def is not None
    return [f"{arg.name}:{position}" for arg in op_def.output_arg for position in range(len(arg.dtypes(attrs)))]
