"""The elements of a TensorList. A change shares nearly all of its memory with the list before it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

_WIDTH = 512
MAX_LIST_LENGTH = _WIDTH**3


@dataclass(frozen=True, eq=False, slots=True)
class Items:
    """Never changed once made. An element that was not set is None."""

    length: int
    _tree: dict[int, dict[int, dict[int, Any]]] = field(default_factory=dict)
    """Three levels, so that a change copies three small dicts whatever the length."""

    def __post_init__(self) -> None:
        if not 0 <= self.length <= MAX_LIST_LENGTH:
            raise ValueError(f"the length of a list must be from 0 to {MAX_LIST_LENGTH:,}, not {self.length:,}")

    @classmethod
    def of(cls, items: Iterable[Any]) -> "Items":
        listed = list(items)
        return cls(len(listed)).updated(enumerate(listed))

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Any:
        return self._tree.get(index // _WIDTH**2, {}).get(index // _WIDTH, {}).get(index)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self.length))

    def _leaves(self) -> Iterator[dict[int, Any]]:
        return (leaf for branch in self._tree.values() for leaf in branch.values())

    def present(self) -> Iterator[tuple[int, Any]]:
        """The elements that were set, with their indices, in no order."""
        return ((index, item) for leaf in self._leaves() for index, item in leaf.items() if item is not None)

    def present_count(self) -> int:
        return sum([len(leaf) for branch in self._tree.values() for leaf in branch.values()])

    def updated(self, changes: Iterable[tuple[int, Any]]) -> "Items":
        """Grows to hold every index."""
        length, tree, copied_branches, copied_leaves = self.length, self._tree.copy(), set(), set()
        for index, item in changes:
            if index < 0:
                raise ValueError(f"the index cannot be {index}")
            branch, leaf = index // _WIDTH**2, index // _WIDTH
            if branch not in copied_branches:
                copied_branches.add(branch)
                tree[branch] = tree.get(branch, {}).copy()
            if leaf not in copied_leaves:
                copied_leaves.add(leaf)
                tree[branch][leaf] = tree[branch].get(leaf, {}).copy()
            tree[branch][leaf][index] = item
            length = max(length, index + 1)
        return Items(length, tree)

    def with_item(self, index: int, item: Any, length: int) -> "Items":
        """The one change of a loop's turn, for which `updated` is too slow."""
        branch, leaf = index // _WIDTH**2, index // _WIDTH
        leaves = self._tree.get(branch, {})
        return Items(length, {**self._tree, branch: {**leaves, leaf: {**leaves.get(leaf, {}), index: item}}})

    def resized(self, length: int) -> "Items":
        cut = range(max(length, 0), self.length)
        return replace(self.updated((index, None) for index in cut if self[index] is not None), length=length)
