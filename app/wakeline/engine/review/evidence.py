"""What a reviewer is shown, and how that is fitted into its requests. All room is counted in bytes."""

from dataclasses import dataclass, field

from wakeline.core import events as e
from wakeline.core.diffs import names_in, part_about
from wakeline.core.plans import Plan, checklist
from wakeline.core.secret_names import is_secret_file
from wakeline.core.state import State, Turn
from wakeline.core.text import one_line, some_of
from wakeline.core.timeline import trails_by_present_path
from wakeline.core.tokens import clipped, text_bytes
from wakeline.core.values import Finding
from wakeline.engine.changes.hunks import describe_change
from wakeline.engine.changes.standing import standing_changes
from wakeline.engine.context.user_words import fit_words, words_bytes, words_in
from wakeline.engine.context.work_done import Command, commands_in, list_commands
from wakeline.engine.review.scope import Scope
from wakeline.engine.rewind import changes
from wakeline.engine.runtime import Runtime

_MOST_OUTPUTS = 8
_MOST_OUTPUT_BYTES = 3000
_FEWEST_OUTPUT_BYTES = 100


@dataclass(kw_only=True)
class Evidence:
    sections: dict[str, str]  # The key is the title.
    diffs: dict[str, str]  # The key is the file's name.
    plan: str = ""
    question: str = "Is the task done, and done right?"
    failures: list[Finding] = field(default_factory=list)  # These stand whatever the reviewer says.
    task: list[e.UserWords] = field(default_factory=list)
    said_earlier: list[e.UserWords] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)


def evidence_of_turn(runtime: Runtime, turn: Turn, records: list[e.Record]) -> Evidence:
    """Collect what the turn's records show. This reads the disk."""
    state = runtime.state
    events = [record.event for record in records]
    last_findings = state.review.findings if state.review else ()
    reads = [event.summary for event in events if isinstance(event, e.CallStarted) and event.repeatable]
    sections = {
        "What the last review found": "\n".join(f"- {finding}" for finding in last_findings),
        "The assistant's answer": turn.response,
        "What it read": "\n".join(dict.fromkeys(reads)),
    }
    if unrecorded := changes.unrecorded_in(records):
        sections["Changed too, and not shown below"] = some_of(unrecorded)
    return Evidence(
        sections=sections,
        diffs=diffs_by_file(runtime, records),
        plan=_plan_of_turn(state, records),
        task=list(words_in(records)),
        commands=commands_in(records),
    )


def _plan_of_turn(state: State, records: list[e.Record]) -> str:
    """Describe the turn's plan. One that was accepted is given as it was then, as the agent may have cut it since."""
    updates = [record.event for record in records if isinstance(record.event, e.PlanUpdated)]
    accepted = [update for update in updates if update.accepted]
    if not accepted:
        return Plan(state.plan, state.design).markdown if updates else ""
    text = Plan(accepted[-1].steps, accepted[-1].design).markdown
    if state.plan != accepted[-1].steps:
        text += (
            f"\n\nThat is what was accepted. The assistant's own list now has:\n{checklist(state.plan) or 'nothing'}"
        )
    return text


def evidence_on_demand(state: State, scope: Scope, diffs: dict[str, str], records: list[e.Record]) -> Evidence:
    """Collect the evidence for a review that the user has asked for, of changes that may be anyone's."""
    task = "None was given. Look for faults in the changes."
    if scope.staged:
        task += " They are what git has staged, and the files on disk may hold further changes."
    evidence = Evidence(sections={"Task": task}, diffs=diffs, commands=commands_in(records))
    if state.plan:
        caveat = "This is the session's latest plan. The changes may be only part of it, or no part."
        evidence.plan = f"{caveat}\n{Plan(state.plan, state.design).markdown}"
    if scope.focus:
        evidence.question = (
            f"The user asks you to look for this: {scope.focus}\nIs there any of that, or a grave fault?"
        )
    return evidence


def diffs_by_file(runtime: Runtime, records: list[e.Record]) -> dict[str, str]:
    """Return the changes that the records tell of, here or on an executor. This reads the disk."""
    journal = runtime.journal
    trails = trails_by_present_path([journal.unsealed(record) for record in records])
    standing = standing_changes(trails, runtime.services.checkpoints.version_of, journal.blobs, reverts={})
    files = (describe_change(change, journal, runtime.workspace) for change in standing)
    diffs = {file.name: str(file.as_diff) for file in files}
    if not runtime.state.settings.executor:
        return diffs
    for record in records:
        event = record.event
        if not isinstance(event, e.CallFinished) or not event.diff:
            continue
        for name in event.changed_files:
            part = part_about(name.partition(":")[2] or name, event.diff)  # The path follows the executor's name.
            is_secret = any(is_secret_file(shown.split("/")) for shown in names_in(part))
            shown = "It was changed." if is_secret else part or "It was moved."
            diffs[name] = f"{diffs.get(name, '')}\n{shown}".strip()
    return diffs


def write_background(evidence: Evidence, instructions: str, room: int) -> str:
    """Put together all that the reviewer is given besides the changes, which get the room that is left."""
    task = fit_words(evidence.task, room // 3)
    earlier = fit_words(evidence.said_earlier, room * 2 // 5 - words_bytes(task))
    commands = list_commands(evidence.commands, room // 5)
    section_room = room // 20
    sections = {
        "The project's instructions": clipped(instructions, section_room),
        "What the user said earlier": _write_words(earlier),
        "Task": _write_words(task),
        "Plan": clipped(evidence.plan, room // 10),
        **{title: clipped(text, section_room) for title, text in evidence.sections.items()},
        "Every command, and how it ended": commands or "No command was run.",
        "What the latest commands printed": _write_outputs(evidence.commands, room // 4 - text_bytes(commands)),
    }
    return "\n\n".join(f"# {title}\n{text}" for title, text in sections.items() if text)


def _write_words(messages: list[e.UserWords]) -> str:
    return "\n\n".join(f"{words.occasion}\n{words.text}" if words.occasion else words.text for words in messages)


def _write_outputs(commands: list[Command], room: int) -> str:
    latest = [command for command in commands if command.output][-_MOST_OUTPUTS:]
    if not latest:
        return ""
    share = max(min(room // len(latest), _MOST_OUTPUT_BYTES), _FEWEST_OUTPUT_BYTES)
    return "\n\n".join(f"$ {one_line(command.text)}\n{clipped(command.output, share)}" for command in latest)


def split_into_parts(diffs: list[str], room: int) -> list[str]:
    """Share the diffs among requests, as whole files where they fit, and otherwise as whole lines."""
    parts: list[list[str]] = [[]]
    room_left = room
    for diff in diffs:
        lines = diff.split("\n")
        fits = text_bytes(diff) <= room
        chunks = [diff] if fits else [clipped(line, room // 2) for line in lines]
        for chunk in chunks:
            if text_bytes(chunk) > room_left and parts[-1]:
                begins_the_file = diff.startswith(chunk)
                parts.append([] if begins_the_file else [f"(continued) {lines[0]}"])
                room_left = room
            parts[-1].append(chunk)
            room_left -= text_bytes(chunk) + 1
    return ["\n".join(part) for part in parts]
