"""An open session, for reading."""

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.secrets import Secrets
from wakeline.core.state import State
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Call
from wakeline.host.display.liveness import Liveness
from wakeline.host.session.session import Session


class SessionView:
    """Nothing here waits, reads the disk or changes the session."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.id = session.id

    @property
    def state(self) -> State:
        return self._session.state

    @property
    def workspace(self) -> Workspace:
        """The folder that it works in, with its own mounts and blocked paths."""
        return self._session.runtime.workspace

    @property
    def secrets(self) -> Secrets:
        """Return the secrets that are masked in this session. They are replaced whenever config is read again."""
        return self._session.journal.secrets

    @property
    def is_working(self) -> bool:
        return self._session.work.is_running

    @property
    def liveness(self) -> Liveness:
        return self._session.liveness

    @property
    def all_approved(self) -> bool:
        """Whether the user has answered "all", so that nothing asks."""
        return self._session.runtime.controls.all_approved

    @property
    def ledger_bytes(self) -> int:
        """The size of its ledger's file. It has none until its first message."""
        return self._session.journal.size

    @property
    def records_at_opening(self) -> int:
        """How many of its records were there before this process opened it."""
        return self._session.journal.opened_with

    def records(self) -> list[e.Record]:
        """Return a copy of the ledger as it is now."""
        return list(self._session.journal.records)

    def chat(self) -> Chat:
        """Build the conversation as a person reads it. A call that a crash cut off is not shown as running."""
        chat = Chat(self._session.journal.records)
        liveness = self.liveness
        for item in chat.items:
            if isinstance(item, Call):
                item.stage = liveness.stage(item)
        return chat
