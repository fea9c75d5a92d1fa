"""Plan mode and review mode."""

from wakeline.core.errors import UsageError
from wakeline.core.plans import checklist
from wakeline.core.text import count
from wakeline.engine.call_traces import find_traces
from wakeline.engine.loop import run_users_command
from wakeline.engine.recovery import settle_all
from wakeline.engine.review import reviewer
from wakeline.engine.runtime import Runtime
from wakeline.host.display.notices import review_lines
from wakeline.host.screens import FlashText
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import (
    ON_OFF,
    parse_number,
    parse_switch,
    split_first_word,
)
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.settings import PLAN_MODE, change_setting


async def plan(context: Context, text: str) -> Result:
    session = context.session
    if text:
        await change_setting(session, "plan", parse_switch(text, session.state.settings.plan))
    sentence = f"Plan mode: on. {PLAN_MODE}." if session.state.settings.plan else "Plan mode: off"
    if text:
        return Result(sentence, screen=FlashText())
    return Result(f"{sentence}\n{checklist(session.state.plan)}".strip())


async def review(context: Context, text: str) -> Result:
    session = context.session
    word, rest = split_first_word(text)
    if word.lower() == "now":
        return await _review_now(session, rest)
    rounds = parse_number(rest, session.state.settings.review_max_rounds)
    if word and word.lower() != "rounds":
        await change_setting(session, "review", parse_switch(word, session.state.settings.review))
    await change_setting(session, "review_max_rounds", rounds)
    state = "on" if session.state.settings.review else "off"
    return Result(f"Review mode: {state}, with up to {count(rounds, 'round')}", screen=FlashText() if text else None)


async def _review_now(session: Session, base: str) -> Result:
    async def work(runtime: Runtime) -> str:
        if runtime.approver.unreadable:  # The check would have to ask, which only a turn can do.
            raise UsageError(f"{' '.join(runtime.approver.unreadable)} Mend that, then try again.")
        diffs = await reviewer.diffs_to_review(runtime, base)
        began = runtime.state.seq
        settle_all(runtime, await find_traces(runtime), "the user asked for a review instead")
        reviewer.start_check(runtime)
        await run_users_command(runtime)
        return review_lines(await reviewer.review_changes(runtime, diffs, began))

    if session.state.pending:
        raise UsageError("Something is waiting for your answer. Give that first, or /cancel the turn.")
    await session.turns.start_side_job(work)
    return Result(started_side_job=True)


COMMANDS = (
    Command(
        "plan", plan, "[on|off|toggle]", "Show or switch plan mode", callers=ANYONE, choices=ON_OFF | {"toggle": ""}
    ),
    Command(
        "review",
        review,
        "[on|off|rounds N|now [BASE]]",
        "Show or switch review mode, or review the changes now",
        callers=ANYONE,
        choices=ON_OFF | {"toggle": "", "rounds": "The most reviews for one message", "now": "The working tree"},
    ),
)
