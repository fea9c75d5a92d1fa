"""What one wakeline process shares between its sessions."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from wakeline.config import environment
from wakeline.config.saving import save_config
from wakeline.config.settings import resolve_settings
from wakeline.core import events as e
from wakeline.core.commands import Confirm, Offer
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.text import count, one_line
from wakeline.core.values import BUILT_IN_AGENTS, Json, Settings
from wakeline.engine.recovery import settle_all
from wakeline.host import importer
from wakeline.host.gpu import GpuMeter
from wakeline.host.launch import Launch
from wakeline.host.log import log_to
from wakeline.host.project import Project
from wakeline.host.session import Session
from wakeline.ledger.index import Summary
from wakeline.ledger.journal import Journal
from wakeline.ledger.store import Store
from wakeline.policy.permissions import Permissions
from wakeline.providers.client import ModelWorker
from wakeline.providers.process import WorkerProcess
from wakeline.tools import processes
from wakeline.tools.sandbox import remove_placeholders


class Host:
    def __init__(
        self,
        launch: Launch,
        notify: Callable[[e.NoticeShown], None],
        confirm: Confirm | None = None,
        worker: WorkerProcess | ModelWorker | None = None,
    ) -> None:
        """`notify` and `confirm` are for what happens outside any ledger. With no `confirm` there is nobody to ask."""
        self.launch = launch
        self.confirm = confirm
        self.store = Store.at(launch.state_file, no_state=launch.no_state)
        self.worker = worker if isinstance(worker, ModelWorker) else ModelWorker(worker)
        self._owns_worker = self.worker is not worker
        self.has_screens = False  # whether the front end shows the views that commands name
        self.gpu = GpuMeter.of(launch)
        self._notify = notify
        self._warned: set[str] = set()
        self._sessions: list[Session] = []
        self._first_root: Path | None = None
        self._stop_logging = log_to(self.store.folder)

    def tell(self, text: str, level: Literal["info", "warning"] = "info") -> None:
        self._notify(e.NoticeShown(text, level))

    def warn(self, *texts: str | None) -> None:
        """Each once, however often its cause is met."""
        for text in texts:
            if text and text not in self._warned:
                self._warned.add(text)
                self._notify(e.NoticeShown(text, "warning"))

    async def start(self) -> Session:
        """The session that the launch asks for."""
        self.store.check()
        self.warn(*environment.ignored_variables())
        await self._offer_import()
        return await self.open(self.launch.resume)

    async def open(self, reference: str | None = None, *, workspace: Path | None = None) -> Session:
        """A stored session, or a new one in `workspace`."""
        found = self.store.find(reference, self.launch.workspace) if reference else None
        self.warn(*self.store.notices)
        root = workspace or self._workspace_for(found)
        project = await self._project(root)
        secrets = project.config.secrets()
        journal = (
            Journal.open(self.store, secrets, found.id) if found else Journal.create(self.store, secrets, project.root)
        )
        with _closed_on_failure(journal):
            stored = journal.state.settings if journal.state.settings.provider or not found else found.settings
            settings = resolve_settings(self.launch.flags, project.config, stored if stored.provider else None)
            if self.launch.flags.get("executor") and settings.executor not in project.config.servers:
                raise UsageError(f"No MCP server is called {settings.executor!r}. `wakeline mcp list` shows them.")
            if not found and "executor" not in self.launch.flags:
                settings = replace(settings, executor=project.permissions.executor or settings.executor)
            session = self._session(project, journal, settings)
            if settings.agent not in BUILT_IN_AGENTS and (not found or "agent" in self.launch.flags):
                await session.flows.agent(settings.agent)
            if found:
                await self._offer_to_stop_leftovers(journal.id)
                if (account := await session.recover()) and not self.has_screens:
                    self.tell(f"A rewind had been cut short, and is now finished. {account}")
            if session.state.flow:
                await session.flows.read_inbox()
                session.flows.watch()
            self.warn(session.sandbox_warning)
        self._sessions.append(session)
        return session

    async def fork(self, beside: Session, parent: str, records: list[e.Record]) -> Session:
        """A new session that begins with those records of `parent`, and has the folder and settings of `beside`."""
        project = await self._project(beside.project.root)
        journal = Journal.fork(self.store, project.config.secrets(), parent, records)
        with _closed_on_failure(journal):
            session = self._session(project, journal, beside.state.settings)
            await session.stop()
            settle_all(session.runtime, "the session was forked")
            journal.update_index()
        self._sessions.append(session)
        return session

    async def _project(self, root: Path) -> Project:
        self._first_root = self._first_root or root
        # --trust and --allow were given for one folder, not for any that is opened later.
        project = Project(root, self.store, self.launch.trust and root == self._first_root)
        remove_placeholders(root)
        await project.refresh(self.confirm, self.warn)
        return project

    def _session(self, project: Project, journal: Journal, settings: Settings) -> Session:
        journal.frugal = not self.has_screens  # A ledger pane holds every record anyway.
        if journal.state.workspace != str(project.root):
            journal.append(e.WorkspaceMoved(str(project.root)))
        session = Session(self, project, journal, self.launch.allow if project.root == self._first_root else ())
        session.change_settings(settings)
        return session

    def save(self, changes: Json) -> None:
        """For a choice that holds in this run whether or not it can be kept for the next."""
        try:
            if not self.launch.no_state:
                save_config(changes)
        except WakelineError as error:
            self.warn(f"Nothing is saved to config for now. {error}")

    def _workspace_for(self, found: Summary | None) -> Path:
        if not found or not found.workspace or self.launch.workspace_given:
            return self.launch.workspace
        if not Path(found.workspace).is_dir():
            raise UsageError(
                f"This session's folder, {found.workspace}, is gone. Say where it is now with --workspace."
            )
        return Path(found.workspace)

    def unfinished(self, workspace: Path) -> Summary | None:
        """The workspace's newest session, if a crash or a quit left its turn open and nobody has it now."""
        newest = next((each for each in self.store.sessions() if each.workspace == str(workspace)), None)
        self.warn(*self.store.notices)
        left_open = newest and newest.status in ("running", "waiting", "paused")
        return newest if newest and left_open and not self.store.in_use(newest.id) else None

    async def _offer_to_stop_leftovers(self, session_id: str) -> None:
        if not (left := processes.marked(f"{session_id}/")):
            return
        listing = "\n".join(f"{process.pid}  {one_line(processes.command_line(process), 150)}" for process in left[:10])
        title = f"A command from before the crash is still running ({count(len(left), 'process', 'processes')})"
        if not self.confirm:
            self.warn(f"{title}. To stop it: kill {' '.join(str(process.pid) for process in left)}\n{listing}")
        elif await self.confirm(Offer(title, listing, "Stop it", "Leave it running")):
            await asyncio.to_thread(processes.stop, lambda: processes.marked(f"{session_id}/"))

    async def _offer_import(self) -> None:
        permissions = Permissions(self.launch.workspace)
        if self.launch.no_state or permissions.import_offered or not importer.is_first_run():
            return
        if not (plan := importer.plan_import()).lines:
            return
        if not self.confirm:
            self.warn(
                "Settings or rules of abstract or AbstractCode were found. They apply only after `wakeline import`."
            )
            return
        detail = "\n".join([*plan.lines, *plan.problems, "", "The originals are only read."])
        if await self.confirm(
            Offer("Import your settings from abstract and AbstractCode?", detail, "Import", "Not now")
        ):
            importer.carry_out(plan)
            self.tell(f"Imported into {environment.home()}.")
        else:
            self.tell("`wakeline import` does it whenever you like.")
        permissions.note_import_offered()

    async def release(self, session: Session) -> None:
        self._sessions.remove(session)
        await session.close()

    async def close(self) -> None:
        try:
            for session in self._sessions[:]:
                await self.release(session)
        finally:
            if self._owns_worker:
                await self.worker.close()
            self.store.blobs.close()
            self._stop_logging()


@contextmanager
def _closed_on_failure(journal: Journal) -> Iterator[None]:
    try:
        yield
    except BaseException:
        journal.close()
        raise
