"""Working out what a patch would do to each file, without changing any."""

import os
import stat
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wakeline.core.diffs import split_lines
from wakeline.core.errors import ToolError
from wakeline.core.intent import LocatedBy
from wakeline.tools.files.encodings import codec_for
from wakeline.tools.files.file_change import check_not_stale, current_bytes, encode, text_to_write
from wakeline.tools.files.reader import decode, not_found, resolve_path, sha256
from wakeline.tools.files.replacement import line_ending, with_ending
from wakeline.tools.notebooks.edits import NewText, edited_text, written_text
from wakeline.tools.patches.hunk_places import MissError, Patched, apply_hunks
from wakeline.tools.patches.sections import Section
from wakeline.tools.tool import ToolContext

_BOM = "\ufeff"
_EXECUTE_BITS = 0o111
_READ_BITS = 0o444
_USUAL_MODE = 0o644


@dataclass(slots=True, eq=False)
class PlannedFile:
    """One path, as it is and as the sections so far would leave it. None stands for no file."""

    path: Path
    name: str
    before: bytes | None
    mode_before: int | None
    after: bytes | None
    mode_after: int | None  # This is None for a new file that gets the usual mode.
    source: "PlannedFile | None" = None  # The file that it was moved or copied from.
    located_by: LocatedBy = "unique text"
    new_texts: tuple[NewText, ...] = ()  # What each section has made of its text.


def in_folder(name: str, folder: str) -> str:
    """Return a path of a patch that was sent from within that folder."""
    return name if folder == "." else str(Path(folder, name))


