"""/jobs: the commands that the agent has left running."""

import asyncio

from wakeline.core.errors import ToolError, UsageError
from wakeline.core.text import one_line
from wakeline.host.screens import ShowJobs
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import parse_number
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result


async def jobs(context: Context, text: str) -> Result | str:
    session = context.session
    known = session.runtime.services.jobs
    executor = session.state.settings.executor
    if executor and not known.all:
        return f"Jobs run on {executor}, and are not listed here. Ask the agent to check or stop one."
    verb, _, which = text.partition(" ")
    try:
        if verb in ("stop", "kill") and which:
            await _stop(session, which.strip())
        elif text.isdecimal():
            job = known.find(parse_number(text))
            return f"{job.recent.strip() or '(no output)'}\n[Job {job.number}: {job.status}]"
        elif text:
            raise UsageError("Use /jobs, /jobs N for one's output, or /jobs stop N|all.")
    except ToolError as error:
        raise UsageError(str(error)) from None
    if not known.all:
        return "No command is running in the background."
    lines = [f"{job.number}. {one_line(job.command)}  ({job.status})" for job in known.all.values()]
    return Result("\n".join(lines), screen=None if text else ShowJobs())


async def _stop(session: Session, which: str) -> None:
    known = session.runtime.services.jobs
    if which == "all":
        await asyncio.gather(*(known.stop(job) for job in known.all.values()))
    else:
        await known.stop(known.find(parse_number(which)))


async def _stoppable(session: Session) -> dict[str, str]:
    return {f"stop {job.number}": one_line(job.command) for job in session.state.jobs}


COMMANDS = (
    Command(
        "jobs",
        jobs,
        "[N|stop N]",
        "Show the commands in the background, or stop one",
        callers=ANYONE,
        suggest=_stoppable,
    ),
)
