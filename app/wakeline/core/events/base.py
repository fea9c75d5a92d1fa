"""The class that every event extends, and the record that holds one in a ledger."""

from dataclasses import dataclass


class Event:
    """Something happened in a session. Each subclass is frozen, and its docstring says what happened."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Record:
    """A record is one line of a ledger: an event, with its number, its time and its thread."""

    seq: int  # Its number in the ledger. Events refer to each other by these.
    time: str  # ISO 8601, in UTC.
    event: Event
    # This names a sub-agent, a flow or a side call such as a summary. It is empty for the main conversation.
    thread: str = ""
