"""How wakeline was asked to start."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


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
