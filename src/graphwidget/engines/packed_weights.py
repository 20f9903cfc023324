"""Variables that a checkpoint holds in parts, which the graph's saver joins as it restores them.

tf.contrib's cuDNN layers keep one vector of parameters, and save it as the kernels and biases of ordinary cells.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from graphwidget.engines.runner import Runner
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import split_port
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.weights import MemoryWeights, Region, Weights


def with_packed_weights(model: Model) -> Model:
    """Each such variable's value joins the weights under its own name, here and in the source's other graphs."""
    if (reopen := model.origin.reopen) is not None:
        model = replace(model, origin=replace(model.origin, reopen=lambda index: with_packed_weights(reopen(index))))
    if not model.weights.entries or kinds.PARAMETER_PACK.isdisjoint(model.body.op_types):
        return model
    values: dict[str, Array] = {}
    faults: dict[str, str] = {}
    with closing(Runner(model)) as runner:
        for variable, tensor in _restored_packs(model):
            try:
                if variable not in values and (value := runner.run([tensor], {})[0]) is not None:
                    values[variable] = value
            except GraphError as error:
                faults[variable] = f'"{variable}" could not be put together from the checkpoint. {error}'
    warnings = [*model.file_warnings, *(fault for variable, fault in faults.items() if variable not in values)]
    return replace(model, weights=_Extended(model.weights, values) if values else model.weights, file_warnings=warnings)


def _restored_packs(model: Model) -> Iterator[tuple[str, str]]:
    """Each variable with no stored value and a tensor that restores it, those of the MetaGraph's own saver first."""
    body = model.body
    restore_all = body.index.get(split_port(model.meta.saver_def.restore_op_name)[0])
    is_main_saver = body.edges.producers.reach([] if restore_all is None else [restore_all])
    is_restored = body.edges.consumers.reach(body.nodes_with_op(kinds.RESTORE))
    is_packed = body.edges.consumers.reach([n for n in body.nodes_with_op(kinds.PARAMETER_PACK) if is_restored[n]])
    for assign in sorted(body.nodes_with_op(kinds.ASSIGN), key=lambda node: not is_main_saver[node]):
        if len(inputs := body.edges.data_inputs(assign)) == 2:
            (target, _), (source, port) = inputs
            if is_packed[source] and (variable := model.variables.get(body.names[target])) and variable.key is None:
                yield variable.name, f"{body.names[source]}:{port}"


class _Extended:
    """Implements `Weights`."""

    def __init__(self, stored: Weights, values: Mapping[str, Array]) -> None:
        self._stored, self._added = stored, MemoryWeights(stored.label, values)
        self.label, self.files = stored.label, stored.files
        self.entries = {**stored.entries, **self._added.entries}

    def _holder(self, key: str) -> Weights:
        return self._added if key in self._added.entries else self._stored

    def read(self, key: str, region: Region | None = None) -> Array:
        return self._holder(key).read(key, region)

    def fault(self, key: str, region: Region | None = None) -> str | None:
        return self._holder(key).fault(key, region)
