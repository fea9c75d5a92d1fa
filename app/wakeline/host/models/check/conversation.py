"""A conversation that the engine holds as it would a session's, but in memory, with no workspace and no tools run."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from wakeline.config.skills import Skill, load_skills
from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.secrets import Secrets
from wakeline.core.values import Effort, Image, ToolCall
from wakeline.engine.context.messages import Transcript
from wakeline.engine.context.prompt import offered_tools, surroundings, system_prompt
from wakeline.engine.context.window import Gauge
from wakeline.engine.model.model_call import ask_model
from wakeline.engine.runtime import Controls, Runtime
from wakeline.engine.session.services import Services
from wakeline.engine.session.setup import Setup
from wakeline.host.models.check.recorder import Limits, LoggedRequest, Recorder
from wakeline.host.models.check.results import Cause, failed, skipped
from wakeline.host.models.check.target import Target
from wakeline.ledger.journal import Journal
from wakeline.ledger.store import Store
from wakeline.policy.permissions import Permissions
from wakeline.providers.client import ModelWorker
from wakeline.tools.builtin.read_file import READ_FILE

_NO_FOLDER = Path("/wakeline-check")  # The model is told that it works here.
_SHORT_PROMPT = "You are a coding assistant. Be brief."  # A local server may read only a dozen tokens a second.

_MOST_ROUNDS_OF_CALLS = 3
_PLAIN_REPLY_TOKENS = 512
_REASONED_REPLY_TOKENS = 2048
_LONG_REASONED_REPLY_TOKENS = 8192  # A lower limit would lower Claude's effort, which then would not be tried.


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckContext:
    """What one check works with."""

    target: Target
    worker: ModelWorker
    silence_s: float
    requests: list[LoggedRequest]  # Each request that the check makes is added.
    on_status: Callable[[str], None]
    offers_tool: bool  # This is False if the model has no native calls, or none has come through in their check.


class Conversation:
    def __init__(self, runtime: Runtime, recorder: Recorder) -> None:
        self._runtime = runtime
        self._recorder = recorder
        self._transcript = Transcript(runtime.journal.blobs)
        self._gauge = Gauge()

    @property
    def tool_count(self) -> int:
        assert self._runtime.state.prepared
        return len(self._runtime.state.prepared.tools)

    def store_image(self, png: bytes, name: str) -> Image:
        return Image(self._runtime.journal.blobs.put(png), "image/png", name)

    def say(self, text: str, images: tuple[Image, ...] = ()) -> None:
        """Begin a turn with a message from the user."""
        if self._runtime.state.status == "running":
            self._runtime.append(e.TurnEnded("completed"))
        self._runtime.append(e.MessageSent(text, images))

    async def answer_after(
        self, calls: tuple[ToolCall, ...], result_of: Callable[[ToolCall], str], images: tuple[Image, ...] = ()
    ) -> e.ModelReplied:
        """Give the calls their results, and return the model's answer. As in a turn, it may first call again."""
        for _ in range(_MOST_ROUNDS_OF_CALLS):
            for call in calls:
                self._runtime.append(e.CallFinished(call.id, call.name, "ok", result_of(call), images=images))
            reply = await self.reply()
            if not reply.calls:
                return reply
            calls = reply.calls
        detail = f"The model kept calling {calls[0].name}, though it was sent the result {_MOST_ROUNDS_OF_CALLS} times."
        raise failed(Cause.UNCLEAR, f"{detail} It may be too small, or its chat template may leave results out.")

    async def reply(self) -> e.ModelReplied:
        """Get the model's next reply. One that was cut off ends the check, as it shows nothing."""
        await ask_model(self._runtime, self._transcript, self._gauge, first=True)
        events = (record.event for record in reversed(self._runtime.journal.records))
        reply = next(event for event in events if isinstance(event, e.ModelReplied))
        if reply.finish_reason == "length":
            raise skipped(Cause.MODEL, "The model reached the limit on its reply's length before it had answered.")
        if reply.was_cut_off:
            raise failed(Cause.MODEL, f"The reply was stopped early, with the reason {reply.finish_reason!r}.")
        return reply

    async def interrupt_reply(self, is_far_enough: Callable[[LoggedRequest], bool]) -> bool:
        """Stop the next reply part of the way, as Esc does. Return False if it was finished first."""
        far_enough = asyncio.Event()

        def on_growth(request: LoggedRequest) -> None:
            if is_far_enough(request):
                far_enough.set()

        self._recorder.on_growth = on_growth
        replying = asyncio.create_task(self.reply())
        replying.add_done_callback(lambda _: far_enough.set())
        try:
            await far_enough.wait()
        finally:
            replying.cancel()
            await asyncio.wait([replying])
        if not replying.cancelled():
            replying.result()  # This raises what went wrong, if anything did.
            return False
        self._runtime.append(e.TurnEnded("interrupted"))
        return True


