"""Adds what TensorFlow's Python adds around a node: its constants, reads, control edges, and the way into a block."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from graphwidget.analysis.shapes.rules import known_constant
from graphwidget.api.building.shapes import checked_outputs
from graphwidget.api.building.values import Block, Value, VariableFacts, Written, holds_value, leaves
from graphwidget.build import Output, constant_attrs
from graphwidget.build.names import check_name
from graphwidget.build.tracing import Tracer
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.attrs import Attrs
from graphwidget.model.conversion import to_array
from graphwidget.model.dtypes import dtype_name
from graphwidget.model.op_defs import ArgDef, OpDef, catalogue_op_def
from graphwidget.model.tensors import encode_tensor
from graphwidget.ops.shapes import Known
from graphwidget.schema import protos


class Writer:
    """A name that ends in a slash is used as it is, as in TensorFlow. Any other is scoped and made unique."""

    def __init__(self, graph_def: protos.GraphDef) -> None:
        self.graph_def, self.tracer = graph_def, Tracer(graph_def)
        self._builder = self.tracer.builder
        self.nodes: dict[str, Written | None] = dict.fromkeys(node_def.name for node_def in graph_def.node)
        """None for a node that came from elsewhere, until it is looked up."""
        self.variables: dict[Value, VariableFacts] = {}
        self.block: Block | None = None
        self.awaited: tuple[str, ...] = ()
        self.reads_anew = False
        """Whether a variable may have changed since its snapshot was taken."""
        self._undo: list[Callable[[], object]] = []
        self._depth = 0

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        mark = len(self._undo)
        self._depth += 1
        try:
            with self._builder.names.all_or_nothing(), self.tracer.all_or_nothing():
                yield
        except BaseException:
            while len(self._undo) > mark:
                self._undo.pop()()
            raise
        finally:
            self._depth -= 1
            if not self._depth:
                self._undo.clear()

    def remember(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        """Sets an item, which a refusal takes back."""
        self._undo.append(partial(table.__setitem__, key, table[key]) if key in table else partial(table.pop, key))
        table[key] = value

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        """Goes around a pass that adds nodes by itself, and may change those that call functions."""
        callers = kinds.FUNCTIONAL | {function.signature.name for function in self.graph_def.library.function}
        self._undo += [partial(each.CopyFrom, deepcopy(each)) for each in self.graph_def.node if each.op in callers]
        first = len(self.graph_def.node)
        yield
        for node_def in self.graph_def.node[first:]:
            self._builder.names.reserve(node_def.name)
            if node_def.name not in self.nodes:
                self.remember(self.nodes, node_def.name, None)

    @contextmanager
    def scope(self, name: str) -> Iterator[str]:
        """Gives the scope in full, with its slash."""
        if not isinstance(name, str):
            raise GraphError(f"A name is a string, not {type(name).__name__}.")
        if name and not name.endswith("/"):
            with self._builder.scope(name) as full:
                yield f"{full}/"
            return
        if name:
            check_name(name)
            self._builder.names.reserve(name[:-1])
        with self._builder.inside(name):
            yield name

    @contextmanager
    def within(self, block: Block | None, awaited: Sequence[str] = ()) -> Iterator[None]:
        before = self.block, self.awaited, self.reads_anew
        self.block, self.awaited = block, tuple(awaited)
        self.reads_anew = bool(awaited) or (block is not None and (block.is_loop or self.reads_anew))
        try:
            yield
        finally:
            self.block, self.awaited, self.reads_anew = before

    def op(self, op: str, /, *inputs: Any, name: str | None = None, **attrs: Any) -> Value:
        return self.add(op, inputs, attrs, name=name).outputs[0]

    def add(
        self, op: str, inputs: Sequence[Any] = (), attrs: Mapping[str, Any] | None = None, *, name: str | None = None
    ) -> Written:
        """`inputs` has a Value or a Python value for each input_arg, or a list of them where it takes a list."""
        op_def = catalogue_op_def(op)
        assert op_def is not None
        with self.scope(name or op.lstrip("_")) as scope:
            groups = self._groups(scope[:-1], op_def, inputs, attrs)
            given = [item for group in groups for item in group]
            groups = [[self.bring(item) for item in group] for group in groups]
        flat = [item for group in groups for item in group]
        shaped = [group if arg.is_list else group[0] for arg, group in zip(op_def.input_arg, groups, strict=True)]
        is_ordered = any(item in self.variables and item.is_ref for item in given)
        return self._write(scope[:-1], op_def, shaped, attrs, self._control_inputs(flat, is_ordered), given)

    def across(self, op: str, inputs: Sequence[Any]) -> Written:
        """Adds a node that joins blocks, so its inputs are taken as they are."""
        op_def = catalogue_op_def(op)
        assert op_def is not None
        return self._write(self._builder.unique_name(op), op_def, inputs, None, [], leaves(inputs))

    def _write(
        self,
        name: str,
        op_def: OpDef,
        inputs: Sequence[Any],
        attrs: Mapping[str, Any] | None,
        after: Sequence[str],
        given: Sequence[Value],
    ) -> Written:
        """Adds just this node. `given` is its inputs, flat, as the user knows them."""
        if name in self.nodes:
            raise GraphError(f'There already is a node "{name}". Without a slash at its end, a name is made unique.')
        node_def = self._builder.copy(name, "", [], {})
        built = self._builder.define(node_def, op_def.name, inputs, attrs, after=after)
        written = Written(name, op_def.name, self.block, frozenset(self.awaited))
        if op_def.name in kinds.CONSTANT:
            facts = [known_constant(node_def.attr["value"])]
        elif op_def.name in kinds.REQUIRED_PLACEHOLDER:
            facts = [Known(Attrs(name, node_def.attr, op_def.defaults)["shape"])]
        else:
            facts = checked_outputs(node_def, op_def, given, [each.dtype for each in built.outputs])
        refs = [arg.is_ref for arg in op_def.output_arg] or [False]
        written.outputs = [
            Value(output.name, output.dtype, written, known, refs[min(port, len(refs) - 1)])
            for port, (output, known) in enumerate(zip(built.outputs, facts, strict=True))
        ]
        self.remember(self.nodes, name, written)
        return written

    def constant(self, value: Any, dtype: str | None = None, name: str | None = None) -> Value:
        try:
            tensor = encode_tensor(to_array(value, dtype), dtype)
        except (ValueError, TypeError, OverflowError, KeyError) as error:
            reason = "a tensor holds numbers or strings" if dtype is None and value is None else error
            raise GraphError(f"Cannot make a constant of this {type(value).__name__}: {reason}.") from None
        return self.op("Const", name=name, **constant_attrs(tensor))

    def tensor(self, given: Any, dtype: str | None = None, name: str | None = None) -> Value:
        """A variable is read, a list with tensors is packed, and any other Python value becomes a constant."""
        if isinstance(given, Value):
            return self._read(given)
        if not holds_value(given):
            return self.constant(given, dtype, name)
        with self.scope(name or "packed") as scope:
            dtype = self.dtype_of(given)
            items = [self.tensor(item, dtype, str(position)) for position, item in enumerate(given)]
            return self.op("Pack", items, name=scope)

    def dtype_of(self, given: Any) -> str | None:
        """Of the first tensor in it, or of what that holds if it is a variable."""
        if isinstance(given, Value):
            return self.variables[given].dtype if given in self.variables else given.dtype
        return next(filter(None, map(self.dtype_of, given)), None) if isinstance(given, list | tuple) else None

    def described(self, value: Value, **changes: Any) -> Value:
        """Replaces what is remembered of a tensor that was just written."""
        outputs = value.written.outputs
        outputs[outputs.index(value)] = changed = replace(value, **changes)
        return changed

    def bring(self, value: Value) -> Value:
        """The tensor as the open block sees it."""
        for block in self.way_from(value.written):
            if value not in block.carried:
                with self.within(block.outer):
                    self.remember(block.carried, value, block.carry_in(value))
            value = block.carried[value]
        return value

    def way_from(self, written: Written) -> list[Block]:
        """The blocks between a node and the open one, from the outside in."""
        way, block = [], self.block
        while block is not written.block:
            if block is None:
                assert written.block is not None
                kind, maker = ("the loop", "while_loop") if written.block.is_loop else ("a branch of", "cond")
                raise GraphError(
                    f'"{written.name}" was made inside {kind} "{written.block.name}", and has no value outside it. '
                    f"Return it from the function that made it, and use what `{maker}` returns."
                )
            way.append(block)
            block = block.outer
        return way[::-1]

    def _read(self, value: Value) -> Value:
        if (facts := self.variables.get(value)) is None:
            return value
        if value.dtype == "resource":
            return self.op("ReadVariableOp", value, dtype=facts.dtype)
        return value if self.reads_anew or facts.snapshot is None else facts.snapshot

    def _groups(
        self, name: str, op_def: OpDef, inputs: Sequence[Any], attrs: Mapping[str, Any] | None
    ) -> list[list[Value]]:
        """The tensors of each input_arg."""
        groups, shaped = [], []
        for arg, given in zip(op_def.input_arg, inputs, strict=True):
            if arg.is_list and not isinstance(given, list | tuple):
                raise GraphError(
                    f'Cannot add "{name}" ({op_def.name}): its input "{arg.name}" takes a list of tensors.'
                )
            items = {f"{arg.name}_{at}": item for at, item in enumerate(given)} if arg.is_list else {arg.name: given}
            groups.append({label: self._input(name, op_def, arg, label, item) for label, item in items.items()})
            shaped.append(list(groups[-1].values()) if arg.is_list else groups[-1][arg.name])
        if any(not isinstance(item, Value) for group in groups for item in group.values()) or self.block:
            fitted = (item for _, item in self._builder.check(name, op_def.name, shaped, attrs)[1])
            for group in groups:
                for label, item in zip(list(group), fitted, strict=False):
                    if not isinstance(item, Output):
                        group[label] = self.op("Const", name=label, value=item, dtype=dtype_name(item.dtype))
        return [list(group.values()) for group in groups]

    def _input(self, name: str, op_def: OpDef, arg: ArgDef, label: str, item: Any) -> Any:
        refusal = f'Cannot add "{name}" ({op_def.name}): its input "{arg.name}"'
        if arg.is_ref and not (isinstance(item, Value) and item.is_ref):
            advice = "For a resource variable, use its methods or the ops made for resources."
            is_handle = isinstance(item, Value) and item.dtype == "resource"
            raise GraphError(f"{refusal} takes a variable, which it changes. {advice * is_handle}".strip())
        if isinstance(item, Written):
            raise GraphError(
                f'{refusal} takes a tensor, and "{item.name}" is an operation. '
                "To wait for it, use `control_dependencies`."
            )
        if arg.is_ref or arg.type == "resource":
            return item
        return self.tensor(item, name=label) if holds_value(item) else item

    def _control_inputs(self, inputs: Sequence[Value], is_ordered: bool) -> list[str]:
        """Leaves out those that the inputs imply."""
        after = [
            name
            for name in self.awaited
            if not any(name == each.node or (name in each.written.awaited and not is_ordered) for each in inputs)
        ]
        # A tensor that is the same in every turn is also there in the turn that ends the loop.
        block = self.block
        if block and all(block.is_loop and each.written.op in kinds.ENTER for each in inputs):
            after.append(block.pivot)
        return after
