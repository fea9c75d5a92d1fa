"""A language server that is kept running, and asked what each change has broken."""

import asyncio
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.core.cancellation import postpone_cancellation
from wakeline.tools.diagnostics.diagnostic import Diagnostic, Edit, new_among
from wakeline.tools.diagnostics.servers import project_files
from wakeline.tools.diagnostics.servers.client import MALFORMED, Client
from wakeline.tools.diagnostics.servers.discovery import InstalledServer
from wakeline.tools.diagnostics.servers.lsp import LspClient
from wakeline.tools.diagnostics.servers.process import ServerError, ServerProcess
from wakeline.tools.diagnostics.servers.tsserver import TsserverClient
from wakeline.tools.execution.context import ExecutionContext

GIVE_UP_AFTER_S = 180
_FILES_IN_A_BATCH = 6
_LONG_BATCH_S = 1
_RELATIVE_IMPORT = re.compile(r"""(?<=^from )\.[\w.]*|(?<=["'])\.\.?/[^"']*""")


@dataclass(eq=False)
class Check:
    """The work on one set of edits. The edited files' errors are found first, and then those of other files."""

    edits: Sequence[Edit]
    may_read: Callable[[Path], bool]
    later: Collection[Path] = ()  # An earlier check has judged these edited files, so they count as other files.
    edited_are_judged: asyncio.Event = field(default_factory=asyncio.Event)
    found: list[Diagnostic] = field(default_factory=list)  # Whoever reports these takes them out.
    texts: dict[Path, str] = field(default_factory=dict)  # The text of each file that the server has judged.


class RunningServer:
    def __init__(self, server: InstalledServer, context: ExecutionContext) -> None:
        """Start the server. `context.marker` must be its own."""
        self.server = server
        self.context = context
        # How long it last took for the edited files, and for a whole check. Its first check does not count.
        self.edited_s = 0.0
        self.whole_s = 0.0
        self._has_loaded = False
        self._listing: project_files.Listing = {}
        self._packages: list[int] | None = None
        self._client: Client | None = None
        self._failure = ""
        self._lock = asyncio.Lock()
        self._starting = asyncio.create_task(self._start())

    @property
    def failure(self) -> str:
        """Say why it is of no further use, in words that follow its name, or return "" while it is."""
        return self._failure or (self._client.failure if self._client else "")

    def misses_new_packages(self) -> bool:
        """Tell whether packages were installed since it began, which it would take for missing. This reads the disk."""
        return self._packages is not None and self._packages != project_files.packages_stamp(self.server)

    async def run(self, check: Check) -> None:
        """Fill in what the check finds. If the server fails, that stays as it is."""
        try:
            await asyncio.shield(self._starting)
            await self._run_alone(check)
        finally:
            check.edited_are_judged.set()

    async def _run_alone(self, check: Check) -> None:
        async with self._lock:
            if not self._client or self.failure:
                return
            try:
                async with asyncio.timeout(GIVE_UP_AFTER_S):
                    await self._check(self._client, check)
            except (ServerError, TimeoutError, *MALFORMED) as error:
                self._failure = _describe_failure(error)
            finally:
                self._client.show({})  # From here on it goes by the disk, and so sees what anyone else changes.

    async def close(self) -> None:
        self._starting.cancel()
        await postpone_cancellation(self._close())

    async def _close(self) -> None:
        await asyncio.wait([self._starting])
        if self._client:
            await self._client.close()

    async def _start(self) -> None:
        server = self.server
        try:
            self._packages = await asyncio.to_thread(project_files.packages_stamp, server)
            self._listing = await asyncio.to_thread(project_files.list_files, server, self.context.workspace)
            process = await ServerProcess.start(server, self.context)
            client_type = TsserverClient if server.kind.protocol == "tsserver" else LspClient
            self._client = client_type(server, process)
            await asyncio.wait_for(self._client.initialise(), GIVE_UP_AFTER_S)
        except (ServerError, OSError, *MALFORMED) as error:
            self._failure = _describe_failure(error)

    async def _check(self, client: Client, check: Check) -> None:
        began = time.monotonic()
        was_loaded = self._has_loaded
        listing = await asyncio.to_thread(project_files.list_files, self.server, self.context.workspace)
        client.tell_of_disk(project_files.disk_changes(self._listing, listing))
        self._listing = listing
        edited = {edit.path: edit.after for edit in check.edits if edit.after is not None}
        await self._compare(client, check, [path for path in edited if path not in check.later], shown=edited)
        self._has_loaded = True
        self.edited_s = time.monotonic() - began if was_loaded else 0
        check.edited_are_judged.set()
        await self._check_others(client, check, edited)
        self.whole_s = time.monotonic() - began if was_loaded else 0

    async def _check_others(self, client: Client, check: Check, edited: dict[Path, str]) -> None:
        """Go through the files that the edits may have broken, likeliest first, while that is quick or finds errors."""
        await self._compare(client, check, [path for path in edited if path in check.later], shown=edited)
        others = [name for name in self._listing if name.lower().endswith(self.server.kind.suffixes)]
        others = [name for name in others if Path(name) not in edited]
        related = await asyncio.to_thread(project_files.related_files, check.edits, others, check.may_read)
        paths = list(related)
        for start in range(0, len(paths), _FILES_IN_A_BATCH):
            batch = {path: related[path] for path in paths[start : start + _FILES_IN_A_BATCH]}
            began = time.monotonic()
            has_errors = await self._compare(client, check, batch, shown=edited | batch)
            if not has_errors and time.monotonic() - began > _LONG_BATCH_S:
                break

    async def _compare(
        self, client: Client, check: Check, paths: Collection[Path], *, shown: Mapping[Path, str]
    ) -> bool:
        """Find the errors in these files that go away when the server is shown the texts from before the edits.

        The earlier errors are found anew each time, so it does not matter who else has changed what since. Tell
        whether any are new.
        """
        if not paths:
            return False
        client.show(shown)
        after = await client.errors(paths)
        faulty = [path for path, errors in after.items() if errors]
        new_files = {edit.path for edit in check.edits if edit.before is None}
        before: dict[Path, list[Diagnostic]] = {path: [] for path in new_files}
        if old_files := [path for path in faulty if path not in new_files]:
            client.show({**shown, **{edit.path: edit.before or "" for edit in check.edits}})
            before |= await client.errors(old_files)
        new: list[Diagnostic] = []
        for path in faulty:
            if path in before:
                earlier = [error for error in before[path] if not _comes_of_a_missing_file(error, check.edits)]
                new += new_among(after[path], earlier)
        check.found += new
        check.texts |= {path: shown[path] for path in after}
        return bool(new)


def _comes_of_a_missing_file(error: Diagnostic, edits: Sequence[Edit]) -> bool:
    """Tell whether an earlier text has this error only since the edits have deleted or moved a file.

    Most servers look for a module on the disk, and cannot be made to see the files where they were before.
    """
    deleted = [project_files.module_name(edit.path) for edit in edits if edit.after is None]
    if any(
        all(project_files.has_word(text, module) for text in (error.message, error.line_text)) for module in deleted
    ):
        return True
    has_moved = any(edit.changed_folder for edit in edits if edit.path == error.path)
    return has_moved and any(module in error.message for module in _RELATIVE_IMPORT.findall(error.line_text))


def _describe_failure(error: Exception) -> str:
    if isinstance(error, ServerError):
        return str(error)
    if isinstance(error, TimeoutError):
        return f"gave no answer in {GIVE_UP_AFTER_S} s"
    if isinstance(error, OSError):
        return f"could not be started ({error})"
    return "sent a message that could not be read"
