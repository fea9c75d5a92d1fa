"""Sending an earlier request once more, outside the conversation. Nothing that the reply asks for is run."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.live import Live
from wakeline.core.state import REPLAY_THREAD, State
from wakeline.core.values import Json, ModelChoice, Profile
from wakeline.engine.context.messages import Transcript
from wakeline.engine.context.request_prefix import learn_profile, prepare
from wakeline.engine.context.window import tool_schemas
from wakeline.engine.context.withheld import without
from wakeline.engine.model.model_call import ReplyStream, make_request, send
from wakeline.engine.model.replies import reply_event
from wakeline.engine.runtime import Runtime, ThreadRuntime
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.protocol import Complete, ModelError
from wakeline.providers.verbatim import Verbatim


class ReplayRuntime(ThreadRuntime):
    """The runtime of one replay. Its state is that of the request's thread at the time, with the model to try."""

    is_replay = True

    def __init__(self, lead: Runtime, then: State, model: ModelChoice, on_update: Callable[[Live], object]) -> None:
        super().__init__(lead, REPLAY_THREAD)
        self.is_subagent = not then.id
        self.local.model_answered = False
        self._then = then
        self._state = replace(then, settings=then.settings.with_model(model), fallback=None, prepared=None)
        self._on_update = on_update

    @property
    def state(self) -> State:
        return self._state

    @property
    def conversation(self) -> Runtime:
        return self

    def show(self, update: Live) -> None:
        self._on_update(update)

    def append(self, event: e.Event) -> e.Record:
        if isinstance(event, e.ModelPrepared):  # The request will hold the prompt, and no later one uses it.
            self._state = replace(self._state, prepared=event)
            return e.Record(0, "", event)
        return super().append(event)

    async def learn_about_model(self) -> None:
        """Find out about the model, and give it the prompt of that time unless it needs one of another kind."""
        profile = await learn_profile(self, endpoint_for(self.state.settings, self.setup.config))
        earlier = self._then.prepared
        if not earlier:
            self.append(e.ModelPrepared(profile, system="", tools=()))
        elif self._then.settings_in_use.model_name == self.state.settings.model_name:
            as_then = replace(earlier.profile, price=profile.price, is_ollama=profile.is_ollama)
            self.append(replace(earlier, profile=as_then))
        elif _take_the_same_prompt(earlier.profile, profile):
            self.append(replace(earlier, profile=profile))
        else:
            await prepare(self, profile)

    @property
    def keeps_its_prompt(self) -> bool:
        earlier = self._then.prepared
        assert self.state.prepared
        return not earlier or _take_the_same_prompt(earlier.profile, self.state.prepared.profile)


def _take_the_same_prompt(first: Profile, second: Profile) -> bool:
    return (first.native_tools, first.is_small) == (second.native_tools, second.is_small)


async def rebuild(runtime: ReplayRuntime) -> Json:
    """Make the messages and the tools again from the events, masked with all that is known to be secret today."""
    state = runtime.state
    assert state.prepared
    secrets = runtime.journal.secrets

    def masked_messages() -> list[Json]:
        messages = Transcript(runtime.journal.blobs).messages(state)
        masked = secrets.mask_all(messages)
        # Reasoning that was signed can be left out, but never altered.
        return messages if masked == messages else without("reasoning", masked)

    return {"messages": await asyncio.to_thread(masked_messages), "tools": tool_schemas(state.prepared).schemas}


def request_from_parts(runtime: ReplayRuntime, parts: Json) -> Complete:
    """Make a request of messages, tools and any options for sampling, all in the form that litellm takes."""
    sampling = {name: value for name, value in parts.items() if name not in ("messages", "tools")}
    request = make_request(runtime, parts["messages"], tools=parts.get("tools", []))
    return replace(request, sampling=request.sampling | sampling)


def request_with_body(runtime: ReplayRuntime, verbatim: Verbatim) -> Complete:
    """Make a request that sends this body. Its one message is never sent, and only gives the budgets its size."""
    request = make_request(runtime, [{"role": "user", "content": verbatim.body.decode(errors="replace")}], tools=[])
    return replace(request, verbatim=verbatim, sampling={})


async def send_once(runtime: ReplayRuntime, request: Complete) -> ModelError | None:
    """Send the request and record what came of it. Return its failure, which is as much a result as a reply is."""
    stream = ReplyStream(runtime)
    began = time.monotonic()
    try:
        completion = await send(runtime, request, stream)
    except asyncio.CancelledError:
        stream.keep_as_cut(stream.charge(was_interrupted=True))
        raise
    except ModelError as error:
        runtime.append(e.ModelFailed(error.message, attempt=1, partial=stream.text, usage=stream.charge_for(error)))
        return error
    stream.finish()
    reply = reply_event(runtime, completion, stream.model, time.monotonic() - began, concluding=False)
    runtime.append(replace(reply, first_token_s=stream.first_token_s))
    return None
