"""What the model must know before a request and has not been told, or has lost to compaction. It is all appended."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.core.tokens import CAUTIOUS_BYTES
from wakeline.core.values import Attachment
from wakeline.engine.call_styles.choice import style_for
from wakeline.engine.context import memact
from wakeline.engine.context.attachments import read_attachments, show_attachments
from wakeline.engine.context.instructions import load_instructions, nested_instructions
from wakeline.engine.context.job_news import job_notes, tell_of_jobs_on_executor
from wakeline.engine.context.messages import typed_command_text
from wakeline.engine.context.prompt import skill_list, surroundings
from wakeline.engine.context.request_prefix import digest, warn_once
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.execute_python import EXECUTE_PYTHON
from wakeline.tools.builtin.update_memory import UPDATE_MEMORY
from wakeline.tools.execution.interpreter import INTERPRETER_GONE

_REVIEWING = (
    "Review mode is on. A reviewer will check your answer against the real changes and what your commands showed."
)
_SANDBOXED = (
    "Commands and Python run in a sandbox: they can write only to the workspace and /tmp, not to git's config or "
    "hooks. {network} For a command that needs more, set outside_sandbox to true, and the user is asked."
)
_OWN_LOOPBACKS = (
    "They have no network, and each has its own localhost, so start a server and its client in one command."
)
_SHARED_LOOPBACK = (
    "They share a localhost that is not the user's: start a server with background set to true, and later commands "
    "reach it, but fetch_url does not."
)


@dataclass(slots=True)
class _FromFiles:
    """What has been read from the disk for a request, and the warnings that came of that."""

    notes: list[e.NoteAdded] = field(default_factory=list)
    attachments: dict[Attachment, bytes | None] = field(default_factory=dict)  # The model has yet to see these.
    warnings: list[str] = field(default_factory=list)


async def remind(runtime: Runtime, *, first: bool) -> bool:
    """Append what the model should know and does not. `first` is for the first request since the user last spoke.

    Return False, having told the model nothing, if the model was changed while files were being read.
    """
    await tell_of_jobs_on_executor(runtime)
    prepared = runtime.state.prepared
    from_files = await _read_files(runtime, first=first)
    if first and UPDATE_MEMORY.name in runtime.tools:
        await memact.catch_up(runtime)
    if runtime.state.prepared is not prepared:
        return False
    bases = _latest_bases(runtime.state)
    show_attachments(runtime, from_files.attachments)
    for warning in from_files.warnings:
        warn_once(runtime, warning)
    for news in (*_command_notes(runtime), *job_notes(runtime)):
        runtime.append(news)
    for note in (*from_files.notes, *_standing_notes(runtime)):
        if bases.get(note.kind, "") != runtime.journal.secrets.mask(note.basis):
            runtime.append(note)
    return True


def _command_notes(runtime: Runtime) -> Iterator[e.NoteAdded]:
    """Yield a note for each `!command` that has ended beside the turn. Only the main conversation hears of those."""
    if not runtime.thread:
        for command in runtime.state.unreported_commands:
            yield e.NoteAdded("command", typed_command_text(command.call, command.result), basis=command.call.id)


def _sandbox_network(runtime: Runtime) -> str:
    if runtime.services.sandbox.network_problem:
        return _OWN_LOOPBACKS
    if hosts := runtime.services.sandbox.hosts():
        return f"{_SHARED_LOOPBACK} Beyond it they reach only {', '.join(hosts)}, through the proxy in https_proxy."
    return f"{_SHARED_LOOPBACK} They reach no other host."


def _was_just_compacted(state: State) -> bool:
    """Tell whether the conversation has been summarised since the model's last reply."""
    if not state.spans:  # This spares most steps a walk through the whole history.
        return False
    last_reply = state.turn.reply.seq if state.turn and state.turn.reply else 0
    return any(
        record.seq > last_reply and isinstance(record.event, e.ConversationCompacted)
        for record in reversed(state.history)
    )


def _latest_bases(state: State) -> dict[str, str]:
    """Return the basis of the latest note of each kind that the model can still see. The system prompt counts too."""
    assert state.prepared
    bases: dict[str, str] = {}
    in_prompt = {
        "surroundings": state.prepared.surroundings,
        "instructions": state.prepared.instructions,
        "skills": state.prepared.skills,
    }
    for record in reversed(state.history):
        if record.event is state.prepared:
            bases = in_prompt | bases
        elif isinstance(record.event, e.NoteAdded):
            bases.setdefault(record.event.kind, record.event.basis)
        elif isinstance(record.event, e.PlanUpdated) and record.event.accepted:
            bases.setdefault("plan", "")
    return in_prompt | bases


