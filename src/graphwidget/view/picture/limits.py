"""Every threshold that shapes the picture."""

MOST_ITEMS = 80
"""A scope with more children is cut into sections: past this, a reader loses the flow."""

MOST_ITEMS_IN_STACK = 160
"""A stack's members are all alike, so a longer list of them still reads well."""

MOST_ITEMS_UNFOLDED = 2500
"""With folding off, sections remain only to keep the browser responsive."""

ITEMS_PER_SECTION = 36
MOST_SECTIONS = 14
"""Past this, sections nest."""

MOST_ENDS_BESIDE_SECTIONS = 8
"""This many inputs, and as many outputs, stay out of the sections, so that both ends of the flow show."""

FEWEST_STACKED_SCOPES = 4
FEWEST_STACKED_OPS = 8
"""A few equal ops are quicker to read than a stack of them."""

MOST_STACK_NEIGHBOURS = 6
"""A stack wired to more siblings than this, and than a quarter of its members, would tangle the picture."""

MOST_STACK_CANDIDATES = 64
"""Each costs a walk over the scope, so only the largest are tried."""

FEWEST_HUB_EDGES = 8
HUB_SPREADS = 4
"""A hub's degree is this many interquartile ranges above the third quartile."""

FEWEST_SIDE_HUB_EDGES = 3
"""A box of gradients, or of another role beside the model, is a hub with this many edges from other roles."""

MOST_SEPARATE_PORTS = 4
"""An op's outputs to one item stay separate edges up to this many."""

MOST_TAGS = 3
LONGEST_TAG = 24
MOST_VALUES_IN_TAG = 4

MOST_ITEMS_AT_START = 30
"""Scopes open by themselves only while the first picture stays this small."""

MOST_ITEMS_IN_BARE_TOP = 3
"""A top level this small says too little to stop at."""

DOMINANT_SHARE = 0.42
"""A scope with this share of its parent's computing nodes is the model itself, so it starts open."""

FEWEST_SCOPES_IN_OUTLINE = 4
DOMINANT_SHARE_IN_OUTLINE = 0.6
"""This many scopes are an outline of the model already, so one of them needs a larger share to start open."""

MOST_CALL_ITEMS_AT_START = 60
"""A served function opens even if it is large, as the top level of a SavedModel says nothing."""

MOST_START_BYTES = 150_000
"""Of replies sent along with the widget. The front end asks for the rest."""
