"""Has litellm pass on Ollama's replies as Ollama wrote them."""

from typing import Any

from litellm.llms.ollama.chat.transformation import OllamaChatCompletionResponseIterator

from wakeline.core.values import Json


def leave_ollama_tags_alone() -> None:
    """litellm deletes these tags wherever they stand in Ollama's text, and then misfiles what follows."""
    parse = OllamaChatCompletionResponseIterator.chunk_parser

    def parse_faithfully(self: Any, chunk: Json) -> Any:
        parsed = parse(self, chunk)
        delta, message = parsed.choices[0].delta, chunk["message"]
        delta.content, delta.reasoning_content = message.get("content") or None, message.get("thinking") or None
        return parsed

    OllamaChatCompletionResponseIterator.chunk_parser = parse_faithfully
