"""The runtime of a step that calls a tool or a model. Such a step picks its next move from its own thread's state."""

from collections.abc import Mapping
from typing import Any

from wakeline.core import events as e
from wakeline.core.tool_traits import ToolKind
from wakeline.engine.agents import Agent
from wakeline.engine.runtime import ThreadRuntime
from wakeline.tools.builtin.node_code import NODE_CODE
from wakeline.tools.tool import Tool
from wakeline.tools.traits import traits_of

NODE_AGENT = Agent("node", "", own_tools=(NODE_CODE.name,))


class StepRuntime(ThreadRuntime):
    is_subagent = False

    @property
    def agent(self) -> Agent:
        return NODE_AGENT

    @property
    def tools(self) -> Mapping[str, Tool[Any]]:
        return {name: tool for name, tool in super().tools.items() if traits_of(name).kind is not ToolKind.DELEGATION}

    def since_failure(self) -> list[e.Event]:
        """Return the events since the last failure, latest first. What came before a failure is tried again."""
        events = []
        for record in reversed(self.state.history):
            if isinstance(record.event, e.TurnEnded) and record.event.status == "failed":
                break
            events.append(record.event)
        return events
