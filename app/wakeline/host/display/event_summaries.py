"""Each event in a few words, for lists of them."""

from dataclasses import asdict

from wakeline.core import events as e
from wakeline.core.codec import plain, type_name
from wakeline.core.text import count, dollars, short_count, some_of, to_json
from wakeline.core.values import Settings
from wakeline.core.versions import verb
from wakeline.host.display.flow_text import wait_line
from wakeline.host.display.items import describe_call
from wakeline.host.display.notices import compaction_line

GROUPS = ("chat", "model", "tools", "gate", "other")
_KINDS: dict[type[e.Event], tuple[str, str]] = {
    e.MessageSent: ("chat", "message"),
    e.MessageQueued: ("chat", "queued"),
    e.MessageTakenBack: ("chat", "unqueued"),
    e.MessageDelivered: ("chat", "message"),
    e.QuestionAsked: ("chat", "question"),
    e.NoteAdded: ("chat", "note"),
    e.FileShown: ("chat", "attached"),
    e.SubagentStarted: ("chat", "subagent"),
    e.ConversationCompacted: ("model", "compact"),
    e.ResultsDropped: ("model", "drop"),
    e.CallNested: ("tools", "nested"),
    e.NoteMemorized: ("other", "memorize"),
    e.ModelPrepared: ("model", "prompt"),
    e.ModelRequested: ("model", "request"),
    e.ModelReplied: ("model", "reply"),
    e.ModelFailed: ("model", "failure"),
    e.ContentWithheld: ("model", "withheld"),
    e.ReplyCut: ("model", "cut"),
    e.CommandTyped: ("tools", "typed"),
    e.CallStarted: ("tools", "start"),
    e.CallFinished: ("tools", "result"),
    e.ApprovalRequested: ("gate", "asked"),
    e.CallEdited: ("gate", "edited"),
    e.CallDecided: ("gate", "decision"),
    e.GrantAdded: ("gate", "grant"),
    e.GrantRevoked: ("gate", "revoked"),
    e.ConversationCleared: ("other", "cleared"),
    e.WorkspaceMoved: ("other", "moved"),
    e.FilesChanged: ("tools", "files"),
    e.RewindFinished: ("other", "restored"),
    e.HookStarted: ("gate", "hook"),
    e.HookFinished: ("gate", "hook"),
    e.JobStarted: ("tools", "job"),
    e.JobEnded: ("tools", "job"),
    e.SessionForked: ("other", "fork"),
    e.NodesPassed: ("other", "nodes"),
    e.NodeCalled: ("tools", "call"),
    e.NodeWaited: ("other", "wait"),
    e.NodeFinished: ("other", "gave"),
    e.FlowFinished: ("chat", "output"),
    e.CommandReceived: ("gate", "remote"),
    e.RecordsLost: ("other", "damage"),
}


def kind_of(event: e.Event) -> tuple[str, str]:
    """Its group, and one word for it."""
    return _KINDS.get(type(event)) or ("other", type_name(event).partition("_")[0])


def thread_name(thread: str) -> str:
    """A sub-agent's thread is its `delegate` call's id and its number, of which the second is enough on a screen."""
    return f"agent {thread.partition('.')[2]}" if "." in thread else thread


def gist(event: e.Event) -> str:
    match event:
        case e.SessionStarted():
            return event.session_id
        case e.SettingsChanged(settings=settings):
            usual = asdict(Settings(settings.provider, settings.model, settings.base_url))
            changed = [
                name if value is True else f"{name} {value}"
                for name, value in asdict(settings).items()
                if value != usual[name] and name != "model_named"
            ]
            return ", ".join([settings.model_name if settings.model else "no model", *changed])
        case e.MessageSent() | e.MessageQueued() | e.MessageDelivered() | e.NoteAdded() | e.NoticeShown():
            return event.text
        case e.QuestionAsked():
            return event.question
        case e.ModelRequested():
            return event.model
        case e.ModelReplied(usage=usage):
            tokens = f"{'~' * usage.estimated}{short_count(usage.input_tokens)}→{short_count(usage.output_tokens)}"
            calls = "; ".join(describe_call(call.name, call.arguments) for call in event.calls)
            return " ".join(filter(None, (tokens, dollars(usage.cost_usd) * bool(usage.cost_usd), calls or event.text)))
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
        case e.ConversationCompacted() | e.ResultsDropped():
            return compaction_line(event)
        case e.FileShown(file=file):
            return file.name
        case e.SubagentStarted():
            return f"{event.label}: {event.task}"
        case e.CommandReceived():
            return f"{event.kind}{' (too late)' * (not event.applied)} {to_json(event.payload)}"
        case e.ArtifactStored(artifact=artifact):
            return f"{artifact.name} ({artifact.media_type})"
        case e.NodesPassed():
            return " → ".join(each.label + f" ×{each.times:,}" * (each.times > 1) for each in event.visits)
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
        case e.JobStarted():
            return f"{event.number} started: {event.command}"
        case e.JobEnded():
            return f"{event.number} " + ("stopped" if event.exit_code is None else f"ended: exit {event.exit_code}")
        case e.NoteMemorized(note=note):
            return note.text
        case e.MemoryUpdated():
            changes = [*(f"+ {each.text}" for each in event.added), *(f"- {each.text}" for each in event.removed)]
            return f"by {event.by}: {' '.join(changes)}"
    return " ".join(value if isinstance(value, str) else to_json(value) for value in plain(event).values() if value)
