"""A workspace with the settings that apply in it, which depends on whether the user trusts it."""

from collections.abc import Callable
from pathlib import Path

from wakeline.config import environment
from wakeline.config.config import Config, load_config
from wakeline.config.workspace import Workspace, mounts_from_environment
from wakeline.core.commands import Confirm, Offer
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line, some_of
from wakeline.ledger.store import Store
from wakeline.policy.permissions import Permissions, files_needing_trust, fingerprint
from wakeline.policy.rules import Rules, load_rules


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
        self.config = load_config(self.root if self.trusted else None)
        warn(self.permissions.warning, *self.config.warnings, *self._mount_warnings)

    def rules(self) -> Rules:
        if self.config.broken_hooks:
            raise UsageError(f"{self.config.broken_hooks} Mend that, then try again.")
        return load_rules(self.config, self.root, trusted=self.trusted)

    async def _is_trusted(self, confirm: Confirm | None, warn: Callable[..., None]) -> bool:
        files = files_needing_trust(self.root)
        contents = fingerprint(files)
        if self.permissions.trusts(contents):
            return True
        # Rules can only forbid, so they need no trust.
        names = [str(file.relative_to(self.root)) for file in files if file.parent != self.root / ".wakeline" / "rules"]
        if not names or contents == self._declined:
            return False
        if not confirm:
            warn(
                f"This folder is not trusted, so its settings ({', '.join(names[:3])}) are skipped. --trust uses them."
            )
            return False
        detail = "\n".join([*names[:8], *["…"] * (len(names) > 8)])
        theirs, mine = load_config(self.root), load_config()
        runs = [each.shown for each in theirs.servers.values() if each not in mine.servers.values() and each.shown]
        runs += [each.command for each in theirs.hooks[len(mine.hooks) :]]
        detail += f"\n\nThey run or connect to: {some_of([one_line(each, 150) for each in runs], 5)}" * bool(runs)
        detail += "\n\nSettings can run programs, approve commands and redirect your keys. Any change asks again."
        if not await confirm(Offer(f"Trust the settings in {self.root}?", detail, "Trust", "Skip them")):
            self._declined = contents
            return False
        self.permissions.trust(contents)
        return fingerprint(files_needing_trust(self.root)) == contents  # not what came while the question was open
