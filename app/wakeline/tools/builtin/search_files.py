import os
import stat
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import regex
from pydantic import Field

from wakeline.config.workspace.gitignore import CACHES, NEVER_WALKED
from wakeline.core.cancellation import in_thread
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.secret_names import is_secret_name
from wakeline.core.text import is_binary, some_of
from wakeline.tools.files.encodings import codec_for, is_wide
from wakeline.tools.files.reader import check_folder, listed_name, not_found, resolve_path
from wakeline.tools.files.walker import WalkEntry, glob_matcher, walk
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult, Unlisted

_LARGEST_BYTES = 8_000_000
_MOST_LINE_CHARACTERS = 240
_FILE_TIMEOUT_S = 2
_TIMEOUT_S = 60
_CHARACTERS_BEFORE_MATCH = 60  # This much is kept where a long line is cut.

# These are the reasons for which a file or folder is not searched.
_MAY_HOLD_SECRETS = "they may hold secrets"
_UNREADABLE = "they cannot be read"
_TOO_LARGE = "they are over 8 MB"
_LINKED = "links are not followed"
_INSTALLED = "they hold installed packages"


class SearchArguments(Arguments):
    pattern: str = Field(description="Regular expression", min_length=1, max_length=5000)
    path: str = Field(".", description="Folder or file")
    file_pattern: str = Field("*", description='Glob such as "*.py"')
    context_lines: int = Field(0, ge=0, le=100)
    case_sensitive: bool = False
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    head_limit: Unlisted[int] = Field(20, ge=1)  # This counts lines in each file.
    max_hits: Unlisted[int] = Field(50, ge=1)  # This counts files.
    multiline: Unlisted[bool] = False
    include_hidden: Unlisted[bool] = True
    ignore_dirs: Unlisted[list[str] | str] = ""


