"""Each event in a few words, for lists of them."""

from dataclasses import asdict
from typing import NamedTuple, assert_never, cast

from wakeline.core import events as e
from wakeline.core.codec import plain, type_name
from wakeline.core.costs import cost_text
from wakeline.core.kept_output import kept_path
from wakeline.core.text import count, short_count, some_of, to_json
from wakeline.core.values import Settings
from wakeline.core.versions import verb
from wakeline.host.display.flow_text import visit_label, wait_line
from wakeline.host.display.items import describe_call
from wakeline.host.display.model_text import fallback_line
from wakeline.host.display.notices import compaction_line

GROUPS = ("chat", "model", "tools", "gate", "other")


class EventKind(NamedTuple):
    group: str  # one of GROUPS
    word: str


# An event that is not listed is in the group "other", and goes by the first word of its name.
_KINDS: dict[type[e.Event], EventKind] = {
    e.MessageSent: EventKind("chat", "message"),
    e.MessageQueued: EventKind("chat", "queued"),
    e.MessageTakenBack: EventKind("chat", "unqueued"),
    e.MessageDelivered: EventKind("chat", "message"),
    e.QuestionAsked: EventKind("chat", "question"),
    e.NoteAdded: EventKind("chat", "note"),
    e.FileShown: EventKind("chat", "attached"),
    e.SubagentStarted: EventKind("chat", "subagent"),
    e.ConversationCompacted: EventKind("model", "compact"),
    e.ResultsDropped: EventKind("model", "drop"),
    e.CallNested: EventKind("tools", "nested"),
    e.NoteMemorized: EventKind("other", "memorize"),
    e.ModelPrepared: EventKind("model", "prompt"),
    e.ModelRequested: EventKind("model", "request"),
    e.RequestReplayed: EventKind("model", "replay"),
    e.ModelReplied: EventKind("model", "reply"),
    e.ModelFailed: EventKind("model", "failure"),
    e.ModelFellBack: EventKind("model", "fallback"),
    e.FallbackEnded: EventKind("model", "restored"),
    e.ContentWithheld: EventKind("model", "withheld"),
    e.ReplyCut: EventKind("model", "cut"),
    e.CommandTyped: EventKind("tools", "typed"),
    e.CallStarted: EventKind("tools", "start"),
    e.CallFinished: EventKind("tools", "result"),
    e.ApprovalRequested: EventKind("gate", "asked"),
    e.CallEdited: EventKind("gate", "edited"),
    e.CallDecided: EventKind("gate", "decision"),
    e.GrantAdded: EventKind("gate", "grant"),
    e.GrantRevoked: EventKind("gate", "revoked"),
    e.ConversationCleared: EventKind("other", "cleared"),
    e.WorkspaceMoved: EventKind("other", "moved"),
    e.FilesChanged: EventKind("tools", "files"),
    e.RewindFinished: EventKind("other", "restored"),
    e.HookStarted: EventKind("gate", "hook"),
    e.HookFinished: EventKind("gate", "hook"),
    e.JobStarted: EventKind("tools", "job"),
    e.JobEnded: EventKind("tools", "job"),
    e.OutputKept: EventKind("tools", "output"),
    e.SessionForked: EventKind("other", "fork"),
    e.NodesPassed: EventKind("other", "nodes"),
    e.NodeCalled: EventKind("tools", "call"),
    e.NodeWaited: EventKind("other", "wait"),
    e.NodeFinished: EventKind("other", "gave"),
    e.FlowFinished: EventKind("chat", "output"),
    e.CommandReceived: EventKind("gate", "remote"),
    e.RecordsLost: EventKind("other", "damage"),
}


def kind_of(event: e.Event) -> EventKind:
    if kind := _KINDS.get(type(event)):
        return kind
    first_word, _, _ = type_name(event).partition("_")
    return EventKind("other", first_word)


def went_wrong(event: e.Event) -> bool:
    match event:
        case e.CallDecided(allowed=allowed):
            return not allowed
        case e.CallFinished(outcome=outcome):
            return outcome != "ok"
        case e.TurnEnded(status=status):
            return status in ("failed", "limit")
    return isinstance(event, e.ModelFailed | e.RecordsLost)


def thread_name(thread: str) -> str:
    """Name a thread for a screen. A sub-agent's is its `delegate` call's id and a number, and the number is enough."""
    _, dot, number = thread.partition(".")
    return f"agent {number}" if dot else thread


