"""What a connection needs of a way to reach a server."""

from collections.abc import AsyncIterable
from typing import Any, NamedTuple

from mcp.shared.message import SessionMessage

LARGEST_MESSAGE_BYTES = 64_000_000


class Streams(NamedTuple):
    incoming: AsyncIterable[SessionMessage | Exception]  # An exception stands for something that was not MCP.
    outgoing: Any  # The SDK writes to it, and keeps the type of such streams private.
