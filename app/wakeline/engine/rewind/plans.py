"""Working out what going back would do, without doing it. These read the disk, so call them from a thread."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from wakeline.core import events as e
from wakeline.core.diffs import merge
from wakeline.core.fold import replay
from wakeline.core.state import Snapshot
from wakeline.core.text import count, one_line, some_of
from wakeline.core.timeline import Point, branch, moves, trails
from wakeline.core.values import Delta
from wakeline.core.versions import UNRECORDED, can_be_reversed, is_kept, is_of_a_file, kind, mode_of, reverse
from wakeline.engine.rewind.attribution import MAY_BE_YOURS
from wakeline.engine.rewind.changes import lost_in, text_of, unrecorded, unrecorded_in
from wakeline.engine.rewind.only_copies import possible_only_copies
from wakeline.engine.rewind.unrecorded import find_again
from wakeline.engine.runtime import Runtime
from wakeline.ledger.scanning import Unrecorded
from wakeline.ledger.trees import Tree, read_tree

Choice = Literal["keep", "merge", "restore"]

OTHER_COMMANDS = "Commands that ran, whose effects outside the workspace would stay"
_ONLY_COPY = "it may be the only copy of something that was not recorded"
_MOST_COMMANDS = 6
_REACHES_OUT = re.compile(
    r"\b(?:push|publish|deploy|upload|install|uninstall|curl|wget|ssh|scp|rsync|gh|docker|kubectl|terraform|aws|sudo"
    r"|psql|mysql|migrate|kill)\b|(?:^|[\s>=])(?:~|\.\.)?/(?!dev/null)"
)


@dataclass(frozen=True, slots=True)
class Restoration:
    delta: Delta  # from what is there now
    conflict: str = ""  # why it may hold work of the user's
    merged: str = ""  # the version that keeps that work and takes back the agent's, if there is one

    def chosen(self, choice: Choice) -> Delta | None:
        if choice == "restore" or (not self.conflict and choice == "merge"):
            return replace(self.delta, doubtful=bool(self.conflict))
        return replace(self.delta, after=self.merged, doubtful=True) if choice == "merge" and self.merged else None


@dataclass(frozen=True, slots=True)
class Plan:
    event: e.Rewound  # but for its changes
    files: tuple[Restoration, ...]
    lost: tuple[Delta, ...] = ()  # the changes that it cannot take back

    def choice_for(self, file: Restoration, choices: Mapping[str, Choice]) -> Choice:
        return choices.get(file.delta.path, "keep" if file.conflict else "restore")


def plan_rewind(runtime: Runtime, point: Point) -> Plan:
    journal, seq = runtime.journal, point.record.seq
    records = list(journal.records)
    later = [journal.unsealed(record) for record in records if record.seq >= seq]
    abandoned = [record for record in branch(records) if record.seq >= seq]
    if point.begins_turn and point.message:
        turns = count(journal.state.turns - point.turn + 1, "turn")
        headline = f"Rewound {turns}, to before “{one_line(point.message.text, 60)}”"
    elif isinstance(point.record.event, e.ConversationCleared):
        headline = "Rewound to before /clear"
    else:
        steps = sum(isinstance(record.event, e.ModelReplied) and not record.thread for record in abandoned)
        steps += sum(isinstance(record.event, e.NodeStarted) for record in abandoned)
        headline = f"Rewound {count(steps, 'step')}, into turn {point.turn}"
    updates = [r.event for r in abandoned if isinstance(r.event, e.MemoryUpdated) and r.event.by in ("model", "turn")]
    then = replay([record for record in records if record.seq < seq]).memory if updates else ()
    who = _who_else(runtime, since=point.record.time)
    files, stuck = _restorations(runtime, trails(later), _doubts(later, abandoned), who)
    files, unmoved = _with_moves(runtime, files, moves(later))
    remarks = *stuck, *_remarks(unrecorded_in(abandoned) + unmoved), *_damage(later, seq), *_outside(runtime, abandoned)
    event = e.Rewound(
        "rewind",
        headline,
        seq - 1,
        remarks=remarks,
        message=seq * bool(point.message),
        remembered=tuple(each for update in updates for each in update.removed if each in then),
        forgotten=tuple(each for update in updates for each in update.added if each not in then),
    )
    return Plan(event, files, tuple(lost_in(abandoned)))


def plan_redo(runtime: Runtime, rewind: e.Record) -> Plan:
    """Its conversation comes back only if that would not drop turns that were taken since."""
    journal, undone = runtime.journal, rewind.event
    assert isinstance(undone, e.Rewound)
    records = list(journal.records)
    finished = (journal.unsealed(r).event for r in records if getattr(r.event, "rewind", 0) == rewind.seq)
    changes = [
        replace(delta, doubtful=False)
        for each in finished
        if isinstance(each, e.RewindFinished)
        for delta in each.changes
    ]
    made = {delta.path: [delta] for delta in changes if not delta.moved_to}
    files, stuck = _restorations(runtime, made, {}, _who_else(runtime, since=rewind.time))
    files, unmoved = _with_moves(runtime, files, [delta for delta in changes if delta.moved_to])
    stuck += _remarks(unmoved)
    moved_on = any(isinstance(record.event, e.MessageSent) and record.seq > rewind.seq for record in branch(records))
    headline = "Undid the loading of the snapshot" if undone.cause == "load" else "Undid the rewind"
    event = e.Rewound("redo", headline, None, remarks=stuck, reverses=rewind.seq)
    if undone.to is not None and moved_on:
        why = "The conversation stays as it is, because you have sent a message since."
        event = replace(event, remarks=(*stuck, why))
    elif undone.to is not None:
        event = replace(event, to=rewind.seq - 1, remembered=undone.forgotten, forgotten=undone.remembered)
    return Plan(event, files)


def plan_load(runtime: Runtime, snapshot: Snapshot, now: Tree | None, history: Sequence[e.Record]) -> Plan:
    """A snapshot is of all the files. Each that differs by more than the agent's own changes is a conflict.

    `history` is the ledger that it was saved in.
    """
    journal = runtime.journal
    later = [journal.unsealed(record) for record in history if record.seq > snapshot.seq]
    if snapshot not in journal.state.snapshots:  # What this session has done since is the agent's too.
        known = {(record.seq, record.time) for record in history}
        own = (x for x in journal.records if x.time > snapshot.time and (x.seq, x.time) not in known)
        later = sorted([*later, *map(journal.unsealed, own)], key=lambda record: record.time)
    made, doubts = trails(later), _doubts(later, later)
    saved = read_tree(snapshot.checkpoint, journal.blobs) if snapshot.checkpoint else None
    if saved is None or now is None:
        files, remarks = _restorations(runtime, made, doubts, _who_else(runtime, since=snapshot.time))
        remarks += ("The workspace was not recorded, so only what the file tools changed since can go back.",)
    else:
        found = runtime.checkpoints.differences(saved, now)

        def conflict(delta: Delta) -> str:
            if _is_all_of(made.get(delta.path, []), delta):
                return doubts.get(delta.path, "") if is_of_a_file(delta) else ""
            return "it may hold changes of yours"

        files = tuple(Restoration(reverse(delta), conflict(delta)) for delta in found if can_be_reversed(delta))
        files, _ = _with_moves(runtime, files, moves(later))
        moving = {name for each in files if each.delta.moved_to for name in (each.delta.path, each.delta.moved_to)}
        remarks = _remarks([unrecorded(x) for x in found if not can_be_reversed(x) and x.path not in moving])
    then, memory = replay([record for record in history if record.seq <= snapshot.seq]).memory, journal.state.memory
    event = e.Rewound(
        "load",
        f"Loaded the snapshot “{snapshot.name}”",
        snapshot.seq,
        remarks=(*remarks, *_outside(runtime, later)),
        remembered=tuple(each for each in then if each not in memory),
        forgotten=tuple(each for each in memory if each not in then),
    )
    return Plan(event, files)


def _doubts(later: list[e.Record], abandoned: list[e.Record]) -> dict[str, str]:
    """By path, why a change that is surely the agent's should still be asked about."""
    live = {record.seq for record in abandoned}
    changes = [
        (r.seq in live, delta) for r in later if isinstance(r.event, e.FilesChanged) for delta in r.event.changes
    ]
    touched = {delta.path for is_live, delta in changes if is_live}
    kept = {delta.path for is_live, delta in changes if not is_live} - touched
    doubts = dict.fromkeys(kept, "you kept it when its turn was rewound")
    only_copies = possible_only_copies(later)
    return doubts | dict.fromkeys(only_copies, _ONLY_COPY)


