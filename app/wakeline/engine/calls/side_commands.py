"""Taking a `!command` through the gate beside a turn, on a thread of the ledger that the turn never looks at."""

from wakeline.core.state import SHELL_THREAD, State
from wakeline.engine.call_traces import Traces
from wakeline.engine.recovery import settle_all
from wakeline.engine.runtime import Runtime


class SideCommandRuntime(Runtime):
    """A view of the session in which one command is the only open call."""

    thread = SHELL_THREAD

    def __init__(self, lead: Runtime, call_id: str) -> None:
        super().__init__(lead.journal, lead.setup, lead.services, lead.controls)
        self._call_id = call_id

    @property
    def state(self) -> State:
        return self.journal.state.of_side_calls(only=self._call_id)

    def settle(self, why: str) -> None:
        """Give the command a result if it has none, without running it. `why` ends "This call never ran, because"."""
        settle_all(self, Traces(edits={}, printed=""), why)
