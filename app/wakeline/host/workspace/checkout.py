"""One checkout of a project: its workspace, and the settings that apply there, which depend on the user's trust."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from wakeline.config import environment
from wakeline.config.config import Config, load_config
from wakeline.config.settings_files.problems import Problem
from wakeline.config.workspace.workspace import Workspace, mounts_from_environment
from wakeline.core.confirmation import Confirm, Offer
from wakeline.core.errors import UsageError
from wakeline.core.text import revealed
from wakeline.host.options import Access
from wakeline.host.workspace.project import Project
from wakeline.ledger.store import Store
from wakeline.policy.rules import Rules, load_rules
from wakeline.policy.trust import files_needing_trust, fingerprint
from wakeline.tools.traits import TRAITS

_MOST_NAMES_OFFERED = 8
_MOST_NAMES_IN_A_WARNING = 3


@dataclass(frozen=True, slots=True)
class _Trust:
    is_trusted: bool
    undecided: tuple[str, ...] = ()  # The files that the user has yet to be asked about.
    fingerprint: str = ""  # of the folder's settings at that moment
    problem: str = ""


class Checkout:
    def __init__(self, root: Path, store: Store, access: Access) -> None:
        """This reads the disk. No settings apply until `refresh` has read them."""
        self.root = root
        self.project = Project.of(root)
        self.access = access.within(root)
        self.config = Config()
        self.trusted = False
        mounts, self._mount_warnings = mounts_from_environment()
        own = (
            environment.home(),
            environment.rules_folder(),
            environment.chatgpt_store(),
            store.state_file,
            store.folder,
        )
        self.workspace = Workspace(root, mounts, own=tuple(path.resolve() for path in own if path))
        self._declined_fingerprint: str | None = None
        self._reading = asyncio.Lock()

    async def refresh(self, confirm: Confirm | None, warn: Callable[..., None]) -> None:
        """Read the settings again, so that a mended key or a changed file counts from the next message."""
        trust = await self._read()
        if trust.undecided and confirm:
            await self._ask(trust, confirm, warn)
            await self._read()  # What came while the question was open has another fingerprint, and is not trusted.
        elif trust.undecided:
            names = ", ".join(trust.undecided[:_MOST_NAMES_IN_A_WARNING])
            warn(f"This folder is not trusted, so its settings ({names}) are skipped. --trust uses them.")
        warn(trust.problem, *self.config.warnings, *self._mount_warnings)

    def rules(self) -> Rules:
        """Read the rules from the disk."""
        if self.config.broken_hooks:
            raise UsageError(f"{self.config.broken_hooks} Mend that, then try again.")
        return load_rules(self.config, self.root, TRAITS, trusted=self.trusted)

    async def _read(self) -> _Trust:
        def read() -> tuple[_Trust, Config]:
            self.project.permissions.reload()
            trust = self._read_trust()
            return trust, self._read_config(is_trusted=trust.is_trusted)

        async with self._reading:  # Otherwise a slow reading could replace a later one.
            trust, self.config = await asyncio.to_thread(read)
            self.trusted = trust.is_trusted
        return trust

    def _read_trust(self) -> _Trust:
        if self.access.trust:
            return _Trust(is_trusted=True)
        try:
            files = files_needing_trust(self.root)
            contents = fingerprint(files)
        except UsageError as error:
            return _Trust(is_trusted=False, problem=_skipped_because(error))
        if contents == self.project.permissions.trusted:
            return _Trust(is_trusted=True)
        if contents == self._declined_fingerprint:
            return _Trust(is_trusted=False)
        # Rules can only forbid, so they need no trust.
        rules = self.root / ".wakeline" / "rules"
        names = tuple(str(file.relative_to(self.root)) for file in files if not file.is_relative_to(rules))
        return _Trust(is_trusted=False, undecided=names, fingerprint=contents)

    def _read_config(self, *, is_trusted: bool) -> Config:
        permissions = self.project.permissions
        config = load_config(self.root if is_trusted else None)
        problems = list(config.problems)
        if permissions.problem:
            problems.append(Problem(("permissions",), permissions.problem))
        file = self.root / ".wakeline" / "config.json"
        if_trusted = load_config(self.root) if not is_trusted and os.path.lexists(file) else None
        if if_trusted and permissions.trusted and if_trusted.guards != config.guards:
            # The user relies on these settings, and any change to the folder's files would otherwise lift them.
            cause = next((text for text in if_trusted.unreadable if text not in config.unreadable), "")
            advice = f"The guards in {file} are skipped, as this folder's settings have changed since you trusted them."
            problems.append(Problem(("trust",), f"{cause} {advice} Trust them in the app, or give --trust.".strip()))
        servers = {**config.servers, **self.access.servers}
        return replace(config, problems=tuple(problems), if_trusted=if_trusted, servers=servers)

    async def _ask(self, trust: _Trust, confirm: Confirm, warn: Callable[..., None]) -> None:
        """Ask whether to trust the folder's settings, and save the answer."""
        permissions = self.project.permissions
        try:
            detail = await asyncio.to_thread(self._describe, trust.undecided)
            if await confirm(Offer(f"Trust the settings in {self.root}?", detail, yes="Trust", no="Skip them")):
                await asyncio.to_thread(permissions.trust, trust.fingerprint)
                return
            self._declined_fingerprint = trust.fingerprint
            if permissions.trusted:
                await asyncio.to_thread(permissions.trust, "")
        except UsageError as error:
            warn(_skipped_because(error))

    def _describe(self, names: tuple[str, ...]) -> str:
        """Describe what the user is asked to trust. All that would run is shown in full."""
        lines = [revealed(name, inline=True) for name in names[:_MOST_NAMES_OFFERED]]
        if len(names) > _MOST_NAMES_OFFERED:
            lines.append(f"and {len(names) - _MOST_NAMES_OFFERED:,} more")
        with_folder = load_config(self.root)
        without_folder = load_config()
        runs = [
            spec.shown
            for spec in with_folder.servers.values()
            if spec not in without_folder.servers.values() and spec.shown
        ]
        runs += [hook.command for hook in with_folder.hooks if hook not in without_folder.hooks]
        if with_folder.fields.check != without_folder.fields.check and with_folder.fields.check:
            runs.append(with_folder.fields.check)
        if runs:
            lines += ["", "They run or connect to:", *(f"  {revealed(text, inline=True)}" for text in runs)]
        lines += [
            "",
            "Settings can run programs, approve commands and choose where your work goes. Any change asks again.",
        ]
        return "\n".join(lines)


def _skipped_because(error: UsageError) -> str:
    return f"{error} Its settings are skipped."
