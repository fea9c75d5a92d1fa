"""The conversation as a provider takes it. Whatever the history, each call is followed by exactly one result."""

import base64
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.plans import checklist
from wakeline.core.state import State
from wakeline.core.text import one_line
from wakeline.core.values import Image, Json, ToolCall
from wakeline.engine.call_styles.choice import style_for
from wakeline.engine.call_styles.text_writer import next_move, write_calls, write_results
from wakeline.engine.call_styles.wording import FULL
from wakeline.ledger.blobs import Blobs
from wakeline.tools.builtin.recall_memory import RECALL_MEMORY
from wakeline.tools.builtin.update_plan import UPDATE_PLAN

_LOST = "The record of this call's result was lost. It may have run: check before repeating it."
_REFUSED_IMAGE = "[It is left out, as the provider refused an image. A smaller copy may be taken.]"
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")


class Transcript:
    """Carries on from the messages that it made last, so that a step costs only what is new."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._earlier: Sequence[Json] = ()
        self._last: tuple[State, _Builder] | None = None

    def messages(self, state: State, earlier: Sequence[Json] = ()) -> list[Json]:
        """They hold until the next call."""
        assert state.prepared
        if earlier != self._earlier:
            self._earlier, self._last = earlier, None
        builder, records = self._carried_on(state) or self._begun(state)
        builder.extend([record.event for record in records])
        self._last = None if builder.lacked_a_result else (state, builder)  # which may yet come
        return builder.messages if state.prepared.system else builder.messages[1:]

    def _carried_on(self, state: State) -> "tuple[_Builder, Iterable[e.Record]] | None":
        if not self._last:
            return None
        before, builder = self._last
        same = (before.prepared, before.settings.model_name) == (state.prepared, state.settings.model_name)
        added = state.history.since(before.history) if same and before.dropped is state.dropped else None
        return None if added is None else (builder, added)

    def _begun(self, state: State) -> "tuple[_Builder, Iterable[e.Record]]":
        assert state.prepared
        builder = _Builder(state.prepared, state.settings.model_name, self._blobs, state.dropped)
        for message in self._earlier:
            builder.say(message["role"], message["content"])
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
        parts.append(f"The plan:\n{checklist(event.plan)}")
    return "\n\n".join(parts)


def dropped_text(result: e.CallFinished, *, can_recall: bool = True) -> str:
    """Give what the model sees in place of a result that was dropped."""
    text = f"[This old result ({result.outcome}) was dropped to make room."
    if result.exit_code is not None:
        last_line = result.output.rpartition("\n")[2]
        text += f" It ended: {one_line(last_line, 200)}"
    if can_recall:
        text += f' recall_memory with the query "{result.call_id}" gives it back.'
    return f"{text}]"


def review_text(event: e.ReviewFinished) -> str:
    listing = "\n".join(f"- {each.place}: {each.text}" if each.place else f"- {each.text}" for each in event.findings)
    if event.sent_back:
        return f"A review of your work found this:\n{listing}\nMend it, or say why it is wrong. Then give your answer."
    return f"A review found this, and the user has seen it:\n{listing}"


def hook_text(event: e.HookFinished) -> str:
    """Empty for one that the model need not hear of."""
    if event.point != "afterTool" or (event.ok and not event.output and not event.changed):
        return ""
    changed = f" It changed {', '.join(event.changed[:20])}, so read that again before an edit." * bool(event.changed)
    said = f"After that call the user's hook `{event.command}` ran: {event.ending.lower()}."
    return f"{said}{changed}\n{event.output}".strip()


def _without(kind: str, message: Json) -> Json:
    if kind == "reasoning":
        return {name: value for name, value in message.items() if not name.startswith(("thinking_", "reasoning_"))}
    if isinstance(message["content"], list):
        return message | {"content": f"{message['content'][-1]['text']}\n{_REFUSED_IMAGE}"}
    return message


class _Builder:
    def __init__(self, prepared: e.ModelPrepared, model: str, blobs: Blobs, dropped: frozenset[str]) -> None:
        self.messages: list[Json] = [{"role": "system", "content": prepared.system}]
        style = style_for(prepared.profile)
        # With no tools on offer, every model is sent the history in the same plain form.
        self._has_tool_messages = style.has_tool_messages and bool(prepared.tools)
        self._wording = style.wording if prepared.tools else FULL
        self._vision = prepared.profile.vision
        self._request = ""
        self._planning = False
        self._failures = 0  # in a row
        self._model = model
        self._results: dict[str, e.CallFinished] = {}  # those not yet placed
        self.lacked_a_result = False
        self._blobs = blobs
        self._ids: set[str] = set()
        self._dropped = dropped
        self._can_recall = RECALL_MEMORY.name in prepared.tools

    def extend(self, events: list[e.Event]) -> None:
        self._results = {event.call_id: event for event in events if isinstance(event, e.CallFinished)}
        for event in events:
            self._add(event)

    def _result_of(self, call: ToolCall) -> e.CallFinished | None:
        self.lacked_a_result |= call.id not in self._results
        result = self._results.pop(call.id, None)
        if result and call.id in self._dropped:
            return replace(result, output=dropped_text(result, can_recall=self._can_recall))
        return result

    def _add(self, event: e.Event) -> None:
        match event:
            case e.ModelReplied() if event.calls or event.text.strip():
                self._reply(event)
            case e.MessageSent(text=text, images=images) | e.MessageDelivered(text=text, images=images):
                self._request = text
                for image in images:
                    self._image(image)
                self._user(text)
            case e.ConversationCompacted():
                self._request = next((each.text for each in reversed(_words_of(event)) if not each.occasion), "")
                self._user(summary_text(event))
            case e.ContentWithheld(kind=kind):
                self.messages = [_without(kind, message) for message in self.messages]
            case e.FileShown(text=text):
                self._user(text)
            case e.FlowFinished(answer=answer) if answer.strip():
                self.say("assistant", answer)
            case e.ReviewFinished() if event.findings:
                self._note(review_text(event))
            case e.HookFinished() if text := hook_text(event):
                self._note(text)
            case e.PlanUpdated(accepted=True):
                self._planning = False
            case e.CallNested(call=call) | e.CommandTyped(call=call, check=True) | e.NodeCalled(call=call):
                self._result_of(call)  # It is for the cell, the review or the flow.
            case e.CommandTyped(call=call):
                output = result.output if (result := self._result_of(call)) else _LOST
                self._note(f"The user ran this command themselves:\n$ {call.arguments.get('command')}\n{output}")
            case e.NoteAdded(text=text):
                self._planning = bool(event.basis) if event.kind == "plan" else self._planning
                self._note(text)
            case e.ReplyCut(text=text) if text.strip():
                self._note(f"Your reply was cut off before it was finished. The user saw this much:\n{text}")
            case e.RecordsLost(torn_end=torn, seqs=seqs) if len(seqs) > torn:
                self._note("Some of this conversation's records were lost, so parts of it may be missing.")
            case e.CallFinished() if event.call_id in self._results:
                self._note(f"The result of a {event.tool} call whose own record was lost:\n{event.output}")

    def say(self, role: str, text: str) -> None:
        """A message that no reply of this conversation's model made."""
        if role != "assistant":
            self._user(text)
        elif self.messages[-1]["role"] == "assistant":
            self.messages[-1]["content"] += f"\n\n{text}"
        else:
            if len(self.messages) == 1:
                self._note("The conversation begins with your message.")
            self.messages.append({"role": "assistant", "content": text})

    def _note(self, text: str) -> None:
        self._user(self._wording.note_format.format(text))

    def _user(self, text: str) -> None:
        last = self.messages[-1]
        # The chat templates of models without native tools often insist that the roles take turns.
        if not self._has_tool_messages and last["role"] == "user" and isinstance(last["content"], str):
            last["content"] += f"\n\n{text}"
        else:
            self.messages.append({"role": "user", "content": text})

    def _reply(self, reply: e.ModelReplied) -> None:
        if len(self.messages) == 1:
            self._note("The user's message was lost.")
        elif self.messages[-1]["role"] == "assistant":
            self._note("A message was lost here.")
        finished = [self._result_of(call) for call in reply.calls]
        outputs = [result.output if result else _LOST for result in finished]
        message: Json = {"role": "assistant", "content": reply.text if reply.text.strip() else ""}
        own = reply.model == self._model  # another model would reject its signatures, and perhaps its ids
        if own:
            message |= reply.signed
            if reply.reasoning_returns and "thinking_blocks" not in reply.signed:
                message["reasoning_content"] = reply.reasoning
        self.messages.append(message)
        written = any(call.written for call in reply.calls)
        if reply.calls and self._has_tool_messages and not written:
            message["tool_calls"] = calls = [self._native_call(call, own) for call in reply.calls]
            self.messages += (
                {"role": "tool", "tool_call_id": call["id"], "content": output}
                for call, output in zip(calls, outputs, strict=True)
            )
        elif reply.calls:
            if not written or not message["content"]:
                message["content"] = (
                    f"{message['content']}\n{write_calls(reply.calls, bare=self._wording.brief)}".lstrip()
                )
            accepted = any(each and (each.tool, each.outcome) == (UPDATE_PLAN.name, "ok") for each in finished)
            self._failures = (self._failures + 1) * bool(finished[-1] and finished[-1].outcome == "failed")
            planning, retry = self._planning and not accepted, self._failures == 1
            move = next_move(reply.calls[-1], self._request, brief=self._wording.brief, planning=planning, retry=retry)
            self._user(write_results(zip(reply.calls, outputs, strict=True)) + f"\n{move}" * (not reply.final))
        for result in finished:
            for image in result.images if result else ():
                self._image(image)

    def _native_call(self, call: ToolCall, own: bool) -> Json:
        given = call.provider_id
        call_id = given if own and given and given not in self._ids else call.id
        self._ids.add(call_id)
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        function = {"name": _NOT_IN_NAMES.sub("_", call.name)[:64] or "unnamed", "arguments": arguments}
        return {"id": call_id, "type": "function", "function": function, **(call.signed if own else {})}

    def _image(self, image: Image) -> None:
        """In a message of its own, since most providers take only text as a tool's result."""
        if not self._vision or not (data := self._blobs.get(image.blob)):
            self._note(f"The image {image.name} cannot be shown to you.")
            return
        address = f"data:{image.media_type};base64,{base64.b64encode(data).decode()}"
        parts = [
            {"type": "image_url", "image_url": {"url": address}},
            {"type": "text", "text": f"[Note from wakeline: This is {image.name}.]"},
        ]
        self.messages.append({"role": "user", "content": parts})
