"""What one wakeline process shares between its sessions."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from wakeline.config import environment
from wakeline.config.config import Config
from wakeline.config.known_secrets import secrets_of
from wakeline.config.settings import resolve_settings
from wakeline.config.settings_writer import save_config
from wakeline.config.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.answers import Confirm, Offer
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.live import Update
from wakeline.core.secrets import Secrets
from wakeline.core.text import count, one_line
from wakeline.core.values import BUILT_IN_AGENTS, Json, Settings
from wakeline.engine.recovery import settle_all
from wakeline.engine.rewind.rewinder import RewindCutShortError
from wakeline.host.announcements import Announcement, Level
from wakeline.host.launch import Launch, Web
from wakeline.host.models.gpu import GpuMeter
from wakeline.host.project import Project
from wakeline.host.session.session import Session
from wakeline.host.settings import importer
from wakeline.host.storage.error_log import log_to
from wakeline.ledger.index import Summary
from wakeline.ledger.journal import Journal, new_session_id
from wakeline.ledger.store import Store
from wakeline.policy.permissions import Permissions
from wakeline.providers.client import ModelWorker
from wakeline.providers.process import WorkerProcess
from wakeline.tools.execution import processes
from wakeline.tools.execution.placeholders import remove_placeholders


class Host:
    def __init__(
        self,
        launch: Launch,
        notify: Callable[[Announcement], None],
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
        self.opened: dict[str, Session] = {}
        self.observers: list[Callable[[Session, Update], None]] = []  # of every open session
        self.overhearers = [notify]  # of what is in no ledger
        self.web: Web | None = None
        self._warned: set[tuple[str, str]] = set()  # each a session's id, or none, and a text
        self._users: Counter[str] = Counter()  # of each open session
        self._flagged: set[str] = set()  # the sessions that have been given the launch's flags
        self._first_root: Path | None = None
        self._stop_logging = log_to(self.store.folder, self._secrets_by_session)

    def tell(self, text: str, level: Level = "info", *, about: str = "") -> None:
        """`about` is the id of the session that it concerns. Without one it concerns the whole process."""
        for listener in self.overhearers:
            listener(Announcement(text, level, about))

    def warn(self, *texts: str | None, about: str = "") -> None:
        """Give each warning once to that session, or once to the process, however often its cause is met."""
        for text in texts:
            if text and (about, text) not in self._warned:
                self._warned.add((about, text))
                self.tell(text, "warning", about=about)

    async def start(self) -> Session:
        """The session that the launch asks for."""
        self.store.check()
        self.warn(*environment.ignored_variables())
        await self._offer_import()
        return await self.open(self.launch.resume)

    async def open(self, reference: str | None = None, *, workspace: Path | None = None, new_id: str = "") -> Session:
        """A stored session, or a new one in `workspace`. One that is open is shared until all have released it."""
        if reference and reference in self.opened:
            return self._share(self.opened[reference])
        found = await asyncio.to_thread(self.store.find, reference, self.launch.workspace) if reference else None
        self.warn(*self.store.notices)
        if found and found.id in self.opened:
            return self._share(self.opened[found.id])
        if found:
            await asyncio.to_thread(self.store.ask_for, found.id)
        root = workspace or self._workspace_for(found)
        session_id = found.id if found else new_id or new_session_id()
        project = await self._project(root, partial(self.warn, about=session_id))
        secrets = self.secrets_for(project.config, project.workspace)
        if found:  # A call that it left open may run before the next reload.
            await asyncio.to_thread(secrets.refresh, thorough=True)
        journal = (
            Journal.open(self.store, secrets, found.id)
            if found
            else Journal.create(self.store, secrets, project.root, session_id)
        )
        with _closed_on_failure(journal):
            session = self._session(project, journal)
            self._apply_flags(session, found)
            settings = session.state.settings
            if settings.agent not in BUILT_IN_AGENTS and (not found or "agent" in self.launch.flags):
                await session.flows.agent(settings.agent)
            if found:
                await self._offer_to_stop_leftovers(found)
                await self._recover(session)
            if session.state.flow:
                await session.flows.read_inbox()
                session.flows.watch()
            session.warn(session.sandbox_warning)
            session.warn_of_neighbours()
        return self._share(session)

    async def _recover(self, session: Session) -> None:
        try:
            if (account := await session.recover(give_up=False)) and not self.has_screens:
                session.tell(f"A rewind had been cut short, and is now finished. {account}")
        except RewindCutShortError as error:
            if self.has_screens:  # A script's next step tells of it anyway.
                session.warn(f"A rewind was cut short. {error}")

    def _share(self, session: Session) -> Session:
        def observed(update: Update, _: object) -> None:
            for observer in self.observers:
                observer(session, update)

        if (session_id := session.journal.id) not in self.opened:
            session.journal.listeners.append(observed)
        self.opened[session_id] = session
        self._users[session_id] += 1
        self._flagged.add(session_id)
        return session

    async def fork(self, beside: Session, parent: str, records: list[e.Record]) -> Session:
        """A new session that begins with those records of `parent`, and has the folder and settings of `beside`."""
        warnings: list[str | None] = []  # They wait until the new session has an id.
        project = await self._project(beside.project.root, lambda *texts: warnings.extend(texts))
        journal = Journal.fork(self.store, self.secrets_for(project.config, project.workspace), parent, records)
        with _closed_on_failure(journal):
            session = self._session(project, journal)
            session.modes.copy(beside.modes)
            session.warn(*warnings, session.sandbox_warning)
            await session.stop()
            settle_all(session.runtime, "the session was forked")
            journal.update_index()
        return self._share(session)

    def _secrets_by_session(self) -> dict[str, Secrets]:
        return {session_id: session.journal.secrets for session_id, session in list(self.opened.items())}

    def secrets_for(self, config: Config, workspace: Workspace) -> Secrets:
        return secrets_of(config, workspace, keep_key=bool(self.store.folder))

    def has_trust_flag_for(self, root: Path) -> bool:
        """--trust was given for one folder, not for any that is opened later."""
        return self.launch.trust and root == (self._first_root or root)

    async def _project(self, root: Path, warn: Callable[..., None]) -> Project:
        self._first_root = self._first_root or root
        project = Project(root, self.store, self.has_trust_flag_for(root))
        remove_placeholders(root)
        await project.refresh(self.confirm, warn)
        return project

    def _session(self, project: Project, journal: Journal) -> Session:
        if journal.state.workspace != str(project.root):
            journal.append(e.WorkspaceMoved(str(project.root)))
        return Session(self, project, journal, self.launch.allow if project.root == self._first_root else ())

    def _apply_flags(self, session: Session, found: Summary | None) -> None:
        """Lay the launch's flags over what a stored session remembers, or over the defaults."""
        project, flags = session.project, self.launch.flags
        defaults = resolve_settings({}, project.config)
        stored = defaults
        if found:  # The index still has the settings if damage has taken them from the ledger.
            stored = session.state.settings if session.state.settings != Settings() else found.settings
        if found and session.journal.id in self._flagged:  # What was chosen since the flags were applied stays.
            flags = {name: flags[name] for name in session.modes.kept.flagged if name in flags}
        if not (stored.provider or stored.model):  # It has needed no model so far.
            stored = replace(stored, provider=defaults.provider, model=defaults.model, base_url=defaults.base_url)
        settings = resolve_settings(flags, project.config, stored if found else None)
        if flags.get("executor") and settings.executor not in project.config.servers:
            raise UsageError(f"No MCP server is called {settings.executor!r}. `wakeline mcp list` shows them.")
        if not found and "executor" not in flags:
            settings = replace(settings, executor=project.permissions.executor or settings.executor)
        session.warn(*session.modes.begin_run(settings, stored=stored, defaults=defaults, flags=flags))
        if not found and project.config.unreadable:
            session.modes.mark_provisional()

    def save(self, changes: Json, *, about: str = "") -> None:
        """For a choice that holds in this run whether or not it can be kept for the next."""
        try:
            if not self.launch.no_state:
                save_config(changes)
        except WakelineError as error:
            self.warn(f"Nothing is saved to config for now. {error}", about=about)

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

    async def _offer_to_stop_leftovers(self, crashed: Summary) -> None:
        """Before the session opens, so that all that a stopped command has changed is counted with its turn."""
        if not (left := processes.marked(f"{crashed.id}/")):
            return
        listing = "\n".join(f"{process.pid}  {one_line(processes.command_line(process), 150)}" for process in left[:10])
        title = f"A command from before the crash is still running ({count(len(left), 'process', 'processes')})"
        if not self.confirm:
            pids = " ".join(str(process.pid) for process in left)
            self.warn(f"{title}. To stop it: kill -KILL {pids}\n{listing}", about=crashed.id)
            return
        detail = f"{listing}\n\nIts session opens once you have chosen: {one_line(crashed.name or crashed.title, 60)}"
        if await self.confirm(Offer(title, detail, "Stop it", "Leave it running")):
            await asyncio.to_thread(processes.stop, lambda: processes.marked(f"{crashed.id}/"))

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

    async def release(self, session: Session, *, as_it_stands: bool = False) -> None:
        """`as_it_stands` leaves a turn that is under way open, instead of interrupted."""
        self._users -= Counter([session.journal.id])
        if not self._users[session.journal.id]:
            try:
                await session.close(as_it_stands=as_it_stands)
            finally:
                del self.opened[session.journal.id]

    async def close(self) -> None:
        try:
            if web := self.web:
                self.web = None
                await web.close()
            self._users.clear()
            for session in list(self.opened.values()):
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
