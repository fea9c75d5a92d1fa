"""One replay: choosing the form in which a recorded request goes to a model, and sending it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.fold import replay as fold_all
from wakeline.core.live import Live
from wakeline.core.state import State
from wakeline.core.text import to_json
from wakeline.core.values import Json
from wakeline.engine.model import replays
from wakeline.engine.model.replays import ReplayRuntime
from wakeline.engine.runtime import Runtime
from wakeline.host.display.call_list import list_calls
from wakeline.host.replays import bodies
from wakeline.host.replays.destination import model_for
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.bodies import rebuild_requests
from wakeline.providers.protocol import Complete, ModelError
from wakeline.providers.verbatim import Verbatim


@dataclass(frozen=True, slots=True, kw_only=True)
class _Original:
    seq: int
    request: e.ModelRequested
    body: bytes
    input_tokens: int  # It is 0 if no reply gave a count.
    state: State  # That of its conversation when it was sent. If it belongs to none, this has only the settings.


def _read_original(records: Sequence[e.Record], seq: int, blobs: Blobs) -> _Original:
    earlier = [record for record in records if record.seq <= seq]
    record = earlier[-1]
    assert isinstance(record.event, e.ModelRequested)
    *_, last = rebuild_requests((other for other in earlier if other.thread == record.thread), blobs)
    body = last.read()
    if body is None:
        raise UsageError("This request was lost to damage.")
    if record.event.url.endswith(("/embeddings", "/api/embed")):
        raise UsageError("That call asked for embeddings, so it has no reply to compare.")
    state = fold_all(earlier)
    if record.thread:
        subagent = state.subagent(record.thread)
        # A flow's node adds messages and options of its own, which no event holds.
        state = subagent.state if subagent and not subagent.is_node else State(settings=state.settings)
    [call] = (call for call in list_calls(records) if call.seq == seq)
    return _Original(seq=seq, request=record.event, body=body, input_tokens=call.usage.input_tokens, state=state)


class Replay:
    def __init__(self, runtime: ReplayRuntime, original: _Original, verbatim: Verbatim | None) -> None:
        self._runtime = runtime
        self._original = original
        self._verbatim = verbatim  # With None, the request is rebuilt.

    @classmethod
    async def of(cls, lead: Runtime, seq: int, model: str, on_update: Callable[[Live], object]) -> "Replay":
        """Find the model, and the form that it takes. Nothing is sent to it yet."""
        journal = lead.journal
        original = await asyncio.to_thread(_read_original, list(journal.records), seq, journal.blobs)
        choice = await model_for(model, original.request, journal, lead.setup.config)
        runtime = ReplayRuntime(lead, original.state, choice, on_update)
        await runtime.learn_about_model()
        verbatim = None
        if runtime.keeps_its_prompt:
            verbatim = await asyncio.to_thread(
                bodies.as_it_was, original.request, original.body, choice, journal.secrets
            )
        return cls(runtime, original, verbatim)

    async def draft(self) -> str:
        """Return the request as JSON for the user to edit."""
        data = self._verbatim.data if self._verbatim else await self._rebuilt()
        return await asyncio.to_thread(to_json, data, indent=2)

    def model_named_in(self, edited: Json) -> str:
        """Return the model's full name if the user has changed it in the body, or else ""."""
        settings = self._runtime.state.settings
        named = edited.get("model")
        if not self._verbatim or named == self._verbatim.data.get("model"):
            return ""
        if not isinstance(named, str) or not named.strip():
            raise UsageError('The request needs its "model".')
        name = f"{settings.provider}/{named}"
        return f"{name}@{settings.base_url}" if settings.base_url else name

    async def send_edited(self, edited: Json) -> None:
        if self._verbatim:
            request = replays.request_with_body(self._runtime, bodies.with_edits(self._verbatim, edited))
        else:
            request = replays.request_from_parts(self._runtime, bodies.checked_parts(edited))
        await self._send(request, "edited")

    async def send(self) -> None:
        runtime = self._runtime
        self._require_room()
        if not self._verbatim:
            await self._send(replays.request_from_parts(runtime, await self._rebuilt()), "rebuilt")
            return
        error = await self._send(replays.request_with_body(runtime, self._verbatim), "as it was")
        is_another_model = runtime.state.settings.model_name != self._original.request.model
        # The body has options for the model that it was made for, which this one may not take.
        if error and is_another_model and _finds_fault_with_the_body(error) and self._original.state.prepared:
            await self._send(replays.request_from_parts(runtime, await self._rebuilt()), "rebuilt after a refusal")

    def _require_room(self) -> None:
        """Refuse a request that the model cannot hold. Some servers would drop its start, and say nothing."""
        state = self._runtime.state
        assert state.prepared
        profile = state.prepared.profile
        tokens = self._original.input_tokens
        is_another_model = state.settings.model_name != self._original.request.model
        if is_another_model and tokens > profile.window and not profile.window_is_guess:
            raise UsageError(
                f"That request had {tokens:,} tokens, and the window of {state.settings.model_name} is "
                f"{profile.window:,}. Pick another model, or edit the request to shorten it."
            )

    async def _rebuilt(self) -> Json:
        if self._original.state.prepared:
            return await replays.rebuild(self._runtime)
        return self._runtime.journal.secrets.mask_all(bodies.plain_messages(self._original.body))

    async def _send(self, request: Complete, form: e.ReplayForm) -> ModelError | None:
        self._runtime.append(e.RequestReplayed(self._original.seq, form))
        return await replays.send_once(self._runtime, request)


def _finds_fault_with_the_body(error: ModelError) -> bool:
    return error.kind in ("final", "no_vision", "no_reasoning", "bad_signature") and error.usage is None
