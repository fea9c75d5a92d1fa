"""A session's events as the conversation that a person reads. Every front end, and the export, draws from this."""

from collections.abc import Iterable
from typing import Literal, assert_never, cast

from wakeline.core import events as e
from wakeline.core.codec import plain
from wakeline.core.findings import REVIEW_THREAD, NumberedFinding, numbered
from wakeline.core.flow_state import is_flow_thread
from wakeline.core.kept_output import kept_path
from wakeline.core.live import Live, OutputGrew, ReplyGrew, Update, WorkChanged
from wakeline.core.state import REPLAY_THREAD
from wakeline.core.text import one_line, to_json
from wakeline.core.timeline import branch_to_show
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import Place, ToolCall
from wakeline.host.display.flow_text import FlowCard, flow_cards, flow_message
from wakeline.host.display.items import (
    LONGEST_SUMMARY,
    NODE,
    SUBAGENT,
    Call,
    Item,
    Message,
    Notice,
    Receipt,
    Reply,
    Stage,
    describe_call,
    stage_of,
)
from wakeline.host.display.notices import compaction_line, finding_notice, notice_for, review_heading
from wakeline.host.display.receipts import Receipts

_MOST_LIVE_OUTPUT_CHARACTERS = 8000
_CHECK = "Check"
_REVIEWER = "Reviewer"


