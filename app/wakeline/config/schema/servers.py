"""What is needed to start or reach one MCP server."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class ServerSpec:
    name: str
    shown: str = ""  # its command or address as written, with no variable filled in
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    sse: bool = False  # the transport that came before Streamable HTTP
    start_timeout_s: float = 30
    timeout_s: float = 300
    disabled: bool = False
    problem: str = ""  # why it cannot be started
