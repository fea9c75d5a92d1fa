"""The conversation as a provider takes it. Whatever the history, each call is followed by exactly one result."""

import base64
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.findings import numbered
from wakeline.core.plans import Plan
from wakeline.core.state import State
from wakeline.core.text import one_line
from wakeline.core.values import Image, Json, ToolCall
from wakeline.engine.call_styles.choice import style_for
from wakeline.engine.call_styles.text_writer import next_move, write_calls, write_need, write_results
from wakeline.engine.call_styles.wording import FULL
from wakeline.engine.context.withheld import without
from wakeline.ledger.blobs import Blobs
from wakeline.tools.builtin.recall_memory import RECALL_MEMORY
from wakeline.tools.builtin.update_plan import UPDATE_PLAN

_LOST = "The record of this call's result was lost. It may have run: check before repeating it."
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_TOOL_NAME = 64
_MOST_CHANGED_FILES_NAMED = 20


class Transcript:
    """This makes a request's messages. It carries on from those it made last, so a step costs only what is new."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._earlier: Sequence[Json] = ()
        self._last: tuple[State, _Builder] | None = None

    def messages(self, state: State, earlier: Sequence[Json] = ()) -> list[Json]:
        """Return the conversation's messages, after any `earlier` ones. They are valid only until the next call."""
        assert state.prepared
        if earlier != self._earlier:
            self._earlier = earlier
            self._last = None
        builder, records = self._continue(state) or self._start(state)
        builder.extend([record.event for record in records])
        # A missing result may yet come, and then the messages have to be made again.
        self._last = None if builder.lacked_a_result else (state, builder)
        return builder.messages if state.prepared.system else builder.messages[1:]

    def _continue(self, state: State) -> "tuple[_Builder, Iterable[e.Record]] | None":
        """Return the last builder and the records that are new to it, or None if its messages no longer hold."""
        if not self._last:
            return None
        before, builder = self._last
        is_same_name = before.settings_in_use.model_name == state.settings_in_use.model_name
        is_same_model = is_same_name and before.prepared == state.prepared
        if not is_same_model or before.dropped is not state.dropped:
            return None
        added = state.history.since(before.history)
        return None if added is None else (builder, added)

    def _start(self, state: State) -> "tuple[_Builder, Iterable[e.Record]]":
        """Return a new builder, and all the records."""
        assert state.prepared
        model = state.settings_in_use.model_name
        builder = _Builder(state.prepared, model=model, blobs=self._blobs, dropped=state.dropped)
        for message in self._earlier:
            builder.add_plain(message["role"], message["content"])
        return builder, state.history


def _words_of(event: e.ConversationCompacted) -> Sequence[e.UserWords]:
    return event.words or [e.UserWords(text) for text in event.said]


def summary_text(event: e.ConversationCompacted) -> str:
    summary = event.summary or "Earlier messages have been left out, with no summary."
    parts = [f"[CONVERSATION HISTORY SUMMARY span_id={event.span}]\n{summary}"]
    if event.work_done:
        parts.append(f"From wakeline's own record, which is right even where the summary differs:\n{event.work_done}")
    for words in _words_of(event):
        parts.append(f"{words.occasion or 'The user wrote, word for word:'}\n{words.text}")
    if event.plan:
        parts.append(f"The plan:\n{Plan(event.plan, event.design).markdown}")
    return "\n\n".join(parts)


def dropped_text(result: e.CallFinished, *, can_recall: bool = True) -> str:
    """Return what the model sees in place of a result that was dropped."""
    text = f"[This old result ({result.outcome}) was dropped to make room."
    if result.exit_code is not None:
        last_line = result.output.rpartition("\n")[2]
        text += f" It ended: {one_line(last_line, 200)}"
    if can_recall:
        text += f' recall_memory with the query "{result.call_id}" gives it back.'
    return f"{text}]"


def review_text(event: e.ReviewFinished) -> str:
    listing = "\n".join(map(str, numbered(event)))
    if event.sent_back:
        return f"A review of your work found this:\n{listing}\nMend it, or say why it is wrong. Then give your answer."
    return f"A review found this, and the user has seen it:\n{listing}"


def decision_text(event: e.FindingDecided) -> str:
    """Return what the model is told of a dismissal. A finding that is sent back comes as a message instead."""
    if event.decision != "dismissed":
        return ""
    return f"The user dismissed this finding of a review, so do nothing about it:\n{event.number}. {event.finding}"


