"""Getting one finished reply from the model, with retries that are seen, recorded and can be interrupted."""

import asyncio
import random
import time
from dataclasses import replace
from functools import cache

from wakeline.core import events as e
from wakeline.core.live import Progress, ReplyGrew
from wakeline.core.secrets import MaskedStream
from wakeline.core.values import Json
from wakeline.engine.messages import build_messages
from wakeline.engine.preparation import learn_profile, prepare, warn_once
from wakeline.engine.prompt import is_small
from wakeline.engine.replies import reply_event
from wakeline.engine.runtime import Runtime
from wakeline.providers.endpoint import Endpoint, endpoint_for
from wakeline.providers.protocol import Complete, Completion, ModelError, Sent
from wakeline.tools.registry import TOOLS

MOST_ATTEMPTS = 5
FIRST_WAIT_S = 1.0
_LONGEST_WAIT_S = 300
# For each thing that a server can say its model lacks: the field of the profile, and what the user is told.
_DOING_WITHOUT = {
    "no_tools": ("native_tools", "has no native tool calls, so the tools are described in its prompt"),
    "no_vision": ("vision", "cannot see images, so they are left out"),
    "no_reasoning": ("reasoning", "has no setting for effort, so none is sent"),
}


class _Stream:
    """Shows a reply as it arrives, and keeps it in case it is never finished."""

    def __init__(self, runtime: Runtime, model: str) -> None:
        self._journal = runtime.journal
        self._model = model
        self._pieces: list[ReplyGrew] = []
        self._text, self._reasoning = MaskedStream(self._journal.secrets), MaskedStream(self._journal.secrets)

    def on_news(self, news: object) -> None:
        if isinstance(news, Sent):
            self._journal.append_request(self._model, news.url, news.body)
        elif isinstance(news, ReplyGrew):
            self._pieces.append(news)
            reasoning = self._reasoning.feed(news.reasoning) + (self._reasoning.flush() if news.text else "")
            self._journal.show(ReplyGrew(self._text.feed(news.text), reasoning))
        elif isinstance(news, Progress):
            self._journal.show(news)

    @property
    def cut(self) -> e.ReplyCut:
        return e.ReplyCut("".join(each.text for each in self._pieces), "".join(each.reasoning for each in self._pieces))

    def keep_as_cut(self) -> None:
        if self._pieces:
            self._journal.append(self.cut)


@cache
def _schemas(names: tuple[str, ...], brief: bool) -> list[Json]:
    return [TOOLS[name].schema(brief=brief) for name in names]


def _request(runtime: Runtime, endpoint: Endpoint) -> Complete:
    state = runtime.journal.state
    assert state.prepared
    profile, effort = state.prepared.profile, state.settings.effort
    messages = build_messages(state, runtime.journal.blobs)
    if effort not in (None, "off") and profile.reasoning is False:
        warn_once(runtime, f"{endpoint.model} {_DOING_WITHOUT['no_reasoning'][1]}.")
    if endpoint.provider.name == "ollama" and sum(len(each["content"]) for each in messages) > profile.window * 3.5:
        warn_once(
            runtime,
            f"The conversation has outgrown the window of {profile.window:,} tokens, so Ollama drops its oldest part. "
            "Raise --max-tokens, or start afresh with /clear.",
        )
    return Complete(
        endpoint,
        messages,
        _schemas(state.prepared.tools, is_small(profile)) if profile.native_tools else [],
        profile.window,
        runtime.journal.id,
        None if profile.reasoning is False else effort,
        state.settings.prompt_cache,
        runtime.config.budgets.native_task_tokens,
    )


async def ask_model(runtime: Runtime, *, first: bool) -> None:
    """Appends a ModelReplied, or raises ModelError. `first` is for the first call since the user last spoke."""
    journal = runtime.journal
    attempt = 0
    while True:
        attempt += 1
        settings = journal.state.settings
        endpoint = endpoint_for(settings, runtime.config)
        stream = _Stream(runtime, settings.model_name)
        try:
            if first or not journal.state.prepared or journal.state.prepared.tools != tuple(runtime.tools):
                profile = await learn_profile(runtime, endpoint)
                if journal.state.settings != settings:  # changed while we waited
                    attempt -= 1
                    continue
                prepare(runtime, profile)
            began = time.monotonic()
            completion = await runtime.worker.run(_request(runtime, endpoint), Completion, stream.on_news)
        except asyncio.CancelledError:
            stream.keep_as_cut()
            raise
        except ModelError as error:
            if _do_without(runtime, error, attempt):
                continue
            wait_s = _wait_before_retry(error, attempt, was_up=not first)
            journal.append(e.ModelFailed(error.message, attempt, wait_s, stream.cut.text))
            if wait_s is None:
                stream.keep_as_cut()
                raise _given_up(error, attempt) from None
            await asyncio.sleep(wait_s)
        else:
            runtime.model_answered = journal.state.settings == settings
            seq, duration_s = journal.state.seq + 1, time.monotonic() - began
            journal.append(reply_event(completion, settings.model_name, seq, runtime.tools, duration_s))
            if completion.usage.unpriced and runtime.config.budgets.cost_usd:
                warn_once(
                    runtime, f"No price is known for {endpoint.model}, so turnCostUsd cannot hold. Give one in config."
                )
            return


def _do_without(runtime: Runtime, error: ModelError, attempt: int) -> bool:
    prepared = runtime.journal.state.prepared
    name, consequence = _DOING_WITHOUT.get(error.kind, ("", ""))
    if not prepared or not name or getattr(prepared.profile, name) is False:
        return False
    runtime.journal.append(e.ModelFailed(error.message, attempt))
    runtime.journal.append(e.NoticeShown(f"{runtime.journal.state.settings.model} {consequence}."))
    prepare(runtime, replace(prepared.profile, **{name: False}))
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
