"""The loop of every agent. Each step is chosen from the state alone, so it resumes anywhere."""

import asyncio
from itertools import chain

from wakeline.core import events as e
from wakeline.core.errors import StorageError, WakelineError
from wakeline.core.server_state import ServerState
from wakeline.core.state import State, Turn
from wakeline.core.text import count
from wakeline.engine.call_styles.choice import current_style
from wakeline.engine.calls.gate import Gate
from wakeline.engine.calls.mcp_tools import wait_for_servers
from wakeline.engine.context import compaction, memact
from wakeline.engine.context.messages import Transcript
from wakeline.engine.context.reminders import remind
from wakeline.engine.context.request_prefix import warn_once
from wakeline.engine.context.summaries import SummaryError
from wakeline.engine.context.window import Gauge
from wakeline.engine.diagnostics.new_errors import report_new_errors
from wakeline.engine.model.budget_checks import check_turn_budgets
from wakeline.engine.model.model_call import ask_model, prepare_model
from wakeline.engine.model.replies import ENDLESS_REPLY_MESSAGE, ENDLESS_REPLY_NOTE
from wakeline.engine.model.roles import warn_of_unusable_roles
from wakeline.engine.recovery import settle_started
from wakeline.engine.repetition import NUDGE_AT_TIMES, STOP_AT_TIMES, find_repetition
from wakeline.engine.review.reviewer import review_turn
from wakeline.engine.runtime import Runtime
from wakeline.policy import budgets
from wakeline.providers.protocol import ModelError
from wakeline.tools.builtin.update_memory import UPDATE_MEMORY

CONCLUDE_NOTE = "Call no more tools. Give your answer now: what you did, what you doubt and what is left."
_MOST_SUBAGENT_STEPS = 80
_MOST_REFUSALS = 4  # The provider may refuse a request as too long this many times in a row.


async def drive(runtime: Runtime) -> None:
    """Carry the turn on until it ends or waits for the user. If it is cancelled, the caller settles what is open."""
    loop = _Loop(runtime)
    # A call that waits is tried once more, since the rules, the mode or the file may have changed.
    retry_waiting = True
    while runtime.state.status == "running" or (retry_waiting and runtime.state.status == "waiting"):
        retry_waiting = False
        await asyncio.sleep(0)  # A step that needs no waiting must not keep an interrupt out.
        if runtime.controls.pause_wanted and runtime.thread:
            return
        try:
            ending = await loop.step()
        except budgets.BudgetSpentError as error:
            if runtime.thread:  # It is the lead's turn that stops or continues, and this with it.
                raise
            ending = await _continue_or_stop(runtime, error)
            retry_waiting = ending is None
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
        self._transcript = Transcript(runtime.journal.blobs)
        self._gauge = Gauge()
        self._is_first_request = True
        self._refusals = 0

    async def step(self) -> e.TurnEnded | None:
        """Take the next step. If that ends the turn, return the event that says so."""
        runtime = self._runtime
        await settle_started(runtime)
        state = runtime.state
        turn = state.turn
        assert turn
        reply = turn.reply.event if turn.reply else None
        if runtime.controls.pause_wanted:
            return e.TurnEnded("paused")
        if state.calls:
            await self._gate.advance()
        elif state.queued:
            deliver_queued(runtime)
        elif isinstance(reply, e.ModelReplied) and reply.is_answer:
            return await _handle_answer(runtime, turn, reply)
        elif ending := _check_limits(runtime, turn):
            return ending
        else:
            return await self._ask_model()
        return None

    async def _ask_model(self) -> e.TurnEnded | None:
        """Make the next request. If the model was changed meanwhile, or room had to be made, a later step does."""
        runtime = self._runtime
        await runtime.services.interpreter.settled()
        await wait_for_servers(runtime, first=self._is_first_request)
        if self._is_first_request:
            _warn_of_unmatched_rules(runtime)
            await warn_of_unusable_roles(runtime)
        await report_new_errors(runtime)
        await prepare_model(runtime, first=self._is_first_request)
        style = current_style(runtime)
        if style.is_out_of_tries(runtime) and (shortfall := style.shortfall(runtime)):
            return _give_up(shortfall)
        await style.prepare_request(runtime)
        if not await remind(runtime, first=self._is_first_request):
            return None
        if await compaction.make_room(runtime, self._gauge):
            return None
        try:
            await ask_model(runtime, self._transcript, self._gauge, first=self._is_first_request)
        except ModelError as error:
            self._refusals += 1
            if error.kind != "too_long" or self._refusals > _MOST_REFUSALS:
                raise
            await compaction.recover_from_refusal(runtime, error)
        else:
            self._refusals = 0
        self._is_first_request = False
        return None