def hook_text(event: e.HookFinished) -> str:
    """Return what the model is told of a hook's run, or "" if it need not hear of it."""
    if event.point != "afterTool" or (event.ok and not event.output and not event.changed):
        return ""
    text = f"After that call the user's hook `{event.command}` ran: {event.ending.lower()}."
    if event.changed:
        text += (
            f" It changed {', '.join(event.changed[:_MOST_CHANGED_FILES_NAMED])}, so read that again before an edit."
        )
    return f"{text}\n{event.output}".strip()


def typed_command_text(call: ToolCall, result: e.CallFinished | None) -> str:
    return f"The user ran this command themselves:\n$ {call.arguments.get('command')}\n{_output_of(result)}"


def _output_of(result: e.CallFinished | None) -> str:
    return result.output if result else _LOST


class _Builder:
    """This turns events into messages, in the form that one model takes."""

    def __init__(self, prepared: e.ModelPrepared, model: str, blobs: Blobs, dropped: frozenset[str]) -> None:
        self.messages: list[Json] = [{"role": "system", "content": prepared.system}]
        style = style_for(prepared.profile)
        # With no tools on offer, every model is sent the history in the same plain form.
        self._has_tool_messages = style.has_tool_messages and bool(prepared.tools)
        self._wording = style.wording if prepared.tools else FULL
        self._vision = prepared.profile.vision
        self._request = ""
        self._planning = False
        self._failures_in_a_row = 0
        self._model = model
        self._results: dict[str, e.CallFinished] = {}  # These have yet to be placed after their calls.
        self.lacked_a_result = False
        self._blobs = blobs
        self._used_call_ids: set[str] = set()
        self._dropped = dropped
        self._can_recall = RECALL_MEMORY.name in prepared.tools

    def extend(self, events: list[e.Event]) -> None:
        self._results = {event.call_id: event for event in events if isinstance(event, e.CallFinished)}
        for event in events:
            self._add(event)

    def _take_result(self, call: ToolCall) -> e.CallFinished | None:
        result = self._results.pop(call.id, None)
        if result is None:
            self.lacked_a_result = True
        if result and call.id in self._dropped:
            return replace(result, output=dropped_text(result, can_recall=self._can_recall))
        return result

    def _add(self, event: e.Event) -> None:
        match event:
            case e.ModelReplied() if event.need:
                self.add_plain("assistant", write_need(event.need))
            case e.ModelReplied() if event.calls or event.text.strip():
                self._add_reply(event)
            case e.MessageSent(text=text, images=images) | e.MessageDelivered(text=text, images=images):
                self._request = text
                for image in images:
                    self._add_image(image)
                self._add_user_text(text)
            case e.ConversationCompacted():
                self._request = next((words.text for words in reversed(_words_of(event)) if not words.occasion), "")
                self._add_user_text(summary_text(event))
            case e.ContentWithheld(kind=kind):
                self.messages = without(kind, self.messages)
            case e.FileShown(text=text):
                self._add_user_text(text)
            case e.FlowFinished(answer=answer) if answer.strip():
                self.add_plain("assistant", answer)
            case e.ReviewFinished() if event.findings:
                self._add_note(review_text(event))
            case e.FindingDecided() if text := decision_text(event):
                self._add_note(text)
            case e.HookFinished() if text := hook_text(event):
                self._add_note(text)
            case e.PlanUpdated(accepted=True):
                self._planning = False
            case e.CallNested(call=call) | e.CommandTyped(call=call, check=True) | e.NodeCalled(call=call):
                self._take_result(call)  # It is for the cell, the review or the flow.
            case e.CommandTyped(call=call):
                self._add_note(typed_command_text(call, self._take_result(call)))
            case e.NoteAdded(text=text):
                if event.kind == "plan":
                    self._planning = bool(event.basis)  # The note that ends plan mode has no basis.
                self._add_note(text)
            case e.ReplyCut(text=text) if text.strip():
                self._add_note(f"Your reply was cut off before it was finished. The user saw this much:\n{text}")
            case e.RecordsLost() if event.damaged_seqs:
                self._add_note("Some of this conversation's records were lost, so parts of it may be missing.")
            case e.CallFinished() if event.call_id in self._results:
                self._add_note(f"The result of a {event.tool} call whose own record was lost:\n{event.output}")

    def add_plain(self, role: str, text: str) -> None:
        """Add a message that did not come from a reply of this conversation's model."""
        if role != "assistant":
            self._add_user_text(text)
        elif self.messages[-1]["role"] == "assistant":
            self.messages[-1]["content"] += f"\n\n{text}"
        else:
            if len(self.messages) == 1:
                self._add_note("The conversation begins with your message.")
            self.messages.append({"role": "assistant", "content": text})

    def _add_note(self, text: str) -> None:
        self._add_user_text(self._wording.note_format.format(text))

    def _add_user_text(self, text: str) -> None:
        last = self.messages[-1]
        # The chat templates of models without native tools often insist that the roles take turns.
        if not self._has_tool_messages and last["role"] == "user" and isinstance(last["content"], str):
            last["content"] += f"\n\n{text}"
        else:
            self.messages.append({"role": "user", "content": text})

    def _add_reply(self, reply: e.ModelReplied) -> None:
        if len(self.messages) == 1:
            self._add_note("The user's message was lost.")
        elif self.messages[-1]["role"] == "assistant":
            self._add_note("A message was lost here.")
        results = [self._take_result(call) for call in reply.calls]
        message: Json = {"role": "assistant", "content": reply.text if reply.text.strip() else ""}
        is_same_model = reply.model == self._model  # Another model would reject its signatures, and perhaps its ids.
        if is_same_model:
            message |= reply.signed
            if reply.outline:
                message["outline"] = list(reply.outline)
            if reply.reasoning_returns and "thinking_blocks" not in reply.signed:
                message["reasoning_content"] = reply.reasoning
        self.messages.append(message)
        if not reply.calls:
            return
        were_written = any(call.written for call in reply.calls)
        if self._has_tool_messages and not were_written:
            message["tool_calls"] = [self._native_call(call, is_same_model=is_same_model) for call in reply.calls]
            for call, result in zip(message["tool_calls"], results, strict=True):
                self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": _output_of(result)})
        else:
            if not were_written or not message["content"]:
                calls_as_text = write_calls(reply.calls, bare=self._wording.brief)
                message["content"] = f"{message['content']}\n{calls_as_text}".lstrip()
            self._add_results_as_text(reply, results)
        for result in filter(None, results):
            for image in result.images:
                self._add_image(image)

    def _add_results_as_text(self, reply: e.ModelReplied, results: list[e.CallFinished | None]) -> None:
        """Add the results as a user's message, which ends by telling the model what to do next."""
        if results[-1] and results[-1].outcome == "failed":
            self._failures_in_a_row += 1
        else:
            self._failures_in_a_row = 0
        text = write_results(zip(reply.calls, map(_output_of, results), strict=True))
        if not reply.final:
            accepted = any(result and result.tool == UPDATE_PLAN.name and result.outcome == "ok" for result in results)
            text += "\n" + next_move(
                reply.calls[-1],
                self._request,
                brief=self._wording.brief,
                planning=self._planning and not accepted,
                retry=self._failures_in_a_row == 1,
            )
        self._add_user_text(text)

    def _native_call(self, call: ToolCall, *, is_same_model: bool) -> Json:
        call_id = call.id
        if is_same_model and call.provider_id and call.provider_id not in self._used_call_ids:
            call_id = call.provider_id
        self._used_call_ids.add(call_id)
        name = _NOT_IN_NAMES.sub("_", call.name)[:_LONGEST_TOOL_NAME] or "unnamed"
        function = {"name": name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        native: Json = {"id": call_id, "type": "function", "function": function}
        return native | call.signed if is_same_model else native

    def _add_image(self, image: Image) -> None:
        """Add an image as a message of its own, since most providers take only text as a tool's result."""
        data = self._blobs.get(image.blob) if self._vision else None
        if not data:
            self._add_note(f"The image {image.name} cannot be shown to you.")
            return
        address = f"data:{image.media_type};base64,{base64.b64encode(data).decode()}"
        caption = f"This is {image.name}. {image.note}".rstrip()
        parts = [
            {"type": "image_url", "image_url": {"url": address}},
            {"type": "text", "text": f"[Note from wakeline: {caption}]"},
        ]
        self.messages.append({"role": "user", "content": parts})
