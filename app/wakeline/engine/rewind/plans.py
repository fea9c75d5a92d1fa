"""Working out what going back would do, without doing it. These read the disk, so call them from a thread."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from wakeline.core import events as e
from wakeline.core.file_changes import ConflictChoice
from wakeline.core.fold import replay
from wakeline.core.state import Snapshot
from wakeline.core.text import count, one_line, some_of
from wakeline.core.timeline import Point, branch, moves, relocated, trails
from wakeline.core.values import Delta
from wakeline.core.versions import can_be_reversed, is_of_a_file, reverse
from wakeline.engine.rewind.changes import describe_unrecorded, lost_in, unrecorded_in
from wakeline.engine.rewind.only_copies import possible_only_copies
from wakeline.engine.rewind.restorations import Restoration, is_agents_alone, restorations
from wakeline.engine.runtime import Runtime
from wakeline.ledger.trees import Tree, read_tree

OTHER_COMMANDS = "Commands that ran, whose effects outside the workspace would stay"
ONLY_COPY = "it may be the only copy of something that was not recorded"
_MOST_COMMANDS = 6
_REACHES_OUT = re.compile(
    r"\b(?:push|publish|deploy|upload|install|uninstall|curl|wget|ssh|scp|rsync|gh|docker|kubectl|terraform|aws|sudo"
    r"|psql|mysql|migrate|kill)\b|(?:^|[\s>=])(?:~|\.\.)?/(?!dev/null)"
)


@dataclass(frozen=True, slots=True)
class Plan:
    """A plan says what a rewind would do, so that the user can look at it first."""

    event: e.Rewound  # Its `changes` are still empty, since they depend on the user's choices.
    files: tuple[Restoration, ...]
    lost: tuple[Delta, ...] = ()  # The changes that it cannot take back.

    def choice_for(self, file: Restoration, choices: Mapping[str, ConflictChoice]) -> ConflictChoice:
        """Return the user's choice for a file. Without one, a file with a conflict is kept."""
        return choices.get(file.delta.path, "keep" if file.conflict else "restore")


def plan_rewind(runtime: Runtime, point: Point) -> Plan:
    """Plan going back to just before a point."""
    journal = runtime.journal
    seq = point.record.seq
    records = list(journal.records)
    later = [journal.unsealed(record) for record in records if record.seq >= seq]
    abandoned = [record for record in branch(records) if record.seq >= seq]  # No earlier rewind took these back.
    headline = _headline(point, abandoned, journal.state.turns)

    events = (record.event for record in abandoned)
    updates = [event for event in events if isinstance(event, e.MemoryUpdated) and event.by in ("model", "turn")]
    memory_then = replay([record for record in records if record.seq < seq]).memory if updates else ()

    lost_seqs = _lost_seqs(later, since_seq=seq)
    doubts = _doubts_from_damage(abandoned, lost_seqs) | _doubts(later, abandoned)
    files, unrestorable = restorations(runtime, trails(later), moves(later), doubts=doubts, since=point.record.time)
    unrestorable += unrecorded_in(abandoned)
    if lost_seqs:
        unrestorable.insert(0, f"any change in the {count(len(lost_seqs), 'record')} that damage has lost")
    event = e.Rewound(
        cause="rewind",
        headline=headline,
        to=seq - 1,
        remarks=(*_not_taken_back(unrestorable), *_outside_effects(abandoned, journal.state.jobs)),
        message=seq if point.message else 0,
        remembered=tuple(entry for update in updates for entry in update.removed if entry in memory_then),
        forgotten=tuple(entry for update in updates for entry in update.added if entry not in memory_then),
    )
    return Plan(event, files, tuple(lost_in(abandoned)))


def _headline(point: Point, abandoned: list[e.Record], turns: int) -> str:
    if point.begins_turn and point.message:
        return f"Rewound {count(turns - point.turn + 1, 'turn')}, to before “{one_line(point.message.text, 60)}”"
    if isinstance(point.record.event, e.ConversationCleared):
        return "Rewound to before /clear"
    agent_steps = sum(1 for record in abandoned if isinstance(record.event, e.ModelReplied) and not record.thread)
    flow_steps = sum(1 for record in abandoned if isinstance(record.event, e.NodeStarted))
    return f"Rewound {count(agent_steps + flow_steps, 'step')}, into turn {point.turn}"


