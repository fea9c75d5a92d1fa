"""How wakeline was asked to start."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wakeline.host.options import Access, HostOptions, SessionOptions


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

    @property
    def host_options(self) -> HostOptions:
        return HostOptions(
            state_file=self.state_file,
            no_state=self.no_state,
            gateway_url=self.gateway_url,
            gateway_token=self.gateway_token,
        )

    @property
    def session_options(self) -> SessionOptions:
        """The options of the first session."""
        return SessionOptions(
            self.workspace,
            resume=self.resume,
            move_to=self.workspace if self.workspace_given else None,
            flags=self.flags,
            access=Access(trust=self.trust, allow=self.allow),
        )

    def resume_arguments(self, session_id: str) -> str:
        """Return the arguments by which another command finds that session."""
        words = [session_id]
        if self.state_file:
            words += ["--state-file", self.state_file]
        return shlex.join(words)
