"""The processes, connections and stores that last as long as a session is open. All of its threads share them."""

import asyncio
from contextlib import AsyncExitStack

from wakeline.engine.rewind.checkpoints import Checkpoints
from wakeline.engine.rewind.safeguards import Safeguards
from wakeline.engine.session.setup import Setup
from wakeline.ledger.journal import Journal
from wakeline.ledger.kept_outputs import KeptOutputs
from wakeline.policy.budgets import SpendingTracker
from wakeline.providers.client import ModelWorker
from wakeline.tools.diagnostics.servers.pool import LanguageServers
from wakeline.tools.execution.interpreter import Interpreter
from wakeline.tools.execution.jobs import Jobs
from wakeline.tools.execution.processes import Leftovers
from wakeline.tools.execution.sandbox import Sandbox
from wakeline.tools.mcp.servers import Servers


class Services:
    def __init__(self, journal: Journal, worker: ModelWorker, setup: Setup) -> None:
        workspace = setup.base_workspace
        self.worker = worker  # It is the host's, which closes it.
        self.spending = SpendingTracker()
        self.outputs = KeptOutputs(journal)
        self.vectors: dict[str, bytes] = {}  # Embeddings, by the hash of their model and text.

        # The stack closes them from the last to the first, so each outlives those that use it.
        self._stack = AsyncExitStack()
        self.checkpoints = Checkpoints(journal, workspace)
        self._stack.push_async_callback(self.checkpoints.activities.close)

        self.sandbox = Sandbox(lambda: setup.config.fields.sandbox_hosts)
        self._stack.push_async_callback(self.sandbox.close)

        self.language_servers = LanguageServers()
        self._stack.push_async_callback(self.language_servers.close)

        self.leftovers = Leftovers()
        self._stack.push_async_callback(self.leftovers.close)

        self.jobs = Jobs(journal.append, journal.state.jobs_started)
        self.safeguards = Safeguards(
            journal, workspace.root, checkpoints=self.checkpoints, sandbox=self.sandbox, jobs=self.jobs
        )
        self.servers = Servers(workspace.root)
        self._stack.push_async_callback(self._close_jobs_and_servers)

        self.interpreter = Interpreter()
        self._stack.push_async_callback(self.interpreter.settled)
        self._stack.callback(self.interpreter.close)
        self._stack.push_async_callback(self.interpreter.settled)

    async def close(self) -> None:
        """Close every service, even if closing one of them fails."""
        await self._stack.aclose()

    async def _close_jobs_and_servers(self) -> None:
        # Either can take seconds to stop, so they stop side by side.
        await asyncio.gather(self.jobs.close(), self.servers.close())