def _who_else(runtime: Runtime, since: str) -> str:
    """Say who can have changed a file since then, besides the agent."""
    journal = runtime.journal
    if runtime.checkpoints.presence.others() or any(each.recency > since for each in journal.other_sessions()):
        return "you or another session"
    return "you or a job" if journal.state.jobs_started else "you"


def _with_moves(
    runtime: Runtime, files: tuple[Restoration, ...], moved: Sequence[Delta]
) -> tuple[tuple[Restoration, ...], list[str]]:
    """Add the moving back of what has no copy, and leave what is inside it alone. Also name what has gone since."""
    root = runtime.workspace.root
    # Where it is no longer ignored, its later moves were recorded as those of ordinary files.
    missing = {
        delta.path: Unrecorded(delta.inode, int(delta.before.split()[1]))
        for delta in moved
        if not os.path.lexists(root / delta.moved_to)
    }
    found = find_again(missing, [each.delta.path for each in files if not each.delta.after], root)
    gone = [delta for delta in moved if delta.path in missing and delta.path not in found]
    possible = [replace(x, moved_to=found.get(x.path, x.moved_to)) for x in moved if x not in gone]
    places = tuple(f"{delta.moved_to}/" for delta in possible)
    kept = [each for each in files if not f"{each.delta.path}/".startswith(places)]
    if gone := [delta for delta in gone if not os.path.lexists(root / delta.path)]:
        kept = [
            each if each.conflict or not _removes_a_file(each) else replace(each, conflict=_ONLY_COPY) for each in kept
        ]
    back = [
        Restoration(Delta(delta.moved_to, UNRECORDED, "", moved_to=delta.path, inode=delta.inode), _doubt_about(delta))
        for delta in possible
    ]
    return (*kept, *back), [unrecorded(delta) for delta in gone]


