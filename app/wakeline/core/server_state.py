"""How an MCP server stands."""

from enum import StrEnum


class ServerState(StrEnum):
    """The values are shown to the user, and printed by `wakeline mcp list --json`."""

    OFF = "off"
    STARTING = "starting"
    READY = "ready"
    FAILED = "failed"
    NEEDS_SIGN_IN = "needs sign-in"
