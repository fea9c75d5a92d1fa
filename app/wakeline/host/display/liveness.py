"""Telling work that is going on from work that a crash cut off. A ledger says "running" of both."""

from dataclasses import dataclass

from wakeline.core.values import Status
from wakeline.host.display.items import Call, Stage


@dataclass(frozen=True, slots=True)
class Liveness:
    is_driven: bool  # A process is carrying the turn on. To have the session open is not enough.
    has_live_calls: bool  # The calls that have started belong to a living process, though it may wait for the user.

    @classmethod
    def of_process(cls, *, is_alive: bool) -> "Liveness":
        """Return the liveness of a session of which we know only whether a process has it."""
        return cls(is_driven=is_alive, has_live_calls=is_alive)

    def status(self, recorded: Status | None) -> Status | None:
        """Return the turn's status as it should be shown."""
        if recorded == "running" and not self.is_driven:
            return "interrupted"
        return recorded

    def stage(self, call: Call) -> Stage:
        """Return the call's stage as it should be shown."""
        if call.stage != "running" or self.has_live_calls:
            return call.stage
        # Delegated work carries on when the turn is resumed.
        return "queued" if call.is_delegated else "may_have_run"
