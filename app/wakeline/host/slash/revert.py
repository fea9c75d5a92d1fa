"""/revert: taking back the agent's changes to some files, or one hunk of them."""

import asyncio

from wakeline.core.errors import UsageError
from wakeline.engine.rewind.plans import Plan
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import parse_number, parse_options, split_words
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.rewind_options import RewindOptions
from wakeline.host.slash.rewind_steps import agree_on_plan, carry_out_plan, finish_if_cut_short, prepare

_USAGE = "Use /revert PATH…, with --hunk N for one hunk, or --turn for the last turn's changes alone."


async def revert(context: Context, text: str) -> Result:
    from wakeline.host.changes.reverts import RevertRequest, plan_for  # Most scripts are spared the import.

    session = context.session
    names, options = parse_options(text, _USAGE, valued=("hunk", "preview"), bare=("turn",))
    if not names:
        raise UsageError(_USAGE)
    request = RevertRequest(
        names=split_words(names),
        span="turn" if "turn" in options else "session",
        hunk=parse_number(options.last("hunk")),
        shown_key=options.last("preview"),
    )
    # Whoever has seen a change on a screen, with any doubt about it, is not asked again.
    rewind_options = RewindOptions(choices={"*": "restore"} if request.shown_key else {})
    if finished := await finish_if_cut_short(context, "revert", rewind_options):
        return finished
    if session.state.pending:
        raise UsageError("Something is waiting for your answer. Give that first, or /cancel the turn.")
    await prepare(session)

    async def planner() -> Plan:
        return await asyncio.to_thread(plan_for, session, request)

    plan, choices = await agree_on_plan(session, planner, rewind_options)
    return await carry_out_plan(session, plan, choices, rewind_options)


async def _changed_files(session: Session) -> dict[str, str]:
    from wakeline.host.changes.listing import list_changes

    changes = await asyncio.to_thread(list_changes, session, "session")
    return {file.name: f"{file.verb}, +{file.added} -{file.removed}" for file in changes.files}


COMMANDS = (
    Command(
        "revert",
        revert,
        "PATH… [--hunk N]",
        "Take back the agent's changes to a file, and keep yours",
        callers=ANYONE,
        suggest=_changed_files,
    ),
)