def _removes_a_file(restoration: Restoration) -> bool:
    return is_of_a_file(restoration.delta) and not restoration.delta.after


def _doubt_about(delta: Delta) -> str:
    return (delta.doubt or MAY_BE_YOURS) if delta.doubtful else ""


def _damage(records: Sequence[e.Record], since_seq: int) -> list[str]:
    """A record that a crash tore is no loss, since what its call changed is found again."""
    reports = (record.event for record in records if isinstance(record.event, e.RecordsLost))
    lost = [seq for each in reports for seq in (each.seqs[:-1] if each.torn_end else each.seqs) if seq >= since_seq]
    if not lost:
        return []
    return [f"Not recorded, so not taken back: any change in the {count(len(lost), 'record')} that damage has lost"]


def _is_all_of(trail: list[Delta], whole: Delta) -> bool:
    """Whether the agent alone made that change. A folder by itself holds nothing to lose, so it needs no asking."""
    is_folder = {kind(whole.before), kind(whole.after)} <= {"folder", ""}
    return is_folder or [(each.before, each.after, each.doubtful) for each in trail] == [
        (whole.before, whole.after, False)
    ]


def _restorations(
    runtime: Runtime, made: Mapping[str, list[Delta]], doubts: Mapping[str, str], who: str
) -> tuple[tuple[Restoration, ...], tuple[str, ...]]:
    """With a remark on those that cannot be set aside first, and so are not touched."""
    files, stuck = [], []
    for path in sorted(made):
        trail, now = made[path], runtime.checkpoints.look(path)
        delta = Delta(path, now, trail[0].before, trail[0].name)
        if not is_kept(now):
            stuck.append(unrecorded(reverse(delta)))
        elif now == delta.after:
            continue
        elif _is_all_of(trail, reverse(delta)):
            files.append(Restoration(delta, doubts.get(path, "") if is_of_a_file(delta) else ""))
        elif len(trail) == 1 and now == trail[0].after:
            files.append(Restoration(delta, _doubt_about(trail[0])))
        else:
            files.append(
                Restoration(
                    delta, f"{who} changed it too" if now else f"{who} deleted it", _merged(runtime, trail, now)
                )
            )
    return tuple(files), _remarks(stuck)


def _merged(runtime: Runtime, trail: list[Delta], now: str) -> str:
    blobs = runtime.journal.blobs
    if any(kind(version) != "file" for delta in trail for version in (now, delta.before, delta.after)):
        return ""
    text, mode = text_of(now, blobs), mode_of(now)
    for delta in reversed(trail):
        theirs, base = text_of(delta.before, blobs), text_of(delta.after, blobs)
        if text is None or base is None or theirs is None or delta.doubtful:
            return ""
        text, mode = merge(base, text, theirs), mode_of(delta.before) if mode == mode_of(delta.after) else mode
    return "" if text is None else f"file {mode:o} {blobs.put(text.encode(errors='surrogateescape'), sync=False)}"


def _remarks(unrecorded: list[str]) -> tuple[str, ...]:
    return (f"Not recorded, so not taken back: {some_of(unrecorded)}",) if unrecorded else ()


def _outside(runtime: Runtime, records: Sequence[e.Record]) -> list[str]:
    """We cannot see what a command did beyond the workspace, so all are named, and the likely ones apart."""
    typed = {record.event.call.id for record in records if isinstance(record.event, e.CommandTyped)}
    started = [r.event for r in records if isinstance(r.event, e.CallStarted) and r.event.call_id not in typed]
    calls = [
        each for each in started if each.effect in ("web", "mcp") or (each.effect == "command" and not each.sandboxed)
    ]
    reach = {
        f"`{one_line(each.summary.removeprefix('Run '), 70)}`": each.effect != "command"
        or each.remote
        or _REACHES_OUT.search(each.summary)
        for each in calls
    }
    lists = {
        "Cannot be taken back outside the workspace": [name for name, reaches in reach.items() if reaches],
        OTHER_COMMANDS: [name for name, reaches in reach.items() if not reaches],
        "Still running": [f"job {job.number} (`{one_line(job.command, 50)}`)" for job in runtime.journal.state.jobs],
    }
    return [f"{title}: {some_of(names, _MOST_COMMANDS)}" for title, names in lists.items() if names]
