"""Names for new nodes and functions."""

import re
from collections.abc import Iterable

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


def check_name(name: str) -> None:
    if not VALID_NAME.fullmatch(name):
        raise GraphError(
            f'TensorFlow does not allow the name "{name}". '
            "Use letters, digits and . _ - /, and start with a letter or digit."
        )
