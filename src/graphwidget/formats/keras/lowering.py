"""Walks a model's config, and has each layer write its ops under its own name."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from graphwidget.build.tracing import Tensor, Tracer, UnknownRank
from graphwidget.errors import GraphError
from graphwidget.formats.keras.config import Layer, Reference, leaves, mapped, read_model
from graphwidget.formats.keras.inputs import first_input, implied_rank, policy_of
from graphwidget.formats.keras.layers import find_entry
from graphwidget.formats.keras.opaque import add_opaque
from graphwidget.formats.keras.use import LayerAddress, Unsupported, Use
from graphwidget.formats.keras.wiring import Wiring
from graphwidget.ops.shapes import Known
from graphwidget.schema import protos

MAX_CALLS = 100_000
"""A shared model inside a shared model doubles the work at each level."""
_MALFORMED = (GraphError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


@dataclass(eq=False)
class Weight:
    """A variable, until the file's array for it is found."""

    node_def: protos.NodeDef
    role: str
    shape: tuple[int | None, ...]
    dtype: str
    place: LayerAddress
    position: int
    """Among its layer's own."""
    trainable: bool
    """By its nature, whether or not its layer is frozen."""
    twin: object


@dataclass(frozen=True)
class Opaque:
    node_def: protos.NodeDef
    place: LayerAddress


@dataclass(frozen=True)
class Written:
    """One call of a layer or of a model inside the model."""

    layer: Layer
    scope: str
    kind: str
    outputs: list[Tensor]


class _TooLarge(Exception):
    pass


def node_name(name: str) -> str:
    return re.sub(r"^(?![A-Za-z0-9.])", "layer", re.sub(r"[^A-Za-z0-9_./-]|/+$|(?<=/)/", "_", name))


