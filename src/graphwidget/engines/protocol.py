"""What an engine is, and which there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, Protocol

from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.runtime.interpreter import Execute, Interpreter
from graphwidget.runtime.requirements import RunRequirements

# By name, since a module is imported only when its engine is wanted.
ENGINES = {
    "numpy": "numpy:NumPyEngine",
    "tensorflow": "tensorflow.engine:TensorFlowEngine",
    "onnxruntime": "onnxruntime:OnnxRuntimeEngine",
    "litert": "litert.engine:LiteRTEngine",
    "litert-optimized": "litert.engine:OptimizedEngine",
    "litert-xnnpack": "litert.engine:XNNPACKEngine",
}


@dataclass(frozen=True)
class Abilities:
    """What an engine can do besides computing the fetches."""

    steps: bool = False
    """Observers hear of each node as it runs. Otherwise they hear only that the engine is still working."""
    intermediate_values: bool = False
    """Any tensor can be fetched or fed, and not only the model's own outputs and inputs."""
    training: bool = False
    """Variables change, and keep their values from run to run."""
    gradients: bool = False
    """All of its state is the interpreter's, on which a copy of the graph with a backward pass can run."""
    custom_ops: bool = False
    """A Python function can stand for an op."""
    targets: bool = False
    """It can run on a cluster."""
    providers: bool = False
    """It takes onnxruntime's execution providers."""
    tflite: bool = False
    """It runs TFLite models, and no others."""


@dataclass(frozen=True)
class Options:
    """Those of `Graph.session` that an engine reads."""

    seed: int | None = None
    target: str | None = None
    providers: Sequence[Any] | None = None


class Engine(Protocol):
    """Runs pruned graphs for one session. It is thrown away when the session is reset."""

    label: ClassVar[str]
    """For messages: "the built-in engine"."""
    abilities: ClassVar[Abilities]

    def __init__(self, local: Interpreter, options: Options) -> None:
        """`local` holds the model and the session's variables. Raises GraphError if a package is missing."""

    @staticmethod
    def ops() -> frozenset[str]:
        """The ops that it runs. A run with any other is refused before it starts."""

    def prepare(self, requirements: RunRequirements) -> Execute:
        """Works out what can be known before the values are. The result is kept, and called for each run."""

    def recover(self) -> bool:
        """Called before each run. True if a crash or a cancel has taken the tables and queues, which start anew."""

    def close(self) -> None: ...


def engine_class(name: str) -> type[Engine]:
    if not isinstance(name, str) or name not in ENGINES:
        raise GraphError(f"There is no engine {name!r}. Choose {' or '.join(map(_quoted, ENGINES))}.")
    module, _, member = ENGINES[name].partition(":")
    found: type[Engine] = getattr(import_module(f"{__package__}.{module}"), member)
    return found


def engine_for(model: Model, name: str | None) -> str:
    """The model's usual engine, unless one is named."""
    usual = "litert" if model.tflite else "numpy"
    if model.tflite and any(op.name in kinds.XNNPACK_CUSTOM for op in model.meta.meta_info_def.stripped_op_list.op):
        usual = "litert-xnnpack"
    if name is not None and engine_class(name).abilities.tflite != bool(model.tflite):
        reason = "is a TFLite model, which only LiteRT runs" if model.tflite else "is not a TFLite model"
        raise GraphError(f'{model.origin.label} {reason}, so the engine "{name}" cannot run it. Choose "{usual}".')
    return usual if name is None else name


def require(name: str, ability: str, doing: str) -> None:
    """Refuses, and names an engine that would do, unless this one has the ability."""
    if not getattr(engine_class(name).abilities, ability):
        if engine_class(name).abilities.tflite:
            raise GraphError(f"A TFLite model runs only on LiteRT, which is not an engine that {doing}.")
        able = next(each for each in ENGINES if getattr(engine_class(each).abilities, ability))
        raise GraphError(f'Only {engine_class(able).label} {doing}. Pass engine="{able}".')


def unsupported_advice(name: str, ops: list[str]) -> str:
    """The ways round ops that the named engine does not run."""
    if engine_class(name).abilities.tflite:
        flex = " A Flex op is TensorFlow's own, so the model that was converted can run it." * ("Flex" in " ".join(ops))
        return f"LiteRT has no such kernel. Feed the outputs of those nodes, or fetch what comes before them.{flex}"
    engines = {each: engine_class(each) for each in ENGINES if not engine_class(each).abilities.tflite}
    custom = next(engines[each] for each in (name, *engines) if engines[each].abilities.custom_ops)
    session = f'graph.session(ops={{"{ops[0]}": function}})' + f" on {custom.label}" * (custom is not engines[name])
    advice = f"Feed the outputs of those nodes, or register a Python function for each op with {session}."
    for other, engine in engines.items():
        if known := [op for op in ops if op in engine.ops()]:
            return f'{advice} Another engine, graph.session(engine="{other}"), runs {" and ".join(known)}.'
    others = " or ".join(f'engine="{other}"' for other in engines if other != name)
    return f"{advice} They do not run with {others} either."


def _quoted(name: str) -> str:
    return f'"{name}"'
