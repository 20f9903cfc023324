"""What is left of a MetaGraph's collections, saver and signatures after a cut, under the new names."""

import re
from collections.abc import Collection, Iterator
from copy import deepcopy
from typing import Any

from google.protobuf.message import Message

from graphwidget.model.body import split_port
from graphwidget.model.collections import VARIABLE_KEYS
from graphwidget.model.library import all_nodes
from graphwidget.model.model import Model
from graphwidget.rewrite.scopes import Renaming
from graphwidget.schema import protos

# The fields that name nodes: those without which a message is useless, and those that can lose items.
_REQUIRED_NAMES = {
    "VariableDef": ("variable_name", "initializer_name", "snapshot_name", "initial_value_name"),
    "SaverDef": ("filename_tensor_name", "save_tensor_name", "restore_op_name"),
    "QueueRunnerDef": ("queue_name", "close_op_name", "cancel_op_name"),
    "CondContextDef": ("pred_name", "pivot_name"),
    "WhileContextDef": ("pivot_name", "pivot_for_pred_name", "pivot_for_body_name", "maximum_iterations_name"),
    "TensorInfo": ("name",),
    "CooSparse": ("values_tensor_name", "indices_tensor_name", "dense_shape_tensor_name"),
}
_LISTED_NAMES = {
    "QueueRunnerDef": ("enqueue_op_name",),
    "WhileContextDef": ("loop_exit_names", "loop_enter_names"),
}
_CONTEXTS = (protos.CondContextDef, protos.WhileContextDef)
_RELEASE_VERSION = re.compile(r"\d+(\.\d+)*([-.]?(a|b|rc|dev)\d*)*")  # TensorFlow refuses to import "0.12.head"


