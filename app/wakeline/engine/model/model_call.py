"""Getting one finished reply from the model, with retries that are seen, recorded and can be interrupted."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import takewhile
from typing import TypeVar

from wakeline.core import events as e
from wakeline.core.live import Progress, ReplyGrew
from wakeline.core.secrets import MaskedStream
from wakeline.core.tokens import CAUTIOUS_BYTES
from wakeline.core.values import Json, Usage
from wakeline.engine.call_styles.choice import current_style
from wakeline.engine.call_styles.style import StreamFilter
from wakeline.engine.calls.mcp_tools import refused_tools
from wakeline.engine.context.messages import Transcript
from wakeline.engine.context.reminders import remind
from wakeline.engine.context.request_prefix import learn_profile, prepare, warn_once
from wakeline.engine.context.window import Gauge, schemas
from wakeline.engine.model import budget_checks
from wakeline.engine.model.replies import plain_reply_event, reply_event
from wakeline.engine.runtime import Runtime, ThreadRuntime
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.protocol import CallGrew, Complete, Completion, ModelError, Sent

T = TypeVar("T")

MOST_ATTEMPTS = 5
FIRST_WAIT_S = 1.0
_LONGEST_WAIT_S = 300
# For each thing that a server can say its model lacks: the field of the profile, and what the user is told.
_DOING_WITHOUT = {
    "no_tools": ("native_tools", "has no native tool calls, so the tools are described in its prompt"),
    "no_vision": ("vision", "cannot see images, so they are left out"),
    "no_reasoning": ("reasoning", "has no setting for effort, so none is sent"),
}


class Stream:
    """Shows a reply as it arrives, and keeps it in case it is never finished."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.model = runtime.state.settings.model_name
        self.filter: StreamFilter = lambda piece: piece
        self.allowance: budget_checks.Allowance | None = None
        self._characters = 0  # of all that the model has written, its calls included
        self._begin()

    def _begin(self) -> None:
        secrets = self._runtime.journal.secrets
        self._pieces: list[ReplyGrew] = []
        self._text, self._reasoning = MaskedStream(secrets), MaskedStream(secrets)

    def on_news(self, news: object) -> None:
        if isinstance(news, Sent):
            self._runtime.journal.append_request(self.model, news.url, news.body, self._runtime.thread)
        elif isinstance(news, CallGrew):
            self._characters += news.characters
        elif isinstance(news, ReplyGrew):
            self._characters += len(news.text) + len(news.reasoning)
            if news.replaces:
                self._begin()
            if piece := self.filter(news):
                self._show(piece)
        elif isinstance(news, Progress):
            self._runtime.show(news)

    def _show(self, piece: ReplyGrew) -> None:
        self._pieces.append(piece)
        reasoning = self._reasoning.feed(piece.reasoning)
        if piece.text:  # The reasoning is over, so none of it need be held back any longer.
            reasoning += self._reasoning.flush()
        self._runtime.show(ReplyGrew(self._text.feed(piece.text), reasoning, piece.replaces))

    @property
    def cut(self) -> e.ReplyCut:
        return e.ReplyCut("".join(each.text for each in self._pieces), "".join(each.reasoning for each in self._pieces))

    def charge(self, *, was_interrupted: bool = False) -> Usage:
        """Count a reply that broke off against the cost cap. It is billed, though the server never said how much."""
        if not ((self._characters or was_interrupted) and self.allowance and self.allowance.price):
            return Usage()
        usage = self.allowance.usage(self._characters // CAUTIOUS_BYTES)
        budget_checks.count_between_turns(self._runtime, usage)
        return usage

    def keep_as_cut(self, usage: Usage) -> None:
        if self._pieces or usage != Usage():
            self._runtime.append(replace(self.cut, usage=usage))


async def _persist(runtime: Runtime, attempt: Callable[[Stream], Awaitable[T]], *, was_up: bool) -> T:
    number = 0
    while True:
        number, stream = number + 1, Stream(runtime)
        try:
            return await attempt(stream)
        except asyncio.CancelledError:
            stream.keep_as_cut(stream.charge(was_interrupted=True))
            raise
        except ModelError as error:
            if _withhold(runtime, error, number) or _do_without(runtime, error, number):
                continue
            wait_s = _wait_before_retry(error, number, was_up=was_up)
            runtime.append(e.ModelFailed(error.message, number, wait_s, stream.cut.text, usage=stream.charge()))
            if wait_s is None:
                stream.keep_as_cut(Usage())
                raise _given_up(error, number) from None
            await asyncio.sleep(wait_s)


async def _prepare(runtime: Runtime, *, first: bool) -> None:
    while first or not (prepared := runtime.state.prepared):
        settings = runtime.state.settings
        profile = await learn_profile(runtime, endpoint_for(settings, runtime.setup.config))
        if runtime.state.settings == settings:  # or they changed while we waited
            return prepare(runtime, profile)
    return prepare(runtime, prepared.profile)


async def get_ready(runtime: Runtime, *, first: bool) -> None:
    """Leaves a system prompt that fits the settings. `first` is for the first call since the user last spoke."""
    await _persist(runtime, lambda _: _prepare(runtime, first=first), was_up=not first)


async def _complete(
    runtime: Runtime,
    messages: list[Json],
    tools: list[Json],
    stream: Stream,
    short_reply_tokens: int = 0,
    *,
    counted_tokens: int = 0,
) -> Completion:
    state, settings = runtime.state, runtime.state.settings
    assert state.prepared
    profile = state.prepared.profile
    if settings.effort not in (None, "off") and profile.reasoning is False:
        warn_once(runtime, f"{settings.model} {_DOING_WITHOUT['no_reasoning'][1]}.")
    stream.model = settings.model_name
    request = Complete(
        endpoint_for(settings, runtime.setup.config).as_found(profile),
        messages,
        tools,
        profile.window,
        runtime.journal.id + runtime.thread,
        None if profile.reasoning is False else settings.effort,
        "off" if short_reply_tokens else settings.prompt_cache,  # nothing would read what a call on the side cached
        runtime.setup.config.budgets.native_task_tokens,
        short_reply_tokens,
        ({} if short_reply_tokens else current_style(runtime).request_options(runtime)) | runtime.sampling,
    )
    async with budget_checks.allowance(runtime, request, counted_tokens) as allowance:
        stream.allowance = allowance
        completion = await runtime.services.worker.run(allowance.applied_to(request), Completion, stream.on_news)
    budget_checks.count_between_turns(runtime, completion.usage)
    if allowance.has_cut(completion):
        # It is not recorded as a reply, so nothing can take it for an answer, or run its calls.
        stream.keep_as_cut(completion.usage)
        raise budget_checks.cut_short(runtime)
    return completion


async def ask_model(runtime: Runtime, transcript: Transcript, gauge: Gauge, *, first: bool) -> None:
    """Appends a ModelReplied, or raises ModelError."""

    async def attempt(stream: Stream) -> None:
        if runtime.state.settings != settings or not runtime.state.prepared:  # changed while a retry waited
            await _prepare(runtime, first=False)
            while not await remind(runtime, first=False):
                await _prepare(runtime, first=False)
        state, began = runtime.state, time.monotonic()
        assert state.prepared
        messages = transcript.messages(state, runtime.earlier)
        stream.filter = current_style(runtime).stream_filter()
        counted = 0 if runtime.earlier else gauge.used_tokens(state)
        completion = await _complete(runtime, messages, schemas(state.prepared).schemas, stream, counted_tokens=counted)
        runtime.local.model_answered = runtime.state.settings == state.settings
        concluding = bool(state.turn and state.turn.concluding)
        runtime.append(reply_event(runtime, completion, stream.model, time.monotonic() - began, concluding=concluding))

    settings = runtime.state.settings
    await _persist(runtime, attempt, was_up=not first)


async def ask_aside(lead: Runtime, purpose: str, system: str, text: str, reply_tokens: int) -> e.ModelReplied:
    """One question in a fresh context with no tools, in a thread named for its purpose. Raises ModelError."""
    runtime = ThreadRuntime(lead, f"{lead.thread}/{purpose}".lstrip("/"))
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]

    async def attempt(stream: Stream) -> e.ModelReplied:
        if not lead.state.prepared:
            await _prepare(lead, first=False)
        began = time.monotonic()
        reply = await _complete(runtime, lead.journal.secrets.mask_all(messages), [], stream, reply_tokens)
        event = plain_reply_event(reply, stream.model, time.monotonic() - began)
        runtime.append(event)
        return event

    return await _persist(runtime, attempt, was_up=lead.local.model_answered)


