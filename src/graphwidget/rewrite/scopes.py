"""Renames nodes: one by one, or by stripping one name scope and prepending another."""

import re
from collections.abc import Mapping, Sequence

from graphwidget.build.names import VALID_NAME
from graphwidget.errors import GraphError, unknown_name
from graphwidget.model import kinds
from graphwidget.model.body import split_port
from graphwidget.schema import protos

_COLOCATION = "loc:@"


class Renaming:
    """Knows which nodes the cut graph has, by their old names, and what each is to be called."""

    def __init__(
        self,
        names: Sequence[str],
        export_scope: str | None = None,
        import_scope: str | None = None,
        chosen: Mapping[str, str] | None = None,
    ) -> None:
        self.chosen = chosen or {}
        self._stripped, self._prepended = _as_prefix(export_scope), _as_prefix(import_scope)
        if self._prepended and not VALID_NAME.fullmatch(self._prepended):
            raise GraphError(
                f'TensorFlow does not allow the scope name "{import_scope}". '
                "Use letters, digits and . _ - /, and start with a letter or digit."
            )
        if self._stripped and not any(name.startswith(self._stripped) for name in names):
            scopes = {name[: slash.start()] for name in names for slash in re.finditer("/", name)}
            raise unknown_name("scope", self._stripped[:-1], "the subgraph", scopes)
        self._kept = set(names)
        self._check_new_names(names)

    def _check_new_names(self, names: Sequence[str]) -> None:
        owners: dict[str, str] = {}
        for name in names:
            new_name = self.rename(name)
            if owners.setdefault(new_name, name) != name:
                if self.chosen:
                    raise GraphError(f'Both "{owners[new_name]}" and "{name}" would be called "{new_name}".')
                raise GraphError(
                    f'Without the scope "{self._stripped[:-1]}", both "{owners[new_name]}" and "{name}" would be '
                    f'called "{new_name}". Name inputs that leave one of them out.'
                )
            if VALID_NAME.fullmatch(name) and not VALID_NAME.fullmatch(new_name):
                raise GraphError(
                    f'"{name}" would be called "{new_name}", which TensorFlow does not allow. Add an `import_scope`.'
                )

    def keeps(self, name: str) -> bool:
        """Takes the name of a node or a tensor."""
        return name in self._kept or split_port(name)[0] in self._kept

    def rename(self, name: str) -> str:
        """Takes any name, and an input's caret too. A name outside the stripped scope keeps its own scopes."""
        caret = "^" if name.startswith("^") else ""
        node, colon, rest = name.removeprefix(caret).partition(":")
        if node in self.chosen:
            return caret + self.chosen[node] + colon + rest
        return name and caret + self._prepended + name.removeprefix(caret).removeprefix(self._stripped)

    def apply(self, graph_def: protos.GraphDef) -> None:
        for node_def in graph_def.node:
            if "_class" in node_def.attr:
                self._rename_colocations(node_def)
            if self._stripped or self._prepended or self.chosen:
                node_def.name = self.rename(node_def.name)
                node_def.input[:] = map(self.rename, node_def.input[:])
                if node_def.op in kinds.ENTER and "frame_name" in node_def.attr:
                    frame = node_def.attr["frame_name"]
                    frame.s = self.rename(frame.s.decode(errors="replace")).encode()

    def _rename_colocations(self, node_def: protos.NodeDef) -> None:
        """TensorFlow rejects a node that is to be placed with one that is gone."""
        listed = node_def.attr["_class"].list.s
        partners = [item.decode(errors="replace").removeprefix(_COLOCATION) for item in listed]
        listed[:] = [(_COLOCATION + self.rename(name)).encode() for name in partners if name in self._kept]
        if not listed:
            del node_def.attr["_class"]


def _as_prefix(scope: str | None) -> str:
    if scope is not None and not isinstance(scope, str):
        raise GraphError(f'A scope is a name such as "model", not {scope!r}.')
    return f"{scope.rstrip('/')}/" if scope else ""
