"""Commands about the turn and the conversation."""

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.state import Spent
from wakeline.engine.loop import CONCLUDE
from wakeline.host.display import reports
from wakeline.host.session.session import Session
from wakeline.host.slash.command import Command, Result, number
from wakeline.host.slash.sessions import stored
from wakeline.policy.budgets import LONGEST_TURN_S

_INIT = """\
Write an AGENTS.md at the top of this project, for coding assistants that will work in it. If there is one, improve it.
First read the README, the build and CI files, and enough of the code. Then put down, in under 60 lines and only as \
far as you have seen it: what the project is, the exact commands to build, test and lint, how the code is laid out, \
and the conventions and traps that a newcomer would not guess."""


async def task(session: Session, text: str, *, unaware: bool = False) -> Result:
    if await session.send(text, unaware=unaware):
        return Result(started=True)
    if not session.host.has_screens:
        raise UsageError("The message only names files. Say what you want done with them.")
    return Result(f"For your next message: {', '.join(session.attachments.held)}")


async def resume(session: Session, reference: str) -> Result:
    session.require_idle()
    host, root = session.host, session.project.root
    if reference or not session.state.turns:
        found = host.store.find(reference or "last", root)
        if found.id != session.journal.id:
            return Result(switch_to=await host.open(found.id), carry_on=True)
    await session.resume()
    return Result(started=True)


async def init(session: Session, wishes: str) -> Result:
    return await task(session, f"{_INIT}\n\n{wishes}".strip())


async def pause(session: Session, _: str) -> str:
    if not session.working and session.state.flow and session.state.status == "waiting":
        session.flows.pause()
        return ""
    if not session.working:
        raise UsageError("Nothing is running.")
    if not session.in_turn:
        raise UsageError("Only a turn can be paused. Esc interrupts this.")
    session.runtime.controls.pause_wanted = True
    return "Pausing after this step. /resume carries on."


async def cancel(session: Session, _: str) -> str:
    if not session.working and not (session.state.turn and session.state.turn.unfinished):
        raise UsageError("There is no unfinished turn to cancel.")
    await session.stop("cancelled")
    return ""


async def conclude(session: Session, note: str) -> Result:
    if not session.state.turn or not session.state.turn.unfinished:
        raise UsageError("There is no unfinished turn to conclude.")
    if session.state.flow:
        raise UsageError("A flow cannot be asked to conclude. /cancel ends it.")
    if not session.working:
        await session.resume()
    session.journal.append(e.NoteAdded("conclude", f"{CONCLUDE} {note}".strip()))
    return Result(started=True)


async def clear(session: Session, _: str) -> str:
    await session.stop("cancelled")
    session.runtime.controls.all_approved = False
    session.attachments.held = []
    await session.runtime.services.interpreter.settled()
    session.runtime.services.interpreter.close()
    session.journal.append(e.ConversationCleared())
    return "The model starts afresh. The ledger keeps what came before."


async def status(session: Session, _: str) -> str:
    return "\n".join(reports.status_lines(session.journal.id, session.state, live=session.working))


async def history(session: Session, text: str) -> Result | str:
    if text == "copy":
        whole = reports.conversation(session.conversation, full=True)
        return Result(whole, view="copy")
    return reports.conversation(session.conversation, last=number(text, 12)) or "Nothing has been said yet."


async def budget(session: Session, _: str) -> str:
    limits, state = session.project.config.budgets, session.state
    spent = state.turn.spent if state.turn else Spent()
    tokens = f"{spent.usage.input_tokens:,}" + (" (estimated)" if spent.usage.estimated else "")
    cost = f"${spent.usage.cost_usd:.4f}" + (" (price unknown)" if spent.usage.unpriced else "")

    def limit(value: float, unit: str = "") -> str:
        return f"{unit}{value:,}" if value else "off"

    return "\n".join(
        [
            f"Input tokens  {tokens}; nudge at {limit(limits.soft_input_tokens)}, "
            f"stop at {limit(limits.hard_input_tokens)}",
            f"Continues     {spent.continues} of {limits.max_auto_continues}, while the plan is open",
            f"Cost          {cost}; stop at {limit(limits.cost_usd, '$')}",
            f"Steps         {spent.steps}; stop at {state.settings.max_iterations}",
            f"Time          {spent.seconds / 60:.1f} min; stop at {LONGEST_TURN_S // 60}",
            f"Task budget   {limit(limits.native_task_tokens)} (sent to Anthropic only)",
        ]
    )


COMMANDS = (
    Command("task", task, "TEXT", "Start a task, as plain text does"),
    Command("resume", resume, "[ID|NAME]", "Carry on the unfinished turn, or open another session", suggest=stored),
    Command("init", init, "[WISHES]", "Have the agent write an AGENTS.md for this project"),
    Command("pause", pause, "", "Stop after the current step"),
    Command("cancel", cancel, "", "End the turn for good"),
    Command("conclude", conclude, "[NOTE]", "Have the agent answer now, with no more tools"),
    Command("clear", clear, "", "Start the conversation afresh"),
    Command("status", status, "", "Show the session, the model and where the turn stands"),
    Command("history", history, "[N|copy]", "Show the last N messages, or copy them all", choices={"copy": ""}),
    Command("budget", budget, "", "Show what this turn has used, and its limits"),
)
