from pydantic import Field

from wakeline.core.intent import Intent
from wakeline.core.tool_traits import Audience, ToolKind, ToolTraits
from wakeline.tools.tool import ESSENTIAL, Action, Arguments, Tool, ToolContext, ToolResult

_LONGEST_WAIT_S = 600


class JobArguments(Arguments):
    job: int
    wait: float = Field(0, description="Seconds to wait for output", ge=0)
    stop: bool = Field(False, json_schema_extra=ESSENTIAL)


def _prepare(arguments: JobArguments, context: ToolContext) -> Action:
    async def run() -> ToolResult:
        jobs = context.jobs
        assert jobs
        job = jobs.find(arguments.job)
        if arguments.stop:
            await jobs.stop(job)
        return await jobs.read(job, min(arguments.wait, _LONGEST_WAIT_S), context)

    summary = f"{'Stop' if arguments.stop else 'Check'} job {arguments.job}"
    return Action(Intent("session", summary, repeatable=True), run)


def _is_offered(audience: Audience) -> bool:
    if audience.small_window:
        return audience.has_jobs
    return not audience.acts_in_code


CHECK_JOB = Tool(
    "check_job",
    "Read a background command's new output, or stop it.",
    JobArguments,
    _prepare,
    traits=ToolTraits(
        kind=ToolKind.JOB,
        offered_if=_is_offered,
        function_only=True,
        listed_as_function_if=lambda audience: not audience.small_window,
        aliases=("BashOutput", "KillShell"),
        argument_aliases={"job": ("job_id", "id")},
    ),
)
