"""Names for new nodes and functions."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from graphwidget.errors import GraphError

VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./>-]*")


class UniqueNames:
    """TensorFlow's rule: a name that is taken, in any letter case, gets _1, then _2, and so on."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._next_number = dict.fromkeys(map(str.lower, taken), 1)

    def reserve(self, name: str) -> None:
        self._next_number.setdefault(name.lower(), 1)

    def take(self, wanted: str) -> str:
        name, key = wanted, wanted.lower()
        while name.lower() in self._next_number:
            name = f"{wanted}_{self._next_number[key]}"
            self._next_number[key] += 1
        self.reserve(name)
        return name

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """An exception frees the names that were taken meanwhile."""
        count = len(self._next_number)
        try:
            yield
        except BaseException:
            while len(self._next_number) > count:
                stem, _, number = self._next_number.popitem()[0].rpartition("_")
                if stem in self._next_number and number.isdecimal() and int(number):
                    self._next_number[stem] = min(self._next_number[stem], int(number))
            raise


def check_name(name: str) -> None:
    if not VALID_NAME.fullmatch(name):
        raise GraphError(
            f'TensorFlow does not allow the name "{name}". '
            "Use letters, digits and . _ - /, and start with a letter or digit."
        )
