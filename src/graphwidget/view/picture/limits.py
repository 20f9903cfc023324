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

MOST_ROWS = 9
"""About this many rows fit a widget of the default height at a readable size. A longer network gets an outline."""

FEWEST_ROWS_IN_OUTLINE = 4
"""However little room the scopes around it leave."""

MOST_ITEMS_AS_AUTHORED = 15
"""A top level this small keeps the scopes that its author made, even if it is a little too long."""

FEWEST_LAYERS = 3
NETWORK_SHARE = 0.3
"""A scope with this many layers, and this share of all in its graph or function, is a network and not a part of one."""

MOST_ITEMS_IN_OUTLINE = 20
SECTIONS_IN_OUTLINE = 5
"""A longer outline is cut into about this many sections."""

FEWEST_BESIDE_LAYERS = 4
"""This many boxes before the first layer, or off the way of the data, become one."""

FEWEST_REPEATS = 3
"""Of a single layer, for a stack. A block of several layers needs only two."""

LONGEST_STAGE_NAME = 200
"""Searching a name for its stage takes time that grows with the square of its length."""

LONGEST_REPEAT = 24
"""In steps of the chain, where all between a fork and its join is one step."""

FEWEST_MASK_USERS = 3
"""What this many boxes take from beside the network does not tie them into one block."""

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

ROWS_PER_FRAME = 0.6
"""The title and the margins of an open scope."""

MOST_ITEMS_IN_BARE_TOP = 3
"""A top level this small says too little to stop at."""

MOST_LAYERS_IN_BARE_PICTURE = 2
BARE_OVERFLOW = 1.5
"""So does a short picture with this few layers, and the next may then be this many times too long."""

DOMINANT_SHARE = 0.42
"""A scope with this share of its parent's computing nodes is the model itself, so it starts open."""

FEWEST_SCOPES_IN_OUTLINE = 4
DOMINANT_SHARE_IN_OUTLINE = 0.6
"""This many scopes are an outline of the model already, so one of them needs a larger share to start open."""

MOST_START_BYTES = 150_000
"""Of replies sent along with the widget. The front end asks for the rest."""
