from pydantic import Field

from wakeline.core.checks import remarks
from wakeline.core.intent import Intent
from wakeline.core.values import Outcome
from wakeline.tools.builtin.sandbox_report import with_sandbox_report
from wakeline.tools.execution.jobs import Job
from wakeline.tools.tool import ESSENTIAL, Action, Arguments, Tool, ToolContext, ToolResult

_LONGEST_WAIT_S = 600


class JobArguments(Arguments):
    job: int
    wait: float = Field(0, description="Seconds to wait for output", ge=0)
    stop: bool = Field(False, json_schema_extra=ESSENTIAL)


async def read_job(job: Job, context: ToolContext, *, wait_s: float) -> ToolResult:
    """Return a job's new output and its status. Wait up to `wait_s` for some output, or for its end."""
    text = await job.read(wait_s, context) or "(no new output)"
    ending = ". ".join([f"Job {job.number}: {job.status}", *remarks(job.checks, job.exit_code)])
    advice = context.advice("", "<check_job> reads its new output, or stops it")
    if job.running and advice:
        ending += f".{advice}"
    outcome: Outcome = "failed" if job.exit_code else "ok"
    result = ToolResult(f"{text}\n[{ending}]", outcome, exit_code=job.exit_code, checks=job.checks)
    return with_sandbox_report(result, context)


def _prepare(arguments: JobArguments, context: ToolContext) -> Action:
    async def run() -> ToolResult:
        assert context.jobs
        job = context.jobs.find(arguments.job)
        if arguments.stop:
            await context.jobs.stop(job)
        return await read_job(job, context, wait_s=min(arguments.wait, _LONGEST_WAIT_S))

    summary = f"{'Stop' if arguments.stop else 'Check'} job {arguments.job}"
    return Action(Intent("session", summary, repeatable=True), run)


CHECK_JOB = Tool(
    "check_job",
    "Read a background command's new output, or stop it.",
    JobArguments,
    _prepare,
)
