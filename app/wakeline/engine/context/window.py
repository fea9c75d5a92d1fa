"""How full the model's window is."""

from collections.abc import Iterable, Iterator
from typing import assert_never, cast

from wakeline.core import events as e
from wakeline.core.history import History
from wakeline.core.state import State
from wakeline.core.tokens import CAUTIOUS_BYTES, IMAGE_BYTES, TYPICAL_BYTES, text_bytes
from wakeline.engine.call_styles.choice import style_for
from wakeline.engine.call_styles.style import ToolSchemas
from wakeline.engine.context.messages import decision_text, dropped_text, hook_text, review_text, summary_text
from wakeline.engine.runtime import Runtime

_MOST_REPLY_TOKENS = 24_000
_FRAME_BYTES = 40  # This allows for a message's role and a call's id.


def tool_schemas(prepared: e.ModelPrepared) -> ToolSchemas:
    return style_for(prepared.profile).tool_schemas(prepared)


def sent_bytes(event: e.Event) -> int:
    """Return how much an event adds to every later request.

    Every event is named here. One that the model is to see also needs a case in `messages.py`.
    """
    event = cast(e.AnyEvent, event)
    match event:
        case e.CallFinished():
            return text_bytes(event.output) + _FRAME_BYTES + IMAGE_BYTES * len(event.images)
        case e.ModelReplied():
            calls = sum(text_bytes(str(call.arguments)) + _FRAME_BYTES for call in event.calls if not call.written)
            reasoning = text_bytes(event.reasoning) if event.reasoning_returns else 0
            return text_bytes(event.text) + calls + reasoning + _FRAME_BYTES
        case e.MessageSent() | e.MessageDelivered():
            return text_bytes(event.text) + _FRAME_BYTES + IMAGE_BYTES * len(event.images)
        case e.NoteAdded() | e.FileShown() | e.ReplyCut():
            return text_bytes(event.text) + _FRAME_BYTES
        case e.FlowFinished():
            return text_bytes(event.answer) + _FRAME_BYTES
        case e.ConversationCompacted():
            return text_bytes(summary_text(event))
        case e.HookFinished():
            return text_bytes(hook_text(event))
        case e.ReviewFinished():
            return text_bytes(review_text(event))
        case e.FindingDecided():
            return text_bytes(decision_text(event))
        case (
            e.SessionStarted()
            | e.SessionForked()
            | e.SessionRenamed()
            | e.WorkspaceMoved()
            | e.SettingsChanged()
            | e.ConversationCleared()
            | e.RecordsLost()
            | e.ClockLagged()
            | e.NoticeShown()
            | e.ModelPrepared()
            | e.MessageQueued()
            | e.MessageTakenBack()
            | e.CommandTyped()
            | e.CallNested()
            | e.PlanUpdated()
            | e.ResultsDropped()
            | e.MemoryUpdated()
            | e.NoteMemorized()
            | e.SubagentStarted()
            | e.NodesPassed()
            | e.NodeStarted()
            | e.NodeCalled()
            | e.NodeWaited()
            | e.NodeFinished()
            | e.EventEmitted()
            | e.ModelRequested()
            | e.RequestReplayed()
            | e.ModelFailed()
            | e.ModelFellBack()
            | e.FallbackEnded()
            | e.ContentWithheld()
            | e.ApprovalRequested()
            | e.QuestionAsked()
            | e.CallEdited()
            | e.CallDecided()
            | e.CallStarted()
            | e.FilesChanged()
            | e.Rewound()
            | e.RewindFinished()
            | e.SnapshotSaved()
            | e.SnapshotDeleted()
            | e.JobStarted()
            | e.JobEnded()
            | e.OutputKept()
            | e.HookStarted()
            | e.CommandReceived()
            | e.ArtifactStored()
            | e.GrantAdded()
            | e.GrantRevoked()
            | e.TurnResumed()
            | e.TurnEnded()
        ):
            return 0
        case _:
            assert_never(event)


def _sized(records: Iterable[e.Record], unseen: set[str], dropped: frozenset[str]) -> Iterator[tuple[e.Record, int]]:
    """Yield each record with its bytes. The calls whose results the model is not sent are added to `unseen`."""
    for record in records:
        event = record.event
        if isinstance(event, e.CallNested) or (isinstance(event, e.CommandTyped) and event.check):
            unseen.add(event.call.id)
        if isinstance(event, e.CallFinished) and event.call_id in unseen:
            yield record, 0
        elif isinstance(event, e.CallFinished) and event.call_id in dropped:
            yield record, text_bytes(dropped_text(event)) + _FRAME_BYTES
        else:
            yield record, sent_bytes(event)


def sizes(state: State) -> list[tuple[e.Record, int]]:
    """Return each record of the history, with the bytes that it adds to a request."""
    return list(_sized(state.history, set(), state.dropped))


def start_tokens(state: State) -> int:
    """Estimate the tokens of the system prompt and the tools, with which every request starts."""
    if not state.prepared:
        return 0
    return (text_bytes(state.prepared.system) + tool_schemas(state.prepared).size_bytes) // TYPICAL_BYTES


class Gauge:
    """This measures how full the window is. It carries on from its last reading, so a step costs only what is new."""

    def __init__(self) -> None:
        self._history = History()
        self._unseen: set[str] = set()
        self._dropped: frozenset[str] = frozenset()
        self._bytes = 0
        self._uncounted_bytes = 0  # These have been added since `State.context_tokens` was last set.

    def used_tokens(self, state: State) -> int:
        """Estimate the next request: the server's last count and what has come since, or our own count if higher."""
        added = state.history.since(self._history)
        if added is None or state.dropped is not self._dropped:
            added = list(state.history)
            self._unseen = set()
            self._bytes = 0
            self._uncounted_bytes = 0
        for record, size in _sized(added, self._unseen, state.dropped):
            self._bytes += size
            if isinstance(record.event, e.ModelReplied | e.ConversationCompacted | e.ResultsDropped):
                self._uncounted_bytes = 0
            else:
                self._uncounted_bytes += size
        self._history = state.history
        self._dropped = state.dropped
        by_server = state.context_tokens + self._uncounted_bytes // CAUTIOUS_BYTES
        by_size = start_tokens(state) + self._bytes // TYPICAL_BYTES
        return max(by_server, by_size)


def used_tokens(state: State) -> int:
    return Gauge().used_tokens(state)


def most_request_tokens(window: int) -> int:
    """Return the tokens of the longest request that leaves room for a reply."""
    return window - min(window // 5, _MOST_REPLY_TOKENS)


def limit_tokens(runtime: Runtime) -> int:
    """Return the size past which the conversation is compacted. The rest of the window is for the reply."""
    assert runtime.state.prepared
    window = runtime.state.prepared.profile.window
    return min(most_request_tokens(window), runtime.setup.config.budgets.compact_at_input_tokens or window)
