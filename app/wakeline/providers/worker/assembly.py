"""Putting a streamed reply together. litellm's own builder merges calls that share an index, and drops some."""

import json
from collections.abc import Callable, Sequence

from wakeline.core.events import ENDLESS
from wakeline.core.live import ReplyGrew
from wakeline.core.values import Json, Usage
from wakeline.providers.protocol import CallGrew, Completion, RawCall
from wakeline.providers.worker.repetition import RepetitionWatch
from wakeline.providers.worker.think_tags import ThinkTags


class Assembly:
    def __init__(self, tell: Callable[[ReplyGrew | CallGrew], None], messages: Sequence[Json] = ()) -> None:
        """`messages` are those of the request, which may call for a repetitive reply."""
        self.characters = 0
        self._messages = messages
        self._text_watch, self._reasoning_watch = RepetitionWatch(messages), RepetitionWatch(messages)
        self._calls_watch = RepetitionWatch(messages, is_data=True)
        self._tell = tell
        self._tags = ThinkTags()
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_returns = False
        self._calls: list[RawCall] = []
        self._by_index: dict[int, RawCall] = {}
        self._thought: list[str] = []  # of the thinking block that is not yet signed
        self._signed: dict[str, list[Json]] = {}
        self._signatures: list[str] = []

    @property
    def is_endless(self) -> bool:
        """Whether the reply only repeats itself by now, so that the server should be hung up on."""
        return self._text_watch.is_endless or self._reasoning_watch.is_endless or self._calls_watch.is_endless

    def add(self, delta: Json) -> None:
        if reasoning := delta.get("reasoning_content"):
            self._reasoning_returns = True
            self._tags.expects_lone_tag = False  # The server has already taken the reasoning out.
            self._grow(ReplyGrew(reasoning=reasoning))
        if text := delta.get("content"):
            self._grow(self._tags.feed(text))
        for block in delta.get("thinking_blocks", []):
            self._add_thinking(block)
        for detail in delta.get("reasoning_details", []):
            self._add_detail(detail)
        for item in delta.get("reasoning_items", []):
            self._signed.setdefault("reasoning_items", []).append(item)
        self._signatures += delta.get("provider_specific_fields", {}).get("thought_signatures", [])
        for fragment in delta.get("tool_calls", []):
            self._add_call(fragment)

    def _grow(self, piece: ReplyGrew) -> None:
        if piece.replaces:
            self.characters -= sum(map(len, self._text))
            self._text, self._text_watch = [], RepetitionWatch(self._messages)
        if piece.text or piece.reasoning or piece.replaces:
            self._text_watch.feed(piece.text)
            self._reasoning_watch.feed(piece.reasoning)
            self._text.append(piece.text)
            self._reasoning.append(piece.reasoning)
            self.characters += len(piece.text) + len(piece.reasoning)
            self._tell(piece)

    def _add_thinking(self, block: Json) -> None:
        """Anthropic's: text in pieces, then a signature over all of it."""
        if block.get("type") == "redacted_thinking":
            self._signed.setdefault("thinking_blocks", []).append(block)
        elif block.get("signature"):
            so_far, last = "".join(self._thought), block.get("thinking", "")
            whole = last if last.startswith(so_far) else so_far + last  # some routes repeat the text with it
            self._signed.setdefault("thinking_blocks", []).append({**block, "thinking": whole})
            self._thought.clear()
        else:
            self._thought.append(block.get("thinking", ""))

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter's: pieces of one entry share a type and an index."""
        details = self._signed.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        if "data" in detail or last.get("signature") or any(last.get(k) != detail.get(k) for k in ("type", "index")):
            details.append(dict(detail))
        else:
            joined = {key: last.get(key, "") + detail[key] for key in ("text", "summary") if detail.get(key)}
            last |= {key: value for key, value in detail.items() if value} | joined

    def _add_call(self, fragment: Json) -> None:
        function = fragment.get("function", {})
        call_id, name, arguments = fragment.get("id"), function.get("name") or "", function.get("arguments") or ""
        index = fragment.get("index", 0)
        call = self._by_index.get(index) or (self._calls[-1] if self._calls and not (call_id or name) else None)
        nameless = not (call_id or name)
        if call and nameless and call is not self._calls[-1] and call.arguments and _is_whole(call.arguments):
            call = self._calls[-1]  # The fragment had no index, and litellm made it 0.
        if call is None or _begins_another(call, call_id, name, arguments):
            call = RawCall()
            self._calls.append(call)
        if call_id or name:
            self._by_index[index] = call
        call.id, call.name = call.id or call_id, call.name or name
        call.arguments += arguments
        call.signed |= {
            key: fragment[key] for key in ("provider_specific_fields", "extra_content") if fragment.get(key)
        }
        self.characters += len(arguments)
        self._tell(CallGrew(len(arguments)))
        self._calls_watch.feed(arguments or name)

    def finish(self, finish_reason: str, usage: Usage) -> Completion:
        self._grow(self._tags.flush())
        if finish_reason == "length":
            self._text_watch.reach_length_limit()
            self._reasoning_watch.reach_length_limit()
        if self.is_endless:
            return self._without_repeats(usage)
        signed: Json = dict(self._signed)
        if self._signatures and not self._calls:
            signed["provider_specific_fields"] = {"thought_signatures": self._signatures}
        text, reasoning = "".join(self._text), "".join(self._reasoning)
        return Completion(text, self._calls, reasoning, self._reasoning_returns, signed, finish_reason, usage)

    def _without_repeats(self, usage: Usage) -> Completion:
        """A model that is shown its own loop carries on with it. None of the calls of such a reply is to run."""

        def kept(pieces: list[str], watch: RepetitionWatch) -> str:
            whole = "".join(pieces)
            return whole[: watch.fresh_characters] if watch.is_endless else whole

        return Completion(
            text=kept(self._text, self._text_watch),
            calls=[],
            reasoning=kept(self._reasoning, self._reasoning_watch),
            reasoning_returns=False,
            signed={},
            finish_reason=ENDLESS,
            usage=usage,
        )


def _is_whole(arguments: str) -> bool:
    if not arguments.rstrip().endswith("}"):
        return not arguments
    try:
        json.loads(arguments)
    except (ValueError, RecursionError):
        return False
    return True


def _begins_another(call: RawCall, call_id: str | None, name: str, arguments: str) -> bool:
    """Some servers repeat the name, or the id, on every fragment; others give two calls the same index or id."""
    if not (name and call.name):
        return False
    if name != call.name or (call_id and call.id and call_id != call.id and _is_whole(call.arguments)):
        return True
    repeated_id = call_id and call_id == call.id
    return bool(call.arguments) and _is_whole(call.arguments) and (bool(arguments.strip()) or not repeated_id)
