"""What a tool is given to work with."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from wakeline.config.network.search import search_endpoint
from wakeline.config.secrets.child_environment import ChildEnvironment
from wakeline.core.live import OutputGrew
from wakeline.core.state import CallOrigin, OpenCall, State
from wakeline.core.values import Statement
from wakeline.engine import delegation
from wakeline.engine.call_styles.choice import style_for
from wakeline.engine.calls.outside_reads import may_read_outside
from wakeline.engine.calls.result_size import result_room
from wakeline.engine.calls.rule_checks import is_hidden_from_searches
from wakeline.engine.context import archive, memact
from wakeline.engine.context.edit_tool import with_one_edit_tool
from wakeline.engine.context.seen_files import is_own_change, seen_hash
from wakeline.engine.context.seen_lines import unread_lines
from wakeline.engine.runtime import Runtime
from wakeline.policy.shell.checks import find_checks
from wakeline.tools.execution.interpreter import Interpreter
from wakeline.tools.tool import SubagentTask, Tool, ToolContext

_MOST_CELL_RESULT_CHARACTERS = 500_000
_MOST_NODE_RESULT_CHARACTERS = 10_000_000


@dataclass(frozen=True, slots=True)
class _Engine:
    runtime: Runtime
    drive: delegation.Drive

    @property
    def interpreter(self) -> Interpreter:
        return self.runtime.services.interpreter

    async def recall(self, query: str, span: int | None, offset: int, room: int) -> str:
        return await archive.recall(self.runtime, query, span, offset, room)

    async def remember(self, added: list[Statement], removed: list[Statement]) -> None:
        await memact.change(self.runtime, added, removed, "model")

    async def delegate(self, call_id: str, tasks: list[SubagentTask]) -> str | None:
        room = result_room(self.runtime.state)
        return await delegation.delegate(self.runtime, self.drive, call_id=call_id, tasks=tasks, room=room)


def context_for(runtime: Runtime, drive: delegation.Drive, open_call: OpenCall) -> ToolContext:
    state = runtime.state
    journal = runtime.journal
    tools = runtime.tools
    told_of = with_one_edit_tool(runtime, state.prepared.profile) if state.prepared else tools
    call_id = open_call.call.id
    rules = runtime.setup.rules
    workspace = runtime.workspace
    return ToolContext(
        workspace,
        journal.secrets,
        room=runtime.most_result_characters or _room_for(open_call, state),
        for_code=open_call.origin in (CallOrigin.CELL, CallOrigin.NODE),
        vision=not state.prepared or state.prepared.profile.vision,
        seen_hash=partial(seen_hash, state),
        is_own_change=partial(is_own_change, state),
        unread=partial(unread_lines, state, open_call),
        offered=partial(_offered_arguments, told_of, state),
        on_output=lambda text: runtime.show(OutputGrew(call_id, text)),
        find_checks=partial(find_checks, configured=open_call.origin is CallOrigin.CHECK),
        is_forbidden=partial(is_hidden_from_searches, rules, workspace, tool=open_call.call.name),
        may_read_outside=partial(may_read_outside, runtime, open_call),
        marker=f"{journal.id}/{call_id}",
        environment=ChildEnvironment.of(runtime.setup.config, state.settings.provider),
        search_endpoint=partial(search_endpoint, runtime.setup.config),
        leftovers=runtime.services.leftovers,
        sandbox=runtime.services.sandbox if journal.state.settings.sandbox and open_call.is_agents else None,
        jobs=runtime.services.jobs,
        call_id=call_id,
        outputs=runtime.services.outputs,
        terminal=runtime.controls.terminals.get(call_id),
        state=state,
        skills=runtime.setup.skills,
        tools=tools,
        session=_Engine(runtime, drive),
    )


def _room_for(open_call: OpenCall, state: State) -> int:
    """Return how many characters the call's result may take."""
    if open_call.origin is CallOrigin.NODE:
        return _MOST_NODE_RESULT_CHARACTERS
    if open_call.origin is CallOrigin.CELL:
        return _MOST_CELL_RESULT_CHARACTERS
    return result_room(state)


def _offered_arguments(tools: Mapping[str, Tool[Any]], state: State, name: str) -> list[str] | None:
    if name not in tools:
        return None
    brief = bool(state.prepared and style_for(state.prepared.profile).wording.brief)
    return list(tools[name].parameters(brief=brief).get("properties", ()))
