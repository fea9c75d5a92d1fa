"""A request's body that is sent byte for byte, in whichever provider's format it is."""

import json
from dataclasses import dataclass, field, replace

from wakeline.core.text import to_json
from wakeline.core.values import Json
from wakeline.providers.endpoint import Api

# Each is an object within the body, or "" for the body itself, and the name there of the limit on the reply.
_LIMIT_PLACES = (
    ("", "max_tokens"),
    ("", "max_completion_tokens"),
    ("", "max_output_tokens"),
    ("generationConfig", "max_output_tokens"),
    ("generationConfig", "maxOutputTokens"),
    ("options", "num_predict"),
)


@dataclass(frozen=True, slots=True)
class Verbatim:
    body: bytes  # A JSON object.
    headers: dict[str, str] = field(default_factory=dict)  # Those that the body depends on, such as its betas.

    @property
    def data(self) -> Json:
        return dict(json.loads(self.body))

    @property
    def api(self) -> Api:
        return "responses" if "input" in self.data else "chat"

    @property
    def reply_limit(self) -> int:
        """Return the most tokens that the body lets the model write, or 0 if it sets no limit."""
        data = self.data
        limits = (_section(data, section).get(name) for section, name in _LIMIT_PLACES)
        return max((limit for limit in limits if isinstance(limit, int) and limit > 0), default=0)

    def with_data(self, data: Json) -> "Verbatim":
        """Return it with another body. If that says the same as this one, the bytes stay as they are."""
        return self if data == self.data else replace(self, body=to_json(data).encode(errors="replace"))

    def with_reply_limit(self, tokens: int) -> "Verbatim":
        data = self.data
        in_use = [(section, name) for section, name in _LIMIT_PLACES if name in _section(data, section)]
        for section, name in in_use or [_usual_limit_place(data)]:
            if section:
                data[section] = _section(data, section) | {name: tokens}
            else:
                data[name] = tokens
        return self.with_data(data)


def _section(data: Json, name: str) -> Json:
    section = data.get(name) if name else data
    return section if isinstance(section, dict) else {}


def _usual_limit_place(data: Json) -> tuple[str, str]:
    if "contents" in data:  # It is Gemini's.
        return "generationConfig", "max_output_tokens"
    if "options" in data:  # It is Ollama's.
        return "options", "num_predict"
    return "", "max_output_tokens" if "input" in data else "max_tokens"
