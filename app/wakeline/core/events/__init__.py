"""Everything that can happen in a session, as its ledger stores it.

The events are defined in this package's modules, by subject. Other code takes them from here, as `e.Name`.

Ledgers hold the names of these classes and of their fields, so none can be renamed. Old ledgers outlive the code, so a
new field needs a default. A blob is content that is stored beside the ledger, and is named by its hash.
"""

from wakeline.core.events.base import Event, Record
from wakeline.core.events.calls import (
    ApprovalRequested,
    CallDecided,
    CallEdited,
    CallEditor,
    CallFinished,
    CallNested,
    CallStarted,
    CommandTyped,
    GrantAdded,
    GrantRevoked,
    HookFinished,
    HookStarted,
    JobEnded,
    JobStarted,
    OutputKept,
    QuestionAsked,
)
from wakeline.core.events.context import (
    ConversationCleared,
    ConversationCompacted,
    FileShown,
    MemoryUpdated,
    NoteAdded,
    NoteKind,
    NoteMemorized,
    OtherNoteKind,
    ResultsDropped,
    UserWords,
)
from wakeline.core.events.flows import (
    EventEmitted,
    FlowFinished,
    NodeCalled,
    NodeFinished,
    NodesPassed,
    NodeStarted,
    NodeWaited,
)
from wakeline.core.events.gateway import ArtifactStored, CommandReceived
from wakeline.core.events.model import (
    ENDLESS,
    ContentWithheld,
    Envelope,
    FallbackEnded,
    ModelFailed,
    ModelFellBack,
    ModelOutcome,
    ModelPrepared,
    ModelReplied,
    ModelRequested,
    Need,
    ReplayForm,
    ReplyCut,
    RequestReplayed,
)
from wakeline.core.events.rewinds import FilesChanged, RewindFinished, Rewound, SnapshotDeleted, SnapshotSaved
from wakeline.core.events.session import (
    ClockLagged,
    NoticeShown,
    RecordsLost,
    SessionForked,
    SessionRenamed,
    SessionStarted,
    SettingsChanged,
    WorkspaceMoved,
)
from wakeline.core.events.turns import (
    FindingDecided,
    MessageDelivered,
    MessageQueued,
    MessageSent,
    MessageTakenBack,
    PlanUpdated,
    ReviewFinished,
    SubagentStarted,
    TurnEnded,
    TurnResumed,
)

# Every event. A `match` that must be complete casts to this and ends in `assert_never`, so that mypy points to it when
# an event is added. A test fails until a new event is listed here.
AnyEvent = (
    SessionStarted
    | SessionForked
    | SessionRenamed
    | WorkspaceMoved
    | SettingsChanged
    | ConversationCleared
    | RecordsLost
    | ClockLagged
    | NoticeShown
    | ModelPrepared
    | NoteAdded
    | MessageSent
    | MessageQueued
    | MessageTakenBack
    | MessageDelivered
    | FileShown
    | CommandTyped
    | CallNested
    | PlanUpdated
    | ReviewFinished
    | FindingDecided
    | ConversationCompacted
    | ResultsDropped
    | MemoryUpdated
    | NoteMemorized
    | SubagentStarted
    | NodesPassed
    | NodeStarted
    | NodeCalled
    | NodeWaited
    | NodeFinished
    | EventEmitted
    | FlowFinished
    | ModelRequested
    | RequestReplayed
    | ModelReplied
    | ModelFailed
    | ModelFellBack
    | FallbackEnded
    | ContentWithheld
    | ReplyCut
    | ApprovalRequested
    | QuestionAsked
    | CallEdited
    | CallDecided
    | CallStarted
    | CallFinished
    | FilesChanged
    | Rewound
    | RewindFinished
    | SnapshotSaved
    | SnapshotDeleted
    | JobStarted
    | JobEnded
    | OutputKept
    | HookStarted
    | HookFinished
    | CommandReceived
    | ArtifactStored
    | GrantAdded
    | GrantRevoked
    | TurnResumed
    | TurnEnded
)
