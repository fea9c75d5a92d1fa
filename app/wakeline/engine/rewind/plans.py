"""Working out what going back would do, without doing it. These read the disk, so call them from a thread."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from wakeline.core import events as e
from wakeline.core.file_changes import ConflictChoice
from wakeline.core.fold import replay
from wakeline.core.state import Snapshot
from wakeline.core.text import count, one_line, some_of
from wakeline.core.timeline import Point, branch, moves, relocated, trails
from wakeline.core.values import Delta
from wakeline.core.versions import can_be_reversed, is_of_a_file, reverse
from wakeline.engine.rewind.changes import lost_in, unrecorded, unrecorded_in
from wakeline.engine.rewind.only_copies import possible_only_copies
from wakeline.engine.rewind.restorations import Restoration, is_all_of, restorations
from wakeline.engine.runtime import Runtime
from wakeline.ledger.trees import Tree, read_tree

OTHER_COMMANDS = "Commands that ran, whose effects outside the workspace would stay"
_ONLY_COPY = "it may be the only copy of something that was not recorded"
_MOST_COMMANDS = 6
_REACHES_OUT = re.compile(
    r"\b(?:push|publish|deploy|upload|install|uninstall|curl|wget|ssh|scp|rsync|gh|docker|kubectl|terraform|aws|sudo"
    r"|psql|mysql|migrate|kill)\b|(?:^|[\s>=])(?:~|\.\.)?/(?!dev/null)"
)


@dataclass(frozen=True, slots=True)
class Plan:
    event: e.Rewound  # but for its changes
    files: tuple[Restoration, ...]
    lost: tuple[Delta, ...] = ()  # the changes that it cannot take back

    def choice_for(self, file: Restoration, choices: Mapping[str, ConflictChoice]) -> ConflictChoice:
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
    lost_seqs = _lost_seqs(later, since_seq=seq)
    doubts = _of_a_hidden_turn(abandoned, lost_seqs) | _doubts(later, abandoned)
    files, stuck = restorations(runtime, trails(later), moves(later), doubts=doubts, since=point.record.time)
    unknown = [f"any change in the {count(len(lost_seqs), 'record')} that damage has lost"] if lost_seqs else []
    remarks = *_remarks(unknown + stuck + unrecorded_in(abandoned)), *_outside(runtime, abandoned)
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
    moved = [delta for delta in changes if delta.moved_to]
    places_before = {delta.moved_to: delta.path for delta in moved}
    made = {relocated(delta.path, places_before): [delta] for delta in changes if not delta.moved_to}
    files, unrestorable = restorations(runtime, made, moved, doubts={}, since=rewind.time)
    stuck = _remarks(unrestorable)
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
    made, moved, doubts = trails(later), moves(later), _doubts(later, later)
    saved = read_tree(snapshot.checkpoint, journal.blobs) if snapshot.checkpoint else None
    if saved is None or now is None:
        files, stuck = restorations(runtime, made, moved, doubts=doubts, since=snapshot.time)
        remarks = (
            *_remarks(stuck),
            "The workspace was not recorded, so only what the file tools changed since can go back.",
        )
    else:
        # What has been moved goes back as a rewind would take it back, since the snapshot has no copy of it.
        places = tuple(f"{name}/" for delta in moved for name in (delta.path, delta.moved_to))
        inside_moved = {path: trail for path, trail in made.items() if f"{path}/".startswith(places)}
        files, stuck = restorations(runtime, inside_moved, moved, doubts=doubts, since=snapshot.time)
        found = [x for x in runtime.services.checkpoints.differences(saved, now) if not f"{x.path}/".startswith(places)]

        def conflict(delta: Delta) -> str:
            if is_all_of(made.get(delta.path, []), delta):
                return doubts.get(delta.path, "") if is_of_a_file(delta) else ""
            return "it may hold changes of yours"

        files += tuple(Restoration(reverse(delta), conflict(delta)) for delta in found if can_be_reversed(delta))
        remarks = _remarks(stuck + [unrecorded(delta) for delta in found if not can_be_reversed(delta)])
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


def _lost_seqs(records: Sequence[e.Record], since_seq: int) -> list[int]:
    """A record that a crash tore is no loss, since what its call changed is found again."""
    reports = (record.event for record in records if isinstance(record.event, e.RecordsLost))
    return [seq for each in reports for seq in (each.seqs[:-1] if each.torn_end else each.seqs) if seq >= since_seq]


def _of_a_hidden_turn(records: Sequence[e.Record], lost_seqs: list[int]) -> dict[str, str]:
    """Where damage took a turn's message, going back one turn passes two. Give the doubts about the earlier one."""
    own = [record for record in records if not record.thread]
    ends = [record.seq for record in own if record.event == e.TurnEnded("completed")]
    if not lost_seqs or len(ends) <= max(sum(isinstance(record.event, e.MessageSent) for record in own), 1):
        return {}
    earlier = (record.event for record in records if record.seq < ends[0])
    paths = (delta.path for event in earlier if isinstance(event, e.FilesChanged) for delta in event.changes)
    return dict.fromkeys(paths, "damage to the ledger hides which turn changed it")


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