async def _read_files(runtime: Runtime, *, first: bool) -> _FromFiles:
    """Read attachments, nested instructions and, when it is due, what the system prompt was made from, on a thread."""
    state = runtime.state
    workspace = runtime.workspace
    rules = runtime.setup.rules
    assert state.prepared
    profile = state.prepared.profile
    afresh = first or _was_just_compacted(state)
    skills = skill_list(runtime, profile) if afresh else ""
    explains_sandbox = runtime.journal.state.settings.sandbox and style_for(profile).wording.explains_sandbox
    result = _FromFiles()

    def read() -> None:
        if afresh:
            instructions, warnings = load_instructions(workspace, profile.window, rules)
            result.notes += _prompt_notes(surroundings(workspace), instructions, skills)
            result.warnings += warnings
        nested, warnings = nested_instructions(workspace, state.folders, profile.window, rules)
        result.notes += [_nested_note(name, text) for name, text in nested.items()]
        result.warnings += warnings
        result.attachments = read_attachments(runtime)
        if explains_sandbox:
            _sandbox_network(runtime)  # The first time, this starts programs to find out.

    if afresh or state.folders or state.unshown or explains_sandbox:
        await asyncio.to_thread(read)
    return result


def _prompt_notes(facts: str, instructions: str, skills: str) -> list[e.NoteAdded]:
    """Return the notes that would bring the system prompt up to date."""
    changed = f"AGENTS.md has changed. These instructions replace the earlier ones.\n{instructions or '(none)'}"
    return [
        e.NoteAdded("surroundings", f"These have changed.\n{facts}", facts),
        e.NoteAdded("instructions", changed, digest(instructions)),
        e.NoteAdded("skills", f"The skills have changed.\n{skills or 'There are none.'}", digest(skills)),
    ]


def _nested_note(file_name: str, text: str) -> e.NoteAdded:
    folder = file_name.rpartition("/")[0]
    heading = f"Instructions from {file_name}, for all under {folder}/:"
    return e.NoteAdded(e.OtherNoteKind(f"instructions {file_name}"), f"{heading}\n{text}", digest(text))


def _standing_notes(runtime: Runtime) -> Iterator[e.NoteAdded]:
    """Yield each other note as it should stand now. One with no basis is sent only to take back an earlier one."""
    state = runtime.state
    session = runtime.journal.state  # For a sub-agent this differs from `state`.
    assert state.prepared
    profile = state.prepared.profile
    wording = style_for(profile).wording
    if (state.memory or state.memory_corrected) and UPDATE_MEMORY.name in runtime.tools:
        text = memact.memory_text(state.memory, profile.window // 8 * CAUTIOUS_BYTES)
        # The model sees its own changes being made, so the whole is shown again only after those of others.
        yield e.NoteAdded("memory", f"Your memory now holds:\n{text or '(nothing)'}", str(state.memory_corrected))
    if state.last_cell and EXECUTE_PYTHON.name in runtime.tools and not runtime.services.interpreter.alive:
        yield e.NoteAdded("variables", INTERPRETER_GONE, state.last_cell)
    is_sandboxed = session.settings.sandbox and not (runtime.services.sandbox.problem or session.settings.executor)
    if is_sandboxed and wording.explains_sandbox:
        network = _sandbox_network(runtime)
        yield e.NoteAdded("sandbox", _SANDBOXED.format(network=network), network)
    else:
        yield e.NoteAdded("sandbox", "What you were told of the sandbox no longer holds.")
    if not runtime.thread:
        if state.settings.review:
            yield e.NoteAdded("review", _REVIEWING, "on")
        else:
            yield e.NoteAdded("review", "Review mode is off.")
    if (cue := wording.cue(runtime.agent)) and not session.planning:
        yield e.NoteAdded("cue", cue, str(state.turns))
    if not session.planning:
        yield e.NoteAdded("plan", "Plan mode is off, so you may go ahead without a plan.")
    elif runtime.thread:
        yield e.NoteAdded(
            "plan", "You can only read: edits, and commands that could change anything, are refused.", "on"
        )
    else:
        yield e.NoteAdded("plan", wording.plan_instruction, str(state.turns))
