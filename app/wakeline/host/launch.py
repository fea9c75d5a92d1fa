"""How wakeline was asked to start."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from wakeline.core.answers import Listening, WebLink

if TYPE_CHECKING:
    from wakeline.host.host import Host
    from wakeline.host.project import Project


class Web(Protocol):
    """A gateway that is listening."""

    wanted: Listening

    def link(self, project: "Project", session_id: str) -> WebLink: ...

    async def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Launch:
    workspace: Path
    workspace_given: bool = False  # by flag, and so also for a resumed session
    flags: Mapping[str, Any] = field(default_factory=dict)  # fields of Settings
    state_file: str | None = None
    no_state: bool = False
    resume: str | None = None
    trust: bool = False
    allow: tuple[str, ...] = ()
    gateway_url: str | None = None
    gateway_token: str | None = field(default=None, repr=False)
    start_web: Callable[["Host", "Project", Listening], Web] | None = None  # for /web

    def naming(self, session_id: str) -> str:
        """The arguments by which another command finds that session."""
        return shlex.join([session_id, *(["--state-file", self.state_file] if self.state_file else [])])
