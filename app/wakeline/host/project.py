"""A workspace with the settings that apply in it, which depends on whether the user trusts it."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from wakeline.config import environment
from wakeline.config.config import Config, Problem, load_config
from wakeline.config.workspace import Workspace, mounts_from_environment
from wakeline.core.answers import Confirm, Offer
from wakeline.core.errors import UsageError
from wakeline.core.text import revealed
from wakeline.ledger.store import Store
from wakeline.policy.permissions import Permissions, files_needing_trust, fingerprint
from wakeline.policy.rules import Rules, load_rules
from wakeline.tools.registry import TRAITS

_MOST_NAMES = 8


class Project:
    def __init__(self, root: Path, store: Store, trust_flag: bool) -> None:
        self.root = root
        self.permissions = Permissions(root)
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
        self._trust_flag = trust_flag
        self._declined: str | None = None

    async def refresh(self, confirm: Confirm | None, warn: Callable[..., None]) -> None:
        """Read the settings again, so that a mended key or a changed file counts from the next message."""
        self.permissions.reload()
        try:
            self.trusted = self._trust_flag or await self._is_trusted(confirm, warn)
        except UsageError as error:
            self.trusted = False
            warn(f"{error} Its settings are skipped.")
        self.config = self._config()
        warn(*self.config.warnings, *self._mount_warnings)

    def _config(self) -> Config:
        config = load_config(self.root if self.trusted else None)
        problems = list(config.problems)
        if self.permissions.problem:
            problems.append(Problem(("permissions",), self.permissions.problem))
        file = self.root / ".wakeline" / "config.json"
        if_trusted = load_config(self.root) if not self.trusted and os.path.lexists(file) else None
        if if_trusted and self.permissions.trusted and if_trusted.guards != config.guards:
            # The user relies on these settings, and any change to the folder's files would otherwise lift them.
            cause = next((text for text in if_trusted.unreadable if text not in config.unreadable), "")
            advice = f"The guards in {file} are skipped, as this folder's settings have changed since you trusted them."
            problems.append(Problem(("trust",), f"{cause} {advice} Trust them in the app, or give --trust.".strip()))
        return replace(config, problems=tuple(problems), if_trusted=if_trusted)

    def rules(self) -> Rules:
        if self.config.broken_hooks:
            raise UsageError(f"{self.config.broken_hooks} Mend that, then try again.")
        return load_rules(self.config, self.root, TRAITS, trusted=self.trusted)

    async def _is_trusted(self, confirm: Confirm | None, warn: Callable[..., None]) -> bool:
        files = files_needing_trust(self.root)
        contents = fingerprint(files)
        if self.permissions.trusted == contents:
            return True
        # Rules can only forbid, so they need no trust.
        rules = self.root / ".wakeline" / "rules"
        names = [str(file.relative_to(self.root)) for file in files if not file.is_relative_to(rules)]
        if not names or contents == self._declined:
            return False
        if not confirm:
            warn(
                f"This folder is not trusted, so its settings ({', '.join(names[:3])}) are skipped. --trust uses them."
            )
            return False
        if not await confirm(Offer(f"Trust the settings in {self.root}?", self._to_trust(names), "Trust", "Skip them")):
            self._declined = contents
            if self.permissions.trusted:
                self.permissions.trust("")
            return False
        self.permissions.trust(contents)
        return fingerprint(files_needing_trust(self.root)) == contents  # not what came while the question was open

    def _to_trust(self, names: list[str]) -> str:
        """Describe what the user is asked to trust. All that would run is shown in full."""
        lines = [revealed(name, inline=True) for name in names[:_MOST_NAMES]]
        if len(names) > _MOST_NAMES:
            lines.append(f"and {len(names) - _MOST_NAMES:,} more")
        theirs, mine = load_config(self.root), load_config()
        runs = [each.shown for each in theirs.servers.values() if each not in mine.servers.values() and each.shown]
        runs += [each.command for each in theirs.hooks if each not in mine.hooks]
        if theirs.fields.check != mine.fields.check and theirs.fields.check:
            runs.append(theirs.fields.check)
        if runs:
            lines += ["", "They run or connect to:", *(f"  {revealed(each, inline=True)}" for each in runs)]
        lines += [
            "",
            "Settings can run programs, approve commands and choose where your work goes. Any change asks again.",
        ]
        return "\n".join(lines)
