"""The handle on a comparison of two graphs."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from html import escape
from pathlib import Path
from typing import Any

from graphwidget.analysis.diff import Comparison, Difference, FunctionChanges, Movement, NodeChanges, compare
from graphwidget.api.graph import Graph
from graphwidget.api.internals import model_of
from graphwidget.api.listings import printable
from graphwidget.api.loading import load

_MOST_ROWS_SHOWN = 20

_Section = tuple[str, Sequence[tuple[str, str]]]
"""A title, and rows of a name and a remark."""


def diff(a: Any, b: Any) -> "Diff":
    """What changed from `a` to `b`. Each is a Graph, or anything that `load` opens."""
    before, after = (source if isinstance(source, Graph) else load(source) for source in (a, b))
    return Diff(compare(model_of(before), model_of(after)))


class Diff:
    """How two graphs differ. Nodes are matched by name. It is false if nothing differs. Made by `diff`."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    @property
    def added(self) -> list[str]:
        return list(self._comparison.nodes.added)

    @property
    def removed(self) -> list[str]:
        return list(self._comparison.nodes.removed)

    @property
    def changed(self) -> list[str]:
        """Nodes whose op, attrs, device, inputs or functions differ."""
        return self._comparison.nodes.changed

    @property
    def rewired(self) -> list[str]:
        """Those of the changed nodes whose inputs differ."""
        return self._comparison.nodes.rewired

    @property
    def details(self) -> Mapping[str, list[Difference]]:
        """What differs about each changed node."""
        return {name: list(found) for name, found in self._comparison.nodes.details.items()}

    @property
    def functions(self) -> FunctionChanges:
        """Functions added and removed, and the changes inside the others."""
        return self._comparison.functions

    @property
    def weights(self) -> Mapping[str, Movement]:
        """The weights that moved, the largest relative move first."""
        return dict(self._comparison.weights)

    @property
    def uncompared(self) -> Mapping[str, str]:
        """Why each of these weights could not be compared."""
        return dict(self._comparison.uncompared)

    @property
    def slots(self) -> list[str]:
        """Those of the moved weights that belong to an optimizer."""
        return list(self._comparison.slots)

    @property
    def metadata(self) -> list[Difference]:
        """What differs in signatures, collections, saver_def, assets, tags and the keys of bare checkpoints."""
        return list(self._comparison.metadata)

    def __bool__(self) -> bool:
        return bool(self._comparison)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON can hold it. A distance that is not finite is the text "nan" or "inf"."""
        found = self._comparison
        functions = {name: _plain_changes(changes) for name, changes in found.functions.changed.items()}
        return {
            "before": found.names[0],
            "after": found.names[1],
            **_plain_changes(found.nodes),
            "functions": {
                "added": [*found.functions.added],
                "removed": [*found.functions.removed],
                "changed": functions,
            },
            "weights": {name: _plain_movement(movement) for name, movement in found.weights.items()},
            "uncompared": self.uncompared,
            "slots": self.slots,
            "metadata": [asdict(each) for each in found.metadata],
        }

    def to_html(self, path: str | os.PathLike[str], *, weights: bool = False, overwrite: bool = False) -> Path:
        """Writes the picture and the list of changes to one file that works offline.

        It says how far each weight moved. With `weights`, it also has previews of the later graph's weights.
        """
        with closing(self._widget()) as widget:
            written: Path = widget.to_html(path, weights=weights, overwrite=overwrite)
        return written

    def _widget(self) -> Any:
        from graphwidget.widget import diff_widget

        return diff_widget(self._comparison)

    def _headline(self) -> str:
        return f"{' -> '.join(self._comparison.names)}: {self._comparison.summary}"

    def _sections(self) -> list[_Section]:
        found = self._comparison
        before, after = found.before.body, found.after.body
        sections: list[_Section] = [
            ("Added", [(name, after.ops[after.index[name]]) for name in self.added]),
            ("Removed", [(name, before.ops[before.index[name]]) for name in self.removed]),
            ("Changed", [(name, "; ".join(map(str, each))) for name, each in found.nodes.details.items()]),
            ("In functions", list(_function_rows(found))),
            ("Weights moved", [(name, each.text) for name, each in found.weights.items() if name not in found.slots]),
            ("Optimizer slots moved", [(name, each.text) for name, each in found.slots.items()]),
            ("Weights not compared", list(found.uncompared.items())),
            ("Beside the graph", [(each.what, f"{each.before} -> {each.after}") for each in found.metadata]),
        ]
        return [(f"{title} ({len(rows):,})", _shortened(rows)) for title, rows in sections if rows]

    def __repr__(self) -> str:
        lines = [self._headline()]
        for title, rows in self._sections():
            width = max(len(printable(name)) for name, _ in rows)
            lines += ["", title, *(f"  {printable(name):{width}}  {remark}".rstrip() for name, remark in rows)]
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{escape(self._headline())}</b></p>"]
        for title, rows in self._sections():
            cell = '<td style="text-align:left">'
            cells = (f"<tr>{cell}<code>{escape(name)}</code></td>{cell}{escape(text)}</td></tr>" for name, text in rows)
            parts.append(f"<details open><summary>{title}</summary><table>{''.join(cells)}</table></details>")
        return f"<div>{''.join(parts)}</div>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle: Any = self._widget()._repr_mimebundle_(**options) or {}
        data, metadata = bundle if isinstance(bundle, tuple) else (bundle, {})
        return {**data, "text/plain": repr(self), "text/html": self._repr_html_()}, metadata


def _shortened(rows: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    hidden = len(rows) - _MOST_ROWS_SHOWN
    return [*rows[:_MOST_ROWS_SHOWN], (f"... and {hidden:,} more", "")] if hidden > 1 else list(rows)


def _function_rows(found: Comparison) -> Iterator[tuple[str, str]]:
    for function, changes in found.functions.changed.items():
        yield from ((f"{function}: {name}", "added") for name in changes.added)
        yield from ((f"{function}: {name}", "removed") for name in changes.removed)
        yield from ((f"{function}: {name}", "; ".join(map(str, each))) for name, each in changes.details.items())
    yield from ((name, "function added") for name in found.functions.added)
    yield from ((name, "function removed") for name in found.functions.removed)


def _plain_changes(changes: NodeChanges) -> dict[str, Any]:
    return {
        "added": list(changes.added),
        "removed": list(changes.removed),
        "changed": changes.changed,
        "rewired": changes.rewired,
        "details": {name: [asdict(each) for each in found] for name, found in changes.details.items()},
    }


def _plain_movement(movement: Movement) -> dict[str, Any]:
    return {name: number if math.isfinite(number) else str(number) for name, number in asdict(movement).items()}
