"""Getting one finished reply from the model, with retries that are seen, recorded and can be interrupted."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from wakeline.core import events as e
from wakeline.core.live import Progress, ReplyGrew
from wakeline.core.secrets import MaskedStream
from wakeline.core.tokens import CAUTIOUS_BYTES
from wakeline.core.values import Json, Usage
from wakeline.engine.call_styles.choice import current_style
from wakeline.engine.call_styles.style import StreamFilter
from wakeline.engine.context.messages import Transcript
from wakeline.engine.context.reminders import remind
from wakeline.engine.context.request_prefix import learn_profile, prepare, warn_once
from wakeline.engine.context.window import Gauge, tool_schemas
from wakeline.engine.model import budget_checks, retries
from wakeline.engine.model.fallback import avoid_known_outage, fall_back
from wakeline.engine.model.refused_content import RefusedContent
from wakeline.engine.model.replies import plain_reply_event, reply_event
from wakeline.engine.model.side_questions import SideRuntime
from wakeline.engine.runtime import Runtime
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.protocol import CallGrew, Complete, Completion, Corrected, ModelError, News, Sent

T = TypeVar("T")

_LOST_REQUEST = "wakeline stopped before the reply was finished."


class ReplyStream:
    """Shows a reply as it arrives, and keeps it in case it is never finished."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.model = runtime.state.settings_in_use.model_name
        self.filter: StreamFilter = lambda piece: piece
        self.allowance: budget_checks.Allowance | None = None
        self.is_billed = False
        self.first_token_s: float | None = None
        self._sent_at: float | None = None
        self._characters = 0  # This counts all that the model has written, its calls included.
        self._start_over()

    def _start_over(self) -> None:
        secrets = self._runtime.journal.secrets
        self._pieces: list[ReplyGrew] = []
        self._masked_text = MaskedStream(secrets)
        self._masked_reasoning = MaskedStream(secrets)

    def on_news(self, news: News) -> None:
        if isinstance(news, Sent):
            self._sent_at = time.monotonic()
            self._runtime.journal.append_request(
                self.model, news.url, news.body, thread=self._runtime.thread, envelope=news.envelope
            )
        elif isinstance(news, CallGrew):
            self._count(news.characters)
        elif isinstance(news, ReplyGrew):
            self._count(len(news.text) + len(news.reasoning))
            if news.replaces:
                self._start_over()
            if piece := self.filter(news):
                self._show(piece)
        elif isinstance(news, Corrected):
            self._runtime.append(e.ModelFailed(news.refusal, attempt=1))
            warn_once(self._runtime, news.notice)
        elif isinstance(news, e.NoticeShown):
            warn_once(self._runtime, news.text)
        elif isinstance(news, Progress):
            self._runtime.show(news)

    def _count(self, characters: int) -> None:
        self._characters += characters
        if self.first_token_s is None and self._sent_at is not None:
            self.first_token_s = round(time.monotonic() - self._sent_at, 3)

    def _show(self, piece: ReplyGrew) -> None:
        self._pieces.append(piece)
        reasoning = self._masked_reasoning.feed(piece.reasoning)
        if piece.text:  # The reasoning is over, so none of it need be held back any longer.
            reasoning += self._masked_reasoning.flush()
        self._runtime.show(ReplyGrew(self._masked_text.feed(piece.text), reasoning, piece.replaces))

    def finish(self) -> None:
        """Show the last word, which was held back in case it was the start of a secret."""
        rest = ReplyGrew(self._masked_text.flush(), self._masked_reasoning.flush())
        if rest.text or rest.reasoning:
            self._runtime.show(rest)

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self._pieces)

    def charge(self, *, was_interrupted: bool = False) -> Usage:
        """Count a reply that broke off. It is billed, though the server never said how much.

        Under a cost cap that is estimated. Otherwise no price is at hand, and it is recorded as not known.
        """
        if not self.allowance or not self.allowance.price:
            was_sent = self._sent_at is not None
            has_begun = self._characters > 0 or (was_interrupted and was_sent)  # It may reason unseen.
            return Usage(unpriced=self.is_billed and has_begun)
        if not self._characters and not was_interrupted:
            return Usage()
        usage = self.allowance.usage(self._characters // CAUTIOUS_BYTES)
        budget_checks.count_between_turns(self._runtime, usage)
        return usage

    def charge_for(self, error: ModelError) -> Usage:
        """Count a failed reply against the cost cap, by the server's own counts if it came far enough to give them."""
        if error.usage is None:
            return self.charge()
        budget_checks.count_between_turns(self._runtime, error.usage)
        return error.usage

    def end_with(self, error: ModelError) -> None:
        """End a reply that will not be asked for again. The text of a declined one would have the next declined too."""
        if error.kind not in ("declined", "malformed_call"):
            self.keep_as_cut(Usage())
        elif self._pieces:
            self._runtime.append(e.ReplyCut(""))

    def keep_as_cut(self, usage: Usage) -> None:
        """Record what has arrived of a reply that will not be finished, and what it cost."""
        if self._pieces or usage != Usage():
            reasoning = "".join(piece.reasoning for piece in self._pieces)
            self._runtime.append(e.ReplyCut(self.text, reasoning, usage=usage))


async def prepare_model(runtime: Runtime, *, first: bool) -> None:
    """Record a system prompt that fits the settings. `first` is for the first request since the user last spoke."""
    while True:
        await avoid_known_outage(runtime)
        try:
            await _with_retries(
                runtime, lambda _: _prepare(runtime.conversation, first=first), was_up=_was_up(runtime, first=first)
            )
            return
        except ModelError as error:
            await fall_back(runtime, error)


async def ask_model(runtime: Runtime, transcript: Transcript, gauge: Gauge, *, first: bool) -> None:
    """Send the conversation and append the ModelReplied, or raise ModelError.

    In an outage it may append a ModelFellBack instead. The caller then begins again, with `prepare_model`.
    """
    first_settings = runtime.state.settings_in_use
    latest_settings = first_settings
    refused_content = RefusedContent(runtime)

    async def attempt(stream: ReplyStream) -> None:
        nonlocal latest_settings
        await _read_images(runtime, transcript)
        latest_settings = runtime.state.settings_in_use
        # The user may have changed the settings while a retry waited.
        if latest_settings != first_settings or not runtime.state.prepared:
            await _prepare(runtime, first=False)
            while not await remind(runtime, first=False):
                await _prepare(runtime, first=False)
        state = runtime.state
        assert state.prepared
        latest_settings = state.settings_in_use
        began = time.monotonic()
        messages = refused_content.applied_to(transcript.messages(state, runtime.earlier))
        stream.filter = current_style(runtime).stream_filter()
        counted_tokens = 0 if runtime.earlier else gauge.used_tokens(state)
        request = make_request(runtime, messages, tools=tool_schemas(state.prepared).schemas)
        completion = await send(runtime, request, stream, counted_tokens=counted_tokens)
        stream.finish()
        refused_content.confirm_trial()
        runtime.local.model_answered = runtime.state.settings_in_use == latest_settings
        concluding = bool(state.turn and state.turn.concluding)
        duration_s = time.monotonic() - began
        event = reply_event(runtime, completion, stream.model, duration_s, concluding=concluding)
        _check_ending(runtime, completion, event)
        runtime.append(replace(event, first_token_s=stream.first_token_s))

    try:
        await _with_retries(runtime, attempt, was_up=_was_up(runtime, first=first), refused_content=refused_content)
    except ModelError as error:
        # If the user has chosen another model meanwhile, that is tried next, and it has not failed.
        if not (error.is_outage and runtime.state.settings_in_use != latest_settings):
            await fall_back(runtime, error)


async def _read_images(runtime: Runtime, transcript: Transcript) -> None:
    """Bring the transcript up to date on a thread, since it reads any new images from the disk."""
    state = runtime.state
    if state.prepared and state.prepared.profile.vision:
        await asyncio.to_thread(transcript.messages, state, runtime.earlier)


async def prepare_side_model(runtime: SideRuntime) -> None:
    """See that the profile is known of the model that takes the next side question."""
    await avoid_known_outage(runtime)
    if not runtime.state.prepared:
        await prepare_model(runtime, first=True)


async def ask_side_question(runtime: SideRuntime, system: str, text: str, reply_tokens: int) -> e.ModelReplied | None:
    """Ask one question in a fresh context with no tools, or raise ModelError.

    Return None if a fallback has taken over. Its window may differ, so the caller prepares and sizes again.
    """
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]

    async def attempt(stream: ReplyStream) -> e.ModelReplied:
        if not runtime.state.prepared:
            await _prepare(runtime.conversation, first=False)
        began = time.monotonic()
        masked = runtime.journal.secrets.mask_all(messages)
        request = make_request(runtime, masked, tools=[], short_reply_tokens=reply_tokens)
        completion = await send(runtime, request, stream)
        runtime.local.model_answered = True
        event = plain_reply_event(completion, stream.model, time.monotonic() - began)
        _check_ending(runtime, completion, event)
        runtime.append(replace(event, first_token_s=stream.first_token_s))
        return event

    try:
        return await _with_retries(runtime, attempt, was_up=runtime.local.model_answered)
    except ModelError as error:
        await fall_back(runtime, error)
        return None