class Chat:
    """The items of a conversation. The methods that take an event return the item that it changed in place, if any."""

    def __init__(self, records: list[e.Record] | None = None) -> None:
        self.items: list[Item] = []
        self.first_new = 0
        self._calls: dict[str, Call] = {}  # Tool calls are here by id, and the nodes that call a model by thread.
        self._subagents: dict[str, Call] = {}  # by thread
        self._places: dict[str, Place] = {}  # of each flow thread's latest step
        self._findings: dict[int, Notice] = {}  # by number
        self._streaming: Reply | None = None
        self._receipts = Receipts()
        self._turn_seq = 0  # of the message that began the latest turn
        for record in branch_to_show(records or ()):
            self.apply(record)

    def add(self, item: Item) -> None:
        self.items.append(item)

    def wipe(self) -> None:
        """Remove every item but those that are still going on."""
        self.items = [call for call in self._calls.values() if call.stage in ("queued", "waiting", "running")]
        if self._streaming:
            self.add(self._streaming)

    def apply(self, update: Update) -> Item | None:
        """Take in an update, and return the item that it changed in place, if any.

        The items from `first_new` on have been added or moved down, unless all were cleared. After a rewind of the
        conversation, make a new Chat from all the records.
        """
        self.first_new = len(self.items)
        if not isinstance(update, e.Record):
            return self._apply_live(update)
        if update.thread == REPLAY_THREAD:
            return None
        if is_flow_thread(update.thread):
            changed = self._apply_to_flow(update.event, update.thread)
        elif update.thread:
            changed = self._apply_to_side_thread(update.event, update.thread)
        else:
            changed = self._apply_to_conversation(cast(e.AnyEvent, update.event))
        if isinstance(update.event, e.MessageSent):
            self._turn_seq = update.seq
        if receipt := self._receipts.add(update):
            self.add(Receipt(receipt, turn=self._turn_seq, changed=bool(self._receipts.files)))
        if changed:
            changed.seq = update.seq
        for item in self.items[self.first_new :]:
            item.seq = item.seq or update.seq
        return changed

    # The conversation itself

    def _apply_live(self, update: Live) -> Item | None:
        match update:
            case ReplyGrew(text=text, reasoning=reasoning, replaces=True):
                # This needs a new item, since front ends expect a streaming reply only to grow.
                replaced = self._discard_reply()
                reply = self._open_reply()
                reply.text = text
                reply.reasoning = reasoning
                return replaced
            case ReplyGrew(text=text, reasoning=reasoning):
                reply = self._open_reply()
                reply.text += text
                reply.reasoning += reasoning
                return reply
            case OutputGrew(call_id=call_id, text=text) if call := self._calls.get(call_id):
                call.output = (call.output + text)[-_MOST_LIVE_OUTPUT_CHARACTERS:]
                return call
            case WorkChanged(error=str(error)):
                self.add(Notice(error, "error"))
                if self._streaming:
                    return self._end_reply(self._streaming.text, self._streaming.reasoning, "cut")
        return None

    def _apply_to_conversation(self, event: e.AnyEvent) -> Item | None:
        match event:
            case e.MessageSent() | e.MessageDelivered():
                self.add(Message(event.text, images=event.images))
            case e.ModelReplied():
                reply = self._end_reply(event.text, event.reasoning, "finished")
                self._add_calls(event.calls)
                return reply
            case e.ReplyCut():
                return self._end_reply(event.text, event.reasoning, "cut")
            case e.ModelFailed():
                return self._add_retry(event)
            case e.CommandTyped():
                self._add_typed_command(event)
            case e.CallNested():
                self._add_calls([event.call], nested=True)
            case e.FlowFinished():
                self._add_flow_answer(event)
            case e.TurnEnded():
                return self._end_turn(event)
            case e.ReviewFinished():
                self._add_review(event)
            case e.FindingDecided():
                return self._update_finding(event)
            case e.ConversationCompacted():
                self.add(Call("", compaction_line(event), stage="ok", output=event.summary))
            case e.RewindFinished():
                self.add(Notice(event.text, "info" if event.whole else "warning"))
            case e.SessionForked():
                self.add(Notice(f"This is a fork of session {event.parent}. Both work on the same files."))
            case e.ConversationCleared():
                self.items = []
                self._calls = {}
            case (
                e.ApprovalRequested()
                | e.QuestionAsked()
                | e.CallEdited()
                | e.CallDecided()
                | e.CallStarted()
                | e.CallFinished()
                | e.FilesChanged()
                | e.JobStarted()
                | e.OutputKept()
                | e.SubagentStarted()
            ):
                return self._apply_to_call(event)
            case (
                e.NoticeShown()
                | e.ModelFellBack()
                | e.RecordsLost()
                | e.ResultsDropped()
                | e.GrantAdded()
                | e.NoteAdded()
                | e.PlanUpdated()
                | e.HookFinished()
                | e.JobEnded()
                | e.FileShown()
                | e.NodeWaited()
            ):
                self._add_notice(event)
            case (
                e.SessionStarted()
                | e.SessionRenamed()
                | e.WorkspaceMoved()
                | e.SettingsChanged()
                | e.ClockLagged()
                | e.ModelPrepared()
                | e.ModelRequested()
                | e.RequestReplayed()
                | e.FallbackEnded()
                | e.ContentWithheld()
                | e.MessageQueued()
                | e.MessageTakenBack()
                | e.MemoryUpdated()
                | e.NoteMemorized()
                | e.NodesPassed()
                | e.NodeStarted()
                | e.NodeCalled()
                | e.NodeFinished()
                | e.EventEmitted()
                | e.Rewound()
                | e.SnapshotSaved()
                | e.SnapshotDeleted()
                | e.HookStarted()
                | e.CommandReceived()
                | e.ArtifactStored()
                | e.GrantRevoked()
                | e.TurnResumed()
            ):
                pass  # These do not show in the conversation.
            case _:
                assert_never(event)
        return None

    def _add_notice(self, event: e.Event) -> None:
        """Add the event's notice, if it has one, ahead of the calls that have yet to begin."""
        notice = notice_for(event)
        if not notice:
            return
        place = len(self.items)
        while place and _has_yet_to_begin(self.items[place - 1]) and not isinstance(event, e.TurnEnded):
            place -= 1
        self.items.insert(place, notice)
        self.first_new = min(self.first_new, place)

    def _add_review(self, review: e.ReviewFinished) -> None:
        self.add(review_heading(review))
        for finding in numbered(review):
            if namesake := self._findings.get(finding.number):  # Release 0.1.0 did not number its findings through.
                namesake.buttons = ()
            self._findings[finding.number] = finding_notice(finding)
            self.add(self._findings[finding.number])

    def _update_finding(self, event: e.FindingDecided) -> Notice | None:
        item = self._findings.get(event.number)
        if item:
            decided = finding_notice(NumberedFinding(event.number, event.finding, event.decision))
            item.text = decided.text
            item.level = decided.level
            item.buttons = decided.buttons
        return item

    def _add_retry(self, event: e.ModelFailed) -> Reply | None:
        notice = notice_for(event)
        if not notice:
            return None
        # What streamed before a retry is no part of the conversation.
        discarded = self._discard_reply() if self._streaming else None
        self.add(notice)
        return discarded

    def _add_typed_command(self, event: e.CommandTyped) -> None:
        call = event.call
        item = Call(call.name, f"Run {call.arguments['command']}", call.arguments, call_id=call.id)
        if event.check:
            item.by = _CHECK
        else:
            item.typed = True
        self._add_call(call.id, item)

    def _add_flow_answer(self, event: e.FlowFinished) -> None:
        last = self.items[-1] if self.items else None
        was_just_shown = isinstance(last, Reply) and last.text == event.answer
        if not event.answer.strip():
            self._add_notice(event)
        elif not was_just_shown:
            self.add(Reply(event.answer, stage="finished"))

    def _end_turn(self, event: e.TurnEnded) -> Call | None:
        self._add_notice(event)
        if event.status not in ("failed", "limit", "paused"):
            return None
        node = self._running_node()
        if node:
            node.stage = "failed" if event.error else "interrupted"
            node.output = ""
        return node

    def _open_reply(self) -> Reply:
        """Return the reply that is streaming, having begun one if none is."""
        if not self._streaming:
            self._streaming = Reply()
            self.add(self._streaming)
        return self._streaming

    def _end_reply(self, text: str, reasoning: str, stage: Literal["finished", "cut"]) -> Reply:
        reply = self._open_reply()
        reply.text = text
        reply.reasoning = reasoning if reasoning.strip() else ""
        reply.stage = stage
        self._streaming = None
        return reply

    def _discard_reply(self) -> Reply:
        return self._end_reply(text="", reasoning="", stage="finished")

    # Sub-agents and flows

    def _apply_to_side_thread(self, event: e.Event, thread: str) -> Item | None:
        """Show a sub-agent as one item, which opens to its report, and its calls. Of a review, show the calls."""
        subagent = self._subagents.get(thread)
        match event:
            case e.CommandTyped():
                self._add_typed_command(event)
            case e.SubagentStarted():
                summary = f"Sub-agent {event.label}: {one_line(event.task, LONGEST_SUMMARY)}"
                self._subagents[thread] = Call(SUBAGENT, summary, plain(event), stage="running", nested=True)
                self.add(self._subagents[thread])
            case e.ModelReplied() if subagent:
                self._add_calls(event.calls, nested=True, by=subagent.arguments["label"])
                subagent.output = "" if event.calls else event.text
                return subagent
            case e.ModelReplied() if thread == REVIEW_THREAD:
                self._add_calls(event.calls, by=_REVIEWER)
            case e.TurnEnded() if subagent:
                subagent.stage = _final_stage(event)
                subagent.output = event.error or subagent.output
                return subagent
            case e.ModelFailed() | e.ModelFellBack() | e.NoticeShown() | e.NoteAdded(kind="diagnostics"):
                self._add_notice(event)
        return self._apply_to_call(event)

    def _apply_to_flow(self, event: e.Event, thread: str) -> Item | None:
        """Show a node that calls a model as one item, like a sub-agent. Plain nodes show only in the plan."""
        if message := flow_message(event):
            if message.level == "info":
                self.add(Reply(message.text, stage="finished"))
            else:
                self.add(Notice(message.text, message.level))
        node = self._calls.get(thread)
        place = self._places.get(thread)
        match event:
            case e.NodeStarted():
                self._start_node(event, thread)
            case e.NodeCalled():
                self._add_calls([event.call], by=place.label if place else "")
            case e.ModelReplied() if node and place:
                if place.kind == "agent":
                    self._add_calls(event.calls, nested=True)
                node.output = "" if event.calls else event.text
                return node
            case e.ModelRequested() if node:
                node.stage = "running"
                node.output = ""
                return node
            case e.NodeFinished() if node:
                del self._calls[thread]
                node.stage = "ok" if event.result.get("success", True) else "failed"
                content = event.result.get("content")
                node.output = str(content) if content else to_json(event.result.get("tool_calls", ""))
                return node
            case e.TurnEnded(status="interrupted") if node:
                node.stage = "interrupted"
                return node
            case e.EventEmitted():
                for card in flow_cards(event):
                    self._add_card(card)
            case e.CallNested():
                self._add_calls([event.call], nested=True)
            case (
                e.ModelFailed() | e.ModelFellBack() | e.NoticeShown() | e.NodeWaited() | e.NoteAdded(kind="diagnostics")
            ):
                self._add_notice(event)
        return self._apply_to_call(event)

    def _start_node(self, event: e.NodeStarted, thread: str) -> None:
        self._places[thread] = event.place
        if event.place.kind != "call":
            summary = f"{event.place.label}: {one_line(event.task, LONGEST_SUMMARY)}"
            self._add_call(thread, Call(NODE, summary, {"task": event.task}, stage="running"))

    def _running_node(self) -> Call | None:
        for thread in self._places:
            node = self._calls.get(thread)
            if node and node.stage == "running":
                return node
        return None

    def _add_card(self, card: FlowCard) -> None:
        if card.succeeded is None:
            summary = f"{card.tool} {one_line(card.text, LONGEST_SUMMARY)}"
        else:
            summary = f"Result of {card.tool}"
        stage: Stage = "failed" if card.succeeded is False else "ok"
        self.add(Call("", summary, stage=stage, output=card.text, by="The flow says"))

    # Tool calls, in any thread

    def _add_call(self, key: str, item: Call) -> None:
        self._calls[key] = item
        self.add(item)

    def _add_calls(self, calls: Iterable[ToolCall], *, nested: bool = False, by: str = "") -> None:
        for call in calls:
            summary = describe_call(call.name, call.arguments)
            self._add_call(call.id, Call(call.name, summary, call.arguments, by=by, nested=nested, call_id=call.id))

    def _apply_to_call(self, event: e.Event) -> Call | None:
        if isinstance(event, e.CallFinished) and event.call_id not in self._calls:  # Its reply's record was lost.
            self._add_call(event.call_id, Call(event.tool, event.tool, call_id=event.call_id))
        call = self._calls.get(_call_id_of(event))
        if not call:
            return None
        match event:
            case e.ApprovalRequested():
                call.summary = event.summary
                call.stage = "waiting"
            case e.QuestionAsked():
                call.summary = f"Ask: {event.question}"
                call.stage = "waiting"
            case e.CallEdited():
                call.arguments = event.call.arguments
                call.summary = describe_call(call.tool, call.arguments)
                call.stage = "queued"
            case e.CallStarted():
                call.summary = event.summary
                call.stage = "running"
                call.in_foreground = call.traits.kind is ToolKind.SHELL and not event.remote and call.by != _CHECK
            case e.JobStarted():
                call.summary = f"Job {event.number}: {call.summary}"
                call.in_foreground = False
            case e.OutputKept():
                call.kept_at = kept_path(event.blob)
            case e.CallFinished():
                call.stage = stage_of(event, call.arguments)
                call.output = event.output
                call.diff = event.diff
        return call


def _has_yet_to_begin(item: Item) -> bool:
    return isinstance(item, Call) and item.stage == "queued"


def _call_id_of(event: e.Event) -> str:
    """Return the id of the call whose item the event belongs to. A hook's events belong to none."""
    match event:
        case e.CallEdited():
            return event.call.id
        case (
            e.ApprovalRequested()
            | e.QuestionAsked()
            | e.CallDecided()
            | e.CallStarted()
            | e.CallFinished()
            | e.FilesChanged()
            | e.JobStarted()
            | e.OutputKept()
            | e.SubagentStarted()
        ):
            return event.call_id
    return ""


def _final_stage(event: e.TurnEnded) -> Stage:
    if event.status == "completed":
        return "ok"
    return "failed" if event.error else "interrupted"
