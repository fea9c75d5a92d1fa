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
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.secret_names import is_secret_name
from wakeline.core.text import is_binary, some_of
from wakeline.core.tool_traits import ToolKind, ToolTraits
from wakeline.tools.files.encodings import codec_for, is_wide
from wakeline.tools.files.reader import check_folder, listed_name, not_found, resolve_path
from wakeline.tools.files.walker import WalkEntry, glob_matcher, walk
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult, Unlisted, in_thread

_LARGEST_BYTES = 8_000_000
_LONGEST_LINE = 240
_SECONDS_PER_FILE = 2
_SECONDS = 60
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
        self.skipped: dict[str, list[str]] = {}  # the names, by why
        self.most_lines: int | None = arguments.head_limit  # for each file
        flags = regex.MULTILINE | (0 if arguments.case_sensitive else regex.IGNORECASE)
        flags |= regex.DOTALL if arguments.multiline else 0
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
            self.most_lines = None
        deadline = time.monotonic() + _SECONDS
        sections: list[str] = []
        room = self.context.room
        for path in self._files(start):
            if abandoned.is_set() or time.monotonic() > deadline:
                advice = self._advice("For the rest give a narrower <path> or <file_pattern>.")
                self.notes.append(f"[Stopped after {_SECONDS} s.{advice}]")
                break
            if not (section := self._search(path)):
                continue
            if len(sections) == self.arguments.max_hits or (sections and len(section) > room):
                more = ["For the rest give a higher <max_hits>."] if len(sections) == self.arguments.max_hits else []
                narrower = "For the rest give a narrower pattern, <path> or <file_pattern>.", "Give a narrower pattern."
                self.notes.append(f"[More files match.{self._advice(*more, *narrower)}]")
                break
            if len(section) > room:
                advice = self._advice("For the rest use <read_file> from this line on.")
                section = section[:room].rpartition("\n")[0] + f"\n[Cut.{advice}]"
            sections.append(section)
            room -= len(section)
        for why, names in self.skipped.items():
            self.notes.append(f"[Not searched, as {why}: {some_of(sorted(names))}]")
        nothing = "No matches. Ignored and binary files are not searched."
        return ToolResult("\n".join((sections or [nothing]) + self.notes))

    def _advice(self, *wordings: str) -> str:
        return self.context.advice("search_files", *wordings, given=self.arguments.model_fields_set)

    def _skip(self, path: str, why: str) -> None:
        name = listed_name(self.context.workspace.name(Path(path)))
        is_folder = why != _LINKED and os.path.isdir(path)  # noqa: PTH112
        self.skipped.setdefault(why, []).append(f"{name}/" if is_folder else name)

    def _files(self, start: Path) -> Iterator[str]:
        if not start.is_dir():
            yield str(start)
            return
        arguments, workspace = self.arguments, self.context.workspace
        matches = glob_matcher(arguments.file_pattern)
        left_out = arguments.ignore_dirs.split(",") if isinstance(arguments.ignore_dirs, str) else arguments.ignore_dirs
        names = {name.strip() for name in left_out}
        # A search is not asked about, so it must not show what a read of the file would have asked about.
        secrecy = workspace.secrecy()
        was_asked_about = secrecy.covers_folder(str(start))

        def enters(folder: WalkEntry) -> bool:
            if folder.name in names:
                return False
            if not was_asked_about and secrecy.covers_folder(folder.path):
                self._skip(folder.path, _MAY_HOLD_SECRETS)
                return False
            return True

        on_unreadable = partial(self._skip, why=_UNREADABLE)
        for found in walk(
            start, workspace, hidden=arguments.include_hidden, enters=enters, on_unreadable=on_unreadable
        ):
            if found.name in names:
                continue
            if found.is_folder:
                if found.name in NEVER_WALKED - CACHES:
                    self._skip(found.path, _INSTALLED)
            elif found.is_link:
                leads_out = not Path(os.path.realpath(found.path)).is_relative_to(start)
                if leads_out and (matches(found) or os.path.isdir(found.path)):  # noqa: PTH112
                    self._skip(found.path, _LINKED)
            elif matches(found):
                if is_secret_name(found.name) if was_asked_about else secrecy.covers_file(found.path):
                    self._skip(found.path, _MAY_HOLD_SECRETS)
                else:
                    yield found.path

    def _text(self, path: str) -> str:
        """Read with system calls alone, as this runs for each of tens of thousands of files."""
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
        name = listed_name(self.context.workspace.name(Path(path)))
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
        shown, around = sorted(hits)[: self.most_lines], self.arguments.context_lines
        wanted = {near for hit in shown for near in range(max(hit - around, 0), min(hit + around + 1, len(lines)))}
        for index in sorted(wanted):
            line = lines[index]
            if len(line) > _LONGEST_LINE:
                start = max(hits.get(index, 0) - 60, 0)
                line = "…" * (start > 0) + line[start : start + _LONGEST_LINE] + "…"
            yield f"{index + 1}{':' if index in hits else '-'} {line}"
        if len(hits) > len(shown):
            advice = self._advice(
                "For those give a higher <head_limit>.",
                "For those give this file as <path>.",
                "For those use <read_file>.",
            )
            yield f"[{len(hits) - len(shown):,} more lines match.{advice}]"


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
    traits=ToolTraits(
        kind=ToolKind.READ,
        aliases=("Grep", "grep_files", "grep_search", "search_file_content"),
        hook_arguments={"file_pattern": "glob"},
    ),
)
