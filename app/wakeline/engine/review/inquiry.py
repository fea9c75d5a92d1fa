"""A reviewer's conversation about one part of the changes, in which it may read and search the workspace."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from wakeline.core import events as e
from wakeline.core.findings import REVIEW_THREAD
from wakeline.core.fold import fold
from wakeline.core.intent import Intent
from wakeline.core.live import Progress, Update
from wakeline.core.state import State
from wakeline.core.tokens import CAUTIOUS_BYTES
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import Profile, Settings
from wakeline.engine.agents import Agent
from wakeline.engine.call_styles.choice import current_style
from wakeline.engine.call_traces import Traces
from wakeline.engine.calls.gate import Gate
from wakeline.engine.calls.result_size import result_room
from wakeline.engine.context.messages import Transcript
from wakeline.engine.context.request_prefix import prepare
from wakeline.engine.context.window import Gauge
from wakeline.engine.model.model_call import ask_model
from wakeline.engine.model.side_questions import SideRuntime
from wakeline.engine.recovery import settle_all
from wakeline.engine.runtime import Runtime, ThreadRuntime
from wakeline.policy.approval import Allowed, Approver
from wakeline.tools.tool import Tool

_LEAST_FREE_BYTES = 2000  # With less room than this left in the window, nothing more is read.
_FEWEST_RESULT_CHARACTERS = 300
_VERDICT_NOW = "Call no more tools. Give your verdict now, from what you have seen."
_VERDICT_AS_JSON = "Your answer is the verdict, as JSON alone."


def _reviewers_approver(runtime: Runtime) -> Approver:
    """Return the approver for a reviewer. What the user has waved through for the agent, such as secrets, is not."""
    approver = runtime.approver
    return replace(approver, mode="strict" if approver.mode == "strict" else "ask", all_approved=False)


def reading_tools(runtime: Runtime) -> dict[str, Tool[Any]]:
    """Return the thread's tools that only read the workspace, less any whose every call would need approval."""
    approver = _reviewers_approver(runtime)
    return {
        name: tool
        for name, tool in runtime.tools.items()
        if tool.traits.kind is ToolKind.READ and isinstance(approver.decide(name, Intent("read", name)), Allowed)
    }


def close_lost_calls(runtime: Runtime, records: Sequence[e.Record]) -> None:
    """Give a result to each call that a crash left open in an earlier review, as a review always begins afresh."""
    events = [record.event for record in records if record.thread == REVIEW_THREAD]
    finished = {event.call_id for event in events if isinstance(event, e.CallFinished)}
    for call in (call for event in events if isinstance(event, e.ModelReplied) for call in event.calls):
        if call.id not in finished:
            result = e.CallFinished(call.id, call.name, "interrupted", "wakeline stopped during this review.")
            runtime.journal.append(result, REVIEW_THREAD)


class ReviewerRuntime(ThreadRuntime):
    """Its records go to the review's thread. The session's state has no place for them, so it folds them itself."""

    is_subagent = False
    may_wait = False

    def __init__(self, side: SideRuntime, *, system: str, tools: Mapping[str, Tool[Any]]) -> None:
        super().__init__(side, side.thread)
        self.local = side.local
        self._agent = Agent("reviewer", "", guide=system, bare=True)
        self._tools = tools
        self._state = State(settings=side.state.settings_in_use)

    @property
    def state(self) -> State:
        return self._state

    @property
    def conversation(self) -> Runtime:
        return self

    @property
    def conversation_settings(self) -> Settings:
        return self._lead.conversation_settings

    @property
    def agent(self) -> Agent:
        return self._agent

    @property
    def tools(self) -> Mapping[str, Tool[Any]]:
        return self._tools

    @property
    def approver(self) -> Approver:
        return _reviewers_approver(self._lead)

    def append(self, event: e.Event) -> e.Record:
        return self._lead.append(event)  # It has to learn of a fallback, which holds for the rest of the review.

    def tell(self, text: str) -> None:
        """Add a message to the conversation. The ledger has it only within requests, as it is not the user's."""
        session = self.journal.state
        message = e.MessageSent(self.journal.secrets.mask(text))
        self._state = fold(self._state, e.Record(session.seq, session.updated, message))

    @contextmanager
    def following_the_ledger(self) -> Iterator[None]:
        """Keep the state up to date for a while, and then close any call that is still open."""

        def follow(update: Update, _: State) -> None:
            if isinstance(update, e.Record) and update.thread == self.thread:
                self._state = fold(self._state, replace(update, thread=""))

        self.journal.listeners.append(follow)
        try:
            yield
        finally:
            try:
                settle_all(self, Traces({}, ""), "the review was stopped")
            finally:
                self.journal.listeners.remove(follow)


class Inquiry:
    def __init__(
        self, runtime: ReviewerRuntime, profile: Profile, *, most_steps: int, window_tokens: int, label: str
    ) -> None:
        """A step is a reply with calls. `label` is shown to the user meanwhile."""
        self._runtime = runtime
        self._profile = profile
        self._steps_left = most_steps
        self._window_tokens = window_tokens
        self._label = label
        self._transcript = Transcript(runtime.journal.blobs)
        self._gauge = Gauge()

    async def ask(self, text: str) -> e.ModelReplied | None:
        """Say this to the reviewer, and return its reply once it has read what it wants to, or may read no more.

        Return None if a fallback has taken over.
        """
        runtime = self._runtime
        with runtime.following_the_ledger():
            runtime.tell(text)
            if not runtime.state.prepared:
                await prepare(runtime, self._profile)
            while reply := await self._next_reply():
                if not reply.calls:
                    return reply
                if not self._steps_left:
                    settle_all(runtime, Traces({}, ""), "the review has reached its limit")
                    return reply
                await self._carry_out_calls()
        return None

    async def _next_reply(self) -> e.ModelReplied | None:
        runtime = self._runtime
        runtime.show(Progress(self._label))
        await ask_model(runtime, self._transcript, self._gauge, first=not runtime.local.model_answered)
        turn = runtime.state.turn
        reply = turn.reply.event if turn and turn.reply else None
        return reply if isinstance(reply, e.ModelReplied) and not runtime.state.fallback else None

    async def _carry_out_calls(self) -> None:
        """Put the reply's calls through the gate, with results that leave room for the verdict."""
        runtime = self._runtime
        share = min(self._free_bytes() // len(runtime.state.calls), result_room(runtime.state))
        runtime.most_result_characters = max(share, _FEWEST_RESULT_CHARACTERS)
        while runtime.state.calls:
            await Gate(runtime, _start_no_subagent).advance()
        self._steps_left -= 1
        if not self._steps_left or self._free_bytes() < _LEAST_FREE_BYTES:
            self._steps_left = 0
            runtime.append(e.NoteAdded("conclude", _VERDICT_NOW))
        if not current_style(runtime).has_tool_messages:  # Results in text end by asking for plain words.
            runtime.append(e.NoteAdded("cue", _VERDICT_AS_JSON))

    def _free_bytes(self) -> int:
        return (self._window_tokens - self._gauge.used_tokens(self._runtime.state)) * CAUTIOUS_BYTES


async def _start_no_subagent(_: Runtime) -> None:
    raise AssertionError("A reviewer cannot delegate.")
