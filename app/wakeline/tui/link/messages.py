"""What the link to the host posts to the app."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

from wakeline.config.themes import Theme
from wakeline.core.answers import Offer
from wakeline.core.events import Record
from wakeline.core.live import Update
from wakeline.core.state import State
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Notice
from wakeline.tui.link.linked_session import LinkedSession

if TYPE_CHECKING:  # The first frame does not need these.
    from wakeline.host.display.files import Files
    from wakeline.host.handle.updates import Surroundings
    from wakeline.host.screens import Screen


@dataclass
class Opened(Message):
    chat: Chat
    state: State
    records: list[Record]
    files: "Files"


@dataclass
class Updated(Message):
    update: Update
    state: State


@dataclass
class ChatReplaced(Message):
    """The conversation has gone back."""

    chat: Chat


@dataclass
class Drafted(Message):
    text: str


@dataclass
class DraftFound(Message):
    """An app that has ended left this in its prompt."""

    text: str


@dataclass
class Told(Message):
    notice: Notice
    unsent: str = ""  # The user's text, to be put back in the prompt.


@dataclass
class Offered(Message):
    offer: Offer
    choice: "Future[bool]"


@dataclass
class SurroundingsChanged(Message):
    surroundings: "Surroundings"


@dataclass
class ThemeFound(Message):
    theme: Theme
    file_name: str  # The one that config names, even if that file is broken.


@dataclass
class Recalled(Message):
    history: list[str]
    is_whole: bool = False  # It replaces what the prompt holds, some of which has been deleted.


@dataclass
class Measured(Message):
    gpu_percent: float | None


@dataclass
class ScreenWanted(Message):
    screen: "Screen"
    session: LinkedSession
    text: str = ""  # The command's, or for a preview that is shown again, why.


@dataclass
class FirstRunFound(Message):
    """There is no config and no model yet."""

    session: LinkedSession


class Ended(Message):
    pass
