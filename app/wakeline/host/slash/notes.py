"""Commands that keep notes, and search them and the archived conversation."""

import asyncio
import re
from datetime import UTC, datetime
from typing import Literal

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.text import count, one_line
from wakeline.core.values import Note
from wakeline.engine.context import archive
from wakeline.engine.disk import open_ledger
from wakeline.host.display import reports
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import Options, parse_number, parse_options
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context
from wakeline.host.slash.context import add_to_context

_SCOPES: dict[str, Literal["session", "workspace", "global"]] = {
    "run": "session",
    "session": "session",
    "workspace": "workspace",
    "global": "global",
}
_LONGEST_NOTE = 200_000  # characters
_PASSAGES_SHOWN = 5
_MEMORIZE_USAGE = (
    "Use /memorize NOTE [--tag KEY=VALUE] [--scope session|workspace|global] [--span N|--last-span|--last N]."
)
_RECALL_USAGE = (
    "Use /recall WORDS [--since DATE] [--until DATE] [--tag KEY=VALUE] [--limit N] [--show] [--into-context]."
)
# Options count only before and after a note. In its middle, --last is part of the note.
_OPTIONS = r"""((?: {1,9}--(?:last-span|(?:tag|scope|span|last)[= ](?:"[^"]{0,200}"|\S+))(?!\S)){0,20})"""
_NOTE_BETWEEN_OPTIONS = re.compile(f"{_OPTIONS}(.*?){_OPTIONS}", re.DOTALL)


async def memorize(context: Context, text: str) -> str:
    session = context.session
    body, options = _parse_note(text)
    scope = _SCOPES.get(options.last("scope").lower()) if "scope" in options else "workspace"
    if not body or not scope:
        raise UsageError(_MEMORIZE_USAGE)
    body = "\n\n".join([body, *await _excerpts(session, options)])
    if len(body) > _LONGEST_NOTE:
        raise UsageError(f"A note may have {_LONGEST_NOTE:,} characters, and this has {len(body):,}.")

    journal = session.journal
    now = datetime.now(UTC).isoformat(timespec="seconds")
    note = journal.secrets.mask_all(Note(body, now, tuple(options.get("tag", ())), scope))

    def with_note(notes: tuple[Note, ...] | None) -> tuple[Note, ...]:
        return (*(notes or ()), note)

    if scope != "session":
        await asyncio.to_thread(journal.memory_store.change, Note, _store_key(session, note), with_note)
    await open_ledger(journal)
    journal.append(e.NoteMemorized(note))
    where = "every workspace" if scope == "global" else f"this {scope}"
    return f"Kept for {where}, where /recall and the agent can find it: {one_line(body)}"


def _parse_note(text: str) -> tuple[str, Options]:
    match = _NOTE_BETWEEN_OPTIONS.fullmatch(f" {text}")
    assert match  # Each part of the pattern may be empty, and the middle one takes anything.
    before, body, after = match.groups()
    valued = ("tag", "scope", "span", "last")
    _, options = parse_options(before + after, _MEMORIZE_USAGE, valued=valued, bare=("last-span",))
    return body.strip(), options


async def _excerpts(session: Session, options: Options) -> list[str]:
    """Return the parts of the conversation that the options add to a note."""
    excerpts = []
    if "span" in options or "last-span" in options:
        span = await archive.span_numbered(session.runtime, parse_number(options.last("span"), session.state.spans))
        excerpts.append(span.event.summary)
    if "last" in options:
        excerpts.append(reports.conversation(session.conversation, last=parse_number(options.last("last"))))
    return excerpts


def _store_key(session: Session, note: Note) -> str:
    return session.runtime.memory_key if note.scope == "workspace" else ""


async def forget(context: Context, text: str) -> str:
    session = context.session
    notes = [note for note in await archive.notes(session.runtime) if note.scope != "session"]
    if not text:
        lines = [f"{number}. {one_line(note.text)} ({note.scope})" for number, note in enumerate(notes, 1)]
        return "\n".join(lines) or "No notes."
    index = parse_number(text) - 1
    if index >= len(notes):
        raise UsageError(f"There is no note {text}. /forget lists them.")
    unwanted = notes[index]

    def without_note(stored: tuple[Note, ...] | None) -> tuple[Note, ...]:
        return tuple(note for note in stored or () if note != unwanted)

    await asyncio.to_thread(session.journal.memory_store.change, Note, _store_key(session, unwanted), without_note)
    return f"Forgotten: {one_line(unwanted.text)}"


async def recall(context: Context, text: str) -> str:
    session = context.session
    runtime = session.runtime
    valued = ("q", "since", "until", "tag", "limit", "placement")
    words, options = parse_options(text, _RECALL_USAGE, valued=valued, bare=("show", "into-context"))
    query = " ".join([words, *options.get("q", ())]).strip()
    limit = parse_number(options.last("limit"), _PASSAGES_SHOWN)
    tags = set(options.get("tag", ()))
    since = [archive.parse_time_bound(date, end_of_day=False) for date in options.get("since", ())]
    until = [archive.parse_time_bound(date, end_of_day=True) for date in options.get("until", ())]

    if not session.work.is_running:
        await session.preparation.reload()
    notes = await archive.notes(runtime)
    passages = [
        passage
        for passage in archive.passages_of(await archive.spans(runtime), notes)
        if tags <= set(passage.tags)
        and all(start <= datetime.fromisoformat(passage.time) for start in since)
        and all(datetime.fromisoformat(passage.time) <= end for end in until)
    ]
    matches = await archive.search(runtime, query, passages) if query else list(reversed(passages))
    if not matches:
        return "Nothing was found in the spans and notes."

    listing = "\n\n".join(str(passage) for passage in matches[:limit])
    if "into-context" in options:
        return f"{listing}\n\n{add_to_context(session, listing)}"
    if len(matches) > limit:
        return f"{listing}\n\n{count(len(matches) - limit, 'more passage')}; --limit N shows them."
    return listing


COMMANDS = (
    Command("memorize", memorize, "NOTE …", "Keep a note that you and the agent can find later", callers=ANYONE),
    Command("recall", recall, "[WORDS] …", "Search the spans and notes", callers=ANYONE),
    Command("forget", forget, "[N]", "List the notes that outlast this session, or delete one", callers=ANYONE),
)
