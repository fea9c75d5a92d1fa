"""Plan mode and review mode."""

from wakeline.core.modes import PLAN_MODE
from wakeline.core.plans import Plan
from wakeline.host.screens import FlashText
from wakeline.host.slash.arguments import ON_OFF, parse_switch
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.review import REVIEW
from wakeline.host.slash.settings import change_setting


async def plan(context: Context, text: str) -> Result:
    session = context.session
    if text:
        await change_setting(session, "plan", parse_switch(text, session.state.settings.plan))
    sentence = f"Plan mode: on. {PLAN_MODE}." if session.state.settings.plan else "Plan mode: off"
    if text:
        return Result(sentence, screen=FlashText())
    return Result(f"{sentence}\n{Plan(session.state.plan, session.state.design).markdown}".strip())


COMMANDS = (
    Command(
        "plan", plan, "[on|off|toggle]", "Show or switch plan mode", callers=ANYONE, choices=ON_OFF | {"toggle": ""}
    ),
    REVIEW,
)
