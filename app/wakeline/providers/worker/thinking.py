"""Telling reasoning from the answer when a model writes it inline, between <think> tags."""

from typing import Any

from litellm.llms.ollama.chat.transformation import OllamaChatCompletionResponseIterator

from wakeline.core.live import ReplyGrew
from wakeline.core.values import Json

_OPEN, _CLOSE = "<think>", "</think>"


def leave_ollama_tags_alone() -> None:
    """litellm deletes these tags wherever they stand in Ollama's text, and then misfiles what follows."""
    parse = OllamaChatCompletionResponseIterator.chunk_parser

    def parse_faithfully(self: Any, chunk: Json) -> Any:
        parsed = parse(self, chunk)
        delta, message = parsed.choices[0].delta, chunk["message"]
        delta.content, delta.reasoning_content = message.get("content") or None, message.get("thinking") or None
        return parsed

    OllamaChatCompletionResponseIterator.chunk_parser = parse_faithfully


class ThinkTags:
    """Only a tag that opens the reply counts: later on, the model is talking about tags."""

    def __init__(self) -> None:
        self._phase = "opening"
        self._held = ""  # may turn out to be the start of a tag

    def feed(self, piece: str) -> ReplyGrew:
        text, reasoning, self._held = self._held + piece, "", ""
        if self._phase == "opening":
            if text.lstrip().startswith(_OPEN):
                self._phase, text = "thinking", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()):
                self._held, text = text, ""
            else:
                self._phase = "answering"
        if self._phase == "thinking":
            reasoning, closed, text = text.partition(_CLOSE)
            if closed:
                self._phase = "closed"
            elif (start := reasoning.rfind("<")) >= 0 and _CLOSE.startswith(reasoning[start:]):
                reasoning, self._held = reasoning[:start], reasoning[start:]
        if self._phase == "closed" and (text := text.lstrip()):
            self._phase = "answering"
        return ReplyGrew(text, reasoning)

    def flush(self) -> ReplyGrew:
        held, self._held = self._held, ""
        return ReplyGrew(reasoning=held) if self._phase == "thinking" else ReplyGrew(held)
