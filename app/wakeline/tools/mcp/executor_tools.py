"""Our file and command tools, run by an executor."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Literal

from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.values import CheckRun, Delta, Effect, FileChange, Json
from wakeline.tools.builtin.execute_command import LONGEST_S
from wakeline.tools.builtin.write_file import WRITE_FILE
from wakeline.tools.files.file_change import unread_caution, unread_note
from wakeline.tools.mcp.server import Server, ServerCall
from wakeline.tools.mcp.server_tool import call_server, foreign_tool
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult
from wakeline.tools.traits import TRAITS

# What a call counts as is settled here by the tool's name, and not by anything that the executor says.
EXECUTOR_EFFECTS: dict[str, Effect] = {
    name: traits.executor_effect for name, traits in TRAITS.items() if traits.executor_effect
}
PREVIEW_TOOL = "wakeline_preview"  # the tool by which `wakeline mcp serve` says what a call would do
META_KEY = "wakeline"  # our key in a call's or an answer's `_meta`
_DIFF_HEADER_LINES = 2
_PREVIEW_TIMEOUT_S = 60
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


def _forwarded(server: Server, tool: Tool[Any]) -> Tool[Any]:
    async def prepare(arguments: Arguments, context: ToolContext) -> Action:
        call = _RemoteCall(server, tool, arguments.model_dump(exclude_unset=True), context)
        return await call.prepare()

    return replace(tool, prepare=prepare)


@dataclass(frozen=True, slots=True)
class _Preview:
    """What the executor says that a call would do."""

    summary: str
    text: str  # for an edit, its diff
    caution: str
    forms: tuple[Json, ...]
    change: FileChange | None


class _RemoteCall:
    """One call of one of our tools, which another wakeline previews and then runs."""

    def __init__(self, server: Server, tool: Tool[Any], arguments: Json, context: ToolContext) -> None:
        self._server = server
        self._tool = tool
        self._arguments = arguments
        self._context = context
        # The executor's advice may name only the tools and arguments that the model has.
        self._offered = {name: context.offered(name) for name in EXECUTOR_EFFECTS}

    async def prepare(self) -> Action:
        preview = await self._ask_for_preview()
        change = preview.change
        if change and change.before:
            seen_hash = self._context.seen_hash(self._qualify(change.path))
            if seen_hash not in (None, change.before):
                advice = "Read it again, then redo the change."
                raise ToolError(f"{change.path} has changed since you last read it. {advice}")
        unread = self._unread_lines_lost(preview)

        effect = EXECUTOR_EFFECTS[self._tool.name]
        command = self._arguments.get("command", "")
        intent = Intent(
            effect,
            f"{preview.summary} (on {self._server.name})",
            preview=command or preview.text,
            command=command,
            change=change,
            repeatable=effect in ("read", "session"),
            remote=self._server.name,
            caution=preview.caution or unread_caution(unread),
            confirm=bool(self._arguments.get("require_confirmation")),
            forms=preview.forms,
        )
        return Action(intent, partial(self._run, change, unread))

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
        return _Preview(
            summary=fields["summary"],
            text=fields["preview"],
            caution=fields["caution"],
            forms=tuple(fields["forms"]),
            change=FileChange(**fields["change"]) if fields["change"] else None,
        )

    def _unread_lines_lost(self, preview: _Preview) -> list[str]:
        """Return the lines that would be overwritten unseen. In an edit the model has quoted what it replaces."""
        if not preview.change or self._tool.name != WRITE_FILE.name:
            return []
        return self._context.unread(self._qualify(preview.change.path), _diff_lines(preview.text, "-"))

    async def _run(self, change: FileChange | None, unread: list[str]) -> ToolResult:
        options = {
            "offered": self._offered,
            "room": self._context.room,
            "vision": self._context.vision,
            "change": asdict(change) if change else None,  # The executor makes no other change than this.
        }
        request = ServerCall(self._tool.name, self._arguments, timeout_s=self._timeout_s(), meta={META_KEY: options})
        answer = await call_server(self._server, request, self._context)
        result = self._with_details(answer.result, answer.meta.get(META_KEY, {}))
        if result.outcome != "ok":
            return result
        if unread:
            result = replace(result, output=f"{result.output}\n{unread_note(unread)}")
        if change:
            delta = self._delta(change, result.diff)
            result = replace(result, changed=delta.path, event=e.FilesChanged(self._context.call_id, (delta,)))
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
            checks=tuple(CheckRun(str(run["command"]), run["exit_code"]) for run in details.get("checks", ())),
        )

    def _delta(self, change: FileChange, diff: str) -> Delta:
        """Describe the change for the ledger. Its counts of lines are those of the whole turn so far."""
        path = self._qualify(change.path)
        added = len(_diff_lines(diff, "+"))
        removed = len(_diff_lines(diff, "-"))
        turn = self._context.state.turn
        if turn and path in turn.files and turn.files[path].lines:
            added_earlier, removed_earlier = turn.files[path].lines
            added += added_earlier
            removed += removed_earlier
        return Delta(path, _remote_entry(change.before), _remote_entry(change.after), lines=(added, removed))

    def _qualify(self, path: str) -> str:
        """Return the name by which the session knows a file on the executor."""
        return f"{self._server.name}:{path}"


def _diff_lines(diff: str, sign: Literal["+", "-"]) -> list[str]:
    """Return the lines that a unified diff adds, or those that it removes."""
    body = diff.split("\n")[_DIFF_HEADER_LINES:]
    return [line.removeprefix(sign) for line in body if line.startswith(sign)]


def _remote_entry(content_hash: str | None) -> str:
    """Return a delta's "kind mode hash" for a file of which we hold no copy, or "" if there is no file."""
    return f"remote 0 {content_hash}" if content_hash else ""