def plan_redo(runtime: Runtime, rewind: e.Record) -> Plan:
    """Plan undoing a rewind. Its conversation comes back only if that would not drop turns that were taken since."""
    journal = runtime.journal
    undone = rewind.event
    assert isinstance(undone, e.Rewound)
    records = list(journal.records)
    changes = []
    for record in records:
        if isinstance(record.event, e.RewindFinished) and record.event.rewind == rewind.seq:
            finished = journal.unsealed(record).event
            assert isinstance(finished, e.RewindFinished)
            changes += [replace(delta, doubtful=False) for delta in finished.changes]
    moved = [delta for delta in changes if delta.moved_to]
    places_before = {delta.moved_to: delta.path for delta in moved}
    made = {relocated(delta.path, places_before): [delta] for delta in changes if not delta.moved_to}
    files, unrestorable = restorations(runtime, made, moved, doubts={}, since=rewind.time)

    headline = "Undid the loading of the snapshot" if undone.cause == "load" else f"Undid the {undone.cause}"
    event = e.Rewound("redo", headline, to=None, remarks=_not_taken_back(unrestorable), reverses=rewind.seq)
    if undone.to is None:
        return Plan(event, files)
    if any(isinstance(record.event, e.MessageSent) and record.seq > rewind.seq for record in branch(records)):
        why = "The conversation stays as it is, because you have sent a message since."
        return Plan(replace(event, remarks=(*event.remarks, why)), files)
    return Plan(replace(event, to=rewind.seq - 1, remembered=undone.forgotten, forgotten=undone.remembered), files)


def plan_load(runtime: Runtime, snapshot: Snapshot, now: Tree | None, history: Sequence[e.Record]) -> Plan:
    """Plan loading a snapshot. `now` lists the workspace's files, and `history` is the ledger that it was saved in."""
    journal = runtime.journal
    later = [journal.unsealed(record) for record in history if record.seq > snapshot.seq]
    if snapshot not in journal.state.snapshots:  # It is another session's, and this one's changes are the agent's too.
        shared = {(record.seq, record.time) for record in history}
        for record in journal.records:
            if record.time > snapshot.time and (record.seq, record.time) not in shared:
                later.append(journal.unsealed(record))
        later.sort(key=lambda record: record.time)
    files, remarks = _restorations_to_snapshot(runtime, snapshot, now, later)
    memory_then = replay([record for record in history if record.seq <= snapshot.seq]).memory
    memory_now = journal.state.memory
    event = e.Rewound(
        cause="load",
        headline=f"Loaded the snapshot “{snapshot.name}”",
        to=snapshot.seq,
        remarks=(*remarks, *_outside_effects(later, journal.state.jobs)),
        remembered=tuple(entry for entry in memory_then if entry not in memory_now),
        forgotten=tuple(entry for entry in memory_now if entry not in memory_then),
    )
    return Plan(event, files)


def _restorations_to_snapshot(
    runtime: Runtime, snapshot: Snapshot, now: Tree | None, later: list[e.Record]
) -> tuple[tuple[Restoration, ...], tuple[str, ...]]:
    """Return what to do with each file, and remarks on what cannot go back.

    A snapshot is of all the files, so each that differs by more than the agent's own changes is a conflict.
    """
    made = trails(later)
    moved = moves(later)
    doubts = _doubts(later, abandoned=later)
    saved = read_tree(snapshot.checkpoint, runtime.journal.blobs) if snapshot.checkpoint else None
    if saved is None or now is None:
        files, unrestorable = restorations(runtime, made, moved, doubts=doubts, since=snapshot.time)
        why = "The workspace was not recorded, so only what the file tools changed since can go back."
        return files, (*_not_taken_back(unrestorable), why)

    # What has been moved goes back as a rewind would take it back, since the snapshot has no copy of it.
    moved_places = tuple(f"{name}/" for delta in moved for name in (delta.path, delta.moved_to))
    inside_moved = {path: trail for path, trail in made.items() if f"{path}/".startswith(moved_places)}
    moved_files, unrestorable = restorations(runtime, inside_moved, moved, doubts=doubts, since=snapshot.time)
    other_files = []
    for delta in runtime.services.checkpoints.differences(saved, now):
        if f"{delta.path}/".startswith(moved_places):
            continue
        if not can_be_reversed(delta):
            unrestorable.append(describe_unrecorded(delta))
        elif is_agents_alone(delta, made.get(delta.path, [])):
            other_files.append(Restoration(reverse(delta), doubts.get(delta.path, "") if is_of_a_file(delta) else ""))
        else:
            other_files.append(Restoration(reverse(delta), "it may hold changes of yours"))
    return (*moved_files, *other_files), _not_taken_back(unrestorable)


