"""The built-in engine: the interpreter, with the kernels in `ops/`."""

from graphwidget.engines.protocol import Abilities, Engine, Options
from graphwidget.runtime.allowlist import supported_ops
from graphwidget.runtime.interpreter import Execute, Interpreter
from graphwidget.runtime.requirements import RunRequirements


class NumPyEngine(Engine):
    label = "the built-in engine"
    abilities = Abilities(steps=True, intermediate_values=True, training=True, gradients=True, custom_ops=True)
    ops = staticmethod(supported_ops)

    def __init__(self, local: Interpreter, options: Options) -> None:
        self._local = local

    def prepare(self, requirements: RunRequirements) -> Execute:
        return self._local.prepare(requirements)

    def recover(self) -> bool:
        return False

    def close(self) -> None:
        """All its state is the interpreter's."""
