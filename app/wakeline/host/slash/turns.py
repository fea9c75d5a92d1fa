"""Commands about the turn and the conversation."""

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.state import Spent
from wakeline.host import reports
from wakeline.host.session import Session
from wakeline.host.slash.command import Command, Result, number
from wakeline.policy.budgets import LONGEST_TURN_S


async def task(session: Session, text: str) -> Result:
    await session.send(text)
    return Result(started=True)


async def resume(session: Session, reference: str) -> Result:
    session.require_idle()
    host, root = session.host, session.project.root
    if reference or not session.state.turns:
        found = host.store.find(reference or "last", root)
        if found.id != session.journal.id:
            return Result(switch_to=await host.open(found.id))
    await session.resume()
    return Result(started=True)


async def pause(session: Session, _: str) -> str:
    if not session.working:
        raise UsageError("Nothing is running.")
    session.runtime.pause_wanted = True
    return "Pausing after this step. /resume carries on."


async def cancel(session: Session, _: str) -> str:
    if not session.state.turn or not session.state.turn.unfinished:
        raise UsageError("There is no unfinished turn to cancel.")
    await session.stop("cancelled")
    return ""


async def clear(session: Session, _: str) -> str:
    await session.stop("cancelled")
    session.runtime.all_approved = False
    session.journal.append(e.ConversationCleared())
    return "The model starts afresh. The ledger keeps what came before."


async def status(session: Session, _: str) -> str:
    return "\n".join(reports.status_lines(session.journal.id, session.state, live=session.working))


async def history(session: Session, text: str) -> str:
    return reports.conversation(list(session.state.history), last=number(text, 12)) or "Nothing has been said yet."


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
            f"Cost          {cost}; stop at {limit(limits.cost_usd, '$')}",
            f"Steps         {spent.steps}; stop at {state.settings.max_iterations}",
            f"Time          {spent.seconds / 60:.1f} min; stop at {LONGEST_TURN_S // 60}",
            f"Task budget   {limit(limits.native_task_tokens)} (sent to Anthropic only)",
        ]
    )


COMMANDS = (
    Command("task", task, "TEXT", "Start a task, as plain text does"),
    Command("resume", resume, "[ID|NAME]", "Carry on the unfinished turn, or open another session"),
    Command("pause", pause, "", "Stop after the current step"),
    Command("cancel", cancel, "", "End the turn for good"),
    Command("clear", clear, "", "Start the conversation afresh"),
    Command("status", status, "", "Show the session, the model and where the turn stands"),
    Command("history", history, "[N]", "Show the last N messages"),
    Command("budget", budget, "", "Show what this turn has used, and its limits"),
)