def _doubts(later: list[e.Record], abandoned: list[e.Record]) -> dict[str, str]:
    """Return, by path, why a change that is surely the agent's should still be asked about."""
    abandoned_seqs = {record.seq for record in abandoned}
    already_rewound = (record for record in later if record.seq not in abandoned_seqs)
    rewound_now = (record for record in later if record.seq in abandoned_seqs)
    kept = _changed_paths(already_rewound) - _changed_paths(rewound_now)
    doubts = dict.fromkeys(kept, "you kept it when its turn was rewound")
    return doubts | dict.fromkeys(possible_only_copies(later), ONLY_COPY)


def _changed_paths(records: Iterable[e.Record]) -> set[str]:
    events = (record.event for record in records)
    return {delta.path for event in events if isinstance(event, e.FilesChanged) for delta in event.changes}


def _lost_seqs(records: Sequence[e.Record], since_seq: int) -> list[int]:
    """Return the seqs that damage has lost. One that a crash tore is no loss, since its changes are found again."""
    reports = (record.event for record in records if isinstance(record.event, e.RecordsLost))
    return [seq for report in reports for seq in report.damaged_seqs if seq >= since_seq]


def _doubts_from_damage(records: Sequence[e.Record], lost_seqs: list[int]) -> dict[str, str]:
    """Where damage took a turn's message, going back one turn passes two. Return doubts about the earlier one."""
    main_thread = [record for record in records if not record.thread]
    turn_ends = [record.seq for record in main_thread if record.event == e.TurnEnded("completed")]
    messages = sum(1 for record in main_thread if isinstance(record.event, e.MessageSent))
    if not lost_seqs or len(turn_ends) <= max(messages, 1):
        return {}
    paths = _changed_paths(record for record in records if record.seq < turn_ends[0])
    return dict.fromkeys(paths, "damage to the ledger hides which turn changed it")


def _not_taken_back(names: list[str]) -> tuple[str, ...]:
    """Return the remark that names what cannot be restored, if anything."""
    return (f"Not recorded, so not taken back: {some_of(names)}",) if names else ()


def _outside_effects(records: Sequence[e.Record], jobs: Sequence[e.JobStarted]) -> list[str]:
    """Return remarks on what may have been done beyond the workspace.

    We cannot see that, so every call that could have is named, and those that probably did are listed apart.
    """
    events = [record.event for record in records]
    typed_by_user = {event.call.id for event in events if isinstance(event, e.CommandTyped)}
    probably_reached_out: dict[str, bool] = {}
    for event in events:
        if not isinstance(event, e.CallStarted) or event.call_id in typed_by_user:
            continue
        name = f"`{one_line(event.summary.removeprefix('Run '), 70)}`"
        if event.effect in ("web", "mcp"):
            probably_reached_out[name] = True
        elif event.effect == "command" and not event.sandboxed:
            probably_reached_out[name] = bool(event.remote or _REACHES_OUT.search(event.summary))
    lists = {
        "Cannot be taken back outside the workspace": [name for name, did in probably_reached_out.items() if did],
        OTHER_COMMANDS: [name for name, did in probably_reached_out.items() if not did],
        "Still running": [f"job {job.number} (`{one_line(job.command, 50)}`)" for job in jobs],
    }
    return [f"{title}: {some_of(names, _MOST_COMMANDS)}" for title, names in lists.items() if names]
