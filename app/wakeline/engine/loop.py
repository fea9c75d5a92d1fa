"""The ReAct loop. It keeps nothing of its own: each step is chosen from the state, so it can start from any ledger."""

import asyncio

from wakeline.core import events as e
from wakeline.core.errors import StorageError, WakelineError
from wakeline.core.state import State, Turn
from wakeline.core.text import count
from wakeline.engine import repetition
from wakeline.engine.asking import ask_model
from wakeline.engine.gate import BudgetSpentError, Gate
from wakeline.engine.recovery import settle_started
from wakeline.engine.runtime import Runtime
from wakeline.engine.text_calls import FORM, ends_with_call
from wakeline.policy import budgets
from wakeline.providers.protocol import ModelError


async def drive(runtime: Runtime) -> None:
    """Carry the turn on until it ends or waits for the user. If it is cancelled, the caller settles what is open."""
    journal, gate = runtime.journal, Gate(runtime)
    settle_started(runtime)
    first = True
    reconsider = True  # what was waiting, since the rules, the mode or the file may have changed
    while (turn := journal.state.turn) and (turn.status == "running" or (reconsider and turn.status == "waiting")):
        reconsider = False
        await asyncio.sleep(0)  # a step that needs no waiting must not keep an interrupt out
        try:
            if runtime.pause_wanted:
                ending: e.TurnEnded | None = e.TurnEnded("paused")
            elif journal.state.calls:
                await gate.advance()
                continue
            elif journal.state.queued:
                deliver_queued(runtime)
                continue
            elif turn.reply and isinstance(reply := turn.reply.event, e.ModelReplied) and not reply.calls:
                ending = _conclude(runtime, reply)
            elif not (ending := _check_limits(runtime, turn)):
                await ask_model(runtime, first=first)
                first = False
        except BudgetSpentError as error:
            ending = e.TurnEnded("limit", str(error))
        except StorageError:
            raise
        except (ModelError, WakelineError) as error:
            ending = e.TurnEnded("failed", str(error))
        if ending:
            journal.append(ending)


def deliver_queued(runtime: Runtime) -> None:
    for seq, message in runtime.journal.state.queued:
        runtime.journal.append(e.MessageDelivered(seq, message.text, message.images))


async def run_typed(runtime: Runtime) -> None:
    """Carry out the user's own command."""
    while runtime.journal.state.calls:
        await Gate(runtime).advance()


def _check_limits(runtime: Runtime, turn: Turn) -> e.TurnEnded | None:
    state, limits = runtime.journal.state, runtime.config.budgets
    if turn.spent.steps >= state.settings.max_iterations:
        return e.TurnEnded("limit", f"The turn stopped after {count(turn.spent.steps, 'step')}, its --max-iterations.")
    if reason := budgets.exceeded(limits, turn.spent):
        return e.TurnEnded("limit", reason)
    times, tools = repetition.repeats(state.history)
    if times >= repetition.STOP_AT:
        return e.TurnEnded("limit", f"The turn stopped: the model repeated {tools} {times} times with the same result.")
    if times == repetition.NUDGE_AT and not _was_told(state, "repetition", replies_ago=repetition.STOP_AT):
        advice = "Use the result that you have, try something else, or say what is in your way."
        runtime.journal.append(e.NoteAdded("repetition", f"You have repeated {tools} with the same result. {advice}"))
    if budgets.needs_nudge(limits, turn.spent):
        runtime.journal.append(e.NoteAdded("budget", budgets.SOFT_NUDGE))
    return None


def _conclude(runtime: Runtime, reply: e.ModelReplied) -> e.TurnEnded | None:
    """For a reply without calls. None if the model is to try once more."""
    journal = runtime.journal
    may_retry = not _was_told(journal.state, "try_again", replies_ago=1)
    if not reply.text.strip():
        if may_retry and reply.finish_reason != "content_filter":
            journal.append(e.NoteAdded("try_again", "Your reply was empty. Make a tool call, or give your answer."))
            return None
        cause = f"The model gave no answer (its reply ended with {reply.finish_reason!r})"
        ending = e.TurnEnded("failed", f"{cause}. Put it another way, or try another model.")
        journal.append(e.NoteAdded("try_again", "Your reply was empty."))  # so that resuming asks again
        return ending
    prompted = journal.state.prepared and not journal.state.prepared.profile.native_tools
    if prompted and may_retry and ends_with_call(reply.text, runtime.tools):
        advice = f"To make it, reply with the call alone: {FORM}\nIf it was only an example, give your answer again."
        journal.append(e.NoteAdded("try_again", f"That call did not run, as it came with other text. {advice}"))
        return None
    if reply.finish_reason in ("length", "content_filter"):
        cause = "the model's length limit" if reply.finish_reason == "length" else "the provider's content filter"
        journal.append(e.NoticeShown(f"The reply was ended by {cause}, so it may be incomplete.", "warning"))
    return e.TurnEnded("completed")


def _was_told(state: State, kind: str, *, replies_ago: int) -> bool:
    for record in reversed(state.history):
        replies_ago -= isinstance(record.event, e.ModelReplied)
        if replies_ago < 0 or isinstance(record.event, e.MessageSent):
            break
        if isinstance(record.event, e.NoteAdded) and record.event.kind == kind:
            return True
    return False
