"""Bringing a session up to date with the disk before it works: config, rules, skills, servers and what a crash left."""

import asyncio
from collections.abc import Callable, Container

from wakeline.config.session_settings import resolve_settings
from wakeline.config.skills import load_skills
from wakeline.core import events as e
from wakeline.core.cancellation import postpone_cancellation
from wakeline.core.errors import UsageError
from wakeline.engine.context.archive import has_stored_notes
from wakeline.engine.recovery import record_changes_after_crash
from wakeline.engine.rewind import rewinder
from wakeline.engine.runtime import Runtime
from wakeline.host.display.rule_text import unused_hook_warnings
from wakeline.host.session.audience import Audience
from wakeline.host.session.configurator import Configurator
from wakeline.host.session.destination import with_address
from wakeline.host.session.modes import Modes
from wakeline.host.session.side_commands import SideCommands
from wakeline.host.session.work import Work
from wakeline.host.shared import SharedServices
from wakeline.host.workspace.checkout import Checkout


class Preparation:
    def __init__(
        self,
        *,
        runtime: Runtime,
        checkout: Checkout,
        shared: SharedServices,
        audience: Audience,
        modes: Modes,
        configurator: Configurator,
        work: Work,
        side_commands: SideCommands,
        flags: Container[str],
        is_idle_here: Callable[[str], bool],
    ) -> None:
        """`is_idle_here` tells whether the session with that id is open in this process, and doing nothing."""
        self._runtime = runtime
        self._checkout = checkout
        self._shared = shared
        self._audience = audience
        self._modes = modes
        self._configurator = configurator
        self._work = work
        self._side_commands = side_commands
        self._flags = flags
        self._is_idle_here = is_idle_here

    async def get_ready(self, *, needs_model: bool = True) -> None:
        """Do all that comes before new work. The session is idle when this returns."""
        self._work.require_idle()
        await postpone_cancellation(self.recover())  # Esc must not stop a rewind half way.
        await self.warn_of_other_sessions()
        await asyncio.to_thread(self._runtime.journal.look_at_other_sessions)
        await self.reload()
        self._require_limits()
        await asyncio.to_thread(self._read_what_steps_need)
        self._audience.warn(*unused_hook_warnings(self._checkout.config))
        self._work.require_open()  # Nothing would stop a server that was started after the session had closed.
        self.start_servers()
        skill_warnings = await self._load_skills()
        self._audience.warn(*self._runtime.setup.rules.warnings, *skill_warnings, await self.sandbox_warning())
        if needs_model and not self._runtime.state.prepared:
            await self._configurator.choose_model()
        self._work.require_idle()

    async def get_ready_to_replay(self) -> None:
        """Read today's settings, secrets and limits. Unlike new work, a replay may begin while a turn runs."""
        self._work.require_open()
        await self.reload(ask=False)
        self._require_limits()
        if not self._work.is_running:
            await asyncio.to_thread(self._read_what_steps_need)
            await self._load_skills()

    def _require_limits(self) -> None:
        if unread := self._checkout.config.unread_limits:
            raise UsageError(f"{unread[0]} Nothing is spent without that limit. Mend it, then try again.")

    async def reload(self, *, ask: bool = True) -> None:
        """Read config again. `ask` is whether the user may be asked to trust the workspace's."""
        checkout = self._checkout
        journal = self._runtime.journal
        config_before = checkout.config
        was_trusted = checkout.trusted
        await checkout.refresh(self._audience.confirm if ask else None, self._audience.warn)
        config = checkout.config
        workspace = await self._runtime.resolve_workspace()
        journal.secrets = await self._shared.read_secrets(config, workspace, thorough=True)
        self._runtime.setup.config = config
        defaults = resolve_settings({}, config)
        self._modes.follow_config(defaults)
        if self._modes.kept.provisional and not config.unreadable:
            self._modes.replace_provisional(defaults, flags=self._flags)
        edited_from = config_before if checkout.trusted == was_trusted else None
        self._configurator.change(with_address(journal, config, edited_from))

    async def recover(self, *, give_up: bool = True) -> str:
        """Make the ledger true to the files, after a crash or a full disk. Tell of any rewind that this finishes.

        Without `give_up`, a rewind that still cannot be finished raises, and stays under way.
        """
        runtime = self._runtime
        await record_changes_after_crash(runtime)
        self._side_commands.settle_abandoned()
        for job in runtime.state.jobs:
            if job.number not in runtime.services.jobs.all:
                runtime.append(e.JobEnded(job.number, None, last_lines=""))
        if not runtime.state.rewinding:
            return ""
        return await rewinder.finish(runtime, give_up=give_up)

    def start_servers(self) -> None:
        self._runtime.services.servers.follow(self._checkout.config)

    async def warn_of_other_sessions(self) -> None:
        """Name the other sessions in this folder.

        Those of this process count only while they work: the user knows of them, or is leaving them.
        """
        for other in await asyncio.to_thread(self._runtime.services.checkpoints.presence.others):
            if not self._is_idle_here(other):
                self._audience.warn(
                    f"Session {other} is open in this folder too. A rewind here leaves its work alone, or asks."
                )

    async def sandbox_warning(self) -> str:
        """Say why commands are not confined although the sandbox is on. Return "" if all is well."""
        settings = self._runtime.state.settings
        if not settings.sandbox:
            return ""
        if settings.executor:
            return f"Commands run on {settings.executor}, where this sandbox does not confine them."
        if problem := await asyncio.to_thread(lambda: self._runtime.services.sandbox.problem):
            return f"There is no sandbox: {problem}. So commands ask first, even in auto mode."
        return ""

    def _read_what_steps_need(self) -> None:
        """Read what every step consults, so that no step has to wait for the disk."""
        runtime = self._runtime
        runtime.setup.rules = self._checkout.rules()
        runtime.setup.has_stored_notes = has_stored_notes(runtime)
        runtime.workspace.look_at_granted(thorough=True)
        runtime.workspace.secrecy()  # It walks the user's credential stores, and keeps what it finds.

    async def _load_skills(self) -> list[str]:
        """Give the runtime the active skills, and return the warnings about any."""
        workspace = self._runtime.workspace
        skills, warnings = await asyncio.to_thread(load_skills, workspace, trusted=self._checkout.trusted)
        self._runtime.setup.skills = {name: skill for name, skill in skills.items() if skill.status == "active"}
        return warnings
