"""The names of MCP tools, which providers limit to 64 letters, digits, dashes and underscores."""

import hashlib
import re

_LONGEST = 64
_UNFIT = re.compile(r"[^A-Za-z0-9_-]")


def wire_name(server: str, tool: str) -> str:
    """It depends on nothing else, so a rule or a grant for it holds whatever other tools come and go."""
    name = f"mcp__{server}__{tool}"
    if len(name) <= _LONGEST and not _UNFIT.search(name) and "__" not in f"{server}_":
        return name
    mark = hashlib.sha256(f"{server}\0{tool}".encode(errors="replace")).hexdigest()[:8]
    return f"{_UNFIT.sub('_', name)[: _LONGEST - 9]}_{mark}"


def as_wire_name(text: str) -> str:
    """Of a name or a pattern that may be spelt mcp::SERVER::TOOL. The server alone means all its tools."""
    if not text.startswith("mcp::"):
        return text
    server, _, tool = text.removeprefix("mcp::").partition("::")
    if "*" in text or not tool:
        return "*".join(_UNFIT.sub("_", part) for part in f"mcp__{server}__{tool or '*'}".split("*"))
    return wire_name(server, tool)


def is_mcp(name: str) -> bool:
    return name.startswith(("mcp__", "mcp::"))
