import asyncio
from functools import partial

from pydantic import Field

from wakeline.core.checks import remarks
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.text import one_line, size
from wakeline.core.values import Json, Outcome
from wakeline.tools.builtin.sandbox_report import with_sandbox_report
from wakeline.tools.execution.job import Job
from wakeline.tools.execution.job_input import JobInput
from wakeline.tools.execution.keyboard import CTRL_C
from wakeline.tools.execution.shells import placement
from wakeline.tools.tool import ESSENTIAL, Action, Arguments, Tool, ToolContext, ToolResult

_LONGEST_WAIT_S = 600
_WAIT_FOR_ANSWER_S = 3
_LONGEST_TERMINAL_LINE_BYTES = 4000  # A terminal drops what comes after 4,095.
_COMMAND_EXCERPT_CHARACTERS = 60


class JobArguments(Arguments):
    job: int
    input: str | None = Field(None, description="Lines to type, ^C or ^D")
    wait: float = Field(0, description="Seconds to wait for output", ge=0)
    stop: bool = Field(False, json_schema_extra=ESSENTIAL)

    @property
    def typed(self) -> JobInput | None:
        """Return the input. An empty one is none, since some models fill in every argument."""
        return JobInput.parse(self.input) if self.input else None


async def read_job(job: Job, context: ToolContext, *, wait_s: float, remark: str = "") -> ToolResult:
    """Return a job's new output and its status. Wait up to `wait_s` for some output, or for its end."""
    text, has_ended = await job.read(wait_s, context)
    text = text or "(no new output)"
    sentences = [remark] if remark else []
    if not has_ended:
        sentences += [f"Job {job.number}: running", *_remarks_on_running(job, context)]
        return with_sandbox_report(ToolResult(f"{text}\n[{'. '.join(sentences)}]"), context)
    sentences += [f"Job {job.number}: {job.status}", *remarks(job.checks, job.exit_code)]
    outcome: Outcome = "failed" if job.exit_code else "ok"
    result = ToolResult(
        f"{text}\n[{'. '.join(sentences)}]",
        outcome,
        exit_code=job.exit_code,
        checks=job.checks,
        ended_job=None if context.for_code else job.number,
    )
    return with_sandbox_report(result, context)


def _remarks_on_running(job: Job, context: ToolContext) -> list[str]:
    keyboard = job.shell.keyboard
    if keyboard and keyboard.unsent_bytes:
        return [f"It is not reading its input, of which {size(keyboard.unsent_bytes)} still waits to be sent"]
    if job.call_id != context.call_id:  # The advice was given when it began.
        return []
    wordings = ["<check_job> reads its new output, or stops it"]
    if keyboard and keyboard.is_terminal:
        wordings.insert(0, "<check_job> types <input> to it, reads its new output, or stops it")
    sentences = [context.advice("check_job", *wordings).strip()]
    if context.session:  # On an executor it is for the client to promise this.
        sentences.append("You will be told when it ends")
    return list(filter(None, sentences))


def _find(number: int, context: ToolContext) -> Job:
    if not context.jobs:
        raise ToolError("No job is running.")
    return context.jobs.find(number)


def _check_can_take(job: Job, typed: JobInput, context: ToolContext) -> None:
    """Raise ToolError if the job cannot be given this input now."""
    keyboard = job.shell.keyboard
    if not job.running:
        raise ToolError(f"Nothing was typed, as job {job.number} has ended ({job.status}).")
    if typed == JobInput((), CTRL_C):
        return
    if not keyboard:
        advice = context.advice("execute_command", "To type to a command, start it with <terminal> set to true.")
        raise ToolError(f"Job {job.number} began in the foreground, so it has no input.{advice}")
    if not keyboard.is_open:
        raise ToolError(f"Nothing was typed, as the input of job {job.number} is closed.")
    if keyboard.unsent_bytes:
        raise ToolError(f"Nothing was typed, as job {job.number} has not read its earlier input. Wait, or stop it.")
    if keyboard.is_terminal:
        _check_arrives_unchanged(typed)


def _check_arrives_unchanged(typed: JobInput) -> None:
    if any(len(line.encode()) > _LONGEST_TERMINAL_LINE_BYTES for line in typed.lines):
        raise ToolError("A terminal takes lines of at most 4,000 bytes. Put the text in a file for the job to read.")
    if "\t" in typed.text:
        raise ToolError("Nothing was typed, as in a terminal a tab is the key that completes a word. Use spaces.")


async def _run(arguments: JobArguments, context: ToolContext) -> ToolResult:
    job = _find(arguments.job, context)
    wait_s = min(arguments.wait, _LONGEST_WAIT_S)
    if arguments.stop:
        await job.stop()
    return await read_job(job, context, wait_s=wait_s)


async def _type(job: Job, typed: JobInput, arguments: JobArguments, context: ToolContext) -> ToolResult:
    _check_can_take(job, typed, context)
    try:
        await job.type(typed)
        return await read_job(job, context, wait_s=min(arguments.wait or _WAIT_FOR_ANSWER_S, _LONGEST_WAIT_S))
    except asyncio.CancelledError:
        return ToolResult("Interrupted by the user. The input was sent, or some of its lines were.", "interrupted")


def _prepare_input(arguments: JobArguments, typed: JobInput, context: ToolContext) -> Action:
    if arguments.stop:
        raise ToolError("Give either input or stop.")
    job = _find(arguments.job, context)
    _check_can_take(job, typed, context)
    intent = Intent(
        "command",
        f"Type into job {job.number} ({one_line(job.command, _COMMAND_EXCERPT_CHARACTERS)}): {typed.shown}",
        preview=typed.shown,
        path=job.shell.folder,
        command=job.continued_line + typed.text,
        sandbox=placement(context, outside=not job.shell.is_confined),
        job=job.number,
        forms=job.as_commands(typed),
    )
    return Action(intent, partial(_type, job, typed, arguments, context))


def _prepare(arguments: JobArguments, context: ToolContext) -> Action:
    if typed := arguments.typed:
        return _prepare_input(arguments, typed, context)
    summary = f"{'Stop' if arguments.stop else 'Check'} job {arguments.job}"
    return Action(Intent("session", summary, repeatable=True), partial(_run, arguments, context))


def _as_command(arguments: JobArguments, context: ToolContext) -> Json | None:
    typed = arguments.typed
    if not typed:
        return None
    job = context.jobs.all.get(arguments.job) if context.jobs else None
    if not job:  # It may be on an executor.
        return {"command": typed.text, "job": arguments.job}
    folder = context.workspace.name(job.shell.folder)
    return {"command": job.continued_line + typed.text, "working_directory": folder, "job": job.number}


CHECK_JOB = Tool(
    "check_job",
    "Read a background command's new output, or stop it.",
    JobArguments,
    _prepare,
    as_command=_as_command,
)
