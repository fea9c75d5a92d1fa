"""Our file and command tools, run by an executor."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, cast

from wakeline.core import events as e
from wakeline.core.diffs import lines_with, part_about
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent, LocatedBy
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import CheckRun, Delta, Effect, FileChange, Json
from wakeline.tools.builtin.execute_command import LONGEST_S
from wakeline.tools.files.file_change import check_not_stale, unread_caution, unread_note
from wakeline.tools.mcp.server import NotSentError, Server, ServerCall
from wakeline.tools.mcp.server_tool import call_server, foreign_tool
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult
from wakeline.tools.traits import TRAITS

# What a call counts as is settled here by the tool's name, and not by anything that the executor says.
EXECUTOR_EFFECTS: dict[str, Effect] = {
    name: traits.executor_effect for name, traits in TRAITS.items() if traits.executor_effect
}
PREVIEW_TOOL = "wakeline_preview"  # the tool by which `wakeline mcp serve` says what a call would do
ENDED_JOBS_TOOL = "wakeline_ended_jobs"  # the one by which it tells which jobs have ended, when it is asked
META_KEY = "wakeline"  # our key in a call's or an answer's `_meta`
_PREVIEW_TIMEOUT_S = 60
_ENDED_JOBS_TIMEOUT_S = 5
_USUAL_TIMEOUT_S = 300
_MARGIN_S = 30  # This lets the executor's own timeout come first, and say more.


def tools_on_executor(server: Server) -> dict[str, Tool[Any]]:
    """Return the tools that replace ours while this server is the executor.

    If the server is wakeline, they keep our arguments and effects. Any other server's tools of the same names have
    their own arguments, and ask like all its tools.
    """
    listed = {entry["name"]: entry for entry in server.listing}
    if PREVIEW_TOOL in listed:
        return {name: _forwarded(server, TOOLS[name]) for name in EXECUTOR_EFFECTS if name in listed}
    usable = [
        name
        for name, traits in TRAITS.items()
        if traits.belongs_on_executor and name in listed and name not in server.left_out
    ]
    return {name: foreign_tool(server, listed[name], name, as_executor=True) for name in usable}


async def ended_jobs(server: Server, numbers: Collection[int]) -> list[e.JobEnded]:
    """Ask an executor which of these jobs have ended. If it does not answer, none is known to have."""
    if not numbers or not server.connection:
        return []
    request = ServerCall(ENDED_JOBS_TOOL, {"jobs": list(numbers)}, timeout_s=_ENDED_JOBS_TIMEOUT_S)
    try:
        answer = await server.connection.call(request, lambda _: None)
    except (ToolError, NotSentError):
        return []
    ended = answer.get("_meta", {}).get(META_KEY, {}).get("ended", ())
    return [e.JobEnded(end["number"], end["exit_code"], _checks_in(end), end["last_lines"]) for end in ended]


def _checks_in(details: Json) -> tuple[CheckRun, ...]:
    return tuple(CheckRun(str(run["command"]), run["exit_code"]) for run in details.get("checks", ()))


def _forwarded(server: Server, tool: Tool[Any]) -> Tool[Any]:
    async def prepare(arguments: Arguments, context: ToolContext) -> Action:
        given = arguments.model_dump(exclude_unset=True)
        if _reads_output_kept_here(tool, given, context):
            return cast(Action, tool.prepare(arguments, context))
        return await _RemoteCall(server, tool, given, context).prepare(tool.as_command(arguments, context))

    return replace(tool, prepare=prepare)


def _reads_output_kept_here(tool: Tool[Any], arguments: Json, context: ToolContext) -> bool:
    """Tell whether the call is about such output as an MCP server's, which the executor never had."""
    path = arguments.get("file_path") or arguments.get("path") or ""
    return tool.traits.kind is ToolKind.READ and bool(context.outputs and context.outputs.has(path))


@dataclass(frozen=True, slots=True)
class _Preview:
    """What the executor says that a call would do."""

    summary: str
    text: str  # for an edit, its diff
    caution: str
    forms: tuple[Json, ...]
    changes: tuple[FileChange, ...]
    located_by: Mapping[str, LocatedBy]


