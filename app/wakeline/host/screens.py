"""The screens that a command can ask for. A front end that lacks one shows the command's text instead.

To add one, declare it here and put it in `Screen`. mypy then names each front end that has yet to handle it.
"""

from dataclasses import dataclass
from typing import Literal

from wakeline.config.themes import Theme
from wakeline.core.file_changes import ChangedFile
from wakeline.core.web_address import WebLink

RewindScope = Literal["both", "files", "chat"]


@dataclass(frozen=True, slots=True)
class RewindTo:
    seq: int  # of the message or step to go back to before


@dataclass(frozen=True, slots=True)
class Redo:
    seq: int  # of the rewind or load to reverse


@dataclass(frozen=True, slots=True)
class LoadSnapshot:
    name: str


RewindTarget = RewindTo | Redo | LoadSnapshot


@dataclass(frozen=True, slots=True)
class PreviewRewind:
    """Show what going back would do, and ask."""

    target: RewindTarget
    scope: RewindScope


@dataclass(frozen=True, slots=True)
class WentBack:
    """The conversation itself shows what happened, so the command's text is not needed."""


@dataclass(frozen=True, slots=True)
class FlashText:
    """Show the command's text for a moment, outside the conversation."""


@dataclass(frozen=True, slots=True)
class CopyText:
    """Put the command's text on the clipboard."""


@dataclass(frozen=True, slots=True)
class PickArgument:
    """Offer the arguments of a command, and run it with the one that is picked."""

    command: str
    title: str
    current: str


@dataclass(frozen=True, slots=True)
class PickTheme:
    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class UseTheme:
    theme: Theme


@dataclass(frozen=True, slots=True)
class ShowDiff:
    span: str  # as /diff takes it


@dataclass(frozen=True, slots=True, kw_only=True)
class PreviewCommit:
    """Show what would be committed, and ask for its message."""

    key: str  # for --preview
    branch: str
    files: tuple[ChangedFile, ...]
    left_out: tuple[str, ...]  # Each is a name with the reason.


@dataclass(frozen=True, slots=True, kw_only=True)
class EditSystemPrompt:
    opening: str  # The part that /system replaces, as it is now.
    default: str


@dataclass(frozen=True, slots=True)
class ShowSignIn:
    new_account: bool


@dataclass(frozen=True, slots=True)
class ShowWebLink:
    link: WebLink


@dataclass(frozen=True, slots=True)
class PickModel:
    pass


@dataclass(frozen=True, slots=True)
class PickSession:
    pass


@dataclass(frozen=True, slots=True)
class PickSnapshot:
    pass


@dataclass(frozen=True, slots=True)
class PickWorkspace:
    pass


@dataclass(frozen=True, slots=True)
class ShowHelp:
    pass


@dataclass(frozen=True, slots=True)
class ShowInspector:
    pass


@dataclass(frozen=True, slots=True)
class ShowJobs:
    pass


@dataclass(frozen=True, slots=True)
class ShowLedger:
    pass


@dataclass(frozen=True, slots=True)
class ShowOutput:
    """The command's text is a long output, to be scrolled through."""

    title: str


@dataclass(frozen=True, slots=True)
class ShowServers:
    pass


@dataclass(frozen=True, slots=True)
class ShowSettings:
    pass


@dataclass(frozen=True, slots=True)
class ShowSetup:
    pass


@dataclass(frozen=True, slots=True)
class ShowUsage:
    days: int | None


@dataclass(frozen=True, slots=True)
class ToggleMouse:
    pass


Screen = (
    CopyText
    | EditSystemPrompt
    | FlashText
    | PickArgument
    | PickModel
    | PickSession
    | PickSnapshot
    | PickTheme
    | PickWorkspace
    | PreviewCommit
    | PreviewRewind
    | ShowDiff
    | ShowHelp
    | ShowInspector
    | ShowJobs
    | ShowLedger
    | ShowOutput
    | ShowServers
    | ShowSettings
    | ShowSetup
    | ShowSignIn
    | ShowUsage
    | ShowWebLink
    | ToggleMouse
    | UseTheme
    | WentBack
)
