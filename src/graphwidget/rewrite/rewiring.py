"""Makes the users of variables take plain values, in one graph or function."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import RESULT, Body
from graphwidget.model.dtypes import dtype_number
from graphwidget.model.edges import Endpoint
from graphwidget.model.tensors import encode_shape
from graphwidget.rewrite.accesses import Accesses, Alias, FrozenVariable, original_predicate
from graphwidget.rewrite.edits import Editor, drop_handle_hints
from graphwidget.schema import protos

_FORWARDING_OPS = kinds.PASS_THROUGH | kinds.EXIT | kinds.MERGE | kinds.NEXT_ITERATION


@dataclass(frozen=True)
class Request:
    """Asks for a copy of a function that takes values where it took these variables' handles."""

    function: str
    arguments: tuple[tuple[int, FrozenVariable], ...]


@dataclass(frozen=True)
class FrozenFunction:
    name: str
    returned: Mapping[int, FrozenVariable]
    """The results that were handles."""
    reads: frozenset[FrozenVariable]
    writes: frozenset[FrozenVariable]


Steps = Generator[Request, FrozenFunction, None]
"""Work that pauses for the functions that it calls, so that nested calls need no recursion."""


class Rewiring:
    def __init__(self, body: Body, editor: Editor, variables: Mapping[int, FrozenVariable]) -> None:
        self._body, self._editor = body, editor
        self.aliases: dict[Endpoint, Alias] = {(node, 0): Alias(variable) for node, variable in variables.items()}
        self.accesses = Accesses(body)

    def run(self) -> Steps:
        body = self._body
        for node in body.flow_order:
            if (used := self._aliased_inputs(node)) and body.ops[node] != RESULT:
                yield from self._rewire(node, used)
        for merge in body.nodes_with_op({"Merge"}):  # only now, since a loop's last input comes later
            merged, inputs = self.aliases.get((merge, 0)), map(self.aliases.get, body.edges.data_inputs(merge))
            if merged and any(each is None or each.variable != merged.variable for each in inputs):
                raise self._refusal(merge, merged.variable, "chooses between its handle and another")
        self._editor.finish()

    def _aliased_inputs(self, node: int) -> dict[int, Alias]:
        inputs = enumerate(self._body.edges.data_inputs(node))
        return {position: self.aliases[source] for position, source in inputs if source in self.aliases}

    def _rewire(self, node: int, used: dict[int, Alias]) -> Steps:
        op, callees = self._body.ops[node], self._body.callees(node)
        handles = {position: alias for position, alias in used.items() if alias.variable.is_resource}
        references = {position: alias for position, alias in used.items() if position not in handles}
        if references:
            self._rewire_references(node, references)
        if handles and (op in kinds.FUNCTIONAL or "op" in callees):
            yield from self._rewire_call(node, handles)
        elif handles:
            self._rewire_handles(node, handles)

    def _refusal(self, node: int, variable: FrozenVariable, reason: str) -> GraphError:
        place = f" in {self._body.label}" if self._body.function else ""
        return GraphError(
            f'Cannot freeze "{variable.name}": "{self._body.names[node]}" ({self._body.ops[node]}){place} {reason}. '
            "Choose outputs that do not need that node, or use `subgraph` with `freeze=False`."
        )

    def _forward(self, node: int, alias: Alias) -> None:
        if self._body.ops[node] in kinds.SWITCH:
            predicate = original_predicate(self._body, self._body.edges.data_inputs(node)[-1])
            for side in (0, 1):
                self.aliases[node, side] = alias.on_side(predicate, side)
        else:
            is_merge = self._body.ops[node] in kinds.MERGE
            self.aliases[node, 0] = replace(alias, branches=frozenset()) if is_merge else alias

    def _rewire_references(self, node: int, used: dict[int, Alias]) -> None:
        op, op_def = self._body.ops[node], self._body.op_def(node)
        alias = used.get(0)
        if op.startswith("Ref") and op in _FORWARDING_OPS:
            self._body.node_def(node).op = op.removeprefix("Ref")
            if alias or op == "RefMerge":
                self._forward(node, max(used.values(), key=lambda each: each.writer is not None))
        elif alias and op in kinds.PASS_THROUGH:
            self._forward(node, alias)
        elif alias and op in kinds.NEW_VALUE:
            self._write(node, alias, kinds.NEW_VALUE[op])
            self.aliases[node, 0] = replace(alias, writer=node)
        elif op == "IsVariableInitialized":
            self._editor.replace_with_constant(node, np.array(True), "bool")
        elif alias and op_def and op_def.input_arg and op_def.input_arg[0].is_ref:
            raise self._refusal(node, alias.variable, "changes it")
        if op not in kinds.SWITCH:  # what matters is the side that is used
            self.accesses.reads += [(node, each) for position, each in used.items() if position or op != "Assign"]

    def _write(self, node: int, alias: Alias, op: str) -> None:
        """The op stays as one without effect, since others wait for it or use the new value."""
        operands = [self._editor.input(node, position, alias.variable.dtype) for position in (0, 1)]
        self._editor.change_op(node, op, operands[1:] if op == "Identity" else operands)
        self.accesses.writes.append((node, alias))

    def _rewire_handles(self, node: int, used: dict[int, Alias]) -> None:
        op, node_def = self._body.ops[node], self._body.node_def(node)
        alias = next(iter(used.values()))
        if op in _FORWARDING_OPS:
            drop_handle_hints(node_def)
            node_def.attr["T"].type = dtype_number(alias.variable.dtype)
            _set_shapes(node_def, dict.fromkeys(range(2 if op == "Switch" else 1), alias.variable))
            self._forward(node, alias)
        elif op == "IdentityN":
            self._retype(node, "T", {position: each.variable for position, each in used.items()})
            self._return_handles(node, "T", {position: each.variable for position, each in used.items()}, used)
        elif op.removesuffix("VariableOp") in kinds.NEW_VALUE:
            self._write(node, alias, "Identity")
        elif op == "VarIsInitializedOp":
            self._editor.replace_with_constant(node, np.array(True), "bool")
        else:
            self._rewire_read(node, alias.variable)
            self.accesses.reads += [(node, each) for each in used.values()]

    def _rewire_read(self, node: int, variable: FrozenVariable) -> None:
        op, attrs, editor = self._body.ops[node], self._body.current_attrs(node), self._editor
        value = editor.input(node, 0, variable.dtype)
        if op in kinds.READ or op == "DisableCopyOnRead":
            editor.change_op(node, "Identity", [value])
        elif op == "_ReadVariablesOp":
            editor.change_op(node, "IdentityN", [[editor.input(node, *each) for each in enumerate(attrs["dtypes"])]])
        elif op == "VariableShape":
            editor.change_op(node, "Shape", [value], out_type=attrs["out_type"])
        elif op == "ResourceGatherNd":
            editor.change_op(node, "GatherNd", [value, editor.input(node, 1, attrs["Tindices"])])
        elif op == "ResourceGather" and (axis := attrs["batch_dims"]) >= 0:
            inputs = [value, editor.input(node, 1, attrs["Tindices"]), editor.constant_for(node, "axis", axis)]
            editor.change_op(node, "GatherV2", inputs, **({"batch_dims": axis} if axis else {}))
        else:
            changes = op in kinds.OPTIMIZER_STEP or op in kinds.WRITE
            raise self._refusal(node, variable, "changes it" if changes else "needs its handle")

    def _rewire_call(self, node: int, used: dict[int, Alias]) -> Steps:
        op = self._body.ops[node]
        first = 1 if op in kinds.BRANCH else 0  # past the input that chooses the branch
        arguments = {position - first: alias.variable for position, alias in used.items()}
        functions = []
        for attr, name in self._body.callees(node).items():
            functions.append((yield Request(name, tuple(arguments.items()))))
            point_at(self._body.node_def(node), attr, functions[-1].name)
        returned = self._returned_handles(node, functions, arguments)
        self._retype(node, "T" if op in kinds.WHILE else "Tin", arguments)
        self._return_handles(node, "T" if op in kinds.WHILE else "Tout", returned, used)
        for alias in used.values():
            self._note_call(node, functions, alias)

    def _note_call(self, node: int, functions: Sequence[FrozenFunction], alias: Alias) -> None:
        body, variable = self._body, alias.variable
        aliases = [alias] * len(functions)
        if body.ops[node] in kinds.IF:  # "else_branch" sorts before "then_branch"
            predicate = original_predicate(body, body.edges.data_inputs(node)[0])
            aliases = [alias.on_side(predicate, side) for side in range(len(functions))]
        pairs = list(zip(aliases, functions, strict=True))
        reads = [(node, each) for each, function in pairs if variable in function.reads]
        writes = [(node, each) for each, function in pairs if variable in function.writes]
        if reads and writes and body.ops[node] in kinds.WHILE:
            raise self._refusal(node, variable, "uses its value after an earlier iteration has changed it")
        self.accesses.reads += reads
        self.accesses.writes += writes

    def _returned_handles(
        self, node: int, functions: Sequence[FrozenFunction], arguments: Mapping[int, FrozenVariable]
    ) -> Mapping[int, FrozenVariable]:
        options = [function.returned for function in functions]
        if self._body.ops[node] in kinds.WHILE:
            options = [arguments, *options[:1]]  # "body" sorts before "cond"
        if not options or any(option != options[0] for option in options):
            raise self._refusal(node, next(iter(arguments.values())), "does not always return the same handles")
        return options[0]

    def _retype(self, node: int, attr: str, variables: Mapping[int, FrozenVariable]) -> None:
        node_def = self._body.node_def(node)
        drop_handle_hints(node_def)
        types = node_def.attr[attr].list.type if attr in node_def.attr else []
        for position, variable in variables.items():
            if position < len(types):
                types[position] = dtype_number(variable.dtype)

    def _return_handles(
        self, node: int, attr: str, returned: Mapping[int, FrozenVariable], used: Mapping[int, Alias]
    ) -> None:
        self._retype(node, attr, returned)
        _set_shapes(self._body.node_def(node), returned)
        given = {alias.variable: alias for alias in used.values()}
        self.aliases |= {(node, port): given[variable] for port, variable in returned.items()}


def point_at(node_def: protos.NodeDef, attr: str, function: str) -> None:
    """`attr` is a key of `Body.callees`."""
    name, is_list, position = attr.rstrip("]").partition("[")
    if attr == "op":
        node_def.op = function
    elif is_list:
        node_def.attr[name].list.func[int(position)].name = function
    else:
        node_def.attr[name].func.name = function


def _set_shapes(node_def: protos.NodeDef, outputs: Mapping[int, FrozenVariable]) -> None:
    """A handle is a scalar, and the value that replaces it need not be."""
    for attr in ("output_shapes", "_output_shapes"):
        if attr in node_def.attr:
            set_listed_shapes(node_def.attr[attr], outputs)


def set_listed_shapes(listed: protos.AttrValue, variables: Mapping[int, FrozenVariable]) -> None:
    for position, variable in variables.items():
        if position < len(listed.list.shape):
            listed.list.shape[position].CopyFrom(encode_shape(variable.shape))