class _RemoteCall:
    """One call of one of our tools, which another wakeline previews and then runs."""

    def __init__(self, server: Server, tool: Tool[Any], arguments: Json, context: ToolContext) -> None:
        self._server = server
        self._tool = tool
        self._arguments = arguments
        self._context = context
        # The executor's advice may name only the tools and arguments that the model has.
        self._offered = {name: context.offered(name) for name in EXECUTOR_EFFECTS}

    async def prepare(self, as_command: Json | None) -> Action:
        """Ask what the call would do. `as_command` is set for input to a job."""
        preview = await self._ask_for_preview()
        for change in preview.changes:
            if change.before:
                located_by = preview.located_by[change.path]
                check_not_stale(self._qualify(change.path), change.before, located_by, self._context)
        unread = self._unread_lines_lost(preview)

        effect = "command" if as_command else EXECUTOR_EFFECTS[self._tool.name]
        command = self._arguments.get("command", "")
        intent = Intent(
            effect,
            f"{preview.summary} (on {self._server.name})",
            preview=command or preview.text,
            command=command,
            changes=preview.changes,
            repeatable=effect in ("read", "session"),
            job=as_command["job"] if as_command else None,
            remote=self._server.name,
            caution=preview.caution or unread_caution(unread),
            confirm=bool(self._arguments.get("require_confirmation")),
            forms=preview.forms,
        )
        return Action(intent, partial(self._run, preview.changes, unread))

    async def _ask_for_preview(self) -> _Preview:
        request = ServerCall(
            PREVIEW_TOOL,
            {"tool": self._tool.name, "arguments": self._arguments},
            timeout_s=_PREVIEW_TIMEOUT_S,
            meta={META_KEY: {"offered": self._offered}},
        )
        answer = await call_server(self._server, request, self._context)
        if answer.result.outcome == "interrupted":
            raise ToolError("The user interrupted the turn before this call ran.")
        if answer.result.outcome != "ok":
            raise ToolError(answer.result.output)
        fields = answer.meta[META_KEY]
        if "changes" not in fields:
            raise ToolError(f"{self._server.name} runs an older wakeline. Tell the user to upgrade it there.")
        return _Preview(
            summary=fields["summary"],
            text=fields["preview"],
            caution=fields["caution"],
            forms=tuple(fields["forms"]),
            changes=tuple(FileChange(**change) for change in fields["changes"]),
            located_by=fields["located_by"],
        )

    def _unread_lines_lost(self, preview: _Preview) -> list[str]:
        """Return the lines that would be overwritten unseen, in the files whose text the model did not quote."""
        unread = []
        for path, located_by in preview.located_by.items():
            if located_by == "nothing":
                unread += self._context.unread(self._qualify(path), lines_with("-", part_about(path, preview.text)))
        return unread

    async def _run(self, changes: tuple[FileChange, ...], unread: list[str]) -> ToolResult:
        options = {
            "offered": self._offered,
            "room": self._context.room,
            "vision": self._context.vision,
            "changes": [asdict(change) for change in changes],  # The executor makes no other changes than these.
            "may_quote": not any(self._context.is_forbidden(change.path) for change in changes),
        }
        request = ServerCall(self._tool.name, self._arguments, timeout_s=self._timeout_s(), meta={META_KEY: options})
        answer = await call_server(self._server, request, self._context)
        details = answer.meta.get(META_KEY, {})
        result = self._follow_job(self._with_details(answer.result, details), details)
        if unread and result.outcome == "ok":
            result = replace(result, output=f"{result.output}\n{unread_note(unread)}")
        made = [change for change in changes if asdict(change) in details.get("changes", ())]
        if not made:
            return result
        return replace(
            result,
            changes=tuple(replace(change, path=self._qualify(change.path)) for change in made),
            event=e.FilesChanged(self._context.call_id, tuple(self._delta(change, result.diff) for change in made)),
        )

    def _follow_job(self, result: ToolResult, details: Json) -> ToolResult:
        """Keep a list of the jobs whose end the model is yet to hear of."""
        if number := details.get("ended_job"):
            self._server.jobs.pop(number, None)
        elif number := details.get("started_job"):
            self._server.jobs[number] = e.JobStarted(number, self._arguments["command"], self._context.call_id)
            return replace(result, output=f"{result.output}\n[You will be told when it ends]")
        return result

    def _timeout_s(self) -> float:
        asked_s: float = self._arguments.get("wait", _USUAL_TIMEOUT_S)
        asked_s = self._arguments.get("timeout", asked_s)
        return max(self._server.spec.timeout_s, min(asked_s, LONGEST_S) + _MARGIN_S)

    def _with_details(self, result: ToolResult, details: Json) -> ToolResult:
        """Add the parts of a result for which MCP has no place, and which therefore come in `_meta`."""
        seen = None
        if details.get("seen"):
            name, content_hash = details["seen"]
            seen = (self._qualify(name), content_hash)
        return replace(
            result,
            diff=str(details.get("diff", "")),
            seen=seen,
            exit_code=details.get("exit_code"),
            checks=_checks_in(details),
        )

    def _delta(self, change: FileChange, diff: str) -> Delta:
        """Describe the change for the ledger. Its counts of lines are those of the whole turn so far."""
        path = self._qualify(change.path)
        added = len(lines_with("+", part_about(change.path, diff)))
        removed = len(lines_with("-", part_about(change.path, diff)))
        turn = self._context.state.turn
        if turn and path in turn.files and turn.files[path].lines:
            added_earlier, removed_earlier = turn.files[path].lines
            added += added_earlier
            removed += removed_earlier
        return Delta(path, _remote_entry(change.before), _remote_entry(change.after), lines=(added, removed))

    def _qualify(self, path: str) -> str:
        """Return the name by which the session knows a file on the executor."""
        return f"{self._server.name}:{path}"


def _remote_entry(content_hash: str | None) -> str:
    """Return a delta's "kind mode hash" for a file of which we hold no copy, or "" if there is no file."""
    return f"remote 0 {content_hash}" if content_hash else ""
