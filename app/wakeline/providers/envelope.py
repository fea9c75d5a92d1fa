"""What may be recorded of a request besides its address and its body. It is enough for curl, and holds no secret."""

from collections.abc import Mapping
from urllib.parse import urlencode

from wakeline.core.events import Envelope
from wakeline.providers.dialects.base import PLACEHOLDER_KEY

PUBLIC_HEADERS = ("anthropic-version", "anthropic-beta")
KEY_HEADERS = ("x-api-key", "x-goog-api-key", "api-key", "authorization")
_PUBLIC_PARAMETERS = ("alt", "api-version")


def envelope_of(headers: Mapping[str, str], query: Mapping[str, str]) -> Envelope:
    key_headers = [
        name for name in KEY_HEADERS if headers.get(name, PLACEHOLDER_KEY).removeprefix("Bearer ") != PLACEHOLDER_KEY
    ]
    if "key" in query:  # Gemini takes it in either place.
        key_headers.append("x-goog-api-key")
    return Envelope(
        query=urlencode({name: query[name] for name in _PUBLIC_PARAMETERS if name in query}),
        headers={name: headers[name] for name in PUBLIC_HEADERS if name in headers},
        key_header=next(iter(key_headers), ""),
    )
