"""What a feed's field starts with, so that one click gives a result."""

import json

from graphwidget.analysis.endpoints.examples import Example

EXAMPLE = "example()"
"""The text of a field that holds made-up strings which are too many to spell out, or are not text."""


def starting_text(example: Example) -> str:
    sizes, item = example.sizes, example.item
    if isinstance(item, bytes):
        is_short_text = item.isalpha() and set(sizes) <= {1}
        return "[" * len(sizes) + json.dumps(item.decode()) + "]" * len(sizes) if is_short_text else EXAMPLE
    if not sizes:
        return json.dumps(item)
    return f"{'random' if item is None else 'ones' if item else 'zeros'}({', '.join(map(str, sizes))})"