def _check_ending(runtime: Runtime, completion: Completion, reply: e.ModelReplied) -> None:
    """Take a reply whose finish reason we do not know only if nothing in it would run. It may be a normal end."""
    if not completion.unknown_ending:
        return
    what_happened = f"{reply.model} gave a finish reason that wakeline does not know ({completion.unknown_ending})"
    if reply.calls:
        message = f"{what_happened}, so none of its calls ran. Resume to ask again, or try another model."
        raise ModelError("declined", message, usage=completion.usage)
    warn_once(runtime, f"{what_happened}. Such a reply may be incomplete.")


def _was_up(runtime: Runtime, *, first: bool) -> bool:
    """Tell whether the server is known to have answered earlier in this turn."""
    return runtime.local.model_answered if runtime.state.fallback else not first


async def _with_retries(
    runtime: Runtime,
    attempt: Callable[[ReplyStream], Awaitable[T]],
    *,
    was_up: bool,
    refused_content: RefusedContent | None = None,
) -> T:
    """Make the attempt until it succeeds, or raise ModelError. `was_up` says that the server has answered before."""
    refused_content = refused_content or RefusedContent(runtime)
    number = 0
    while True:
        number += 1
        stream = ReplyStream(runtime)
        try:
            return await attempt(stream)
        except asyncio.CancelledError:
            stream.keep_as_cut(stream.charge(was_interrupted=True))
            raise
        except ModelError as error:
            failure = e.ModelFailed(error.message, number, partial=stream.text, usage=stream.charge_for(error))
            if refused_content.withhold_what_is_named(error, failure):
                continue
            if await retries.leave_out_what_was_refused(runtime, error, failure):
                continue
            wait_s = retries.wait_before_retry(error, number, was_up=was_up)
            runtime.append(replace(failure, retry_in_s=wait_s))
            retries.tell_model_of_its_mistake(runtime, error)
            if wait_s is not None:
                await asyncio.sleep(wait_s)
            elif not refused_content.begin_next_trial(error):
                stream.end_with(error)
                raise retries.final_error(refused_content.error_to_report(error), number) from None