class _Search:
    def __init__(self, arguments: SearchArguments, context: ToolContext) -> None:
        self.arguments = arguments
        self.context = context
        self.notes: list[str] = []
        self.skipped: dict[str, list[str]] = {}  # These are names, by the reason for skipping them.
        self.most_lines: int | None = arguments.head_limit
        flags: int = regex.MULTILINE
        if not arguments.case_sensitive:
            flags |= regex.IGNORECASE
        if arguments.multiline:
            flags |= regex.DOTALL
        try:
            self.regex = regex.compile(arguments.pattern, flags)
        except regex.error as error:
            self.regex = regex.compile(regex.escape(arguments.pattern), flags)
            self.notes.append(f"[The pattern is not a regular expression ({error}), so it was taken as plain text.]")

    def run(self, start: Path, abandoned: threading.Event) -> ToolResult:
        if not start.exists():
            raise not_found(start, self.context)
        if start.is_dir():
            check_folder(start, self.context)
        elif "head_limit" not in self.arguments.model_fields_set:
            self.most_lines = None  # A search of one file shows all its matches.
        deadline = time.monotonic() + _TIMEOUT_S
        sections: list[str] = []
        room = self.context.room
        for path in self._files_to_search(start):
            if abandoned.is_set() or time.monotonic() > deadline:
                advice = self._advice("For the rest give a narrower <path> or <file_pattern>.")
                self.notes.append(f"[Stopped after {_TIMEOUT_S} s.{advice}]")
                break
            section = self._search_file(path)
            if not section:
                continue
            is_at_max_hits = len(sections) == self.arguments.max_hits
            if is_at_max_hits or (sections and len(section) > room):
                wordings = [
                    "For the rest give a narrower pattern, <path> or <file_pattern>.",
                    "Give a narrower pattern.",
                ]
                if is_at_max_hits:
                    wordings.insert(0, "For the rest give a higher <max_hits>.")
                self.notes.append(f"[More files match.{self._advice(*wordings)}]")
                break
            if len(section) > room:
                advice = self._advice("For the rest use <read_file> from this line on.")
                section = section[:room].rpartition("\n")[0] + f"\n[Cut.{advice}]"
            sections.append(section)
            room -= len(section)
        for why, names in self.skipped.items():
            self.notes.append(f"[Not searched, as {why}: {some_of(sorted(names))}]")
        if not sections:
            sections.append("No matches. Ignored and binary files are not searched.")
        return ToolResult("\n".join(sections + self.notes))

    def _advice(self, *wordings: str) -> str:
        return self.context.advice("search_files", *wordings, given=self.arguments.model_fields_set)

    def _skip(self, path: str, why: str) -> None:
        name = listed_name(self.context.workspace.name(Path(path)))
        is_folder = why != _LINKED and os.path.isdir(path)  # noqa: PTH112
        self.skipped.setdefault(why, []).append(f"{name}/" if is_folder else name)

    def _files_to_search(self, start: Path) -> Iterator[str]:
        if not start.is_dir():
            yield str(start)
            return
        arguments = self.arguments
        workspace = self.context.workspace
        matches = glob_matcher(arguments.file_pattern)
        left_out = arguments.ignore_dirs.split(",") if isinstance(arguments.ignore_dirs, str) else arguments.ignore_dirs
        ignored_names = {name.strip() for name in left_out}
        # A search is not asked about, so it must not show what a read of the file would have asked about.
        secrecy = workspace.secrecy()
        was_asked_about = secrecy.covers_folder(str(start))

        def enters(folder: WalkEntry) -> bool:
            if folder.name in ignored_names:
                return False
            if not was_asked_about and secrecy.covers_folder(folder.path):
                self._skip(folder.path, _MAY_HOLD_SECRETS)
                return False
            return True

        on_unreadable = partial(self._skip, why=_UNREADABLE)
        for entry in walk(
            start, workspace, hidden=arguments.include_hidden, enters=enters, on_unreadable=on_unreadable
        ):
            if entry.name in ignored_names:
                continue
            if entry.is_folder:
                if entry.name in NEVER_WALKED - CACHES:
                    self._skip(entry.path, _INSTALLED)
            elif entry.is_link:
                leads_out = not Path(os.path.realpath(entry.path)).is_relative_to(start)
                if leads_out and (matches(entry) or os.path.isdir(entry.path)):  # noqa: PTH112
                    self._skip(entry.path, _LINKED)
            elif matches(entry):
                is_secret = is_secret_name(entry.name) if was_asked_about else secrecy.covers_file(entry.path)
                if is_secret:
                    self._skip(entry.path, _MAY_HOLD_SECRETS)
                else:
                    yield entry.path

    def _read_text(self, path: str) -> str:
        """Return a file's text, or "" if it has none. This uses bare system calls, as it runs for very many files."""
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                status = os.fstat(descriptor)
                if status.st_size > _LARGEST_BYTES:
                    self._skip(path, _TOO_LARGE)
                    return ""
                data = os.read(descriptor, status.st_size) if stat.S_ISREG(status.st_mode) else b""
            finally:
                os.close(descriptor)
        except FileNotFoundError:
            return ""
        except OSError:
            self._skip(path, _UNREADABLE)
            return ""
        codec = codec_for(data)
        if is_binary(data) and not is_wide(codec):
            return ""
        return data.decode(codec, "replace").removeprefix("\ufeff").replace("\r\n", "\n")

    def _search_file(self, path: str) -> str:
        """Return the result's section for one file, or "" if nothing in it matches."""
        text = self._read_text(path)
        try:
            if not text or not self.regex.search(text, timeout=_FILE_TIMEOUT_S):
                return ""
            if self.context.is_forbidden(path):  # It is not named as skipped, which would tell that it matches.
                return ""
            text = self.context.secrets.mask(text)
            hits = self._find_hits(text)
        except TimeoutError:
            raise ToolError("That regular expression takes too long. Simplify it: avoid nested * and +.") from None
        if not hits:
            return ""
        name = listed_name(self.context.workspace.name(Path(path)))
        if self.arguments.output_mode == "files_with_matches":
            return name
        if self.arguments.output_mode == "count":
            return f"{name}: {len(hits)}"
        return "\n".join([name, *self._excerpt(text.removesuffix("\n").split("\n"), hits)])

    def _find_hits(self, text: str) -> dict[int, int]:
        """Map the index of each matching line to the column of its first match."""
        hits: dict[int, int] = {}
        line = position = 0
        for match in self.regex.finditer(text, timeout=_FILE_TIMEOUT_S):
            if match.start() == len(text) and text.endswith("\n"):
                break
            line += text.count("\n", position, match.start())
            position = match.start()
            if line not in hits:
                hits[line] = position - text.rfind("\n", 0, position) - 1
            for spanned in range(match[0].rstrip("\n").count("\n")):
                hits.setdefault(line + spanned + 1, 0)
        return hits

    def _excerpt(self, lines: list[str], hits: dict[int, int]) -> Iterator[str]:
        """Yield the matching lines and those around them, numbered as grep does."""
        shown = sorted(hits)[: self.most_lines]
        around = self.arguments.context_lines
        wanted: set[int] = set()
        for hit in shown:
            wanted.update(range(max(hit - around, 0), min(hit + around + 1, len(lines))))
        for index in sorted(wanted):
            line = lines[index]
            if len(line) > _MOST_LINE_CHARACTERS:
                line = _cut_around(line, column=hits.get(index, 0))
            separator = ":" if index in hits else "-"
            yield f"{index + 1}{separator} {line}"
        if len(hits) > len(shown):
            advice = self._advice(
                "For those give a higher <head_limit>.",
                "For those give this file as <path>.",
                "For those use <read_file>.",
            )
            yield f"[{len(hits) - len(shown):,} more lines match.{advice}]"


def _cut_around(line: str, *, column: int) -> str:
    start = max(column - _CHARACTERS_BEFORE_MATCH, 0)
    kept = line[start : start + _MOST_LINE_CHARACTERS]
    return f"…{kept}…" if start else f"{kept}…"


def _prepare(arguments: SearchArguments, context: ToolContext) -> Action:
    start = resolve_path(arguments.path, context)
    place = "" if start == context.workspace.root else f" in {context.workspace.name(start)}"
    intent = Intent("read", f"Search for {arguments.pattern}{place}", path=start, repeatable=True)
    return Action(intent, partial(in_thread, lambda abandoned: _Search(arguments, context).run(start, abandoned)))


SEARCH_FILES = Tool(
    "search_files",
    "Find text in files. Gives numbered lines by file, and leaves out what .gitignore does.",
    SearchArguments,
    _prepare,
    side_by_side=True,
)