def _give_up(shortfall: str) -> e.TurnEnded:
    return e.TurnEnded("limit", f"The model did not manage it. {shortfall} Say more, or try a larger model.")


def _warn_of_unmatched_rules(runtime: Runtime) -> None:
    """Warn of rules for MCP tools that do not exist. That is known only once the servers have listed theirs."""
    rules = runtime.setup.rules
    servers = runtime.services.servers.all.values()
    tools = [f"mcp::{server.name}::{name}" for server in servers for name in server.tools]
    if not tools:
        return
    unlisted = [server.name for server in servers if server.state is not ServerState.READY]
    for warning in rules.unmatched(tools, unlisted):
        if warning not in rules.warnings:
            warn_once(runtime, warning)


def deliver_queued(runtime: Runtime) -> None:
    for seq, message in runtime.state.queued:
        runtime.append(e.MessageDelivered(seq, message.text, message.images, message.files))


async def run_users_command(runtime: Runtime) -> None:
    """Carry out the user's own command."""
    while runtime.state.calls:
        await Gate(runtime, drive).advance()


async def _continue_or_stop(runtime: Runtime, spent: budgets.BudgetSpentError) -> e.TurnEnded | None:
    """End a turn whose budget is spent. If its plan is still open, summarise it and begin the count again instead."""
    state = runtime.state
    reason = str(spent)
    if isinstance(spent, budgets.CostCapError):
        return e.TurnEnded("limit", reason)
    plan_open = any(step.status != "done" for step in state.plan)
    if not (state.turn and plan_open and budgets.may_continue(runtime.setup.config.budgets, state.turn.spent)):
        return e.TurnEnded("limit", reason)
    runtime.services.spending.is_renewing = True
    try:
        await prepare_model(runtime, first=False)
        await compaction.compact(runtime, "budget")
    except (ModelError, SummaryError, budgets.CostCapError) as error:
        return e.TurnEnded("limit", f"{reason} It could not continue, as the summary failed. {error}")
    finally:
        runtime.services.spending.is_renewing = False
    runtime.append(e.NoteAdded("continue", "You have a fresh token budget. Carry on with the plan's open steps."))
    return None


def _check_limits(runtime: Runtime, turn: Turn) -> e.TurnEnded | None:
    """Return the ending of a turn that has reached a limit. Tell the model of any limit that is near."""
    state = runtime.state
    lead_turn = runtime.journal.state.turn or turn  # Its spending includes that of every sub-agent.
    steps = count(turn.spent.steps, "step")
    if turn.spent.steps >= state.settings.max_iterations:
        return e.TurnEnded("limit", f"The turn stopped after {steps}, its --max-iterations.")
    if runtime.is_subagent and turn.spent.steps >= _MOST_SUBAGENT_STEPS:
        return e.TurnEnded("limit", f"The sub-agent was stopped after {steps}.")
    if lead_turn.concluding and not turn.concluding:
        runtime.append(e.NoteAdded("conclude", CONCLUDE_NOTE))
    if turn.concluding and turn.spent.steps > turn.concluding + 1:
        return e.TurnEnded("limit", "The turn stopped: the model went on calling tools after /conclude.")
    check_turn_budgets(runtime, lead_turn)
    if ending := _check_repetition(runtime, state):
        return ending
    if budgets.needs_nudge(runtime.setup.config.budgets, lead_turn.spent) and not turn.spent.nudged:
        runtime.append(e.NoteAdded("budget", budgets.SOFT_NUDGE))
    return None