async def _prepare(runtime: Runtime, *, first: bool) -> None:
    while True:
        settings = runtime.state.settings_in_use
        if first or not runtime.state.prepared:
            profile = await learn_profile(runtime, endpoint_for(settings, runtime.setup.config))
        else:
            profile = runtime.state.prepared.profile
        # If they changed while we waited, this is another model's profile.
        if runtime.state.settings_in_use == settings and await prepare(runtime, profile):
            return


def make_request(runtime: Runtime, messages: list[Json], *, tools: list[Json], short_reply_tokens: int = 0) -> Complete:
    """Put a request together. Only a question outside the conversation has `short_reply_tokens`."""
    state = runtime.state
    assert state.prepared
    settings = state.settings_in_use
    profile = state.prepared.profile
    if settings.effort not in (None, "off") and profile.reasoning is False:
        warn_once(runtime, f"{settings.model} {retries.NO_EFFORT_SETTING}.")
    is_side_question = bool(short_reply_tokens)
    style_options = {} if is_side_question else current_style(runtime).request_options(runtime)
    return Complete(
        endpoint=endpoint_for(settings, runtime.setup.config).as_found(profile),
        messages=messages,
        tools=tools,
        window=profile.window,
        is_small_model=profile.is_small,
        session_id=runtime.journal.id + runtime.thread,
        effort=None if profile.reasoning is False else settings.effort,
        prompt_cache="off" if is_side_question else settings.prompt_cache,  # Nothing would read what it cached.
        task_budget_tokens=runtime.setup.config.budgets.native_task_tokens,
        short_reply_tokens=short_reply_tokens,
        sampling=style_options | runtime.sampling,
    )


async def send(runtime: Runtime, request: Complete, stream: ReplyStream, *, counted_tokens: int = 0) -> Completion:
    """Send the request within the budgets, and wait for the whole reply."""
    stream.model = runtime.state.settings_in_use.model_name
    _count_lost_request(runtime, is_free=request.endpoint.is_free)
    async with budget_checks.allowance(runtime, request, counted_tokens) as allowance:
        stream.allowance = allowance
        stream.is_billed = not request.endpoint.is_free
        completion = await runtime.services.worker.run(allowance.applied_to(request), Completion, stream.on_news)
    budget_checks.count_between_turns(runtime, completion.usage)
    if allowance.has_cut(completion):
        # It is not recorded as a reply, so nothing can take it for an answer, or run its calls.
        stream.keep_as_cut(completion.usage)
        raise budget_checks.cut_short(runtime, allowance)
    return completion


def _count_lost_request(runtime: Runtime, *, is_free: bool) -> None:
    """If a crash left the thread's last request without an outcome, record that its cost is not known."""
    journal = runtime.journal
    for index in reversed(range(len(journal.records))):
        record = journal.records[index]
        if record.thread != runtime.thread:
            continue
        if isinstance(record.event, e.ModelOutcome):
            return
        if isinstance(record.event, e.ModelRequested):
            was_free = is_free and record.event.model == runtime.state.settings_in_use.model_name
            if index < journal.opened_with and not was_free:
                runtime.append(e.ModelFailed(_LOST_REQUEST, attempt=1, usage=Usage(unpriced=True)))
            return
