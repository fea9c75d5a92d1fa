"""Events that add to what the model knows, or take from it."""

from dataclasses import dataclass
from typing import Literal, NewType

from wakeline.core.events.base import Event
from wakeline.core.values import Attachment, Note, Statement, Step

# What a note for the model is about. Ledgers hold these words, so none can be changed.
NoteKind = Literal[
    # Each of these stands until the next of its kind.
    "surroundings",
    "instructions",
    "skills",
    "memory",
    "variables",
    "sandbox",
    "review",
    "plan",
    "cue",
    # These steer the turn.
    "budget",
    "continue",
    "conclude",
    "try_again",
    "repetition",
    "cut_off",
    # These give it something from outside the conversation.
    "earlier",
    "recalled",
    "rewound",
    "committed",
    "diagnostics",
    "command",
    "job",
    # These guide a small model.
    "files",
    "request",
    "rewrite",
    "not_shown",
    "old_name",
]

# A kind that is not in that list: one for a nested AGENTS.md, which holds its path, or one from another release.
OtherNoteKind = NewType("OtherNoteKind", str)


@dataclass(frozen=True, slots=True)
class NoteAdded(Event):
    """wakeline added a note to the conversation, for the model to read."""

    kind: NoteKind | OtherNoteKind
    text: str
    # What a standing note was made from. The note is sent again only when this changes. For a job it is its number,
    # and for a command the id of its call.
    basis: str = ""


@dataclass(frozen=True, slots=True)
class FileShown(Event):
    """The model was shown an attachment, or as much of it as its window has room for."""

    file: Attachment
    text: str


@dataclass(frozen=True, slots=True)
class ConversationCleared(Event):
    """The user cleared the conversation. Its records stay in the ledger, but the model no longer sees them."""


@dataclass(frozen=True, slots=True)
class UserWords:
    """This holds one thing that the user said, word for word. It is part of an event, and not one itself."""

    text: str
    occasion: str = ""  # The question, call or plan that it responds to. It is empty for a message.


@dataclass(frozen=True, slots=True)
class ConversationCompacted(Event):
    """The older part of the conversation was summarised, and the model now sees this event in its place.

    The records from `first` to `last` stay in the ledger. They are called a span, and can be searched and recalled.
    """

    span: int  # The span's number, counted from 1 since the conversation was last cleared.
    first: int  # The seq of its first record.
    last: int  # The seq of its last record.
    summary: str
    cause: Literal["asked", "size", "refusal", "budget", "messages"]
    said: tuple[str, ...] = ()  # Some of the user's messages, which release 0.1.0 stored in place of `words`.
    plan: tuple[Step, ...] = ()
    messages: int = 0  # How many messages the span holds.
    tokens_before: int = 0
    tokens_after: int = 0
    words: tuple[UserWords, ...] = ()  # All that the user said in this span and earlier ones.
    work_done: str = ""  # The files that those spans changed and the commands that they ran, according to the ledger.
    design: str = ""  # The design that goes with `plan`.


@dataclass(frozen=True, slots=True)
class ResultsDropped(Event):
    """Old tool results were dropped to make room, and the model now sees a short line in place of each.

    They stay in the ledger as a span, like that of a `ConversationCompacted`.
    """

    span: int
    first: int
    last: int
    calls: tuple[str, ...]  # The ids of the calls whose results were dropped.
    tokens_before: int = 0
    tokens_after: int = 0

    @property
    def messages(self) -> int:
        return len(self.calls)

    @property
    def summary(self) -> str:
        return f"Span {self.span} holds old tool results, and has no summary."


@dataclass(frozen=True, slots=True)
class MemoryUpdated(Event):
    """Statements were added to MemAct's memory, or removed from it."""

    added: tuple[Statement, ...]
    removed: tuple[Statement, ...]
    # "turn" is the entry that each turn leaves in the history. "workspace" is what other sessions changed.
    by: Literal["model", "user", "turn", "workspace"]


@dataclass(frozen=True, slots=True)
class NoteMemorized(Event):
    """A note was saved, by /memorize or by a flow's memory node."""

    note: Note