def _withhold(runtime: Runtime, error: ModelError, attempt: int) -> bool:
    """Or every later request would be refused too. A signature covers all before it, so a compaction can void it."""
    if error.kind not in ("bad_signature", "bad_image"):
        return False
    withheld = e.ContentWithheld("images" if error.kind == "bad_image" else "reasoning")
    since = takewhile(lambda event: event != withheld, (record.event for record in reversed(runtime.state.history)))
    if not any(getattr(event, "images" if withheld.kind == "images" else "signed", None) for event in since):
        return False
    runtime.append(e.ModelFailed(error.message, attempt))
    runtime.append(withheld)
    if withheld.kind == "images":
        runtime.append(e.NoticeShown(f"The images so far are left out from now on. {error.message}", "warning"))
    return True


def _do_without(runtime: Runtime, error: ModelError, attempt: int) -> bool:
    prepared = runtime.state.prepared
    offered = tuple(each["function"]["name"] for each in schemas(prepared).schemas) if prepared else ()
    refused = refused_tools(error.message, offered) if error.kind in ("final", "no_tools") else []
    if prepared and (refused := [name for name in refused if name in runtime.tools]):
        runtime.append(e.ModelFailed(error.message, attempt))
        for tool in refused:
            runtime.services.servers.leave_out(tool, "the provider refuses its schema")
        prepare(runtime.conversation, prepared.profile)
        return True
    name, consequence = _DOING_WITHOUT.get(error.kind, ("", ""))
    if not prepared or not name or getattr(prepared.profile, name) is False:
        return False
    runtime.append(e.ModelFailed(error.message, attempt))
    runtime.append(e.NoticeShown(f"{runtime.state.settings.model} {consequence}."))
    prepare(runtime.conversation, replace(prepared.profile, **{name: False}))
    return True


def _wait_before_retry(error: ModelError, attempt: int, *, was_up: bool) -> float | None:
    # A server that was never up is better reported at once; one that went away in mid-turn is probably restarting.
    passing = error.kind == "passing" or (error.kind == "unreachable" and was_up)
    if not passing or attempt >= MOST_ATTEMPTS or (error.retry_after_s or 0) > _LONGEST_WAIT_S:
        return None
    backoff_s = FIRST_WAIT_S * 2.0 ** (attempt - 1) * random.uniform(1, 1.25)
    return max(round(backoff_s, 2), error.retry_after_s or 0)


def _given_up(error: ModelError, attempts: int) -> ModelError:
    if error.kind != "passing":
        return error
    if (error.retry_after_s or 0) > _LONGEST_WAIT_S:
        return replace(error, message=f"{error} It asks for a wait of {(error.retry_after_s or 0) / 60:.0f} minutes.")
    return replace(error, message=f"{error} It was tried {attempts} times; try again later.")
