"""/jobs, /background and /output: commands that run on, and output that was too long to show."""

import asyncio

from wakeline.core import events as e
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.kept_output import kept_path
from wakeline.core.text import one_line
from wakeline.host.screens import FlashText, ShowJobs, ShowOutput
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
            recent = await job.read_recent()
            return f"{recent.strip() or '(no output)'}\n[Job {job.number}: {job.status}]"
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
        await asyncio.gather(*(job.stop() for job in known.all.values()))
    else:
        await known.find(parse_number(which)).stop()


async def _stoppable(session: Session) -> dict[str, str]:
    return {f"stop {job.number}": one_line(job.command) for job in session.state.jobs}


async def background(context: Context, call_id: str) -> Result | str:
    """Send the command of that call to the background, or else every one that is running."""
    session = context.session
    services = session.runtime.services
    chosen = [running for running in services.jobs.foreground if call_id in ("", running)]
    if not chosen:
        if executor := session.state.settings.executor:
            raise UsageError(f"Commands run on {executor}, and cannot be sent to the background from here.")
        raise UsageError("No command is running that can go to the background.")
    sent = [await services.safeguards.send_to_background(running) for running in chosen]
    return Result(" ".join(f"It goes on as job {job.number}." for job in sent), screen=FlashText())


async def output(context: Context, text: str) -> Result:
    session = context.session
    if text.startswith("job "):
        return Result(await _output_of_job(session, text.removeprefix("job ")), screen=ShowOutput(text.capitalize()))
    paths = [kept_path(event.blob) for event in _kept(session)]
    if not paths:
        raise UsageError("No output has been too long to show. /jobs has that of commands in the background.")
    path = text or paths[-1]
    return Result(await _read_kept(session, path), screen=ShowOutput(path))


def _kept(session: Session) -> list[e.OutputKept]:
    return [record.event for record in session.journal.records if isinstance(record.event, e.OutputKept)]


async def _read_kept(session: Session, path: str) -> str:
    data = await asyncio.to_thread(session.runtime.services.outputs.get, path)
    if data is None:
        raise UsageError(f"No output is kept at {one_line(path)}. /output alone shows the latest.")
    return data.decode()


async def _output_of_job(session: Session, number: str) -> str:
    try:
        job = session.runtime.services.jobs.find(parse_number(number))
    except ToolError as error:
        raise UsageError(str(error)) from None
    return await job.whole_output() or "(no output)"


COMMANDS = (
    Command(
        "background",
        background,
        "",
        "Send the running command to the background",
        callers=ANYONE,
    ),
    Command(
        "output",
        output,
        "[PATH|job N]",
        "Show all of a long output",
        callers=ANYONE,
    ),
    Command(
        "jobs",
        jobs,
        "[N|stop N]",
        "Show the commands in the background, or stop one",
        callers=ANYONE,
        suggest=_stoppable,
    ),
)