def summarise_event(event: e.Event) -> str:
    """Say what an event holds. The text may be long, so callers shorten it."""
    event = cast(e.AnyEvent, event)
    match event:
        case e.SessionStarted():
            return event.session_id
        case e.SettingsChanged():
            return _describe_change(event) or _describe_settings(event.settings)
        case e.MessageSent() | e.MessageQueued() | e.MessageDelivered() | e.NoteAdded() | e.NoticeShown():
            return event.text
        case e.QuestionAsked():
            return event.question
        case e.ModelRequested():
            return event.model
        case e.RequestReplayed():
            return f"#{event.request}, {event.form}"
        case e.ModelFellBack():
            return f"{fallback_line(event)}: {event.error}"
        case e.ModelReplied():
            return _describe_reply(event)
        case e.ModelPrepared(profile=profile):
            style = "native" if profile.native_tools else "prompted"
            return f"window {profile.window:,}, {len(event.tools)} {style} tools"
        case e.CallDecided():
            return f"{'allowed' if event.allowed else 'refused'} by {event.by}: {event.detail}"
        case e.CallStarted() | e.ApprovalRequested():
            return event.summary
        case e.CallFinished():
            return f"{event.outcome}: {event.output}"
        case e.CommandTyped(call=call) | e.CallEdited(call=call) | e.CallNested(call=call) | e.NodeCalled(call=call):
            return describe_call(call.name, call.arguments)
        case e.PlanUpdated(steps=steps):
            return f"{sum(step.status == 'done' for step in steps)} of {len(steps)} done"
        case e.ReviewFinished():
            return f"{count(len(event.findings), 'finding')}. {event.doubt}".removesuffix(". ")
        case e.FindingDecided():
            return f"{event.number} {event.decision.replace('_', ' ')}: {event.finding.text}"
        case e.ConversationCompacted() | e.ResultsDropped():
            return compaction_line(event)
        case e.FileShown(file=file):
            return file.name
        case e.SubagentStarted():
            return f"{event.label}: {event.task}"
        case e.CommandReceived():
            kind = event.kind if event.applied else f"{event.kind} (too late)"
            return f"{kind} {to_json(event.payload)}"
        case e.ArtifactStored(artifact=artifact):
            return f"{artifact.name} ({artifact.media_type})"
        case e.NodesPassed():
            return " → ".join(map(visit_label, event.visits))
        case e.NodeStarted(place=place):
            return f"{place.label}: {event.task}".removesuffix(": ")
        case e.NodeWaited():
            return wait_line(event)
        case e.NodeFinished(place=place):
            return f"{place.label}: {to_json(event.result)}"
        case e.EventEmitted():
            return f"{event.event.get('name')} {to_json(event.event.get('payload'))}, woke {len(event.woke)}"
        case e.FlowFinished():
            return to_json(event.output)
        case e.FilesChanged() | e.RewindFinished():
            return some_of([f"{verb(delta)} {delta.shown}" for delta in event.changes]) or "none recorded"
        case e.HookStarted():
            return f"{event.point}: {event.command}"
        case e.HookFinished():
            return f"{event.ending.lower()}: {event.output}".removesuffix(": ")
        case e.Rewound():
            return event.headline
        case e.SnapshotSaved():
            return f"saved {event.name}"
        case e.SnapshotDeleted():
            return f"deleted {event.name}"
        case e.OutputKept():
            return f"kept at {kept_path(event.blob)}"
        case e.JobStarted():
            return f"{event.number} started: {event.command}"
        case e.JobEnded():
            ending = "stopped" if event.exit_code is None else f"ended: exit {event.exit_code}"
            return f"{event.number} {ending}"
        case e.NoteMemorized(note=note):
            return note.text
        case e.MemoryUpdated():
            added = [f"+ {statement.text}" for statement in event.added]
            removed = [f"- {statement.text}" for statement in event.removed]
            return f"by {event.by}: {' '.join(added + removed)}"
        case (
            e.SessionForked()
            | e.SessionRenamed()
            | e.WorkspaceMoved()
            | e.ConversationCleared()
            | e.RecordsLost()
            | e.ClockLagged()
            | e.MessageTakenBack()
            | e.ModelFailed()
            | e.FallbackEnded()
            | e.ContentWithheld()
            | e.ReplyCut()
            | e.GrantAdded()
            | e.GrantRevoked()
            | e.TurnResumed()
            | e.TurnEnded()
        ):
            return _list_fields(event)
        case _:
            assert_never(event)


def _describe_change(event: e.SettingsChanged) -> str:
    """Name each setting that was changed, with its new value."""
    values = asdict(event.settings) | {"model": event.settings.model_name, "provider": event.settings.model_name}
    parts = []
    for name in event.changed:
        value = values.get(name)
        if isinstance(value, bool):
            text = "on" if value else "off"
        else:
            text = to_json(value) if value and isinstance(value, tuple) else str(value or "none")
        parts.append(f"{'model' if name == 'provider' else name.replace('_', ' ')} {text}")
    return ", ".join(dict.fromkeys(parts)).replace("model named on", "model chosen by you")


def _describe_settings(settings: Settings) -> str:
    """Name the model, and each setting that is not at its default."""
    defaults = asdict(Settings(settings.provider, settings.model, settings.base_url))
    parts = [settings.model_name if settings.model else "no model"]
    for name, value in asdict(settings).items():
        if value != defaults[name] and name != "model_named":
            parts.append(name if value is True else f"{name} {value}")
    return ", ".join(parts)


def _describe_reply(reply: e.ModelReplied) -> str:
    usage = reply.usage
    about = "~" if usage.estimated else ""
    tokens = f"{about}{short_count(usage.input_tokens)}→{short_count(usage.output_tokens)}"
    calls = "; ".join(describe_call(call.name, call.arguments) for call in reply.calls)
    return " ".join(filter(None, [tokens, cost_text(usage), calls or reply.text]))


def _list_fields(event: e.Event) -> str:
    values = [value for value in plain(event).values() if value]
    return " ".join(value if isinstance(value, str) else to_json(value) for value in values)
