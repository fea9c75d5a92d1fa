"""What a front end can tell a session to do. Each is given to `SessionHandle.send`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wakeline.core.answers import Answer, Asked
from wakeline.core.values import Attachment, Image, Json


@dataclass(frozen=True, slots=True)
class Seen:
    """What was on the screen when the user began a text."""

    waiting: Asked | None


@dataclass(frozen=True, slots=True)
class Submit:
    """Run a slash command, answer the question that waits, or send a message.

    If something other than what was `seen` waits by now, the text neither answers that nor cancels it, and is queued.
    """

    text: str
    attached: tuple[Image | Attachment, ...] = ()
    seen: Seen | None = None


@dataclass(frozen=True, slots=True)
class TakeBack:
    """Take a queued message out of the queue, or all of them. Their text comes back as the outcome's draft."""

    seq: int | None = None


@dataclass(frozen=True, slots=True)
class Interrupt:
    """Stop the work now, with any `!command` beside it. The turn can be resumed."""


@dataclass(frozen=True, slots=True)
class StopSideCommands:
    """Stop the `!commands` that run beside the turn, and let the turn go on."""


@dataclass(frozen=True, slots=True)
class Cancel:
    """End the turn for good."""


@dataclass(frozen=True, slots=True)
class Pause:
    """Stop the turn after its current step."""


@dataclass(frozen=True, slots=True)
class Unpause:
    """Withdraw a pause that has yet to take effect, or carry on a turn that has stopped and waits for nothing."""


@dataclass(frozen=True, slots=True)
class Resume:
    """Carry on the unfinished turn."""


@dataclass(frozen=True, slots=True)
class RunFlow:
    """Run a flow as the next turn. Its input is in the forms that a command line gives, and later ones win."""

    reference: str
    flows_dir: Path | None = None
    input_json: Any = None
    params: tuple[str, ...] = ()  # Each is NAME=VALUE.
    words: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ContinueFlow:
    """Set a flow to work after an event has reached it, unless the user has stopped it."""


@dataclass(frozen=True, slots=True)
class CycleMode:
    """Go on to the next of the ask, edits and plan modes."""


@dataclass(frozen=True, slots=True)
class FindModel:
    """Choose a model now if the session has none, rather than with its first message."""


@dataclass(frozen=True, slots=True)
class SaveConfig:
    """Change the user's config.json, and apply it to this session."""

    changes: Json


@dataclass(frozen=True, slots=True)
class StartServers:
    """Start the MCP servers now, rather than with the first message."""


@dataclass(frozen=True, slots=True)
class ToggleServer:
    """Switch an MCP server, or one of its tools, on or off."""

    name: str
    tool: str = ""


@dataclass(frozen=True, slots=True)
class RestartServer:
    name: str


@dataclass(frozen=True, slots=True)
class StopJob:
    number: int


# A remote front end may send only these. Each slash command says for itself whether a `Submit` may run it.
OpenCommand = (
    Submit | TakeBack | Answer | Interrupt | StopSideCommands | Cancel | Pause | Unpause | Resume | ContinueFlow
)
LocalCommand = RunFlow | CycleMode | FindModel | SaveConfig | StartServers | ToggleServer | RestartServer | StopJob
SessionCommand = OpenCommand | LocalCommand
