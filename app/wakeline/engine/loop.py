"""The loop of every agent. Each step is chosen from the state alone, so it resumes anywhere."""

import asyncio
from itertools import chain

from wakeline.core import events as e
from wakeline.core.errors import StorageError, WakelineError
from wakeline.core.state import State, Turn
from wakeline.core.text import count
from wakeline.engine import repetition
from wakeline.engine.call_styles.choice import current_style
from wakeline.engine.calls.gate import Gate
from wakeline.engine.calls.mcp_tools import wait_for_servers
from wakeline.engine.context import compaction, memact
from wakeline.engine.context.messages import Transcript
from wakeline.engine.context.reminders import remind
from wakeline.engine.context.request_prefix import warn_once
from wakeline.engine.context.summaries import SummaryError
from wakeline.engine.context.window import Gauge
from wakeline.engine.model.model_call import ask_model, get_ready
from wakeline.engine.model.replies import AFTER_ENDLESS, WAS_ENDLESS
from wakeline.engine.recovery import settle_started
from wakeline.engine.review.reviewer import review_turn
from wakeline.engine.runtime import Runtime
from wakeline.policy import budgets
from wakeline.providers.protocol import ModelError
from wakeline.tools.builtin.update_memory import UPDATE_MEMORY
from wakeline.tools.mcp.server import ServerState

CONCLUDE = "Call no more tools. Give your answer now: what you did, what you doubt and what is left."
MOST_SUBAGENT_STEPS = 80
_MOST_REFUSALS = 4  # in a row, of a request as too long


async def drive(runtime: Runtime) -> None:
    """Carry the turn on until it ends or waits for the user. If it is cancelled, the caller settles what is open."""
    loop = _Loop(runtime)
    reconsider = True  # what was waiting, since the rules, the mode or the file may have changed
    while (turn := runtime.state.turn) and (turn.status == "running" or (reconsider and turn.status == "waiting")):
        reconsider = False
        await asyncio.sleep(0)  # a step that needs no waiting must not keep an interrupt out
        if runtime.controls.pause_wanted and runtime.thread:
            return
        try:
            ending = await loop.step()
        except budgets.BudgetSpentError as error:
            if runtime.thread:  # It is the lead's turn that stops or continues, and this with it.
                raise
            ending = await _continue_or_stop(runtime, error)
            reconsider = not ending
        except StorageError:
            raise
        except (ModelError, WakelineError) as error:
            ending = e.TurnEnded("failed", str(error))
        if ending:
            runtime.append(ending)


class _Loop:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._gate = Gate(runtime, drive)
        self._transcript, self._gauge = Transcript(runtime.journal.blobs), Gauge()
        self._first = True
        self._refusals = 0

    async def step(self) -> e.TurnEnded | None:
        runtime = self._runtime
        settle_started(runtime)
        state, turn = runtime.state, runtime.state.turn
        assert turn
        if runtime.controls.pause_wanted:
            return e.TurnEnded("paused")
        if state.calls:
            await self._gate.advance()
        elif state.queued:
            deliver_queued(runtime)
        elif turn.reply and isinstance(reply := turn.reply.event, e.ModelReplied) and reply.is_answer:
            return await _conclude(runtime, turn, reply)
        elif ending := _check_limits(runtime, turn):
            return ending
        else:
            await self._ask()
        return None

    async def _ask(self) -> None:
        runtime = self._runtime
        await runtime.services.interpreter.settled()
        await wait_for_servers(runtime, first=self._first)
        if self._first:
            _warn_of_unmatched_rules(runtime)
        await get_ready(runtime, first=self._first)
        await current_style(runtime).prepare_request(runtime)
        if not await remind(runtime, first=self._first):
            return
        if await compaction.make_room(runtime, self._gauge):
            return
        try:
            await ask_model(runtime, self._transcript, self._gauge, first=self._first)
        except ModelError as error:
            self._refusals += 1
            if error.kind != "too_long" or self._refusals > _MOST_REFUSALS:
                raise
            await compaction.recover_from_refusal(runtime, error)
        else:
            self._refusals = 0
        self._first = False


def _warn_of_unmatched_rules(runtime: Runtime) -> None:
    """Only now that the MCP servers have listed their tools can a rule for one of them be found to match nothing."""
    servers = runtime.services.servers.all.values()
    tools = [f"mcp::{server.name}::{name}" for server in servers for name in server.tools]
    unlisted = [server.name for server in servers if server.state is not ServerState.READY]
    for warning in runtime.setup.rules.unmatched(tools, unlisted) if tools else ():
        if warning not in runtime.setup.rules.warnings:
            warn_once(runtime, warning)


def deliver_queued(runtime: Runtime) -> None:
    for seq, message in runtime.state.queued:
        runtime.append(e.MessageDelivered(seq, message.text, message.images, message.files))


async def run_typed(runtime: Runtime) -> None:
    """Carry out the user's own command."""
    while runtime.state.calls:
        await Gate(runtime, drive).advance()


