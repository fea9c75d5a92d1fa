"""How a node fails, and how a run does."""

from wakeline.core.errors import WakelineError
from wakeline.core.json_values import JsonValueError


class NodeError(Exception):
    """A node cannot do its work. Whoever catches this says which node."""


# A value that is too large, or is not JSON, also fails the node that was working on it.
NODE_ERRORS = (NodeError, JsonValueError)


class FlowError(WakelineError):
    """A run cannot go on."""
