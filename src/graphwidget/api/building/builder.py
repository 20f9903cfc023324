"""The handle with which a user writes a graph."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from graphwidget.api.building import control_flow, training
from graphwidget.api.building.contents import Contents
from graphwidget.api.building.finishing import finished_model
from graphwidget.api.building.handles import Operation, Tensor, Variable, build, unwrap, wrap
from graphwidget.api.building.signatures import arranged, help_of, signature_of, split_arguments
from graphwidget.api.building.values import Value, Written, holds_value, leaves, map_leaves
from graphwidget.api.building.variables import add_variable
from graphwidget.api.graph import Graph
from graphwidget.api.internals import model_of
from graphwidget.api.loading import GraphInProgress, load
from graphwidget.api.names import name_of
from graphwidget.errors import GraphError, near_names
from graphwidget.model.attrs import Attrs
from graphwidget.model.dtypes import dtype_number
from graphwidget.model.op_defs import OpDef, catalogue_op_def
from graphwidget.model.tensors import Shape
from graphwidget.schema.catalogue import catalogue


class UnknownOpError(GraphError, AttributeError):
    pass


class Builder(GraphInProgress):
    """Writes a TensorFlow graph, without TensorFlow. `Builder(graph)` goes on from a graph, or from what `load` opens.

    Every op is a method, as in `g.MatMul(x, w, transpose_b=True, name="y")`, and tensors take Python's operators.
    `g["x:0"]` finds a tensor, `g.graph()` gives a Graph to run, and as a cell's last line the builder shows itself.
    """

    def __init__(self, graph: Any = None) -> None:
        base = None if graph is None else model_of(load(graph))
        if base is not None:
            base.refuse_tflite("extended")
        self._contents = Contents(base)
        self._writer = self._contents.writer

    def graph(self) -> Graph:
        """The graph so far, with `init`, a saver and its collections. What is added later does not change it."""
        if self._writer.block is not None:
            raise GraphError(f'The graph is not whole until "{self._writer.block.name}" is finished.')
        return Graph(finished_model(self._contents))

    def constant(self, value: Any, dtype: Any = None, *, name: str | None = None) -> Tensor:
        """A fixed value. Python's numbers become float32 and int32, and an array keeps its dtype."""

        def write(value: Any) -> Value:
            if holds_value(value):
                raise GraphError("A constant is made of numbers or strings, not tensors. To join tensors, use Pack.")
            return self._writer.constant(value, _dtype(dtype), name)

        return self._tensor(write, value)

    def placeholder(self, dtype: Any, shape: Any = None, *, default: Any = None, name: str | None = None) -> Tensor:
        """A tensor that each run is fed, unless it has a `default`. None in the shape leaves that size open."""

        def write(default: Any) -> Value:
            writer, sizes = self._writer, _shape(shape)
            with writer.within(None):
                if default is None:
                    return writer.op("Placeholder", dtype=_dtype(dtype) or dtype, shape=sizes, name=name)
                return writer.op(
                    "PlaceholderWithDefault", default, dtype=_dtype(dtype) or dtype, shape=sizes, name=name
                )

        return self._tensor(write, default)

    def variable(
        self, value: Any, dtype: Any = None, *, trainable: bool | None = None, name: str | None = None
    ) -> Variable:
        """A tensor that keeps its value between runs. It starts from an array, or from a tensor such as a random one.

        `minimize` changes those that are trainable, which by default are those of floats.
        """
        made: Variable = build(
            self._writer,
            lambda value: add_variable(self._contents, value, _dtype(dtype), name or "Variable", trainable),
            value,
        )
        return made

    @contextmanager
    def scope(self, name: str) -> Iterator[str]:
        """Puts the nodes of a `with` block under "name/", or "name_1/" the next time. "name/" goes back in."""
        writer, count = self._writer, len(self._writer.nodes)
        with ExitStack() as taking:
            taking.enter_context(writer.tracer.builder.names.all_or_nothing())
            with writer.scope(name) as scope:
                try:
                    yield scope
                finally:  # after a mistake on its first line, the cell can run again under the same name
                    if len(writer.nodes) > count:
                        taking.close()

    @contextmanager
    def control_dependencies(self, operations: Any) -> Iterator[None]:
        """Has the nodes that a `with` block adds wait for those tensors or operations. None lifts any outer ones."""
        writer = self._writer

        def names(given: Any) -> list[str]:
            return [control_flow.awaitable(writer, self._node(each)) for each in leaves(given)]

        awaited = [] if operations is None else [*writer.awaited, *build(writer, names, operations)]
        with writer.within(writer.block, list(dict.fromkeys(awaited))):
            yield

    def group(self, *operations: Any, name: str | None = None) -> Operation:
        """One operation that runs all of those."""

        def write() -> Written:
            with self.control_dependencies(operations):
                return self._writer.add("NoOp", name=name or "group_deps")

        made: Operation = build(self._writer, write)
        return made

    def cond(
        self, pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], *, name: str | None = None
    ) -> Any:
        """What `true_fn()` builds if `pred` is true in a run, and otherwise what `false_fn()` builds.

        Each is called once, now. A run computes only the nodes of the branch that it takes.
        """
        branches = self._callback(true_fn, "true_fn"), self._callback(false_fn, "false_fn")
        return build(self._writer, lambda pred: control_flow.cond(self._writer, pred, *branches, name or "cond"), pred)

    def while_loop(
        self,
        cond: Callable[..., Any],
        body: Callable[..., Any],
        loop_vars: Sequence[Any],
        *,
        shape_invariants: Sequence[Any] | None = None,
        name: str | None = None,
    ) -> Any:
        """Repeats `values = body(*values)` while `cond(*values)` holds, from `loop_vars`, and gives the last values.

        Each function is called once, now. `shape_invariants` has a shape for each value, with None for what changes.
        """
        if not isinstance(loop_vars, list | tuple) or not leaves(loop_vars):
            raise GraphError("`loop_vars` takes a list with the first value of each loop variable, such as [0, x].")
        functions = self._callback(cond, "cond"), self._callback(body, "body")
        shapes = None if shape_invariants is None else list(map(_shape, shape_invariants))

        def write(start: Any) -> Any:
            return control_flow.while_loop(self._writer, *functions, start, shapes, name or "while")

        ends = build(self._writer, write, loop_vars)
        return ends[0] if len(ends) == 1 else ends

    def gradients(self, of: Any, to: Any) -> Any:
        """Adds the backward pass, and gives the gradient of the sum of `of` for each tensor or variable in `to`."""

        def write(of: Any, to: Any) -> Any:
            found = iter(training.gradients(self._contents, self._value(of), list(map(self._value, leaves(to)))))
            return map_leaves(lambda _: next(found), to)

        return build(self._writer, write, of, to)

    def minimize(
        self,
        loss: Any,
        learning_rate: Any,
        *,
        optimizer: str = "descent",
        variables: Any = None,
        name: str | None = None,
        **settings: Any,
    ) -> Operation:
        """Adds the backward pass, and gives the operation that takes one step of training.

        `optimizer` is "descent", "momentum" (with `momentum=0.9`) or "adam" (with `beta1`, `beta2` and `epsilon`).
        `variables` lists the variables or scopes to train. By default it is all trainable ones that the loss depends
        on, inherited ones too.
        """
        if not isinstance(optimizer, str) or optimizer not in training.OPTIMIZERS:
            raise GraphError(f"There is no optimizer {optimizer!r}. Choose from {', '.join(training.OPTIMIZERS)}.")
        defaults = training.OPTIMIZERS[optimizer][1]
        if unknown := [key for key in settings if key not in defaults]:
            listed = ", ".join(["learning_rate", *defaults])
            raise GraphError(f'The optimizer "{optimizer}" has no setting `{unknown[0]}`. It has {listed}.')

        def write(loss: Any, variables: Any, settings: dict[str, Any]) -> Written:
            loss = self._value(loss)
            return training.minimize(self._contents, loss, self._trained(loss, variables), optimizer, settings, name)

        chosen = {"learning_rate": learning_rate, **defaults, **settings}
        made: Operation = build(self._writer, write, loss, variables, chosen)
        return made

    def add_to_collection(self, key: str, value: Any) -> None:
        """Lists a tensor, a variable, an operation, a number or a string under a key that is saved with the graph."""
        build(self._writer, lambda value: self._contents.add_to_collection(key, value), value)

    def collection(self, key: str) -> list[Any]:
        """What is listed under a key, such as "trainable_variables". Empty if there is no such key."""
        return list(build(self._writer, lambda: self._contents.collection(key)))

    def __getitem__(self, name: Any) -> Any:
        """The tensor "x:0", or the node "x". A variable is found by either name, and a path leads into a call."""

        def find() -> Any:
            written, port = self._contents.find(name_of(name))
            is_variable = bool(written.outputs) and written.outputs[0] in self._writer.variables
            return written if port is None and not is_variable else written.outputs[port or 0]

        return build(self._writer, find)

    def __contains__(self, name: Any) -> bool:
        return name_of(name).partition(":")[0] in self._writer.nodes

    def __getattr__(self, op: str) -> Callable[..., Any]:
        if op.startswith("_") or (op_def := catalogue_op_def(op)) is None:
            raise _unknown_op(op)

        def add(*inputs: Any, name: str | None = None, **attrs: Any) -> Any:
            __tracebackhide__ = True
            return build(self._writer, lambda *given: self._add(op_def, name, *given), inputs, attrs)

        add.__name__ = add.__qualname__ = op
        add.__doc__, add.__signature__ = help_of(op_def), signature_of(op_def)  # type: ignore[attr-defined]
        setattr(self, op, add)
        return add

    def __dir__(self) -> list[str]:
        return [*{*super().__dir__(), *(op for op in catalogue() if not op.startswith("_"))}]

    def __repr__(self) -> str:
        return f"<Builder with {len(self._writer.nodes):,} nodes>"

    def _add(self, op_def: OpDef, name: str | None, positional: Sequence[Any], keywords: dict[str, Any]) -> Any:
        inputs, given = split_arguments(op_def, positional, keywords)
        if op_def.name == "Const":  # no other op has an attr that must be of another attr's dtype
            return self._writer.constant(given["value"], _dtype(given["dtype"]), name)
        for function in (each for key in given if "func" in op_def.attrs[key].type for each in leaves(given[key])):
            if function not in self._contents.base.functions:
                raise GraphError(
                    f"{op_def.name} takes the name of a function of the inherited graph, which {function!r} is not. "
                    "For a branch or a loop, use `cond` or `while_loop`."
                )
        written = self._writer.add(op_def.name, inputs, given, name=name)
        attrs = Attrs(written.name, self._writer.graph_def.node[-1].attr, op_def.defaults)
        return arranged(op_def, attrs, written.outputs) if op_def.output_arg else written

    def _tensor(self, write: Callable[[Any], Value], given: Any) -> Tensor:
        made: Tensor = build(self._writer, write, given)
        return made

    def _callback(self, function: Callable[..., Any], parameter: str) -> Callable[..., Any]:
        if not callable(function):
            raise GraphError(
                f"`{parameter}` takes a function, such as `lambda: x + 1`, so that its nodes are made inside. "
                f"It got {function!r}."
            )
        return lambda *values: unwrap(self._writer, function(*wrap(self._writer, values)))

    def _node(self, given: Any) -> Written:
        if isinstance(given, Value | Written):
            return given.written if isinstance(given, Value) else given
        return self._contents.find(name_of(given))[0]

    def _value(self, given: Any) -> Value:
        if isinstance(given, Value):
            return given
        if isinstance(given, list | tuple):
            raise GraphError("Expected one tensor, but got a list. Add them up first.")
        written, port = self._contents.find(name_of(given))
        if not written.outputs:
            raise GraphError(f'Expected a tensor, but "{written.name}" is an operation with no output.')
        return written.outputs[port or 0]

    def _trained(self, loss: Value, asked: Any) -> list[Value]:
        contents, found = self._contents, []
        for each in [""] if asked is None else leaves(asked):
            is_scope = isinstance(each, str) and ":" not in each and each not in {*contents.variable_names()}
            if not is_scope:
                found.append(variable := self._value(each))
                if variable not in self._writer.variables:
                    raise GraphError(f'"{variable.tensor_name}" is not a variable, so it cannot be trained.')
                continue
            prefix = each and f"{each.rstrip('/')}/"
            inside = [variable for variable in contents.trainable() if variable.node.startswith(prefix)]
            if not (behind := training.variables_behind(contents, loss, inside)):
                where = f' in the scope "{each}"' * bool(each)
                raise GraphError(
                    f'"{loss.tensor_name}" has a gradient for no trainable variable{where}, so there is nothing to '
                    "train. Weights are made with `variable`, and no gradient passes an op such as ArgMax or Round."
                )
            found += behind
        if not found:
            raise GraphError("`variables` is empty, so there is nothing to train.")
        return list(dict.fromkeys(found))


