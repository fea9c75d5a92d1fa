"""A file's change as the user is shown it: in hunks, each of which can be taken back by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import sha256

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.diffs import CONTEXT_LINES, diff_of, split_lines
from wakeline.core.file_changes import ChangedFile, Hunk
from wakeline.core.line_edits import EditedText, LineEdit, join_lines
from wakeline.core.secrets import Secrets
from wakeline.core.text import revealed, well_formed
from wakeline.core.versions import blob_of, kind, verb
from wakeline.engine.changes.standing import FileChange
from wakeline.engine.rewind.changes import heading_for
from wakeline.ledger.journal import Journal

CHANGED_SINCE = "you, or something else, changed it afterwards"


def edits_by_hunk(text: EditedText) -> list[list[LineEdit]]:
    """Group the edits whose context would touch."""
    hunks: list[list[LineEdit]] = []
    for edit in text.edits:
        if hunks and edit.start - hunks[-1][-1].end <= 2 * CONTEXT_LINES:
            hunks[-1].append(edit)
        else:
            hunks.append([edit])
    return hunks


def key_of(change: FileChange) -> str:
    """Return a mark that differs whenever the change or its file does."""
    edits = change.text.edits if change.text else ()
    return sha256(ascii((change.delta, edits)).encode()).hexdigest()[:16]


def describe_change(change: FileChange, journal: Journal, workspace: Workspace) -> ChangedFile:
    secrets = journal.secrets
    delta = change.delta
    old_name = secrets.mask(change.renamed_from.shown) if change.renamed_from else ""
    if kind(delta.before) == "file":
        delta = replace(delta, before=f"file {change.earlier_mode:o} {blob_of(delta.before)}")
    name = secrets.mask(delta.shown)
    saying = f"was renamed from {revealed(old_name, inline=True)}" if old_name else f"was {verb(delta)}"
    heading = heading_for(delta, name, journal, saying=saying)

    edits = change.text.edits if change.text else ()
    hunks: tuple[Hunk, ...] = ()
    if change.text and may_be_shown(change, workspace):
        hunks = hunks_of(change.text, secrets)
    elif "file" in (kind(delta.before), kind(delta.after)) and blob_of(delta.before) != blob_of(delta.after):
        heading += " Its contents are not shown."
    return ChangedFile(
        path=change.path,
        name=name,
        old_name=old_name,
        verb="renamed" if old_name else verb(delta),
        heading=heading,
        added=sum(len(edit.new) for edit in edits),
        removed=sum(len(edit.old) for edit in edits),
        hunks=hunks,
        key=key_of(change),
    )


def may_be_shown(change: FileChange, workspace: Workspace) -> bool:
    paths = [workspace.root / path for path in change.paths]
    return not any(workspace.may_hold_secrets(path) or workspace.is_blocked(path) for path in paths)


def hunks_of(text: EditedText, secrets: Secrets) -> tuple[Hunk, ...]:
    earlier = text.without(text.edits)
    old_lines = split_lines(secrets.mask(join_lines(earlier)))
    new_lines = split_lines(secrets.mask(join_lines(text.lines)))
    if (len(old_lines), len(new_lines)) != (len(earlier), len(text.lines)):
        # Masking a secret of several lines has moved the others, so the edits cannot be told apart.
        diff = diff_of("", join_lines(earlier), join_lines(text.lines), secrets).text
        lines = tuple(diff.split("\n")[2:])
        return (Hunk(0, lines, _caution(text.edits)),) if lines else ()

    hunks = []
    growth = 0  # So many more lines lie above the hunk in the new text than in the old.
    for number, edits in enumerate(edits_by_hunk(text), 1):
        lines = tuple(map(_as_shown, _lines_of_hunk(edits, old_lines, new_lines, growth)))
        hunks.append(Hunk(number, lines, _caution(edits)))
        growth += _growth(edits)
    return tuple(hunks)


def _growth(edits: Sequence[LineEdit]) -> int:
    return sum(len(edit.new) - len(edit.old) for edit in edits)


def _lines_of_hunk(edits: list[LineEdit], old_lines: list[str], new_lines: list[str], growth: int) -> Iterator[str]:
    position = max(edits[0].start - CONTEXT_LINES, 0)
    end = min(edits[-1].end + CONTEXT_LINES, len(new_lines))
    old_range = _range(position - growth, end - position - _growth(edits))
    yield f"@@ -{old_range} +{_range(position, end - position)} @@"
    for edit in edits:
        old_start = edit.start - growth
        yield from (f" {line}" for line in new_lines[position : edit.start])
        yield from (f"-{line}" for line in old_lines[old_start : old_start + len(edit.old)])
        yield from (f"+{line}" for line in new_lines[edit.start : edit.end])
        position = edit.end
        growth += _growth([edit])
    yield from (f" {line}" for line in new_lines[position:end])


def _range(start: int, length: int) -> str:
    """Write a range of lines as a unified diff does."""
    if length == 1:
        return str(start + 1)
    return f"{start + 1 if length else start},{length}"


def _as_shown(line: str) -> str:
    return well_formed(line.rstrip("\r\n")).replace("\ufeff", "")


def _caution(edits: Sequence[LineEdit]) -> str:
    if any(edit.is_mixed for edit in edits):
        return CHANGED_SINCE
    return next((edit.doubt for edit in edits if edit.doubt), "")
