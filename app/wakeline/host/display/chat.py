"""A session's events as the conversation that a person reads. Every front end, and the export, draws from this."""

from collections.abc import Iterable
from typing import Literal

from wakeline.core import events as e
from wakeline.core.codec import plain
from wakeline.core.flow_state import is_flow_thread
from wakeline.core.live import Live, OutputGrew, ReplyGrew, Update, WorkChanged
from wakeline.core.text import one_line, to_json
from wakeline.core.timeline import branch
from wakeline.core.values import Place, ToolCall
from wakeline.host.display.flow_text import flow_cards, flow_message
from wakeline.host.display.items import Call, Item, Message, Notice, Receipt, Reply, describe_call, stage_of
from wakeline.host.display.notices import compaction_line, notice_for
from wakeline.host.display.receipts import Receipts

_MOST_LIVE_OUTPUT = 8000


class Chat:
    def __init__(self, records: list[e.Record] | None = None) -> None:
        self.items: list[Item] = []
        self._calls: dict[str, Call] = {}
        self._subagents: dict[str, Call] = {}  # by thread
        self._places: dict[str, Place] = {}  # of each flow thread's latest step
        self._streaming: Reply | None = None
        self._receipts, self._turn = Receipts(), 0
        for record in branch(records or ()):
            self.apply(record)

    def add(self, item: Item) -> None:
        self.items.append(item)

    def wipe(self) -> None:
        """Keep only what is still going on."""
        open_calls = [call for call in self._calls.values() if call.stage in ("queued", "waiting", "running")]
        self.items = [*open_calls, *filter(None, [self._streaming])]

    def apply(self, update: Update) -> Item | None:
        """Items are added at the end, or all cleared. Gives the item that was changed in place, if one was.

        After a rewind of the conversation, make a new Chat from all the records.
        """
        if not isinstance(update, e.Record):
            return self._apply(update)
        known = len(self.items)
        if is_flow_thread(update.thread):
            changed = self._apply_to_flow(update)
        else:
            changed = self._apply_aside(update) if update.thread else self._apply(update.event)
        self._turn = update.seq if isinstance(update.event, e.MessageSent) else self._turn
        if text := self._receipts.add(update):
            self.add(Receipt(text, self._turn, bool(self._receipts.files)))
        for item in filter(None, [changed, *self.items[known:]]):
            item.seq = update.seq
        return changed

    def _apply_aside(self, record: e.Record) -> Item | None:
        """A sub-agent shows as one item, which opens to its report, and its calls. A call on the side does not show."""
        event, own = record.event, self._subagents.get(record.thread)
        if isinstance(event, e.SubagentStarted):
            summary = f"Sub-agent {event.label}: {one_line(event.task, 300)}"
            self._subagents[record.thread] = Call("sub-agent", summary, plain(event), "running", nested=True)
            self.add(self._subagents[record.thread])
        elif isinstance(event, e.ModelReplied) and own:
            self._add_calls(event.calls, nested=True, by=own.arguments["label"])
            own.output = "" if event.calls else event.text
            return own
        elif isinstance(event, e.TurnEnded) and own:
            own.stage = "ok" if event.status == "completed" else "failed" if event.error else "interrupted"
            own.output = event.error or own.output
            return own
        elif isinstance(event, e.ModelFailed | e.NoticeShown) and (notice := notice_for(event)):
            self.add(notice)
        return self._apply_to_call(event)

    def _apply_to_flow(self, record: e.Record) -> Item | None:
        """A node that calls a model shows as one item, like a sub-agent. Plain nodes show only in the plan."""
        event, thread = record.event, record.thread
        if said := flow_message(event):
            self.add(Reply(said[0], stage="finished") if said[1] == "info" else Notice(*said))
        match event:
            case e.NodeStarted(place=place):
                self._places[thread] = place
                if place.kind != "call":
                    summary = f"{place.label}: {one_line(event.task, 300)}"
                    self._calls[thread] = Call("node", summary, {"task": event.task}, "running")
                    self.add(self._calls[thread])
            case e.NodeCalled(call=call):
                self._add_calls([call], by=self._places[thread].label if thread in self._places else "")
            case e.ModelReplied() if (own := self._calls.get(thread)) and thread in self._places:
                self._add_calls(event.calls if self._places[thread].kind == "agent" else (), nested=True)
                own.output = "" if event.calls else event.text
                return own
            case e.ModelRequested() if own := self._calls.get(thread):
                own.stage, own.output = "running", ""
                return own
            case e.NodeFinished() if own := self._calls.pop(thread, None):
                own.stage = "ok" if event.result.get("success", True) else "failed"
                given = event.result.get("content")
                own.output = str(given) if given else to_json(event.result.get("tool_calls", ""))
                return own
            case e.TurnEnded(status="interrupted") if own := self._calls.get(thread):
                own.stage = "interrupted"
                return own
            case e.EventEmitted():
                for card in flow_cards(event):
                    self._add_card(*card)
            case e.CallNested(call=call):
                self._add_calls([call], nested=True)
            case e.ModelFailed() | e.NoticeShown() | e.NodeWaited() if notice := notice_for(event):
                self.add(notice)
        return self._apply_to_call(event)

    def _add_card(self, tool: str, text: str, ok: bool | None) -> None:
        """Of a call that a flow only tells of."""
        summary = f"{tool} {one_line(text, 300)}" if ok is None else f"Result of {tool}"
        self.add(Call("", summary, stage="failed" if ok is False else "ok", output=text, by="The flow says"))

    def _add_calls(self, calls: Iterable[ToolCall], *, nested: bool = False, by: str = "") -> None:
        for call in calls:
            summary = describe_call(call.name, call.arguments)
            self._calls[call.id] = Call(call.name, summary, call.arguments, by=by, nested=nested, call_id=call.id)
            self.add(self._calls[call.id])

    def _apply(self, event: e.Event | Live) -> Item | None:
        match event:
            case e.MessageSent(text=text) | e.MessageDelivered(text=text):
                self.add(Message(text, images=event.images))
            case e.CommandTyped(call=call):
                self._calls[call.id] = Call(
                    call.name, f"Run {call.arguments['command']}", call.arguments, call_id=call.id
                )
                self._calls[call.id].typed, self._calls[call.id].by = not event.check, "Check" * event.check
                self.add(self._calls[call.id])
            case ReplyGrew(text=text, reasoning=reasoning, replaces=True):
                # A new item, since front ends take a streaming reply only to grow.
                replaced = self._end_reply("", "", "finished")
                reply = self._reply()
                reply.text, reply.reasoning = text, reasoning
                return replaced
            case ReplyGrew(text=text, reasoning=reasoning):
                reply = self._reply()
                reply.text += text
                reply.reasoning += reasoning
                return reply
            case e.ModelReplied():
                reply = self._end_reply(event.text, event.reasoning, "finished")
                self._add_calls(event.calls)
                return reply
            case e.CallNested(call=call):
                self._add_calls([call], nested=True)
            case e.FlowFinished(answer=answer) if answer.strip():
                if not any(isinstance(x, Reply) and x.text == answer for x in self.items[-1:]):
                    self.add(Reply(answer, stage="finished"))
            case e.TurnEnded(status="failed" | "limit" | "paused") if own := self._node_at_work():
                own.stage, own.output = "failed" if event.error else "interrupted", ""
                self.add(notice_for(event) or Notice(""))
                return own
            case e.ConversationCompacted():
                self.add(Call("", compaction_line(event), stage="ok", output=event.summary))
            case e.RewindFinished():
                self.add(Notice(event.text, "info" if event.whole else "warning"))
            case e.SessionForked(parent=parent):
                self.add(Notice(f"This is a fork of session {parent}. Both work on the same files."))
            case e.ReplyCut():
                return self._end_reply(event.text, event.reasoning, "cut")
            case e.ConversationCleared():
                self.items, self._calls = [], {}
            case WorkChanged(error=str(error)):
                self.add(Notice(error, "error"))
                return self._streaming and self._end_reply(self._streaming.text, self._streaming.reasoning, "cut")
            case e.Event() if notice := notice_for(event):
                # What streamed before a retry is no part of the conversation.
                emptied = self._streaming if isinstance(event, e.ModelFailed) else None
                if emptied:
                    self._end_reply("", "", "finished")
                self.add(notice)
                return emptied
        return self._apply_to_call(event)

    def _node_at_work(self) -> Call | None:
        return next((own for each in self._places if (own := self._calls.get(each)) and own.stage == "running"), None)

    def _reply(self) -> Reply:
        if not self._streaming:
            self._streaming = Reply()
            self.add(self._streaming)
        return self._streaming

    def _end_reply(self, text: str, reasoning: str, stage: Literal["finished", "cut"]) -> Reply:
        reply = self._reply()
        reply.text, reply.reasoning, reply.stage = text, reasoning, stage
        self._streaming = None
        return reply

    def _apply_to_call(self, event: object) -> Call | None:
        call_id = event.call.id if isinstance(event, e.CallEdited) else getattr(event, "call_id", "")
        if isinstance(event, e.CallFinished) and call_id not in self._calls:  # its reply's record was lost
            self._calls[call_id] = Call(event.tool, event.tool, call_id=call_id)
            self.add(self._calls[call_id])
        if not (call := self._calls.get(call_id)) or isinstance(event, e.HookStarted | e.HookFinished):
            return None
        match event:
            case e.ApprovalRequested(summary=summary):
                call.summary, call.stage = summary, "waiting"
            case e.QuestionAsked(question=question):
                call.summary, call.stage = f"Ask: {question}", "waiting"
            case e.CallEdited():
                call.arguments, call.stage = event.call.arguments, "queued"
            case e.CallStarted(summary=summary):
                call.summary, call.stage = summary, "running"
            case OutputGrew(text=text):
                call.output = (call.output + text)[-_MOST_LIVE_OUTPUT:]
            case e.CallFinished():
                call.stage, call.output, call.diff = stage_of(event, call.arguments), event.output, event.diff
        return call
