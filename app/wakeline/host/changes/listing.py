"""The changed files as a front end lists them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from wakeline.core.file_changes import ChangedFile
from wakeline.core.text import some_of
from wakeline.engine.changes.hunks import describe_change
from wakeline.engine.rewind.changes import unrecorded_in
from wakeline.engine.rewind.only_copies import possible_only_copies
from wakeline.engine.rewind.plans import ONLY_COPY
from wakeline.host.changes.spans import find_span
from wakeline.host.session.session import Session


@dataclass(frozen=True, slots=True)
class Changes:
    files: list[ChangedFile]
    remark: str  # A sentence on what they leave out.
    is_past: bool  # They are an earlier turn's, as it left them, and so cannot be taken back from here.


def list_changes(session: Session, span_name: str, wanted: Callable[[str], bool] | None = None) -> Changes:
    """`span_name` is as /diff takes it. Call this from a thread."""
    span = find_span(session, span_name)
    only_copies = possible_only_copies(span.records)
    files = []
    for change in span.changes(session, wanted):
        file = describe_change(change, session.journal, session.runtime.workspace)
        # A screen takes a change back without asking, so it has to show every doubt about it.
        doubts = [ONLY_COPY] if only_copies.intersection(change.paths) else []
        if change.doubt and not any(hunk.caution for hunk in file.hunks):
            doubts.append(change.doubt)
        files.append(replace(file, heading=f"{file.heading} Take care: {'; '.join(doubts)}.") if doubts else file)
    unrecorded = unrecorded_in(span.records)
    remark = session.journal.secrets.mask(f"Not recorded: {some_of(unrecorded)}") if unrecorded else ""
    return Changes(files, remark, span.is_past)
