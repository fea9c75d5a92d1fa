"""What still stands of the agent's changes to each file, apart from anybody else's. This reads the disk."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from wakeline.core.line_edits import EditedText, Revision, follow_edits
from wakeline.core.values import Delta
from wakeline.core.versions import kind, mode_of
from wakeline.engine.changes.renames import find_renames
from wakeline.engine.rewind.changes import text_of
from wakeline.engine.rewind.restorations import doubt_about
from wakeline.ledger.blobs import Blobs

_FILES = ("file", "link")


@dataclass(frozen=True, slots=True, kw_only=True)
class FileChange:
    delta: Delta  # It leads from the version before the agent's first change to the present one.
    trail: tuple[Delta, ...]  # The agent's own changes.
    text: EditedText | None  # It is None for a link, and for a file that is binary or too large to compare.
    renamed_from: Delta | None = None  # The deletion of the file's old path.

    @property
    def path(self) -> str:
        return self.delta.path

    @property
    def paths(self) -> list[str]:
        return [self.path, self.renamed_from.path] if self.renamed_from else [self.path]

    @property
    def doubt(self) -> str:
        """Why some of it may be someone else's, although it was made during one of the agent's calls."""
        return next(filter(None, map(doubt_about, self.trail)), "")

    @property
    def is_changed_by_others(self) -> bool:
        return _has_gaps(self.trail, self.delta.after)

    @property
    def earlier_mode(self) -> int:
        """The file's mode without the agent's changes to it."""
        if kind(self.delta.after) != "file":
            return mode_of(self.delta.before)
        mode = mode_of(self.delta.after)
        for delta in reversed(self.trail):
            if kind(delta.before) == kind(delta.after) == "file" and mode == mode_of(delta.after):
                mode = mode_of(delta.before)
        return mode

    @property
    def changes_more_than_lines(self) -> bool:
        if self.text is None or self.renamed_from or not (self.delta.before and self.delta.after):
            return True
        return self.earlier_mode != mode_of(self.delta.after)


def standing_changes(
    trails: Mapping[str, list[Delta]],
    version_of: Callable[[str], str],
    blobs: Blobs,
    *,
    reverts: Mapping[str, list[Delta]],
    wanted: Callable[[str], bool] | None = None,
) -> list[FileChange]:
    """Return a change for each file, in the order of their paths. `version_of` says what a path holds now.

    `reverts` has the trails of those that came afterwards, if they are not among the agent's own. With `wanted`, only
    the files whose present or earlier path it accepts are compared.
    """
    of_files = {path: trail for path, trail in trails.items() if _is_of_a_file(trail)}
    now = {path: version_of(path) for path in of_files}
    standing = {path: rest for path, trail in of_files.items() if (rest := _since_replaced(trail, now[path]))}
    deleted = {path: trail[-1].before for path, trail in standing.items() if trail[0].before and not now[path]}
    created = {path: trail[0].after for path, trail in standing.items() if not trail[0].before and now[path]}
    renames = find_renames(deleted, created, blobs)

    changes = []
    for path in sorted(standing.keys() - set(renames.values())):
        if wanted and not (wanted(path) or wanted(renames.get(path, path))):
            continue
        trail = standing[path]
        deletion = None
        if path in renames:
            *earlier, deletion = standing[renames[path]]
            trail = [*earlier, replace(trail[0], before=deletion.before), *trail[1:]]
        change = FileChange(
            delta=Delta(path, trail[0].before, now[path], name=trail[-1].name),
            trail=tuple(trail),
            text=edited_text(trail, [*_versions_of(reverts.get(path, [])), now[path]], blobs),
            renamed_from=deletion,
        )
        is_as_it_was = change.delta.before == change.delta.after and not deletion
        if not is_as_it_was and (change.changes_more_than_lines or (change.text and change.text.edits)):
            changes.append(change)
    return changes


def edited_text(trail: list[Delta], later_versions: list[str], blobs: Blobs) -> EditedText | None:
    """Follow a trail's edits through the versions that others made. Return None if one on the way has no text."""
    revisions = []
    for version, delta in _versions_in(trail, later_versions):
        text = text_of(version, blobs)
        if text is None:
            return None
        revisions.append(Revision(text, is_agents=delta is not None, doubt=doubt_about(delta) if delta else ""))
    return follow_edits(revisions[0].text, revisions[1:])


def _versions_of(trail: list[Delta]) -> list[str]:
    return [version for delta in trail for version in (delta.before, delta.after)]


def _versions_in(trail: list[Delta], later_versions: list[str]) -> Iterator[tuple[str, Delta | None]]:
    """Yield each version that the file has had, with the agent's change that made it, if one did."""
    latest = None
    for delta in trail:
        if delta.before != latest:
            yield delta.before, None
        yield delta.after, delta
        latest = delta.after
    for version in later_versions:
        if version != latest:
            yield version, None
        latest = version


def _is_of_a_file(trail: list[Delta]) -> bool:
    return any(kind(version) in _FILES for delta in trail for version in (delta.before, delta.after))


def _versions_after_gaps(trail: tuple[Delta, ...] | list[Delta], now: str) -> list[str]:
    """Return, for each of the agent's changes, what the path held when the agent next came to it, or holds now."""
    return [*(delta.before for delta in trail[1:]), now]


def _has_gaps(trail: tuple[Delta, ...], now: str) -> bool:
    return [delta.after for delta in trail] != _versions_after_gaps(trail, now)


def _since_replaced(trail: list[Delta], now: str) -> list[Delta]:
    """Leave out what the agent did before someone else deleted the file, or made it anew."""
    start = 0
    for index, later in enumerate(_versions_after_gaps(trail, now)):
        if bool(trail[index].after) != bool(later):
            start = index + 1
    return trail[start:]