def _check_repetition(runtime: Runtime, state: State) -> e.TurnEnded | None:
    repetition = find_repetition(state)
    if repetition.times >= STOP_AT_TIMES:
        reason = f"the model repeated {repetition.tools} {repetition.times} times with the same result"
        return e.TurnEnded("limit", f"The turn stopped: {reason}.")
    if repetition.times == NUDGE_AT_TIMES and not _was_told(state, "repetition", replies_ago=STOP_AT_TIMES):
        advice = "Use the result that you have, try something else, or say what is in your way."
        note = f"You have repeated {repetition.tools} with the same result. {advice}"
        runtime.append(e.NoteAdded("repetition", note))
    return None


async def _handle_answer(runtime: Runtime, turn: Turn, reply: e.ModelReplied) -> e.TurnEnded | None:
    """End the turn with this answer, or return None if there is more to do first."""
    if reply.finish_reason == e.ENDLESS:
        runtime.append(e.NoteAdded("try_again", ENDLESS_REPLY_NOTE))  # With this note, resuming asks again.
        return e.TurnEnded("limit", ENDLESS_REPLY_MESSAGE)
    may_retry = not _was_told(runtime.state, "try_again", replies_ago=1)
    if not reply.text.strip():
        return _handle_empty_answer(runtime, reply, may_retry=may_retry)
    if may_retry and reply.is_commentary and not reply.was_cut_off:
        runtime.append(e.NoteAdded("try_again", "That was commentary. Make a tool call, or give your final answer."))
        return None
    if may_retry:
        advice = current_style(runtime).advice_on_stray_call(reply.text, runtime.tools)
        if advice:
            runtime.append(e.NoteAdded("try_again", advice))
            return None
    if not turn.concluding and (shortfall := current_style(runtime).shortfall(runtime)):
        runtime.append(e.NoteAdded("try_again", f"{shortfall} Call edit_file."))  # With this note, resuming asks again.
        return None if may_retry and not reply.was_cut_off else _give_up(shortfall)

    await runtime.services.checkpoints.follow_jobs()
    await report_new_errors(runtime)  # The user sees what has come late now, and the model with the next message.
    if runtime.state.settings.review and not (runtime.thread or turn.reviewed or turn.concluding):
        await review_turn(runtime, turn)
        return None
    if UPDATE_MEMORY.name in runtime.tools:
        await memact.record_turn(runtime)
    if reply.finish_reason == "length":
        warning = "The reply was ended by the model's length limit, so it may be incomplete."
        runtime.append(e.NoticeShown(warning, "warning"))
    return e.TurnEnded("completed")


def _handle_empty_answer(runtime: Runtime, reply: e.ModelReplied, *, may_retry: bool) -> e.TurnEnded | None:
    if may_retry:
        note = "Your reply was empty. Make a tool call, or give your answer."
        if reply.was_swallowed:
            note += " A call is lost unless it is valid JSON and names one of your tools."
        runtime.append(e.NoteAdded("try_again", note))
        return None
    runtime.append(e.NoteAdded("try_again", "Your reply was empty."))  # With this note, resuming asks again.
    cause = f"The model gave no answer (its reply ended with {reply.finish_reason!r})"
    if reply.was_swallowed:
        cause += f". The server counted {reply.usage.output_tokens:,} tokens, so it may have dropped a broken call"
    return e.TurnEnded("failed", f"{cause}. Put it another way, or try another model.")


def _was_told(state: State, kind: e.NoteKind, *, replies_ago: int) -> bool:
    """Tell whether this turn has a note of that kind, with at most `replies_ago` replies after it."""
    replies = 0
    for record in chain(reversed(state.history), reversed(state.archived)):
        event = record.event
        if isinstance(event, e.ModelReplied):
            replies += 1
        if replies > replies_ago or isinstance(event, e.MessageSent):
            break
        if isinstance(event, e.NoteAdded) and event.kind == kind:
            return True
    return False
