"""Our file and command tools, run by an executor."""

from dataclasses import replace
from typing import Any

from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.values import CheckRun, Delta, Effect, FileChange, Json
from wakeline.tools.builtin.execute_command import LONGEST_S
from wakeline.tools.files.file_change import unread_caution, unread_note
from wakeline.tools.mcp.server import Server
from wakeline.tools.mcp.server_tool import call, foreign_tool
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult

# What a call counts as is settled here by the tool's name, and not by anything that the executor says.
EFFECTS: dict[str, Effect] = {
    **dict.fromkeys(("list_files", "search_files", "read_file"), "read"),
    **dict.fromkeys(("write_file", "edit_file"), "edit"),
    "execute_command": "command",
    "check_job": "session",
}
ON_THE_EXECUTOR = (*EFFECTS, "execute_python")
PREVIEW = "wakeline_preview"  # the tool by which `wakeline mcp serve` says what a call would do
META = "wakeline"
_PREVIEW_S = 60


def stand_ins(server: Server) -> dict[str, Tool[Any]]:
    """Any other server's tools of the same names have their own arguments, and ask like all its tools."""
    listed = {each["name"]: each for each in server.listing}
    if PREVIEW in listed:
        return {name: _stand_in(server, TOOLS[name]) for name in EFFECTS if name in listed}
    usable = (name for name in ON_THE_EXECUTOR if name in listed and name not in server.left_out)
    return {name: foreign_tool(server, listed[name], name, as_executor=True) for name in usable}


def _stand_in(server: Server, tool: Tool[Any]) -> Tool[Any]:
    async def prepare(arguments: Arguments, context: ToolContext) -> Action:
        given = arguments.model_dump(exclude_unset=True)
        offered = {"offered": {name: context.offered(name) for name in EFFECTS}}
        asking = {"tool": tool.name, "arguments": given}
        answer, meta = await call(server, PREVIEW, asking, _PREVIEW_S, context, {META: offered})
        if answer.outcome == "interrupted":
            raise ToolError("The user interrupted the turn before this call ran.")
        if answer.outcome != "ok":
            raise ToolError(answer.output)
        foreseen, effect = meta[META], EFFECTS[tool.name]
        change = FileChange(**foreseen["change"]) if foreseen["change"] else None
        if change and context.seen_hash(_there(server, change.path)) not in (None, change.before) and change.before:
            raise ToolError(f"{change.path} has changed since you last read it. Read it again, then redo the change.")
        unread = []
        if change and tool.name == "write_file":
            going = [line[1:] for line in foreseen["preview"].split("\n")[2:] if line.startswith("-")]
            unread = context.unread(_there(server, change.path), going)

        async def run() -> ToolResult:
            wishes = offered | {"room": context.room, "vision": context.vision, "change": foreseen["change"]}
            timeout_s = max(server.spec.timeout_s, min(given.get("timeout", given.get("wait", 300)), LONGEST_S) + 30)
            result, meta = await call(server, tool.name, given, timeout_s, context, {META: wishes})
            if unread and result.outcome == "ok":
                result = replace(result, output=f"{result.output}\n{unread_note(unread)}")
            return _with_details(result, meta.get(META, {}), server, change, context)

        command = given.get("command", "")
        summary = f"{foreseen['summary']} (on {server.name})"
        confirm = bool(given.get("require_confirmation"))
        intent = Intent(effect, summary, command or foreseen["preview"], None, command, change=change, confirm=confirm)
        repeatable = effect in ("read", "session")
        caution = foreseen["caution"] or unread_caution(unread)
        forms = tuple(foreseen["forms"])
        return Action(replace(intent, repeatable=repeatable, remote=server.name, caution=caution, forms=forms), run)

    return replace(tool, prepare=prepare)


def _there(server: Server, name: str) -> str:
    return f"{server.name}:{name}"


def _with_details(
    result: ToolResult, details: Json, server: Server, change: FileChange | None, context: ToolContext
) -> ToolResult:
    seen, diff = details.get("seen"), str(details.get("diff", ""))
    result = replace(
        result,
        diff=diff,
        seen=seen and (_there(server, seen[0]), seen[1]),
        exit_code=details.get("exit_code"),
        checks=tuple(CheckRun(str(run["command"]), run["exit_code"]) for run in details.get("checks", ())),
    )
    if not change or result.outcome != "ok":
        return result
    path, turn = _there(server, change.path), context.state.turn
    added, removed = (turn.files[path].lines if turn and path in turn.files else ()) or (0, 0)
    signs = [line[:1] for line in diff.split("\n")[2:]]
    before, after = (f"remote 0 {each}" if each else "" for each in (change.before, change.after))
    delta = Delta(path, before, after, lines=(added + signs.count("+"), removed + signs.count("-")))
    return replace(result, changed=path, event=e.FilesChanged(context.call_id, (delta,)))
