"""A session's events as the conversation that a person reads. Every front end, and the export, draws from this."""

from dataclasses import dataclass, field
from typing import Literal

from wakeline.core import events as e
from wakeline.core.live import Live, OutputGrew, ReplyGrew, Update, WorkChanged
from wakeline.core.text import one_line, to_json
from wakeline.core.values import Json, Outcome

_MOST_LIVE_OUTPUT = 8000
_ENDINGS = {"interrupted": "Interrupted.", "paused": "Paused.", "cancelled": "Cancelled."}
OUTCOME_WORDS = {"not_run": "never ran", "may_have_run": "may have run"}


@dataclass(eq=False, slots=True)
class Message:
    text: str
    seq: int = 0  # here and below: the event that says most about it, or 0 for none


@dataclass(eq=False, slots=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    stage: Literal["streaming", "finished", "cut"] = "streaming"
    seq: int = 0


@dataclass(eq=False, slots=True)
class Call:
    tool: str
    summary: str
    arguments: Json = field(default_factory=dict)
    stage: Literal["queued", "waiting", "running"] | Outcome = "queued"
    output: str = ""
    diff: str = ""
    typed: bool = False
    seq: int = 0


@dataclass(eq=False, slots=True)
class Notice:
    text: str
    level: Literal["info", "warning", "error", "output"] = "info"
    seq: int = 0


Item = Message | Reply | Call | Notice


def describe_call(tool: str, arguments: Json) -> str:
    """For a call that the gate has not yet put into words."""
    main = next(iter(arguments.values()), "")
    return one_line(f"{tool} {main if isinstance(main, str) else to_json(main)}", 300)


def source_of(item: Item) -> str:
    """What copying it gives."""
    return item.diff or item.output if isinstance(item, Call) else item.text


def holds(item: Item, lower_case: str) -> bool:
    more = item.summary if isinstance(item, Call) else item.reasoning if isinstance(item, Reply) else ""
    return lower_case in source_of(item).lower() or lower_case in more.lower()


def notice_for(event: e.Event) -> Notice | None:
    match event:
        case e.NoticeShown(text=text, level=level):
            return Notice(text, level)
        case e.RecordsLost(text=text):
            return Notice(text, "warning")
        case e.ModelFailed(retry_in_s=wait_s) if wait_s is not None:
            return Notice(f"{event.error} Retrying in {wait_s:.0f} s (attempt {event.attempt + 1}).", "warning")
        case e.GrantAdded(grant=grant):
            return Notice(f"Always allowed from now on: {grant}. /permissions takes it back.")
        case e.NoteAdded(kind="budget"):
            return Notice("The turn has passed its soft token budget, so the model was told to wrap up.")
        case e.TurnEnded(status=status) if status != "completed":
            return Notice(event.error, "error") if event.error else Notice(_ENDINGS[status])
    return None


class Chat:
    def __init__(self, records: list[e.Record] | None = None) -> None:
        self.items: list[Item] = []
        self._calls: dict[str, Call] = {}
        self._streaming: Reply | None = None
        for record in records or ():
            self.apply(record)

    def add(self, item: Item) -> None:
        self.items.append(item)

    def wipe(self) -> None:
        """Keep only what is still going on."""
        open_calls = [call for call in self._calls.values() if call.stage in ("queued", "waiting", "running")]
        self.items = [*open_calls, *filter(None, [self._streaming])]

    def apply(self, update: Update) -> Item | None:
        """Items are added at the end, or all cleared. Gives the item that was changed in place, if one was."""
        if not isinstance(update, e.Record):
            return self._apply(update)
        known = len(self.items)
        changed = self._apply(update.event)
        for item in filter(None, [changed, *self.items[known:]]):
            item.seq = update.seq
        return changed

    def _apply(self, event: e.Event | Live) -> Item | None:
        match event:
            case e.MessageSent(text=text) | e.MessageDelivered(text=text):
                self.add(Message(text))
            case e.CommandTyped(call=call):
                self._calls[call.id] = Call(call.name, f"Run {call.arguments['command']}", call.arguments, typed=True)
                self.add(self._calls[call.id])
            case ReplyGrew(text=text, reasoning=reasoning):
                reply = self._reply()
                reply.text += text
                reply.reasoning += reasoning
                return reply
            case e.ModelReplied():
                reply = self._end_reply(event.text, event.reasoning, "finished")
                for call in event.calls:
                    self._calls[call.id] = Call(call.name, describe_call(call.name, call.arguments), call.arguments)
                    self.add(self._calls[call.id])
                return reply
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
            self._calls[call_id] = Call(event.tool, event.tool)
            self.add(self._calls[call_id])
        if not (call := self._calls.get(call_id)):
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
                call.stage, call.output, call.diff = event.outcome, event.output, event.diff
        return call
