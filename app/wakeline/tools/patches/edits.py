"""Turning what a patch leaves in each file into writes, diffs and the words that tell of them."""

from collections.abc import Collection, Sequence

from wakeline.core.diffs import NO_FILE, diff_of
from wakeline.core.errors import ToolError
from wakeline.core.text import count, is_binary, size, some_of
from wakeline.core.values import FileChange
from wakeline.tools.files.file_change import (
    FileEdit,
    check_may_write_in_folder,
    unread_lines_lost,
    unread_note,
    warnings_about,
)
from wakeline.tools.files.reader import decode, sha256
from wakeline.tools.files.writer import Write
from wakeline.tools.notebooks.edits import NewText
from wakeline.tools.patches.plan import PlannedFile
from wakeline.tools.tool import ToolContext

_PAST_TENSE = {"Create": "Created", "Edit": "Edited", "Delete": "Deleted", "Move": "Moved", "Copy": "Copied"}
_MOST_FILES_IN_A_SUMMARY = 3


def edits_of(files: Collection[PlannedFile], context: ToolContext) -> list[FileEdit]:
    """Return an edit for each file that changes. A move is one edit, of two files."""
    changed = [file for file in files if _is_changed(file)]
    moved_from: dict[str, PlannedFile] = {}  # This has the name of each move's destination, and its source.
    for file in changed:
        source = file.source
        is_gone = source is not None and source.before is not None and source.after is None
        if source and is_gone and file.before is None and source not in moved_from.values():
            moved_from[file.name] = source
    sources = {file.source for file in files if file.after is not None}
    return [
        _edit(file, moved_from.get(file.name), context, lives_on=file in sources)
        for file in changed
        if file not in moved_from.values()
    ]


def summary_of(edits: Sequence[FileEdit]) -> str:
    if len(edits) == 1:
        return edits[0].summary
    names = [edit.writes[0].change.path for edit in edits]
    return f"Change {count(len(edits), 'file')}: {some_of(names, _MOST_FILES_IN_A_SUMMARY)}"


def _is_changed(file: PlannedFile) -> bool:
    return file.before != file.after or (file.after is not None and file.mode_before != file.mode_after)


def _edit(file: PlannedFile, moved_from: PlannedFile | None, context: ToolContext, *, lives_on: bool) -> FileEdit:
    """Describe one file's change. What it held `lives_on` if the patch has also moved or copied that."""
    copied_from = file.source if file.before is None else None
    old = moved_from or copied_from or file
    old_text = _text_of(old.before, old.name)
    new_text = _text_of(file.after, file.name)
    new_name = NO_FILE if file.after is None else file.name
    # A notebook is shown as its cells, unless no one step accounts for the whole change.
    is_one_step = len(file.new_texts) == 1 and file.after is not None and (file.source or file) is old
    new = file.new_texts[0] if is_one_step else NewText(new_text, old_text, new_text)
    diff, added, removed = diff_of(old.name, new.shown_before, new.shown_after, context.secrets, new_name=new_name)

    details = [f"+{added} -{removed}"] if added or removed else []
    if file.after is not None and file.mode_after != old.mode_before:
        details.append(f"mode {file.mode_after:o}")
        diff += f"\n@@ The mode becomes {file.mode_after:o}"
    verb, subject = _verb_and_subject(file, moved_from, copied_from)
    if details:
        subject += f" ({', '.join(details)})"

    report = [f"{_PAST_TENSE[verb]} {subject}."]
    report += [step.remark for step in file.new_texts if step.remark]
    unread = []
    if file.before and not lives_on and (file.located_by == "nothing" or file.source):
        unread = unread_lines_lost(file.name, new.shown_before, new.shown_after, context)
    if unread and not is_binary(file.before or b""):  # The one line that stands for binary data is no measure of it.
        report.append(unread_note(unread))
    if file.after is not None and new_text != old_text:
        report += warnings_about(file.path, None if old.before is None else old_text, new_text, context)
    return FileEdit(
        writes=tuple(_write(each, context) for each in (file, moved_from) if each),
        located_by=old.located_by,
        summary=f"{verb} {subject}",
        report="\n".join(report),
        diff=diff,
        unread=unread,
    )


def _verb_and_subject(
    file: PlannedFile, moved_from: PlannedFile | None, copied_from: PlannedFile | None
) -> tuple[str, str]:
    if moved_from:
        return "Move", f"{moved_from.name} to {file.name}"
    if copied_from and copied_from.before is not None:
        return "Copy", f"{copied_from.name} to {file.name}"
    if file.before is None:
        return "Create", file.name
    return "Delete" if file.after is None else "Edit", file.name


def _text_of(data: bytes | None, name: str) -> str:
    """Return a file's text. A binary one can only be moved or deleted, and one line stands for all that it holds."""
    try:
        return decode(data or b"", None, name)
    except ToolError:
        return f"[{size(len(data or b''))} of binary data]\n"


def _write(file: PlannedFile, context: ToolContext) -> Write:
    if file.before is None or file.after is None:
        check_may_write_in_folder(file.path, context)
    mode_after = None if file.after is None else file.mode_after
    keeps_mode = mode_after == file.mode_before
    change = FileChange(
        file.name,
        before=None if file.before is None else sha256(file.before),
        after=None if file.after is None else sha256(file.after),
        mode_before=None if keeps_mode else file.mode_before,
        mode_after=None if keeps_mode else mode_after,
    )
    return Write(file.path, change, before=file.before, after=file.after)