class MetaGraphCut:
    def __init__(self, model: Model, renaming: Renaming, variables: Collection[str], new_inputs: bool) -> None:
        """`variables` are those that still are variables. `new_inputs` says that the cut added placeholders."""
        self._model, self._renaming = model, renaming
        self._variables, self._new_inputs = variables, new_inputs

    def fill(self, target: protos.MetaGraphDef) -> None:
        """`target` already holds the cut graph."""
        source = self._model.meta
        self._copy_meta_info(target)
        for key in source.collection_def:
            self._copy_collection(key, target)
        if source.HasField("saver_def") and (saver := self._adapted(source.saver_def)):
            target.saver_def.CopyFrom(saver)
        target.asset_file_def.extend(filter(None, map(self._adapted, source.asset_file_def)))
        for key, signature in source.signature_def.items():
            self._copy_signature(key, signature, target)
        if self._variables and source.HasField("object_graph_def"):
            for saved in source.object_graph_def.nodes:  # only the part that says which variables are trainable
                variable = saved.variable if saved.HasField("variable") else None
                target.object_graph_def.nodes.add(children=saved.children, variable=variable)

    def _copy_meta_info(self, target: protos.MetaGraphDef) -> None:
        info = target.meta_info_def
        info.CopyFrom(self._model.meta.meta_info_def)
        info.ClearField("function_aliases")
        if not _RELEASE_VERSION.fullmatch(info.tensorflow_version):
            info.ClearField("tensorflow_version")
        used = {node_def.op for node_def in all_nodes(target.graph_def)}
        listed = self._model.meta.meta_info_def.stripped_op_list.op
        info.stripped_op_list.CopyFrom(protos.OpList(op=[op for op in listed if op.name in used]))

    def _copy_collection(self, key: str, target: protos.MetaGraphDef) -> None:
        stored = self._model.meta.collection_def[key]
        kind = stored.WhichOneof("kind")
        pairs = zip(getattr(stored, kind).value, self._model.collection(key), strict=True) if kind else ()
        for raw, item in pairs:
            if (kept := self._adapted_item(key, raw, item)) is not None:
                getattr(target.collection_def[key], str(kind)).value.append(kept)

    def _adapted_item(self, key: str, raw: Any, item: Any) -> Any:
        """The item as it is to be stored, given as stored and as decoded; None to drop it."""
        if isinstance(item, str):
            is_frozen = key in VARIABLE_KEYS and split_port(item)[0] not in self._variables
            return self._renaming.rename(item) if self._renaming.keeps(item) and not is_frozen else None
        if not isinstance(item, Message) or item.DESCRIPTOR.name == "Any":
            return raw
        if (adapted := self._adapted(item)) is None:
            return None
        content = adapted.SerializeToString(deterministic=True)
        return content if isinstance(raw, bytes) else type(raw)(type_url=raw.type_url, value=content)

    def _copy_signature(self, key: str, signature: protos.SignatureDef, target: protos.MetaGraphDef) -> None:
        """A signature keeps those of its tensors that are left, unless the cut gave it inputs that it does not list."""
        inputs = {name: kept for name, info in signature.inputs.items() if (kept := self._adapted(info))}
        outputs = {name: kept for name, info in signature.outputs.items() if (kept := self._adapted(info))}
        if outputs and not (self._new_inputs and len(inputs) < len(signature.inputs)):
            defaults = {name: value for name, value in signature.defaults.items() if name in inputs}
            target.signature_def[key].CopyFrom(
                protos.SignatureDef(
                    inputs=inputs, outputs=outputs, method_name=signature.method_name, defaults=defaults
                )
            )

    def _adapted(self, original: Any) -> Any:
        """A renamed copy of a message, or None if it needs a node that is gone."""
        message = deepcopy(original)
        if isinstance(message, protos.VariableDef):
            return self._adapted_variable(message)
        if isinstance(message, _CONTEXTS):
            return message if self._adapt_contexts(message) else None
        return message if all(map(self._rename_fields, _with_parts(message))) else None

    def _adapted_variable(self, variable: protos.VariableDef) -> protos.VariableDef | None:
        name = split_port(variable.variable_name)[0]
        if name not in self._variables or not self._rename_fields(variable):
            return None
        variable.trainable = self._model.variables[name].trainable  # old files say so only by the collection
        if variable.HasField("save_slice_info_def"):
            variable.save_slice_info_def.full_name = self._renaming.rename(variable.save_slice_info_def.full_name)
        return variable

    def _adapt_contexts(self, outermost: Any) -> bool:
        if not self._rename_fields(outermost):
            return False
        contexts = [outermost]
        for context in contexts:
            context.context_name = self._renaming.rename(context.context_name)
            context.values_def.CopyFrom(self._adapted_values(context.values_def))
            for position in reversed(range(len(context.nested_contexts))):
                nested = context.nested_contexts[position]
                inner = nested.cond_ctxt if nested.HasField("cond_ctxt") else nested.while_ctxt
                if self._rename_fields(inner):
                    contexts.append(inner)
                else:
                    del context.nested_contexts[position]
        return True

    def _adapted_values(self, values: protos.ValuesDef) -> protos.ValuesDef:
        keeps, rename = self._renaming.keeps, self._renaming.rename
        pairs = values.external_values.items()
        return protos.ValuesDef(
            values=[rename(name) for name in values.values if keeps(name)],
            external_values={rename(outer): rename(inner) for outer, inner in pairs if keeps(outer) and keeps(inner)},
        )

    def _rename_fields(self, message: Any) -> bool:
        keeps, rename, kind = self._renaming.keeps, self._renaming.rename, message.DESCRIPTOR.name
        for field in _REQUIRED_NAMES.get(kind, ()):
            if name := getattr(message, field):
                if not keeps(name):
                    return False
                setattr(message, field, rename(name))
        for field in _LISTED_NAMES.get(kind, ()):
            getattr(message, field)[:] = [rename(name) for name in getattr(message, field) if keeps(name)]
        return True


def _with_parts(message: Any) -> Iterator[Any]:
    """A message and the descriptions of tensors inside it."""
    parts = [message.tensor_info] if isinstance(message, protos.AssetFileDef) else [message]
    for part in parts:
        yield part
        if isinstance(part, protos.TensorInfo):
            parts += [part.coo_sparse] if part.HasField("coo_sparse") else part.composite_tensor.components
