"""The names of MCP tools, which providers limit to 64 letters, digits, dashes and underscores."""

import hashlib
import re

_LONGEST_NAME = 64
_HASH_DIGITS = 8
_FORBIDDEN_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")


def wire_name(server: str, tool: str) -> str:
    """Return the name by which providers know a server's tool.

    It depends on nothing else, so a rule or a grant for it holds whatever other tools come and go.
    """
    name = f"mcp__{server}__{tool}"
    is_ambiguous = "__" in f"{server}_"  # The name would not show where the server's part ends.
    if len(name) <= _LONGEST_NAME and not _FORBIDDEN_CHARACTER.search(name) and not is_ambiguous:
        return name
    suffix = "_" + hashlib.sha256(f"{server}\0{tool}".encode(errors="replace")).hexdigest()[:_HASH_DIGITS]
    return _FORBIDDEN_CHARACTER.sub("_", name)[: _LONGEST_NAME - len(suffix)] + suffix


def as_wire_name(text: str) -> str:
    """Convert a name or a pattern that may be spelt mcp::SERVER::TOOL. The server alone means all its tools."""
    if not text.startswith("mcp::"):
        return text
    server, _, tool = text.removeprefix("mcp::").partition("::")
    if "*" in text or not tool:
        return "*".join(_FORBIDDEN_CHARACTER.sub("_", part) for part in f"mcp__{server}__{tool or '*'}".split("*"))
    return wire_name(server, tool)


def is_mcp(name: str) -> bool:
    return name.startswith(("mcp__", "mcp::"))
