"""The services that all the sessions of one host share."""

import asyncio
from contextlib import AsyncExitStack

from wakeline.config.config import Config
from wakeline.config.secrets.known_secrets import secrets_of
from wakeline.config.settings_files.writer import save_config
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import WakelineError
from wakeline.core.secrets import Secrets
from wakeline.core.values import Json
from wakeline.host.announcements import Announcer
from wakeline.host.models.gpu import GpuMeter
from wakeline.host.options import HostOptions
from wakeline.ledger.store import Store
from wakeline.providers.client import ModelWorker
from wakeline.providers.process import WorkerProcess

# A process that was started early is taken over. A whole worker is only borrowed, and whoever lent it closes it.
StartedWorker = WorkerProcess | ModelWorker


class SharedServices:
    def __init__(self, options: HostOptions, worker: StartedWorker | None, stack: AsyncExitStack) -> None:
        """Whatever must be closed is put on the `stack`."""
        self.no_state = options.no_state
        self.announcer = Announcer()
        self.store = Store.at(options.state_file, no_state=options.no_state)
        stack.callback(self.store.blobs.close)
        if isinstance(worker, ModelWorker):
            self.worker = worker
        else:
            self.worker = ModelWorker(worker)
            stack.push_async_callback(self.worker.close)
        self.gpu = GpuMeter.of(options)
        self.editing_config = asyncio.Lock()  # Hold it from reading a list in config until it has been saved again.

    async def read_secrets(self, config: Config, workspace: Workspace, *, thorough: bool) -> Secrets:
        """Gather what must be masked. A `thorough` reading also searches the workspace's files."""

        def read() -> Secrets:
            secrets = secrets_of(config, workspace, keep_key=bool(self.store.folder))
            if thorough:
                secrets.refresh(thorough=True)
            return secrets

        return await asyncio.to_thread(read)

    async def save_choice(self, changes: Json, *, about: str = "") -> None:
        """Save a choice to config. It holds in this run anyway, so a failure is only a warning `about` that session."""
        if self.no_state:
            return
        try:
            await asyncio.to_thread(save_config, changes)
        except WakelineError as error:
            self.announcer.warn(f"Nothing is saved to config for now. {error}", about=about)
