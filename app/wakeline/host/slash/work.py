"""Commands that show what the agent has changed, and what it has left running."""

import asyncio
from itertools import takewhile

from wakeline.core import events as e
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.text import count, one_line, some_of
from wakeline.core.timeline import points
from wakeline.engine.rewind.changes import FileDiff, diffs_in, unrecorded_in
from wakeline.host.screens import ShowDiff, ShowJobs
from wakeline.host.session.session import Session
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result, number

_SPANS = {"turn": "The last turn", "session": "Everything so far"}


def changes(session: Session, span: str) -> tuple[list[FileDiff], str]:
    """The diffs, and a sentence on what they leave out. `span` is as for /diff. Call it from a thread."""
    records = list(session.journal.records)
    if span != "session":
        starts = [point.record.seq for point in points(records) if point.begins_turn]
        turn = starts.index(int(span[1:])) + 1 if span[1:] in map(str, starts) and span[0] == "#" else 0
        if not turn and span not in ("", "turn") and not span.isdecimal():
            raise UsageError("Use /diff, /diff session, or /diff N, where N counts your messages from 1.")
        if (turn := turn or number(span * span.isdecimal(), len(starts))) > len(starts):
            raise UsageError(f"This conversation has only {count(len(starts), 'turn')}.")
        since = (record for record in records if starts and record.seq > starts[turn - 1])
        records = list(takewhile(lambda record: not isinstance(record.event, e.MessageSent), since))
    unrecorded = unrecorded_in(records)
    remark = f"Not recorded: {some_of(unrecorded)}" * bool(unrecorded)
    return diffs_in(records, session.journal, session.runtime.workspace), remark


async def diff(context: Context, text: str) -> Result:
    span = text.lower().removeprefix("--")
    diffs, remark = await asyncio.to_thread(changes, context.session, span)
    if not diffs:
        none = "This session has changed no file." if span == "session" else "That turn changed no file."
        return Result("\n".join(filter(None, [none + " /diff session shows all." * (span != "session"), remark])))
    return Result("\n\n".join(filter(None, [*map(str, diffs), remark])), screen=ShowDiff(span))


async def jobs(context: Context, text: str) -> Result | str:
    session = context.session
    known = session.runtime.services.jobs
    if (executor := session.state.settings.executor) and not known.all:
        return f"Jobs run on {executor}, and are not listed here. Ask the agent to check or stop one."
    verb, _, which = text.partition(" ")
    try:
        if verb in ("stop", "kill") and which:
            chosen = list(known.all.values()) if which.strip() == "all" else [known.find(number(which.strip(), 0))]
            await asyncio.gather(*map(known.stop, chosen))
        elif text.isdecimal():
            job = known.find(number(text, 0))
            return f"{job.recent.strip() or '(no output)'}\n[Job {job.number}: {job.status}]"
        elif text:
            raise UsageError("Use /jobs, /jobs N for one's output, or /jobs stop N|all.")
    except ToolError as error:
        raise UsageError(str(error)) from None
    lines = [f"{job.number}. {one_line(job.command)}  ({job.status})" for job in known.all.values()]
    return Result(
        "\n".join(lines) or "No command is running in the background.",
        screen=ShowJobs() if lines and not text else None,
    )


async def _stoppable(session: Session) -> dict[str, str]:
    return {f"stop {job.number}": one_line(job.command) for job in session.state.jobs}


COMMANDS = (
    Command("diff", diff, "[turn|session|N]", "Show what the agent changed", callers=ANYONE, choices=_SPANS),
    Command(
        "jobs",
        jobs,
        "[N|stop N]",
        "Show the commands in the background, or stop one",
        callers=ANYONE,
        suggest=_stoppable,
    ),
)