def _unknown_op(op: str) -> AttributeError:
    if op.startswith("_"):
        return AttributeError(f"'Builder' object has no attribute {op!r}")
    names = {name.lower().replace("_", ""): name for name in (*catalogue(), *vars(Builder)) if name[0] != "_"}
    wanted = op.lower().removeprefix("reduce_").replace("_", "")
    near = [names[wanted]] if wanted in names else [names[each] for each in near_names(wanted, names)]
    advice = f" Did you mean {' or '.join(f'`{each}`' for each in near)}?" if near else ""
    if hasattr(Graph, op):
        advice = f" A builder only writes the graph: use `g.graph().{op}`."
    return UnknownOpError(f'There is no op "{op}".{advice}')


def _dtype(given: Any) -> str | None:
    if given is None:
        return None
    try:
        name = given if isinstance(given, str) else {str: "string", bytes: "string"}.get(given) or np.dtype(given).name
        dtype_number(name)
    except (KeyError, TypeError):
        usual = "float32, float64, int32, int64, uint8, bool and string"
        raise GraphError(f"There is no dtype {given!r}. The usual ones are {usual}.") from None
    return name


def _shape(given: Any) -> Shape:
    try:
        sizes = None if given is None else [-1 if size is None else operator.index(size) for size in given]
        if sizes and min(sizes) < -1:
            raise ValueError
    except (TypeError, ValueError):
        raise GraphError(f"{given!r} is not a shape. Give a number or None for each axis, as in (None, 3).") from None
    return None if sizes is None else tuple(None if size < 0 else size for size in sizes)