class Plan:
    def __init__(self, context: ToolContext, folder: str) -> None:
        """Start with no changes. The patch's paths count from `folder`."""
        self.files: dict[Path, PlannedFile] = {}
        self.misses: dict[Path, str] = {}  # Why a file's hunks could not be placed, which may quote it.
        self._context = context
        self._folder = folder
        self._names_by_inode: dict[tuple[int, int], str] = {}

    def add_sections(self, sections: Sequence[Section]) -> None:
        workspace = self._context.workspace
        folder = workspace.resolve_anywhere(self._folder)
        if workspace.contains(folder) and not folder.is_dir():
            raise ToolError(f"{self._folder} is not a folder, so the patch's paths cannot count from it.")
        for section in sections:
            file = self._file(section.path)
            try:
                self._follow(section, file)
            except MissError as miss:
                is_hidden = self._context.is_forbidden(file.name)
                self.misses.setdefault(file.path, "Its hunks have no one place there." if is_hidden else str(miss))
        for file in self.files.values():
            self._check_folders(file)

    def _file(self, name: str) -> PlannedFile:
        context = self._context
        path = resolve_path(in_folder(name, self._folder), context)
        if path not in self.files:
            if name.endswith("/") or path.is_dir():
                raise ToolError(f"{name} names a folder. A patch names each file; its folders are made for you.")
            data = current_bytes(path, context) if path.exists() else None
            name = context.workspace.name(path)
            mode = None
            if data is not None:
                status = path.stat()
                self._refuse_second_name(name, status)
                mode = stat.S_IMODE(status.st_mode)
            self.files[path] = PlannedFile(path, name, before=data, mode_before=mode, after=data, mode_after=mode)
        return self.files[path]

    def _refuse_second_name(self, name: str, status: os.stat_result) -> None:
        """Refuse two names for one file. On a disk that ignores case, to delete one is to delete the other."""
        first_name = self._names_by_inode.setdefault((status.st_dev, status.st_ino), name)
        if first_name != name:
            advice = self._context.advice("", "To change the case of a name, use <execute_command>.")
            raise ToolError(f"{first_name} and {name} are one file, so a patch can name only one of them.{advice}")

    def _follow(self, section: Section, file: PlannedFile) -> None:
        # Without /dev/null, a diff shows a new file only by a hunk that adds to no lines.
        adds_to_nothing = bool(section.hunks) and all(not hunk.old and hunk.line == 1 for hunk in section.hunks)
        if section.operation == "add" or (section.operation == "update" and file.after is None and adds_to_nothing):
            self._add(section, file)
        elif file.after is None:
            self._refuse_missing(section, file)
        elif section.operation == "delete":
            self._delete(section, file)
        else:
            if section.destination:
                file = self._move_or_copy(section, file)
            self._update(section, file)
        if section.executable is not None:
            file.mode_after = _with_execute_bits(file.mode_after or _USUAL_MODE, executable=section.executable)

    def _refuse_missing(self, section: Section, file: PlannedFile) -> None:
        if file.before is not None:
            raise ToolError(f"An earlier part of the patch deletes or moves {file.name}.")
        if section.operation == "move" and self._file(section.destination).before is not None:
            raise ToolError(f"{file.name} does not exist and {section.destination} does: it seems already moved.")
        raise not_found(file.path, self._context)

    def _add(self, section: Section, file: PlannedFile) -> None:
        """Give a file the section's whole text. One that is replaced keeps its encoding and its line endings."""
        if file.after is not None and (file.source or file.new_texts):
            raise ToolError(f"The patch writes {file.name} twice.")
        old_text = decode(file.before or b"", None, file.name)
        codec = codec_for(file.before or b"")
        text = text_to_write(section.new_text, old_text, codec, self._context)
        if line_ending(old_text) == "\r\n":
            text = with_ending(text, "\r\n")
        if old_text.startswith(_BOM):
            text = _BOM + text.removeprefix(_BOM)
        new = written_text(file.name, old_text, text)
        file.after = encode(new.text, codec)
        file.new_texts = (new,)
        self._note_location(file, "nothing")

    def _delete(self, section: Section, file: PlannedFile) -> None:
        self._refuse_link(section.path)
        if section.hunks:  # The patch quotes the file, which must then hold no more than that.
            data = file.after or b""
            if self._apply(section, decode(data, None, file.name), codec_for(data)).text.removeprefix(_BOM):
                raise MissError("It holds more than the lines that the patch deletes with it.")
        else:
            self._note_location(file, "nothing")
        file.after = None
        file.source = None

    def _move_or_copy(self, section: Section, file: PlannedFile) -> PlannedFile:
        """Put a file's contents at the section's destination, and return that."""
        target = self._file(section.destination)
        if target is file:
            return file
        if self._context.is_forbidden(file.name):
            raise ToolError(f"A rule forbids reading {file.name}, so it cannot be given another name.")
        if target.after is not None:
            raise ToolError(f"{target.name} already exists. To replace it, delete it earlier in the same patch.")
        target.source = file.source or file
        target.mode_after = file.mode_after
        if section.operation == "copy":  # Git describes a copy of the file as it was.
            target.after = file.after if file.before is None else file.before
            return target
        self._refuse_link(section.path)
        if file.before is not None and file.path.stat().st_nlink > 1:
            advice = self._context.advice("", "Move it with <execute_command>.")
            raise ToolError(f"{file.name} has other hard links, from which a patch would part it.{advice}")
        target.after = file.after
        target.new_texts = file.new_texts
        file.after = None
        file.source = None
        return target

    def _update(self, section: Section, file: PlannedFile) -> None:
        if not section.hunks:
            return
        data = file.after or b""
        codec = codec_for(data)
        located_by: dict[str, LocatedBy] = {}  # This is by the text that was tried, of which a notebook has two.

        def edit(text: str) -> str:
            patched = self._apply(section, text, codec)
            located_by[text] = patched.located_by
            return patched.text

        new = edited_text(section.path, decode(data, None, section.path), edit, for_code=self._context.for_code)
        file.after = encode(new.text, codec)
        file.new_texts = (*file.new_texts, new)
        self._note_location(file, located_by[new.edited])

    def _apply(self, section: Section, whole_text: str, codec: str) -> Patched:
        """Apply a section's hunks, with the file's secrets put back in them."""
        secrets = self._context.secrets
        text = whole_text.removeprefix(_BOM)
        hunks = []
        for hunk in section.hunks:
            added_lines = Counter(split_lines(hunk.new)) - Counter(split_lines(hunk.old))
            text_to_write("".join(added_lines), text, codec, self._context)  # This refuses what would damage the file.
            old, new = (secrets.unmask(lines, text).removeprefix(_BOM) for lines in (hunk.old, hunk.new))
            hunks.append(replace(hunk, old=old, new=new))
        patched = apply_hunks(text, hunks, secrets.mask)
        return replace(patched, text=_BOM + patched.text) if whole_text.startswith(_BOM) else patched

    def _note_location(self, file: PlannedFile, located_by: LocatedBy) -> None:
        """Keep the least certain way in which the patch has said what it replaces, for the file that held that."""
        owner = file.source or file
        if owner.before is not None:
            check_not_stale(owner.name, sha256(owner.before), located_by, self._context)
        if owner.located_by != "nothing" and located_by != "unique text":
            owner.located_by = located_by

    def _refuse_link(self, name: str) -> None:
        """Refuse to delete or move a link, since that would be done to the file that it leads to."""
        folder, file_name = os.path.split(in_folder(name, self._folder))
        if (self._context.workspace.locate(folder) / file_name).is_symlink():
            advice = self._context.advice("", "Use <execute_command> for it.")
            raise ToolError(f"{name} is a symbolic link, which a patch does not delete or move.{advice}")

    def _check_folders(self, file: PlannedFile) -> None:
        if file.before is not None or file.after is None:
            return
        for folder in file.path.parents:
            planned = self.files.get(folder)
            if folder.is_file() or (planned and planned.after is not None):
                name = self._context.workspace.name(folder)
                raise ToolError(f"{file.name} cannot be made while {name} is a file. Delete that first, by itself.")


def _with_execute_bits(mode: int, *, executable: bool) -> int:
    """Let those who may read a file run it, or let nobody."""
    if not executable:
        return mode & ~_EXECUTE_BITS
    return mode | (mode & _READ_BITS) >> 2