class Lowering:
    def __init__(
        self,
        generation: int,
        is_theano: bool,
        predates_tensorflow_2: bool,
        is_tfjs: bool,
        read_asset: Callable[[str], bytes | None],
    ) -> None:
        self.graph_def = protos.GraphDef(versions={"producer": 1087})
        self.tracer = Tracer(self.graph_def)
        self.generation, self.is_theano = generation, is_theano
        self.predates_tensorflow_2, self.is_tfjs = predates_tensorflow_2, is_tfjs
        self.masks: dict[Tensor, Tensor] = {}
        self.weights: list[Weight] = []
        self.states: list[Tensor] = []
        self.opaque: list[Opaque] = []
        self.written: list[Written] = []
        self.inputs: dict[str, Tensor] = {}
        self.policies: set[str] = set()
        self._read_asset = read_asset
        self._variables: dict[str, Tensor] = {}
        self._ranks_before: dict[Tensor, int | None] = {}
        self._call_count = 0
        self._calls_in_scope: Counter[str] = Counter()

    def lower(self, model: Layer) -> dict[str, Tensor]:
        """Returns the outputs by name."""
        try:
            result = self._model(model, LayerAddress(), None)
        except _TooLarge:
            raise ValueError(f"it calls layers more than {MAX_CALLS:,} times") from None
        tensors = list(leaves(result))
        if isinstance(result, dict) and len(result) == len(tensors):
            return {key: result[key] for key in sorted(result)}
        last = (model.layers or [model])[-1].name
        names = [last] if model.outputs is None else [each.layer for each in leaves(model.outputs)]
        names += names[-1:] * (len(tensors) - len(names))
        keys = [f"{name}_{names[:at].count(name)}" if name in names[:at] else name for at, name in enumerate(names)]
        return dict(zip(keys, tensors, strict=True))

    def _model(self, model: Layer, place: LayerAddress, given: Any, mask: Any = None) -> Any:
        """With nothing given, it is the outermost, and gets placeholders."""
        layers, places = model.layers or [], self._places(model, place)
        for tensor, own in zip(leaves(given), leaves(mask), strict=False):
            if isinstance(own, Tensor):
                self.masks[tensor] = own
        if model.outputs is not None:
            return self._wired(model, places, given)
        if not layers:
            raise ValueError("a Sequential model has no layers")
        value = self._placeholder(first_input(model)) if given is None else given
        for layer in layers:
            if layer.kind != "InputLayer":
                value = self._call(layer, places[layer.name], [value], {}, {})
        return value

    def _places(self, model: Layer, outer: LayerAddress) -> dict[str, LayerAddress]:
        seen, places = Counter[str](), dict[str, LayerAddress]()
        for position, layer in enumerate(model.layers or ()):
            key = "" if layer.is_operation else layer.kind
            if layer.name not in places:
                places[layer.name] = LayerAddress(
                    outer.scope + "/" * bool(outer.scope) + node_name(layer.name),
                    (*outer.order, position),
                    (*outer.names, layer.name),
                    outer.markers,
                    f"{outer.archive}layers/{key}{f'_{seen[key]}' * bool(seen[key])}/",
                    outer.is_frozen or layer.config.get("trainable") is False,
                )
                seen[key] += 1
        return places

    def _wired(self, model: Layer, places: Mapping[str, LayerAddress], given: Any) -> Any:
        by_name = {layer.name: layer for layer in model.layers or ()}
        values: dict[tuple[str, int], list[Any]] = {}
        entrances = list(leaves(model.inputs))
        if isinstance(model.inputs, dict) and given is None:
            tensors = [self._placeholder(by_name[each.layer], key) for key, each in sorted(model.inputs.items())]
        else:
            tensors = (
                [self._placeholder(by_name[each.layer]) for each in entrances] if given is None else list(leaves(given))
            )
        for entrance, tensor in zip(entrances, tensors, strict=True):
            values[entrance.layer, 0] = [tensor]
        wiring = Wiring(model, self.generation)
        waiting = [(layer, at) for layer in by_name.values() for at in range(len(layer.calls))]
        while waiting:
            later = []
            for layer, at in waiting:
                call = layer.calls[at]
                needed = [wiring.key(each) for each in leaves([call.args, call.kwargs]) if isinstance(each, Reference)]
                if not all(key in values for key in needed):
                    later.append((layer, at))
                    continue
                args, kwargs = mapped([call.args, call.kwargs], lambda each: wiring.value(each, values))
                result = self._call(layer, places[layer.name], args, kwargs, wiring.hints[layer.name, at])
                values[layer.name, at] = list(leaves(result))
            if len(later) == len(waiting):
                raise ValueError(f'the layer "{later[0][0].name}" takes a tensor that no layer gives')
            waiting = later
        result = mapped(wiring.outputs, lambda each: wiring.value(each, values))
        return result[0] if isinstance(result, list) and len(result) == 1 else result

    def _placeholder(self, layer: Layer, key: str | None = None) -> Tensor:
        shape = layer.config.get("batch_shape", layer.config.get("batch_input_shape"))
        dtype = policy_of(layer) or "float32"
        tensor = self.tracer.op("Placeholder", name=node_name(layer.name), dtype=dtype, shape=shape and tuple(shape))
        self.inputs[key or layer.name] = tensor = tensor.shaped(shape)
        self.written.append(Written(layer, tensor.node, "input", [tensor]))
        return tensor

    def _call(
        self, layer: Layer, place: LayerAddress, args: list[Any], kwargs: dict[str, Any], hints: Mapping[int, Reference]
    ) -> Any:
        self._call_count += 1
        if self._call_count > MAX_CALLS:
            raise _TooLarge
        with self._scope(node_name(layer.name)) as scope:
            use, kind = self._use(layer, place), "model"
            if layer.layers is not None:
                result = self.apply(use, args, kwargs)
            else:
                try:
                    result, kind = self._attempt(use, args, kwargs), find_entry(layer).kind
                except (Unsupported, UnknownRank, *_MALFORMED) as error:
                    result, kind = self._opaque(use, [args, kwargs], hints, _reason(error)), "custom"
        tensors = [each for each in leaves(result) if isinstance(each, Tensor)]
        self.written.append(Written(layer, scope, kind, tensors))
        if ranks := [self._likely_rank(each) for each in leaves([args, kwargs]) if isinstance(each, Tensor)]:
            self._ranks_before.update(dict.fromkeys(tensors, ranks[0]))
        return result

    def _attempt(self, use: Use, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Older files do not say what shape an opaque layer gives. A rank that is assumed is checked in each run."""
        with suppress(UnknownRank), self._all_or_nothing():
            return self.apply(use, args, kwargs)

        def ranked(each: Any) -> Any:
            if not isinstance(each, Tensor) or each.shape is not None:
                return each
            if (rank := implied_rank(use.layer) or self._likely_rank(each)) is None:
                raise UnknownRank
            checked = self.tracer.op("EnsureShape", each, name="assumed_rank", shape=(None,) * rank)
            return use.masked(checked.shaped([None] * rank), use.mask_of(each))

        use.weight_count = 0
        with self._all_or_nothing():
            return self.apply(use, *mapped([args, kwargs], ranked))

    def _likely_rank(self, tensor: Tensor) -> int | None:
        return self._ranks_before.get(tensor) if tensor.shape is None else tensor.rank

    @contextmanager
    def _scope(self, name: str) -> Iterator[str]:
        outer, self._calls_in_scope = self._calls_in_scope, Counter()
        outer[name] += 1
        try:
            with self.tracer.builder.scope(name + f"_call_{outer[name]}" * (outer[name] > 1)) as scope:
                yield scope
        finally:
            self._calls_in_scope = outer

    def _use(self, layer: Layer, place: LayerAddress, inherited: str = "float32") -> Use:
        policy = policy_of(layer) or inherited
        self.policies.add(policy)
        return Use(layer, place, self, "float64" if policy == "float64" else "float32")

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        lists: list[list[Any]] = [self.weights, self.states, self.opaque, self.written]
        lengths, variables = list(map(len, lists)), len(self._variables)
        try:
            with self.tracer.all_or_nothing():
                yield
        except Exception:
            for listed, length in zip(lists, lengths, strict=True):
                del listed[length:]
            while len(self._variables) > variables:
                self._variables.popitem()
            raise

    def apply(self, use: Use, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        layer, kwargs = use.layer, {key: value for key, value in kwargs.items() if value is not None}
        if layer.layers is not None:
            return self._model(layer, use.place, args[0] if args else kwargs["inputs"], kwargs.get("mask"))
        entry = find_entry(layer)
        if "_from_" in (policy_of(layer) or ""):
            raise Unsupported("its weights are quantized")
        if kwargs.pop("training", False) and layer.kind == "BatchNormalization" and not use.place.is_frozen:
            raise Unsupported("it is called with training=True, and so uses the statistics of each batch")
        signature = inspect.signature(entry.rule)
        takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
        if "mask" not in signature.parameters and not (takes_any and entry.kind == "operation"):
            for tensor, mask in zip(leaves(args[:1]), leaves(kwargs.pop("mask", None)), strict=False):
                use.masked(tensor, mask)
        if not args and "inputs" in kwargs:
            args = [kwargs.pop("inputs")]
        try:
            signature.bind(use, *args, **kwargs)
        except TypeError as error:
            raise Unsupported(f"its call is not covered ({error})") from None
        result = entry.rule(use, *args, **kwargs)
        use.check_all_read()
        if entry.keeps_mask and isinstance(result, Tensor):
            use.masked(result, use.mask_of(next(leaves(args), None)))
        return result

    def part(self, use: Use, stored: Any, attribute: str, marker: str) -> Use:
        layer, place = read_model(stored, self.generation), use.place
        inner = replace(
            place,
            scope=place.scope + "/" * bool(marker) + marker,
            markers=(*place.markers, *[marker] * bool(marker)),
            archive=f"{place.archive}{attribute}/",
            is_frozen=place.is_frozen or layer.config.get("trainable") is False,
        )
        return self._use(layer, inner, use.dtype)

    def weight(self, use: Use, role: str, shape: Sequence[int | None], trainable: bool, dtype: str) -> Tensor:
        name = f"{use.place.scope}/{role}"
        if name not in self._variables:
            variable = self.add_variable(name, shape, dtype)
            twin = use.layer.shared_id and (use.layer.shared_id, role)
            self.weights.append(
                Weight(self.graph_def.node[-2], role, tuple(shape), dtype, use.place, use.weight_count, trainable, twin)
            )
            self._variables[name] = variable
        use.weight_count += 1
        return self._variables[name]

    def add_variable(self, name: str, shape: Sequence[int | None], dtype: str) -> Tensor:
        """Under its own name, whichever call of its layer is being written. Returns its value."""
        builder, nodes = self.tracer.builder, self.graph_def.node
        holder = builder.define(
            nodes.add(name=builder.names.take(name)), "VariableV2", attrs={"dtype": dtype, "shape": tuple(shape)}
        )
        read = builder.define(nodes.add(name=builder.names.take(f"{holder.name}/read")), "Identity", [holder[0]])
        return Tensor(read.name, dtype, self.tracer, Known(tuple(shape)))

    def state(self, use: Use, role: str, shape: Sequence[int]) -> Tensor:
        """A variable that starts at zero and is not saved."""
        variable = self.tracer.op("VariableV2", name=role, dtype=use.dtype, shape=tuple(shape)).shaped(shape)
        self.states.append(variable)
        return variable

    def asset(self, use: Use, filename: str) -> bytes | None:
        return self._read_asset(use.place.archive + filename)

    def _opaque(self, use: Use, given: Any, hints: Mapping[int, Reference], reason: str) -> list[Tensor] | Tensor:
        known = [hints.get(port) for port in range(max(hints, default=0) + 1)]
        outputs = [(each.dtype or use.dtype, each.shape) if each else (use.dtype, None) for each in known]
        declared = use.layer.config.get("output_shape")
        if outputs == [(use.dtype, None)]:
            is_shape = isinstance(declared, list | tuple) and all(isinstance(size, int | None) for size in declared)
            outputs = [(use.dtype, (None, *(declared or ())) if is_shape else None)]
        inputs = [each for each in leaves(given) if isinstance(each, Tensor)]
        node_def, results = add_opaque(self.tracer, use.layer.kind, inputs, outputs, use.layer.stored, reason)
        self.opaque.append(Opaque(node_def, use.place))
        return results if len(results) > 1 else results[0]


def _reason(error: Exception) -> str:
    if isinstance(error, UnknownRank):
        return "the rank of its input is not known"
    return (
        str(error) if isinstance(error, Unsupported) else f"its config does not make sense ({str(error).rstrip('.')})"
    )
