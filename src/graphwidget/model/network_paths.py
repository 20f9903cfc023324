"""Windows sends the user's credentials to a host as soon as a path on it is looked at."""

import re

_NETWORK_START = re.compile(r"[/\\]([/\\]|\?\?)")  # //host/share, //?/UNC/host or /??/UNC/host


def is_network_path(name: str) -> bool:
    """Ask this of a path that a model names, before anything else is done with it."""
    return _NETWORK_START.match(name) is not None
