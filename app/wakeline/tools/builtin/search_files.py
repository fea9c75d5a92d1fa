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

from wakeline.config.workspace import is_secret_name
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.text import count, is_binary
from wakeline.tools.files.reading import not_found
from wakeline.tools.files.walking import glob_matcher, walk
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult, Unlisted, in_thread

_LARGEST_BYTES = 8_000_000
_LONGEST_LINE = 240
_SECONDS_PER_FILE = 2
_SECONDS = 60


class SearchArguments(Arguments):
    pattern: str = Field(description="Regular expression", min_length=1, max_length=5000)
    path: str = Field(".", description="Folder or file")
    file_pattern: str = Field("*", description='Glob such as "*.py"')
    context_lines: int = Field(0, ge=0, le=100)
    case_sensitive: bool = False
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    head_limit: Unlisted[int] = Field(20, ge=1)  # lines for each file
    max_hits: Unlisted[int] = Field(50, ge=1)  # files
    multiline: Unlisted[bool] = False
    include_hidden: Unlisted[bool] = True
    ignore_dirs: Unlisted[list[str] | str] = ""


class _Search:
    def __init__(self, arguments: SearchArguments, context: ToolContext) -> None:
        self.arguments = arguments
        self.context = context
        self.notes: list[str] = []
        self.too_large = 0
        flags = regex.MULTILINE | (0 if arguments.case_sensitive else regex.IGNORECASE)
        flags |= regex.DOTALL if arguments.multiline else 0
        try:
            self.regex = regex.compile(arguments.pattern, flags)
        except regex.error as error:
            self.regex = regex.compile(regex.escape(arguments.pattern), flags)
            self.notes.append(f"[The pattern is not a regular expression ({error}), so it was taken as plain text.]")

    def run(self, start: Path, abandoned: threading.Event) -> ToolResult:
        if not start.exists():
            raise not_found(start, self.context.workspace)
        deadline = time.monotonic() + _SECONDS
        sections: list[str] = []
        room = self.context.room
        for path in self._files(start):
            if abandoned.is_set() or time.monotonic() > deadline:
                self.notes.append(f"[Stopped after {_SECONDS} s. For the rest give a narrower path or file_pattern.]")
                break
            if not (section := self._search(path)):
                continue
            if len(sections) == self.arguments.max_hits or (sections and len(section) > room):
                more = "a higher max_hits, " if len(sections) == self.arguments.max_hits else ""
                self.notes.append(
                    f"[More files match. For the rest give {more}a narrower pattern, path or file_pattern.]"
                )
                break
            if len(section) > room:
                section = section[:room].rpartition("\n")[0] + "\n[Cut. For the rest use read_file from this line on.]"
            sections.append(section)
            room -= len(section)
        if self.too_large:
            self.notes.append(f"[{count(self.too_large, 'file')} over 8 MB not searched. Use grep for those.]")
        nothing = "No matches. Ignored and binary files, and those that usually hold secrets, are not searched."
        return ToolResult("\n".join((sections or [nothing]) + self.notes))

    def _files(self, start: Path) -> Iterator[str]:
        if not start.is_dir():
            yield str(start)
            return
        arguments, workspace = self.arguments, self.context.workspace
        matches = glob_matcher(arguments.file_pattern)
        left_out = arguments.ignore_dirs.split(",") if isinstance(arguments.ignore_dirs, str) else arguments.ignore_dirs
        names = {name.strip() for name in left_out}
        # A search is not asked about, so it must not show what a read of the file would have asked about.
        own = tuple(f"{path}/" for path in workspace.own if not start.is_relative_to(path))
        for found in walk(
            start, workspace, hidden=arguments.include_hidden, skip=lambda name: name in names or is_secret_name(name)
        ):
            if not (found.is_folder or found.is_link or f"{found.path}/".startswith(own)) and matches(found):
                yield found.path

    def _text(self, path: str) -> str:
        """With system calls alone, as this runs for each of tens of thousands of files."""
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                status = os.fstat(descriptor)
                self.too_large += status.st_size > _LARGEST_BYTES
                readable = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_BYTES
                data = os.read(descriptor, status.st_size) if readable else b""
            finally:
                os.close(descriptor)
        except OSError:
            return ""
        return "" if is_binary(data) else data.decode(errors="replace").removeprefix("\ufeff").replace("\r\n", "\n")

    def _search(self, path: str) -> str:
        text = self._text(path)
        try:
            if not text or not self.regex.search(text, timeout=_SECONDS_PER_FILE):
                return ""
            text = self.context.secrets.mask(text)
            hits = self._hits(text)
        except TimeoutError:
            raise ToolError("That regular expression takes too long. Simplify it: avoid nested * and +.") from None
        if not hits:
            return ""
        name = self.context.workspace.name(Path(path))
        if self.arguments.output_mode != "content":
            return f"{name}: {len(hits)}" if self.arguments.output_mode == "count" else name
        return "\n".join([name, *self._excerpt(text.removesuffix("\n").split("\n"), hits)])

    def _hits(self, text: str) -> dict[int, int]:
        """The index of each matching line, and the column of its first match."""
        hits: dict[int, int] = {}
        line = position = 0
        for match in self.regex.finditer(text, timeout=_SECONDS_PER_FILE):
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
        shown, around = sorted(hits)[: self.arguments.head_limit], self.arguments.context_lines
        wanted = {near for hit in shown for near in range(max(hit - around, 0), min(hit + around + 1, len(lines)))}
        for index in sorted(wanted):
            line = lines[index]
            if len(line) > _LONGEST_LINE:
                start = max(hits.get(index, 0) - 60, 0)
                line = "…" * (start > 0) + line[start : start + _LONGEST_LINE] + "…"
            yield f"{index + 1}{':' if index in hits else '-'} {line}"
        if len(hits) > len(shown):
            yield f"[{len(hits) - len(shown):,} more lines match. For those give this path and a higher head_limit.]"


def _prepare(arguments: SearchArguments, context: ToolContext) -> Action:
    start = context.workspace.resolve(arguments.path)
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
