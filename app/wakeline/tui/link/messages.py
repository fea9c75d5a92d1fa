"""What the link to the host posts to the app."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

from wakeline.config.themes import Theme
from wakeline.core.confirmation import Offer
from wakeline.core.events import Record
from wakeline.core.live import Update
from wakeline.core.state import State
from wakeline.core.terminal import Loan
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Notice
from wakeline.host.display.steps import Steps
from wakeline.tui.drawing.welcome import RecentSession
from wakeline.tui.link.linked_session import LinkedSession

if TYPE_CHECKING:  # The first frame does not need these.
    from wakeline.host.display.files import Files
    from wakeline.host.handle.updates import Surroundings
    from wakeline.host.screens import Screen
    from wakeline.host.session.introduction import Loaded


@dataclass
class SessionOpened(Message):
    chat: Chat
    state: State
    records: list[Record]
    steps: Steps
    files: "Files"


@dataclass
class WelcomeReady(Message):
    session_id: str
    loaded: "Loaded"
    recent: list[RecentSession]


@dataclass
class SessionUpdated(Message):
    update: Update
    state: State


@dataclass
class ChatReplaced(Message):
    """The conversation has gone back."""

    chat: Chat


@dataclass
class MessageUnsent(Message):
    """Esc came while a message was still being prepared."""

    text: str


@dataclass
class DraftReturned(Message):
    """A command, such as a rewind, has handed a message back to be edited."""

    text: str


@dataclass
class DraftFound(Message):
    """An app that has ended left this in its prompt."""

    text: str


@dataclass
class NoticePosted(Message):
    notice: Notice
    unsent: str = ""  # This text of the user's is to be put back in the prompt.


@dataclass
class OfferMade(Message):
    offer: Offer
    choice: "Future[bool]"


@dataclass
class TerminalWanted(Message):
    """A command that the user typed needs the terminal."""

    loan: Loan


@dataclass
class SurroundingsChanged(Message):
    surroundings: "Surroundings"


@dataclass
class ThemeFound(Message):
    theme: Theme
    file_name: str  # This is the theme that the config names, even if its file is broken.


@dataclass
class HistoryLoaded(Message):
    history: list[str]
    is_whole: bool = False  # It replaces what the prompt holds, some of which has been deleted.


@dataclass
class GpuMeasured(Message):
    gpu_percent: float | None


@dataclass
class ScreenWanted(Message):
    screen: "Screen"
    session: LinkedSession
    text: str = ""  # This is the command's output, or the reason why a preview is shown again.


@dataclass
class FirstRunFound(Message):
    """There is no config and no model yet."""

    session: LinkedSession


class QuitWanted(Message):
    """The app is to end. A call that is pending stays so."""
