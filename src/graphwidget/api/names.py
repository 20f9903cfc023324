"""Names as users give them, and the mappings that they look them up in."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from graphwidget.errors import GraphError, unknown_name

T = TypeVar("T")


class Addressed:
    """A handle whose name holds only within its function."""

    @property
    def path(self) -> str:
        raise NotImplementedError


def name_of(named: Any) -> str:
    """A string, the path of a node or a tensor, or the `.name` of any other object."""
    name = named.path if isinstance(named, Addressed) else getattr(named, "name", named)
    if not isinstance(name, str):
        raise GraphError(f'Expected a name such as "x:0", or an object with a .name, but got {type(named).__name__}.')
    return name


def names_of(named: Any) -> list[str]:
    """One name, or each of a list."""
    several = isinstance(named, Iterable) and not isinstance(named, str) and not hasattr(named, "name")
    return [name_of(each) for each in (named if several else [named])]


class Lookup(Mapping[str, T]):
    """A read-only mapping that makes each value on access, and suggests near names for an unknown one."""

    def __init__(self, kind: str, where: str, names: Collection[str], make: Callable[[str], T]) -> None:
        self._kind = kind
        self._where = where
        self._names = names
        self._make = make

    def __getitem__(self, named: Any) -> T:
        name = name_of(getattr(named, "name", named))
        if name not in self._names:
            raise unknown_name(self._kind, name, self._where, self._names)
        return self._make(name)

    def __contains__(self, named: object) -> bool:
        name = getattr(named, "name", named)
        return isinstance(name, str) and name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        shown = [repr(name) for name, _ in zip(self._names, range(8), strict=False)]
        more = ", ..." if len(self) > len(shown) else ""
        return f"<{len(self):,} {self._kind}{'' if len(self) == 1 else 's'}: {', '.join(shown)}{more}>"
