"""Commands about the turn and the conversation."""

import asyncio

from wakeline.core import events as e
from wakeline.core.costs import cost_text
from wakeline.core.errors import UsageError
from wakeline.core.state import Spent
from wakeline.engine.loop import CONCLUDE_NOTE
from wakeline.host.display import reports
from wakeline.host.screens import CopyText
from wakeline.host.slash.arguments import (
    parse_number,
)
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.sessions import stored_sessions
from wakeline.policy.budgets import LONGEST_TURN_S

_MESSAGES_SHOWN = 12
_INIT = """\
Write an AGENTS.md at the top of this project, for coding assistants that will work in it. If there is one, improve it.
First read the README, the build and CI files, and enough of the code. Then put down, in under 60 lines and only as \
far as you have seen it: what the project is, the exact commands to build, test and lint, how the code is laid out, \
and the conventions and traps that a newcomer would not guess."""


async def task(context: Context, text: str, *, typed_ahead: bool = False) -> Result:
    session = context.session
    if await session.messages.send(text, typed_ahead=typed_ahead):
        return Result(started_turn=True)
    if not context.front_end.stays_open:
        raise UsageError("The message only names files. Say what you want done with them.")
    return Result(f"For your next message: {', '.join(session.attachments.held)}")


async def resume(context: Context, reference: str) -> Result:
    session = context.session
    session.work.require_idle()
    if reference or not session.state.turns:
        session_id = await context.find_stored(reference or "last")
        if session_id != session.id:
            return Result(switch_to=await context.open_stored(session_id), carry_on=True)
    await session.turns.resume()
    return Result(started_turn=True)


async def init(context: Context, request: str) -> Result:
    return await task(context, f"{_INIT}\n\n{request}".strip())


async def pause(context: Context, _: str) -> str:
    session = context.session
    if not session.work.is_running and session.state.flow and session.state.status == "waiting":
        session.turns.pause()
        return ""
    if not session.work.is_running:
        raise UsageError("Nothing is running.")
    if not session.turns.is_under_way:
        raise UsageError("Only a turn can be paused. Esc interrupts this.")
    session.turns.pause()
    return "Pausing after this step. /resume carries on."


async def cancel(context: Context, _: str) -> str:
    session = context.session
    if not session.work.is_running and not (session.state.turn and session.state.turn.unfinished):
        raise UsageError("There is no unfinished turn to cancel.")
    await session.turns.stop("cancelled")
    return ""


async def conclude(context: Context, note: str) -> Result:
    session = context.session
    if not session.state.turn or not session.state.turn.unfinished:
        raise UsageError("There is no unfinished turn to conclude.")
    if session.state.flow:
        raise UsageError("A flow cannot be asked to conclude. /cancel ends it.")
    if not session.work.is_running:
        await session.turns.resume()
    session.journal.append(e.NoteAdded("conclude", f"{CONCLUDE_NOTE} {note}".strip()))
    return Result(started_turn=True)


async def clear(context: Context, _: str) -> str:
    session = context.session
    await session.turns.stop("cancelled")
    session.runtime.controls.all_approved = False
    session.attachments.held = []
    await session.runtime.services.interpreter.settled()
    session.runtime.services.interpreter.close()
    session.journal.append(e.ConversationCleared())
    return "The model starts afresh. The ledger keeps what came before."


async def status(context: Context, _: str) -> str:
    session = context.session
    return "\n".join(reports.status_lines(session.id, session.state, live=session.work.is_running))


async def history(context: Context, text: str) -> Result | str:
    session = context.session
    if text == "copy":
        whole = reports.conversation(session.conversation, full=True)
        return Result(whole, screen=CopyText())
    how_many = parse_number(text, _MESSAGES_SHOWN)
    return reports.conversation(session.conversation, last=how_many) or "Nothing has been said yet."


async def budget(context: Context, _: str) -> str:
    session = context.session
    limits = session.checkout.config.budgets
    state = session.state
    spent = state.turn.spent if state.turn else Spent()
    tokens = f"{spent.usage.input_tokens:,}" + (" (estimated)" if spent.usage.estimated else "")
    cost = cost_text(spent.usage, exact=True).removeprefix("cost ") or "$0.0000"
    spending = session.shared.store.spending
    today = f"${await asyncio.to_thread(spending.today_usd):.4f}" if spending else "not recorded"

    def limit(value: float, unit: str = "") -> str:
        return f"{unit}{value:,}" if value else "off"

    return "\n".join(
        [
            f"Input tokens  {tokens}; nudge at {limit(limits.soft_input_tokens)}, "
            f"stop at {limit(limits.hard_input_tokens)}",
            f"Continues     {spent.continues} of {limits.max_auto_continues}, while the plan is open",
            f"Cost          {cost}; stop at {limit(limits.cost_usd, '$')}",
            f"Today         {today}; stop at {limit(limits.daily_cost_usd, '$')}, for all sessions together",
            f"Steps         {spent.steps}; stop at {state.settings.max_iterations}",
            f"Time          {spent.seconds / 60:.1f} min; stop at {LONGEST_TURN_S // 60}",
            f"Task budget   {limit(limits.native_task_tokens)} (sent to Anthropic only)",
        ]
    )


COMMANDS = (
    Command("task", task, "TEXT", "Start a task, as plain text does", callers=ANYONE),
    Command(
        "resume",
        resume,
        "[ID|NAME]",
        "Carry on the unfinished turn, or open another session",
        callers=ANYONE,
        suggest=stored_sessions,
    ),
    Command("init", init, "[WISHES]", "Have the agent write an AGENTS.md for this project", callers=ANYONE),
    Command("pause", pause, "", "Stop after the current step", callers=ANYONE),
    Command("cancel", cancel, "", "End the turn for good", callers=ANYONE),
    Command("conclude", conclude, "[NOTE]", "Have the agent answer now, with no more tools", callers=ANYONE),
    Command("clear", clear, "", "Start the conversation afresh", callers=ANYONE),
    Command("status", status, "", "Show the session, the model and where the turn stands", callers=ANYONE),
    Command(
        "history",
        history,
        "[N|copy]",
        "Show the last N messages, or copy them all",
        callers=ANYONE,
        choices={"copy": ""},
    ),
    Command("budget", budget, "", "Show what this turn has used, and its limits", callers=ANYONE),
)
