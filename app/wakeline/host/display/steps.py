"""A ledger's events, gathered into the steps that a person thinks in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from wakeline.core import events as e
from wakeline.core.text import count
from wakeline.core.values import Usage
from wakeline.host.display.event_summaries import kind_of, summarise_event, went_wrong
from wakeline.host.display.items import describe_call
from wakeline.host.display.notices import compaction_line, review_heading

StepKind = Literal["message", "model", "tools", "ending", "other"]

# Each of these is a step by itself. So is any event that comes while its thread has no step open.
_STAND_ALONE = (
    e.SettingsChanged,
    e.SessionRenamed,
    e.SessionForked,
    e.WorkspaceMoved,
    e.ConversationCleared,
    e.ConversationCompacted,
    e.ResultsDropped,
    e.RecordsLost,
    e.ReviewFinished,
    e.FindingDecided,
    e.MessageQueued,
    e.SnapshotSaved,
    e.SnapshotDeleted,
    e.JobEnded,
    e.TurnResumed,
    e.FlowFinished,
)
_BEGIN_WORK = (e.CommandTyped, e.NodeStarted, e.SubagentStarted, e.Rewound)


@dataclass(eq=False, slots=True)
class Step:
    """A message, a model call with the tool calls that it led to, or something else that happened."""

    kind: StepKind
    text: str
    records: list[e.Record] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)  # For the end of a turn, this is the whole turn's.
    went_wrong: bool = False
    calls: dict[str, str] = field(default_factory=dict)  # What each tool call does, by its id.
    awaits_reply: bool = False

    @property
    def title(self) -> str:
        return "; ".join(self.calls.values()) or self.text

    @property
    def thread(self) -> str:
        return self.records[0].thread


class Steps:
    def __init__(self, records: Iterable[e.Record] = ()) -> None:
        self.all: list[Step] = []
        self._open: dict[str, Step] = {}  # by thread
        self._turn_usage = Usage()
        self._turn_requests = 0
        for record in records:
            self.add(record)

    def add(self, record: e.Record) -> Step:
        """Take in the next record, and return the step that it begins or belongs to."""
        step = self._step_for(record)
        if not step.records:
            self.all.append(step)
        step.records.append(record)
        self._take_in(step, record)
        return step

    def _step_for(self, record: e.Record) -> Step:
        event = record.event
        current = self._open.get(record.thread)
        if isinstance(event, e.MessageSent | e.MessageDelivered):
            return self._begin(record, Step("message", event.text))
        if isinstance(event, e.ModelRequested | e.RequestReplayed):
            is_same_call = current and current.awaits_reply and isinstance(event, e.ModelRequested)
            return current if current and is_same_call else self._begin(record, Step("model", "", awaits_reply=True))
        if isinstance(event, e.TurnEnded) and not record.thread:
            self._open.clear()
            text = f"{event.status.capitalize()}, {count(self._turn_requests, 'model call')}"
            return Step("ending", text, usage=self._turn_usage)
        if isinstance(event, _BEGIN_WORK):
            return self._begin(record, Step("other", _describe(event)))
        if isinstance(event, _STAND_ALONE) or not current:
            return Step("other", _describe(event))
        return current

    def _begin(self, record: e.Record, step: Step) -> Step:
        self._open[record.thread] = step
        return step

    def _take_in(self, step: Step, record: e.Record) -> None:
        event = record.event
        step.went_wrong = step.went_wrong or went_wrong(event)
        if isinstance(event, e.ModelOutcome):
            step.usage += event.usage
            if not isinstance(step.records[0].event, e.RequestReplayed):
                self._turn_usage += event.usage
                self._turn_requests += 1
        match event:
            case e.MessageSent():
                self._turn_usage = Usage()
                self._turn_requests = 0
            case e.ModelRequested():
                step.text = f"Asking {event.model}"
            case e.ModelReplied():
                step.awaits_reply = step.went_wrong = False
                step.text = f"The request needs: {event.need}" if event.need else event.text.strip() or "An empty reply"
                step.calls = {call.id: describe_call(call.name, call.arguments) for call in event.calls}
                step.kind = "tools" if event.calls else "model"
            case e.ModelFailed():
                step.text = event.error
            case e.ReplyCut():
                step.awaits_reply = False
                step.text = f"Cut off: {event.text}"
            case e.CommandTyped(call=call) | e.NodeCalled(call=call):
                step.calls[call.id] = describe_call(call.name, call.arguments)
                step.kind = "tools"
            case e.CallStarted() | e.ApprovalRequested() if event.call_id in step.calls:
                step.calls[event.call_id] = event.summary


def _describe(event: e.Event) -> str:
    match event:
        case e.SessionStarted():
            return "The session began"
        case e.ReviewFinished():
            return review_heading(event).text.removesuffix(":")
        case e.ConversationCompacted() | e.ResultsDropped():
            return compaction_line(event)
        case e.Rewound() | e.NodeStarted() | e.NoticeShown():
            return summarise_event(event)
        case e.SettingsChanged(changed=changed) if changed:
            text = summarise_event(event)
            return text[:1].upper() + text[1:]
    return f"{kind_of(event).word.capitalize()}: {summarise_event(event)}".removesuffix(": ")
