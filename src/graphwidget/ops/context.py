"""What the runtime offers to kernels that need more than their inputs and attrs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from graphwidget.model.attrs import FunctionRef
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.model.weights import SavedTensor, Weights

T = TypeVar("T")


class Ref(Protocol):
    """A variable. Both a reference tensor and a variable's resource handle carry one."""

    @property
    def initialized(self) -> bool: ...

    @property
    def shape(self) -> Shape:
        """The shape of its value, or the declared one before it has been read or written."""

    def read(self) -> Array:
        """The current value, which the caller must not change."""

    def write(self, value: Array) -> None:
        """Replaces the value. Arrays are never changed in place, so earlier reads keep theirs."""


class Context(Protocol):
    """One node's view of its session. Handles of other resources carry the resource object itself."""

    @property
    def node_name(self) -> str: ...

    @property
    def output_dtypes(self) -> Sequence[str | None]: ...

    @property
    def weights(self) -> Weights:
        """The loaded checkpoint."""

    @property
    def save_dir(self) -> Path | None:
        """The only folder that may be written to."""

    def asset(self, filename: bytes) -> Path:
        """That file among the model's own assets. Raises a GraphError for any other file."""

    def write_checkpoint(self, prefix: Path, tensors: Sequence[SavedTensor], *, legacy: bool = False) -> None:
        """Writes a checkpoint, in the V1 format if `legacy`."""

    def merge_checkpoints(self, prefixes: Sequence[Path], destination: Path) -> None:
        """Joins the shards of one save."""

    def random(self) -> "np.random.Generator":
        """This node's stream, which follows its seed attrs and the session's seed, and goes on from run to run."""

    def variable(self) -> Ref:
        """The variable that this node declares."""

    def resource(self, create: Callable[[], T]) -> T:
        """The session's object for this node, or for its `shared_name`; made on first use."""

    def call(self, function: FunctionRef, arguments: Sequence[Any]) -> list[Any]: ...