@asynccontextmanager
async def short_conversation(context: CheckContext, effort: Effort | None = None) -> AsyncIterator[Conversation]:
    """Open a conversation with a prompt of one line, and one tool at most. `effort` replaces the user's."""
    # Even a check that needs no call offers the tool, as the engine writes a history without tools in a plainer form.
    tools = (READ_FILE.name,) if context.offers_tool else ()
    effort = effort or context.target.settings.effort
    recorder = _recorder(context, effort, tells_server=True)
    async with _runtime(context.target, recorder, effort) as runtime:
        runtime.append(e.ModelPrepared(context.target.profile, _SHORT_PROMPT, tools))
        yield Conversation(runtime, recorder)


@asynccontextmanager
async def full_conversation(context: CheckContext) -> AsyncIterator[Conversation]:
    """Open a conversation with the prompt, the tools and the options of a new session in an empty folder."""
    target = context.target
    recorder = _recorder(context, target.settings.effort, tells_server=False)
    async with _runtime(target, recorder, target.settings.effort) as runtime:
        runtime.setup.skills = await asyncio.to_thread(_built_in_skills)
        tools = offered_tools(runtime, target.profile)
        facts = surroundings(runtime.workspace)
        prompt = system_prompt(runtime, target.profile, offered=tools, instructions="", facts=facts)
        runtime.append(e.ModelPrepared(target.profile, prompt, tools))
        yield Conversation(runtime, recorder)


def _built_in_skills() -> dict[str, Skill]:
    skills, _ = load_skills(Workspace(_NO_FOLDER), trusted=False)
    return {name: skill for name, skill in skills.items() if skill.source == "built in" and skill.status == "active"}


def _recorder(context: CheckContext, effort: Effort | None, *, tells_server: bool) -> Recorder:
    if context.target.profile.reasoning is False:
        reply_tokens = _PLAIN_REPLY_TOKENS
    elif effort in (None, "off", "low") or context.target.is_local:
        reply_tokens = _REASONED_REPLY_TOKENS
    else:
        reply_tokens = _LONG_REASONED_REPLY_TOKENS
    limits = Limits(silence_s=context.silence_s, reply_tokens=reply_tokens, tells_server=tells_server)
    return Recorder(context.worker, limits, log=context.requests, on_status=context.on_status)


@asynccontextmanager
async def _runtime(target: Target, recorder: Recorder, effort: Effort | None) -> AsyncIterator[Runtime]:
    setup = Setup(target.config, Workspace(_NO_FOLDER), await asyncio.to_thread(Permissions, _NO_FOLDER))
    journal = Journal.create(Store(None), Secrets(), _NO_FOLDER)
    journal.append(e.SettingsChanged(replace(target.settings, effort=effort)))
    services = Services(journal, recorder, setup)
    services.spending.is_under_daily_cap = False
    try:
        yield Runtime(journal, setup, services, Controls())
    finally:
        await services.close()
        journal.close()
