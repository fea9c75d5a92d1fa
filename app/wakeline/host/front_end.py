"""What a front end can do. It says so when it opens a session."""

from dataclasses import dataclass

from wakeline.core.confirmation import Confirm
from wakeline.core.terminal import Terminal
from wakeline.host.screens import Screen


@dataclass(frozen=True, slots=True, kw_only=True)
class FrontEnd:
    """The defaults describe a script on this machine, with nobody to ask."""

    # This asks the user for a yes or a no outside any turn, such as whether to trust a folder.
    confirm: Confirm | None = None
    # A `!command` that turns out to need a terminal is lent this one. Without it, such a command has no keyboard.
    terminal: Terminal | None = None
    # A command that could open any other screen does without it: a rewind goes ahead with no preview, for example.
    screens: frozenset[type[Screen]] = frozenset()
    # Whether it outlasts a message. If so, files can be held for the next one, and no turn waits long for a server.
    stays_open: bool = False
    # Whether it draws the whole conversation from the ledger, so that it needs no separate account of a rewind.
    shows_conversation: bool = False
    # Whether it labels the choices of a question, so that a label stands for its choice.
    labels_choices: bool = False
    # Whether a person types into it. If so, `!command` runs, and an unknown `/command` is taken for a typing error.
    is_interactive: bool = False
    # Whether it keeps its handle on a session when a command switches to another.
    holds_several_sessions: bool = False
    # Whether its user may be on another machine. If so, it cannot reach beyond the workspace.
    is_remote: bool = False

    def shows(self, screen: type[Screen]) -> bool:
        return screen in self.screens
