"""What a host is made with, and what each of its sessions is opened with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from wakeline.config.schema.servers import ServerSpec


@dataclass(frozen=True, slots=True, kw_only=True)
class HostOptions:
    state_file: str | None = None
    no_state: bool = False
    # The gateway whose GPU the meter shows.
    gateway_url: str | None = None
    gateway_token: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Access:
    """What a session may do and use beyond what is saved. It is given for one folder, and holds in no other."""

    trust: bool = False  # Use the folder's own settings without asking.
    allow: tuple[str, ...] = ()  # Grants, as --allow takes them.
    servers: Mapping[str, ServerSpec] = field(default_factory=dict)  # MCP servers besides those of config.
    folder: Path | None = None  # None stands for the folder of the session that is opened with it.

    def within(self, folder: Path) -> "Access":
        """Return what of this holds in the folder: all or nothing."""
        return self if self.folder in (None, folder) else Access()


@dataclass(frozen=True, slots=True)
class SessionOptions:
    """A session that is started or opened from another one, as by /new or /resume, inherits that one's options."""

    folder: Path  # Where a new session works, and where `last` is looked for.
    resume: str | None = None  # The id or name of a stored session, or `last`.
    new_id: str = ""  # For a new session. By default one is made up.
    move_to: Path | None = None  # Where a stored session works from now on, if not in its own folder.
    flags: Mapping[str, Any] = field(default_factory=dict)  # Fields of Settings, which win over what is stored.
    access: Access = field(default_factory=Access)
    waits_for_timers: bool = True  # Whether a flow sleeps through a timer, rather than ending its work there.

    def for_new(self, folder: Path, new_id: str = "") -> "SessionOptions":
        return replace(self, folder=folder, resume=None, new_id=new_id)

    def for_stored(self, reference: str) -> "SessionOptions":
        return replace(self, resume=reference, new_id="")

    def opened_in(self, folder: Path) -> "SessionOptions":
        """Return these options with their access tied to the folder, unless it is tied to one already."""
        return replace(self, access=replace(self.access, folder=self.access.folder or folder))
