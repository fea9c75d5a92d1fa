"""What a replay sends: the recorded body, the messages taken from it, or what the user has edited."""

import json
import re

from wakeline.config.formats.json_files import parse_json
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.secrets import Secrets
from wakeline.core.values import Json, ModelChoice
from wakeline.host.display.request_parts import parts_of
from wakeline.host.replays.destination import went_to
from wakeline.providers.envelope import PUBLIC_HEADERS
from wakeline.providers.verbatim import Verbatim

_SIGNED_REASONING = re.compile(rb'"(signature|encrypted_content|thoughtSignature|thought_signature)"')
_SIGN_THE_BODY = ("bedrock", "sagemaker", "sagemaker_chat")  # litellm signs the body that it makes, and no other.
_OPTIONS = ("temperature", "top_p", "seed", "stop", "max_tokens", "tool_choice", "response_format")
_ROLES = ("system", "user", "assistant", "tool")


def as_it_was(request: e.ModelRequested, body: bytes, choice: ModelChoice, secrets: Secrets) -> Verbatim | None:
    """Return the recorded body for this model, masked again. Return None if it has to be rebuilt."""
    if not went_to(request, choice) or choice.provider in _SIGN_THE_BODY:
        return None
    recorded_headers = request.envelope.headers if request.envelope else {}
    verbatim = Verbatim(
        body, {name: str(recorded_headers[name]) for name in PUBLIC_HEADERS if name in recorded_headers}
    )
    data = secrets.mask_all(verbatim.data)
    if data != verbatim.data and _SIGNED_REASONING.search(body):
        return None
    if choice.name != request.model and "model" in data and not request.url.startswith("local:"):
        data["model"] = choice.model
    return verbatim.with_data(data)


def plain_messages(body: bytes) -> Json:
    """Take the messages from a request that the events do not give again, such as a summary's."""
    data = json.loads(body)
    parts = [part for part in parts_of(data) if part.kind != "parameters"]
    if any(part.kind not in ("system", "user", "assistant") for part in parts):
        raise UsageError(
            "That request is no part of a conversation, and has tools. It can only go to the server that it went to."
        )
    return {"messages": [{"role": part.kind, "content": part.text} for part in parts]}


def read_edited(text: str, secrets: Secrets) -> Json:
    """Read the request that the user has edited, and mask it."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):  # This parser is slower, but takes comments, and its errors name the place.
        data = parse_json(text.encode(errors="replace"), "The request")
    if not isinstance(data, dict):
        raise UsageError("The request must be one JSON object.")
    return secrets.mask_all(data)


def with_edits(verbatim: Verbatim, edited: Json) -> Verbatim:
    """Return the edited body, for the model that was chosen, and streamed as its reply will be read."""
    kept = {name: value for name, value in verbatim.data.items() if name in ("model", "stream")}
    return verbatim.with_data(edited | kept)


def checked_parts(edited: Json) -> Json:
    """Return an edited request that is in litellm's form, or refuse it. litellm would take an address or a key too."""
    if unknown := [name for name in edited if name not in ("messages", "tools", *_OPTIONS)]:
        raise UsageError(
            f"This model gets a rebuilt request, which cannot have {unknown[0]!r}. Edit a draft that was made for it. "
            f"That may have messages, tools, {', '.join(_OPTIONS)}."
        )
    messages = edited.get("messages")
    if not isinstance(messages, list) or not messages:
        raise UsageError("The request needs a list of messages.")
    for number, message in enumerate(messages, 1):
        is_whole = isinstance(message, dict) and isinstance(message.get("content"), str | list)
        if not is_whole or message.get("role") not in _ROLES:
            raise UsageError(f"Message {number} needs a content, and a role that is one of: {', '.join(_ROLES)}.")
    if not isinstance(edited.get("tools", []), list):
        raise UsageError("The request's tools must be a list.")
    return edited
