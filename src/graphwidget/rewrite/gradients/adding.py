"""The way in: checks what is asked, starts the walk, and says what stood in its way."""

from collections.abc import Callable, Collection, Mapping, Sequence

from graphwidget.build.tracing import Tensor, Tracer
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model, Origin
from graphwidget.model.paths import BodyInstance
from graphwidget.rewrite.gradients.dependence import can_vary
from graphwidget.rewrite.gradients.regions import Forward, Pass, Region
from graphwidget.rewrite.gradients.walk import walk
from graphwidget.runtime.state import resource_key
from graphwidget.schema import protos

_MOST_NODES_NAMED = 3


def add_gradients(
    tracer: Tracer,
    of: str,
    to: Sequence[str],
    *,
    weights: Tensor | None = None,
    shown: Callable[[str], str] = str,
    replaced: Collection[str] = (),
) -> list[Tensor]:
    """Writes the gradient of the sum of `of` with respect to each of `to`, under the scope `gradients`.

    All are tensors or variables of the tracer's GraphDef, and `shown` gives their names for messages. `weights`
    multiplies `of` first. The `replaced` ops will be run by other functions, so their rules do not hold.
    A call, branch or loop on the way gets one more output. A refusal changes nothing.
    """
    assert isinstance(tracer.target, protos.GraphDef)
    model = Model(tracer.target, Origin("the graph", "GraphDef"))
    end, starts = model.body.find_tensor(of), [_same_variable(model, model.body.find_tensor(name)) for name in to]
    # An earlier pass may be in the file. A new one must not share its scope, which also names its TensorArrays.
    for taken in {name.partition("/")[0] for name in model.body.names if name.startswith("gradients")}:
        tracer.builder.names.reserve(taken)
    with tracer.all_or_nothing(), tracer.builder.scope("gradients") as scope:
        shared = Pass(model, tracer, scope, replaced)
        region = Region(Forward(shared, BodyInstance(model.body), tracer.target, tracer.builder), tracer)
        for name, tensor in zip([of, *to], [end, *(each[0] for each in starts)], strict=True):
            _check(region, shown(name), tensor)
        every_start = [start for each in starts for start in each]
        path = shared.dependence.between(model.body, every_start, [end])
        value: Tensor = region.tensor(end)
        if value.dtype == "resource":
            value = tracer.op("ReadVariableOp", value, dtype=model.body.attrs(end[0])["dtype"])
        # Starting from its value, and not its shape, puts every backward node after the whole forward run.
        seed = tracer.op("OnesLike", value)
        if weights is not None:  # a product would let them widen the seed
            seed = tracer.op(
                "BroadcastTo", weights, tracer.op("Shape", seed), name="weights_in_the_shape_of_the_result"
            )
        found = walk(region, path, [(end, seed)], every_start)
        if shared.refused:
            raise _refusal(shown(of), shared.refused)
        terms = [[found[start] for start in each if start in found] for each in starts]
        if unreached := {shown(name): each for name, each, some in zip(to, starts, terms, strict=True) if not some}:
            raise _independence(region, shown(of), end, unreached)
        gradients = [tracer.op("AddN", each) if len(each) > 1 else each[0] for each in terms]
    for edit in shared.edits:
        edit()
    tracer.library.function.extend(shared.recordings)
    return gradients


def _same_variable(model: Model, tensor: Endpoint) -> list[Endpoint]:
    """The tensor, and any other node that stands for the same variable."""
    body, main = model.body, BodyInstance(model.body)
    if body.ops[tensor[0]] not in kinds.VARIABLE:
        return [tensor]
    return model.derive(_variable_nodes)[resource_key(main, tensor[0])]


def _variable_nodes(model: Model) -> dict[object, list[Endpoint]]:
    found: dict[object, list[Endpoint]] = {}
    for node in model.body.nodes_with_op(kinds.VARIABLE):
        found.setdefault(resource_key(BodyInstance(model.body), node), []).append((node, 0))
    return found


def _check(region: Region, name: str, tensor: Endpoint) -> None:
    body, dtype = region.forward.body, region.tensor(tensor).dtype
    if frame := region.forward.frames.of_outputs(tensor[0]):
        raise GraphError(
            f'"{name}" is inside the loop "{frame.name}", where it has a value for each iteration. '
            "For a gradient, name a tensor that enters the loop or leaves it."
        )
    if dtype == "resource":
        dtype = body.attrs(body.source_of(tensor)[0]).get("dtype", dtype)
    if not can_vary(dtype) or dtype in ("resource", "variant"):
        advice = "Name a tensor of floats, such as the embedding of an id or the scores before an ArgMax."
        raise GraphError(f'"{name}" is {dtype}, so it has no gradient. {advice}')


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NODES_NAMED
    return ", ".join(f'"{name}"' for name in names[:_MOST_NODES_NAMED]) + f" and {more:,} more" * (more > 0)


def _refusal(of: str, refused: Mapping[str, Sequence[str]]) -> GraphError:
    ops = "; ".join(f"{op} (at {_some(paths)})" for op, paths in sorted(refused.items()))
    count = f"{len(refused)} ops that have" if len(refused) > 1 else "an op that has"
    return GraphError(
        f'The gradient of "{of}" goes through {count} no gradient rule: {ops}. '
        "Take it with respect to a tensor after those nodes, or of a tensor before them."
    )


def _independence(region: Region, of: str, end: Endpoint, unreached: Mapping[str, Sequence[Endpoint]]) -> GraphError:
    """Names the node at which the first of them stops mattering, if it leads to the end at all."""
    forward = region.forward
    body, dependence = forward.body, forward.shared.dependence
    message = f'"{of}" does not depend on {_some(list(unreached))}'
    starts = next(iter(unreached.values()))
    between = body.edges.consumers.reach(node for node, _ in starts) & body.edges.producers.reach([end[0]])
    varying, stop = set(starts), None
    for node in (node for node in body.flow_order if between[node]):
        outputs = [(node, port) for port in range(len(body.output_dtypes(node)))]
        goes_on = [output for output in outputs if not varying.isdisjoint(dependence.sources(body, output))]
        varying.update(goes_on)
        if outputs and not goes_on and not varying.isdisjoint(body.edges.data_inputs(node)):
            stop = node
    if stop is None:
        return GraphError(f"{message}, so there is no gradient. A tensor that is fed depends on nothing before it.")
    return GraphError(f'{message} in a way that has a gradient: none passes "{body.names[stop]}" ({body.ops[stop]}).')
