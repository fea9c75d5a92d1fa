"""The part of a session that may move to another machine.

`_Copier` is the list of what is allowed. It builds every event anew, field by field, so whatever it does not name stays
behind: settings, grants, prompts, requests, flows, checkpoints, signatures and every blob but an image. Both the export
and the import go through it, so a bundle that was edited by hand can hold no more than one of ours.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.fold import replay
from wakeline.core.json_values import as_json
from wakeline.core.state import SHELL_THREAD
from wakeline.core.values import Attachment, Image, ToolCall

_LARGEST_COUNT = 100_000_000  # No conversation has more messages or tokens.
_NEVER_RAN = "This call never ran, because the conversation was moved to another machine first."
_MAY_HAVE_RUN = (
    "This call may have run, in whole or in part: the conversation was moved to another machine before its result was "
    "recorded. It was not run again."
)


def portable(records: Sequence[e.Record], media_types: Mapping[str, str], *, first_seq: int) -> list[e.Record]:
    """Return the main conversation, numbered from `first_seq`, with every call answered and its last turn over.

    A `!command` from beside a turn joins it where it was typed. `media_types` has the images that go with it,
    by digest. This raises JsonValueError for a call whose arguments are too large or too deep.
    """
    own = [record for record in records if record.thread in ("", SHELL_THREAD)]
    copier = _Copier(own, media_types, first_seq)
    for record in own:
        copier.copy(record)
    turn = replay(copier.copies).turn
    if turn and turn.unfinished:  # A turn that was cancelled cannot be resumed.
        copier.add(e.TurnEnded("cancelled"), own[-1])
    return copier.copies


class _Copier:
    def __init__(self, records: Sequence[e.Record], media_types: Mapping[str, str], first_seq: int) -> None:
        self.copies: list[e.Record] = []
        self._source_seqs: list[int] = []  # For each copy, this has the seq of the record that it was made from.
        self._media_types = media_types
        self._first_seq = first_seq
        self._spans = 0
        events = [record.event for record in records]
        self._results = {event.call_id: event for event in events if isinstance(event, e.CallFinished)}
        self._questions = {event.call_id: event for event in events if isinstance(event, e.QuestionAsked)}
        self._edits = {event.call.id: event for event in events if isinstance(event, e.CallEdited)}
        self._started = {event.call_id for event in events if isinstance(event, e.CallStarted)}
        self._has_lost_records = any(isinstance(event, e.RecordsLost) and event.damaged_seqs for event in events)

    @property
    def _next_seq(self) -> int:
        return self._first_seq + len(self.copies)

    def add(self, event: e.Event, source: e.Record) -> None:
        self.copies.append(e.Record(self._next_seq, source.time, event))
        self._source_seqs.append(source.seq)

    def copy(self, record: e.Record) -> None:
        for event in self._events_for(record.event):
            self.add(event, record)

    def _events_for(self, event: e.Event) -> list[e.Event]:
        """Return what stands for an event. A call's result comes with the call, so none is ever left open."""
        match event:
            case e.MessageSent():
                return [e.MessageSent(_or_placeholder(event.text), self._images(event.images))]
            case e.MessageDelivered():
                return [e.MessageDelivered(0, _or_placeholder(event.text), self._images(event.images))]
            case e.FileShown():
                return [e.FileShown(Attachment(event.file.name, blob=""), _or_placeholder(event.text))]
            case e.ModelReplied():
                calls = tuple(self._call(call, index) for index, call in enumerate(event.calls))
                reply = e.ModelReplied(event.model, event.text, calls, reasoning=event.reasoning, final=event.final)
                return [reply, *self._answers(event.calls, calls)]
            case e.ReplyCut():
                return [e.ReplyCut(event.text, event.reasoning)]
            case e.CommandTyped():
                command = str(event.call.arguments.get("command", ""))
                call = self._call(replace(event.call, arguments={"command": command}), 0)
                return [e.CommandTyped(call, check=event.check), *self._answers([event.call], [call])]
            case e.PlanUpdated():
                return [e.PlanUpdated(event.steps, design=event.design)]
            case e.ReviewFinished():
                return [_review(event)]
            case e.FindingDecided():
                return [e.FindingDecided(_as_count(event.number), event.finding, event.decision)]
            case e.FlowFinished():
                return [e.FlowFinished({}, event.answer)]
            case e.ConversationCompacted():
                self._spans += 1
                return [self._summary(event)]
            case e.ConversationCleared():
                self._spans = 0
                return [e.ConversationCleared()]
            case e.TurnEnded(status="completed" | "cancelled"):
                return [e.TurnEnded(event.status)]
        return []

    def _call(self, call: ToolCall, index: int) -> ToolCall:
        """Copy a call of the next record. Its new id has the length of our own, and can never be one of them."""
        call_id = f"i{self._next_seq:05x}{index:03x}"
        return ToolCall(call_id, call.name, as_json(call.arguments), written=call.written)

    def _answers(self, originals: Sequence[ToolCall], copies: Sequence[ToolCall]) -> list[e.Event]:
        events: list[e.Event] = []
        for original, call in zip(originals, copies, strict=True):
            if edit := self._edits.pop(original.id, None):
                events.append(e.CallEdited(replace(call, arguments=as_json(edit.call.arguments)), edit.by))
            if question := self._questions.pop(original.id, None):
                events.append(e.QuestionAsked(call.id, question.question, question.choices))
            events.append(self._result(original.id, call))
        return events

    def _result(self, original_id: str, call: ToolCall) -> e.CallFinished:
        if result := self._results.pop(original_id, None):
            return e.CallFinished(
                call_id=call.id,
                tool=call.name,
                outcome=result.outcome,
                output=_or_placeholder(result.output),
                diff=result.diff,
                images=self._images(result.images),
                exit_code=result.exit_code,
                checks=result.checks,
            )
        if original_id in self._started or self._has_lost_records:
            return e.CallFinished(call.id, call.name, "may_have_run", _MAY_HAVE_RUN)
        return e.CallFinished(call.id, call.name, "not_run", _NEVER_RAN)

    def _images(self, images: Iterable[Image]) -> tuple[Image, ...]:
        """Copy the images that come along. A reference to any other blob could read one of the importer's own."""
        return tuple(
            Image(image.blob, self._media_types[image.blob], image.name, note=image.note)
            for image in images
            if image.blob in self._media_types
        )

    def _summary(self, event: e.ConversationCompacted) -> e.ConversationCompacted:
        return e.ConversationCompacted(
            span=self._spans,
            first=self._first_seq + bisect_left(self._source_seqs, event.first),
            last=self._first_seq + bisect_right(self._source_seqs, event.last) - 1,
            summary=event.summary,
            cause=event.cause,
            said=event.said,
            plan=event.plan,
            design=event.design,
            messages=_as_count(event.messages),
            tokens_before=_as_count(event.tokens_before),
            tokens_after=_as_count(event.tokens_after),
            words=event.words,
            work_done=event.work_done,
        )


def _review(event: e.ReviewFinished) -> e.ReviewFinished:
    return e.ReviewFinished(
        findings=event.findings,
        round=event.round,
        sent_back=event.sent_back,
        doubt=event.doubt,
        first_number=_as_count(event.first_number),
        subject=event.subject,
    )


def _or_placeholder(text: str) -> str:
    """Return a text that is not blank, since some providers refuse a message that is."""
    return text if text.strip() else "(no text)"


def _as_count(number: int) -> int:
    return number if 0 <= number <= _LARGEST_COUNT else 0
