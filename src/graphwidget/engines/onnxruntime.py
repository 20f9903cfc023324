"""The onnxruntime engine. Each choice of fetches and feeds is converted to ONNX when it first runs."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from graphwidget.analysis.shapes import shape_of
from graphwidget.engines.protocol import Abilities, Engine, Options
from graphwidget.engines.runner import evaluator
from graphwidget.errors import GraphError, RunError, needs_package
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.onnx import EXTRA
from graphwidget.ops.state.cell import Cell
from graphwidget.rewrite.inference.flags import inference_value
from graphwidget.rewrite.inference.one_run import for_run, refuse_changes
from graphwidget.runtime.allowlist import supported_ops
from graphwidget.runtime.interpreter import Execute, Interpreter
from graphwidget.runtime.observer import Observer
from graphwidget.runtime.pruning import GraphElement
from graphwidget.runtime.requirements import RunRequirements

if TYPE_CHECKING:
    from graphwidget.onnx.running import OnnxSession

_MOST_CONVERSIONS = 4
"""Each holds a copy of the weights that it uses."""


class _Form(NamedTuple):
    """What a conversion takes for granted about a fed value."""

    path: str
    shape: Shape = None
    flag: bool | float | None = None
    digest: bytes = b""
    """Of a value that stands for a variable's, and so is frozen with the others."""


class OnnxRuntimeEngine(Engine):
    label = "the onnxruntime engine"
    abilities = Abilities(intermediate_values=True, providers=True)
    ops = staticmethod(supported_ops)  # one that ONNX lacks may yet be folded away, so the conversion decides

    def __init__(self, local: Interpreter, options: Options) -> None:
        with needs_package(EXTRA, "The onnxruntime engine"):
            import onnx  # noqa: F401

            from graphwidget.onnx.running import CPU, check_providers
        self._providers = CPU if options.providers is None else options.providers
        check_providers(self._providers)
        self._local = local
        self._seeds = np.random.default_rng(None if options.seed is None else options.seed % 2**64)
        self._sessions: dict[object, OnnxSession] = {}

    def prepare(self, requirements: RunRequirements) -> Execute:
        pruned = requirements.pruned
        if any(each.port is None for each in requirements.fetches):  # an operation is run only for what it changes
            refuse_changes((task.op, task.path) for task in requirements.all_tasks if task.op not in kinds.TABLE_FILL)
        used = {source for task in pruned.tasks for source, _ in task.inputs} | {task for task, _ in pruned.fetches}
        forms = {at: self._form_of(element) for at, (element, task) in enumerate(pruned.feeds) if task in used}
        return partial(self._run, [None if each.port is None else each.path for each in requirements.fetches], forms)

    def recover(self) -> bool:
        return False

    def close(self) -> None:
        self._sessions.clear()

    def _form_of(self, element: GraphElement) -> Callable[[Any], _Form]:
        """A flag is converted for the value that it is fed, which leaves out the branches that it does not take."""
        model, path = self._local.model, element.path
        is_placeholder = element.op in kinds.PLACEHOLDER and element.instance.caller is None
        usual = inference_value(model, element.node) if is_placeholder else None
        known = shape_of(model, element.instance, element.node, element.port or 0)

        def form(value: Any) -> _Form:
            if type(value) is Cell:
                return _Form(path, value.read().shape, digest=hashlib.sha256(value.read().tobytes()).digest())
            if not value.ndim and (value.dtype == bool or (usual is not None and value == usual)):
                return _Form(path, flag=value.item())
            sizes = known if known is not None and len(known) == value.ndim else (None,) * value.ndim
            return _Form(
                path, tuple(size if size == fed else None for size, fed in zip(sizes, value.shape, strict=True))
            )

        return form

    def _run(
        self,
        fetches: Sequence[str | None],
        forms: dict[int, Callable[[Any], _Form]],
        values: Sequence[Any],
        observers: Sequence[Observer],
    ) -> list[Any]:
        fed = {form(values[at]): values[at] for at, form in forms.items()}
        if not (outputs := tuple(dict.fromkeys(filter(None, fetches)))):
            return [None] * len(fetches)
        inputs = {form: value for form, value in fed.items() if form.flag is None and not form.digest}
        key = (outputs, *fed)
        try:
            session = self._sessions.pop(key, None) or self._convert(outputs, fed, list(inputs))
            self._sessions[key] = session
            if len(self._sessions) > _MOST_CONVERSIONS:
                del self._sessions[next(iter(self._sessions))]
            results = dict(zip(outputs, session.run({form.path: each for form, each in inputs.items()}), strict=True))
        except RunError:
            raise
        except GraphError as error:
            raise RunError(f'Cannot run "{outputs[0]}" on {self.label}. {error}') from None
        return [path and results[path] for path in fetches]

    def _convert(self, outputs: Sequence[str], fed: dict[_Form, Any], inputs: Sequence[_Form]) -> "OnnxSession":
        from graphwidget.onnx.assembling import external_weight, fit_inline, translate, with_weights
        from graphwidget.onnx.running import OnnxSession

        local = self._local

        def value_of(name: str) -> Array:
            held = (cell.read() for form, cell in fed.items() if form.digest and form.path == f"{name}:0")
            value: Array | None = next(held, None)
            return local.read_variable(local.model.variables[name]) if value is None else value

        shapes = {form.path: form.shape for form in inputs}
        flags = {form.path: fed[form] for form in fed if form.flag is not None}
        model, placeholders, results = for_run(local.model, outputs, shapes, flags, value_of, evaluator)
        named = {f"{path}/output": tensor for path, tensor in results.items()}
        translated = translate(model, placeholders, named, self._seeds)
        if refusals := translated.refusals:
            raise RunError(
                f'Cannot run "{outputs[0]}" on {self.label}, because ONNX lacks {translated.refused}. '
                "Feed the outputs of those nodes, or use the built-in engine.",
                refusals[0].instance.path(refusals[0].node),
            )
        proto, weights = translated.assemble([None] * len(outputs))
        if fit_inline(weights):
            return OnnxSession(b"".join(with_weights(proto, weights)), self._providers)
        proto.graph.initializer.extend(external_weight(*each, "memory", 0) for each in weights.items())
        return OnnxSession(proto.SerializeToString(), self._providers, weights)