async def _continue_or_stop(runtime: Runtime, spent: budgets.BudgetSpentError) -> e.TurnEnded | None:
    """At the ceiling with the plan still open, the earlier steps are summarised and the count begins again."""
    state, reason = runtime.state, str(spent)
    if isinstance(spent, budgets.CostCapError):
        return e.TurnEnded("limit", reason)
    plan_open = any(step.status != "done" for step in state.plan)
    if not (state.turn and plan_open and budgets.may_continue(runtime.setup.config.budgets, state.turn.spent)):
        return e.TurnEnded("limit", reason)
    runtime.services.spending.is_renewing = True
    try:
        await get_ready(runtime, first=False)
        await compaction.compact(runtime, "budget")
    except (ModelError, SummaryError, budgets.CostCapError) as error:
        return e.TurnEnded("limit", f"{reason} It could not continue, as the summary failed. {error}")
    finally:
        runtime.services.spending.is_renewing = False
    runtime.append(e.NoteAdded("continue", "You have a fresh token budget. Carry on with the plan's open steps."))
    return None


def _check_limits(runtime: Runtime, turn: Turn) -> e.TurnEnded | None:
    state, limits, whole = runtime.state, runtime.setup.config.budgets, runtime.journal.state.turn or turn
    steps = count(turn.spent.steps, "step")
    if turn.spent.steps >= state.settings.max_iterations:
        return e.TurnEnded("limit", f"The turn stopped after {steps}, its --max-iterations.")
    if runtime.is_subagent and turn.spent.steps >= MOST_SUBAGENT_STEPS:
        return e.TurnEnded("limit", f"The sub-agent was stopped after {steps}.")
    if whole.concluding and not turn.concluding:
        runtime.append(e.NoteAdded("conclude", CONCLUDE))
    if turn.concluding and turn.spent.steps > turn.concluding + 1:
        return e.TurnEnded("limit", "The turn stopped: the model went on calling tools after /conclude.")
    if reason := budgets.reason_to_stop(limits, whole.spent):
        raise budgets.BudgetSpentError(reason)
    times, tools = repetition.repeats(state)
    if times >= repetition.STOP_AT:
        return e.TurnEnded("limit", f"The turn stopped: the model repeated {tools} {times} times with the same result.")
    if times == repetition.NUDGE_AT and not _was_told(state, "repetition", replies_ago=repetition.STOP_AT):
        advice = "Use the result that you have, try something else, or say what is in your way."
        runtime.append(e.NoteAdded("repetition", f"You have repeated {tools} with the same result. {advice}"))
    if budgets.needs_nudge(limits, whole.spent) and not turn.spent.nudged:
        runtime.append(e.NoteAdded("budget", budgets.SOFT_NUDGE))
    return None


async def _conclude(runtime: Runtime, turn: Turn, reply: e.ModelReplied) -> e.TurnEnded | None:
    """For a reply that is an answer. None if there is more to do first."""
    if reply.finish_reason == e.ENDLESS:
        runtime.append(e.NoteAdded("try_again", AFTER_ENDLESS))  # so that resuming asks again
        return e.TurnEnded("limit", WAS_ENDLESS)
    may_retry = not _was_told(runtime.state, "try_again", replies_ago=1)
    if not reply.text.strip():
        if may_retry and reply.finish_reason != "content_filter":
            runtime.append(e.NoteAdded("try_again", "Your reply was empty. Make a tool call, or give your answer."))
            return None
        cause = f"The model gave no answer (its reply ended with {reply.finish_reason!r})"
        ending = e.TurnEnded("failed", f"{cause}. Put it another way, or try another model.")
        runtime.append(e.NoteAdded("try_again", "Your reply was empty."))  # so that resuming asks again
        return ending
    if may_retry and (advice := current_style(runtime).advice_on_stray_call(reply.text, runtime.tools)):
        runtime.append(e.NoteAdded("try_again", advice))
        return None
    await runtime.services.checkpoints.follow_jobs()
    if runtime.state.settings.review and not (runtime.thread or turn.reviewed or turn.concluding):
        await review_turn(runtime, turn)
        return None
    if UPDATE_MEMORY.name in runtime.tools:
        await memact.record_turn(runtime)
    if reply.finish_reason in ("length", "content_filter"):
        cause = "the model's length limit" if reply.finish_reason == "length" else "the provider's content filter"
        runtime.append(e.NoticeShown(f"The reply was ended by {cause}, so it may be incomplete.", "warning"))
    return e.TurnEnded("completed")


def _was_told(state: State, kind: e.NoteKind, *, replies_ago: int) -> bool:
    for record in chain(reversed(state.history), reversed(state.archived)):
        replies_ago -= isinstance(record.event, e.ModelReplied)
        if replies_ago < 0 or isinstance(record.event, e.MessageSent):
            break
        if isinstance(record.event, e.NoteAdded) and record.event.kind == kind:
            return True
    return False
