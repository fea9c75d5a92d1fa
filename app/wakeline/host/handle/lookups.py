"""What screens ask about a session: its commands, symbols, jobs, servers and models."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from wakeline.config.models.names import choose_model
from wakeline.core import events as e
from wakeline.core.cancellation import in_thread
from wakeline.core.errors import UsageError
from wakeline.core.model_checks import Check
from wakeline.host.display.curl import as_curl
from wakeline.host.display.inspection import ModelCall, inspect_call
from wakeline.host.display.usage import UsageReport, usage_report
from wakeline.host.models.availability import ProviderModels, survey
from wakeline.host.models.check.results import Result
from wakeline.host.replays.attempts import Attempt, attempts_at
from wakeline.host.session.introduction import Loaded, what_is_loaded
from wakeline.host.session.session import Session
from wakeline.host.session.symbol_mentions import Suggestion, Symbols
from wakeline.host.settings import mcp_status
from wakeline.host.settings.mcp_status import ServerStatus
from wakeline.host.slash.command import CommandHelp
from wakeline.host.slash.groups import MenuEntry, menu_of
from wakeline.host.slash.registry import commands_for, groups_for


@dataclass(frozen=True, slots=True, kw_only=True)
class JobStatus:
    number: int
    command: str
    status: str
    recent_output: str


class Lookups:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def commands(self) -> list[CommandHelp]:
        """Return the slash commands, the user's own among them."""
        return [command.described for command in await commands_for(self._session)]

    async def menu(self) -> dict[str, list[MenuEntry]]:
        """Return the commands in groups, with those that apply now first."""
        session = self._session
        return menu_of(await groups_for(session), session.state, is_working=session.work.is_running)

    async def arguments(self, name: str) -> dict[str, str]:
        """Return the arguments to offer for a slash command, each with what it means."""
        for command in await commands_for(self._session):
            if name.lower() in (command.name, *command.aliases):
                return await command.arguments(self._session)
        return {}

    async def symbols(self, typed: str) -> list[Suggestion]:
        """Return the symbols that complete what follows an `@`. In a large workspace this takes a second or so."""
        runtime = self._session.runtime
        symbols = Symbols(runtime.workspace, runtime.journal.secrets, runtime.setup.rules)
        return await in_thread(partial(symbols.suggest, typed))

    async def loaded(self) -> Loaded:
        return await what_is_loaded(self._session)

    async def jobs(self) -> list[JobStatus]:
        """Return the commands in the background, oldest first."""
        return [
            JobStatus(number=job.number, command=job.command, status=job.status, recent_output=await job.read_recent())
            for job in list(self._session.runtime.services.jobs.all.values())
        ]

    async def servers(self) -> list[ServerStatus]:
        servers = self._session.runtime.services.servers.all.values()
        return [mcp_status.describe(self._session, server) for server in servers]

    async def models(self) -> list[ProviderModels]:
        """Ask every provider for its models."""
        return await survey(self._session.state.settings, self._session.checkout.config)

    async def check_model(self, name: str, on_result: Callable[[Check, Result], object]) -> str:
        """Run the short form of `wakeline models check`, and return a closing remark. Raises UsageError."""
        from wakeline.host.models.check.short_form import run_short_form  # Few sessions need it.

        settings = self._session.state.settings
        config = self._session.checkout.config
        wanted = choose_model(settings, provider=None, model=name, config=config, address=settings.base_url)
        return await run_short_form(wanted, config, self._session.shared.worker, on_result)

    async def records(self, session_id: str = "") -> list[e.Record]:
        """Return this session's records, or those of a stored one."""
        if session_id in ("", self._session.id):
            return list(self._session.journal.records)
        return (await asyncio.to_thread(self._session.shared.store.read, session_id)).records

    async def masked(self, record: e.Record) -> e.Record:
        """Mask a record again, for a secret that has become known since it was written."""
        return await asyncio.to_thread(self._session.journal.secrets.mask_all, record)

    async def model_call(
        self, seq: int | None = None, session_id: str = "", *, against: int | None = None
    ) -> ModelCall | None:
        """Rebuild the model call that the event belongs to, or by default the latest.

        `against` is the number of the call to compare it with, in place of the one that it follows.
        """
        journal = self._session.journal
        records = await self.records(session_id)
        return await asyncio.to_thread(inspect_call, records, journal.blobs, journal.secrets, seq, against=against)

    async def attempts(self, seq: int) -> list[Attempt]:
        """Return the call whose request has this seq, and its replays."""
        records = list(self._session.journal.records)
        secrets = self._session.journal.secrets
        return await asyncio.to_thread(lambda: secrets.mask_all(attempts_at(records, seq)))

    async def usage(self, days: int | None) -> UsageReport:
        """Return what all sessions have spent in so many days, or with None in all."""
        session = self._session
        cap_usd = session.checkout.config.budgets.daily_cost_usd
        return await asyncio.to_thread(usage_report, session.shared.store, days=days, daily_cap_usd=cap_usd)

    async def curl(self, call: ModelCall) -> str:
        """Return a command that sends the call's request. Raises UsageError."""
        if call.raw is None:
            raise UsageError("This request was lost to damage.")
        session = self._session
        return await asyncio.to_thread(as_curl, call.request, call.raw, session.state.settings, session.checkout.config)
