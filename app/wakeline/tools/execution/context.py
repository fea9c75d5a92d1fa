"""What starting a process on a call's behalf needs to know."""

from collections.abc import Callable
from dataclasses import dataclass, field

from wakeline.config.secrets.child_environment import ChildEnvironment
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.secrets import Secrets
from wakeline.core.terminal import Terminal
from wakeline.tools.execution.output_store import OutputStore
from wakeline.tools.execution.processes import Leftovers
from wakeline.tools.execution.sandbox import Sandbox


@dataclass(frozen=True, slots=True)
class ExecutionContext:
    workspace: Workspace
    secrets: Secrets = field(default_factory=Secrets)
    room: int = 40_000  # characters that one result may take
    on_output: Callable[[str], None] = lambda _: None
    marker: str = ""  # by which this call's processes can be found, even after a crash
    environment: ChildEnvironment = field(default_factory=ChildEnvironment)
    leftovers: Leftovers = field(default_factory=Leftovers)
    sandbox: Sandbox | None = None  # None while it is switched off
    call_id: str = ""
    outputs: OutputStore | None = None  # where output is kept that does not fit in `room`
    terminal: Terminal | None = None  # the user's own, which only a command that they typed there may borrow

    def how_to_read_kept_output(self) -> str:
        """Give, after a space, a sentence that names the model's tools for that. Only a tool's context knows them."""
        return ""
