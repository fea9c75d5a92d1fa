"""Commands about what is remembered: the tokens in the window, MemAct's blocks, and notes."""

import asyncio
import re
from collections import Counter
from datetime import UTC, datetime
from typing import Literal

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.memory import BLOCKS, LONGEST_STATEMENT
from wakeline.core.text import count, one_line
from wakeline.core.tokens import text_bytes
from wakeline.core.values import Note, Statement
from wakeline.engine.context import archive, memact, window
from wakeline.host.display import reports
from wakeline.host.session.session import Session
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, number, options
from wakeline.host.slash.context import into_context

_KINDS: dict[type[e.Event], str] = {
    e.ConversationCompacted: "Summary",
    e.MessageSent: "Your messages",
    e.MessageDelivered: "Your messages",
    e.FileShown: "Attachments",
    e.ModelReplied: "Replies",
    e.CallFinished: "Tool results",
}
_SCOPES: dict[str, Literal["session", "workspace", "global"]] = {
    "run": "session",
    "session": "session",
    "workspace": "workspace",
    "global": "global",
}
_LONGEST_NOTE = 200_000
_OPTIONS = r"""((?: {1,9}--(?:last-span|(?:tag|scope|span|last)[= ](?:"[^"]{0,200}"|\S+))(?!\S)){0,20})"""
_AT_THE_EDGES = re.compile(f"{_OPTIONS}(.*?){_OPTIONS}", re.DOTALL)


def _token_lines(session: Session) -> list[str]:
    state = session.state
    if not state.prepared:
        return ["The model has not been called yet, so nothing is in its window."]
    sizes = Counter({"System prompt": text_bytes(state.prepared.system), "Tools": window.schemas(state.prepared)[1]})
    for record, size in window.sizes(state):
        sizes[_KINDS.get(type(record.event), "Notes")] += size
    used, whole, room = window.used_tokens(state), sizes.total(), state.prepared.profile.window
    limit = window.limit_tokens(session.runtime)
    return [
        f"About {used:,} of {room:,} tokens ({used / room:.0%}); compaction at {limit:,}",
        *(
            f"{name:<14}{used * size // whole:>8,}  {'━' * max(round(24 * size / whole), 1)}"
            for name, size in sizes.most_common()
            if size
        ),
    ]


def _block_lines(session: Session, block: str) -> list[str]:
    statements = [each.text for each in session.state.memory if each.block == block]
    head = f"{block} ({len(statements)} of {BLOCKS[block][0]})"
    return [head, *(f"  {at}. {text}" for at, text in enumerate(statements, 1))]


async def memory(context: Context, text: str) -> str:
    session = context.session
    verb, block, rest = [*text.split(maxsplit=2), "", "", ""][:3]
    memact.catch_up(session.runtime)
    if not verb:
        used = [name for name in BLOCKS if any(each.block == name for each in session.state.memory)]
        blocks = [line for name in used for line in _block_lines(session, name)]
        advice = "Correct them with /memory add BLOCK TEXT, edit BLOCK N TEXT, remove BLOCK N or clear BLOCK."
        return "\n".join([*_token_lines(session), *(["", "MemAct's memory", *blocks, advice] if blocks else [])])
    if verb in BLOCKS and not block:
        return "\n".join(_block_lines(session, verb))
    if verb not in ("add", "edit", "remove", "clear") or block not in BLOCKS or (verb == "clear") == bool(rest):
        raise UsageError(
            "Use /memory BLOCK, /memory add BLOCK TEXT, edit BLOCK N TEXT, remove BLOCK N or clear BLOCK. "
            f"The blocks are {', '.join(BLOCKS)}."
        )
    removed = [each for each in session.state.memory if each.block == block] if verb != "add" else []
    later: list[Statement] = []  # taken out and added again, so that an edited statement keeps its number
    if verb in ("edit", "remove"):
        which, _, rest = rest.partition(" ")
        if not (removed := removed[number(which, 0) - 1 :][: None if verb == "edit" else 1]):
            raise UsageError(f"{block} has no statement {which}. /memory {block} lists them.")
        later = removed[1:]
        if (verb == "edit") != bool(rest):
            raise UsageError("Use /memory edit BLOCK N TEXT, or /memory remove BLOCK N.")
    if len(rest) > LONGEST_STATEMENT:
        raise UsageError(f"A statement may have {LONGEST_STATEMENT} characters. /memorize keeps a longer note.")
    added = [Statement(block, " ".join(rest.split()))] * bool(rest)
    memact.change(session.runtime, added + later, removed, "user")
    return "\n".join(_block_lines(session, block))


async def memorize(context: Context, text: str) -> str:
    session = context.session
    usage = "Use /memorize NOTE [--tag KEY=VALUE] [--scope session|workspace|global] [--span N|--last-span|--last N]."
    # In the middle of a note, --last is part of the note.
    before, words, after = parts.groups() if (parts := _AT_THE_EDGES.fullmatch(f" {text}")) else ("", text, "")
    _, given = options(before + after, usage, valued=("tag", "scope", "span", "last"), bare=("last-span",))
    words = words.strip()
    scope = _SCOPES.get(given.get("scope", ["workspace"])[-1].lower())
    if not words or not scope:
        raise UsageError(usage)
    if "span" in given or "last-span" in given:
        which = number(given.last("span"), session.state.spans)
        words += f"\n\n{(await archive.span_numbered(session.runtime, which)).event.summary}"
    if "last" in given:
        words += f"\n\n{reports.conversation(session.conversation, last=number(given['last'][-1], 0))}"
    if len(words) > _LONGEST_NOTE:
        raise UsageError(f"A note may have {_LONGEST_NOTE:,} characters, and this has {len(words):,}.")
    now, journal = datetime.now(UTC).isoformat(timespec="seconds"), session.journal
    note = journal.secrets.mask_all(Note(words, now, tuple(given.get("tag", ())), scope))
    if scope != "session":
        await asyncio.to_thread(
            journal.memory_store.change, Note, _place(session, note), lambda kept: (*(kept or ()), note)
        )
    journal.append(e.NoteMemorized(note))
    where = "every workspace" if scope == "global" else f"this {scope}"
    return f"Kept for {where}, where /recall and the agent can find it: {one_line(words)}"


def _place(session: Session, note: Note) -> str:
    return session.runtime.memory_key if note.scope == "workspace" else ""


async def forget(context: Context, text: str) -> str:
    session = context.session
    notes = [note for note in await asyncio.to_thread(archive.notes, session.runtime) if note.scope != "session"]
    if text:
        if not (chosen := notes[number(text, 0) - 1 :][:1]):
            raise UsageError(f"There is no note {text}. /forget lists them.")
        [note] = chosen
        await asyncio.to_thread(
            session.journal.memory_store.change,
            Note,
            _place(session, note),
            lambda kept: tuple(x for x in kept or () if x != note),
        )
        return f"Forgotten: {one_line(note.text)}"
    return "\n".join(f"{at}. {one_line(each.text)} ({each.scope})" for at, each in enumerate(notes, 1)) or "No notes."


async def recall(context: Context, text: str) -> str:
    session = context.session
    usage = "Use /recall WORDS [--since DATE] [--until DATE] [--tag KEY=VALUE] [--limit N] [--show] [--into-context]."
    valued = "q", "since", "until", "tag", "limit", "placement"
    query, given = options(text, usage, valued=valued, bare=("show", "into-context"))
    query, runtime = " ".join([query, *given.get("q", ())]).strip(), session.runtime
    limit = number(given.last("limit"), 5)
    since, until = (
        [archive.moment(x, end_of_day=name == "until") for x in given.get(name, ())] for name in ("since", "until")
    )
    if not session.work.is_running:
        await session.preparation.reload()
    notes = await asyncio.to_thread(archive.notes, runtime)
    passages = [
        passage
        for passage in archive.passages_of(await archive.spans(runtime), notes)
        if set(given.get("tag", ())) <= set(passage.tags)
        and all(moment <= datetime.fromisoformat(passage.time) for moment in since)
        and all(moment >= datetime.fromisoformat(passage.time) for moment in until)
    ]
    found = await archive.search(runtime, query, passages) if query else passages[::-1]
    if not found:
        return "Nothing was found in the spans and notes."
    listing = "\n\n".join(map(str, found[:limit]))
    if "into-context" in given:
        return f"{listing}\n\n{into_context(session, listing)}"
    return listing + f"\n\n{count(len(found) - limit, 'more passage')}; --limit N shows them." * (len(found) > limit)


COMMANDS = (
    Command(
        "memory",
        memory,
        "[BLOCK|add|edit|remove …]",
        "Show where the tokens go; read or correct MemAct's memory",
        callers=ANYONE,
        choices={name: purpose for name, (_, purpose) in BLOCKS.items()}
        | {f"{verb} {name}": "" for verb in ("add", "edit", "remove", "clear") for name in BLOCKS},
    ),
    Command("memorize", memorize, "NOTE …", "Keep a note that you and the agent can find later", callers=ANYONE),
    Command("recall", recall, "[WORDS] …", "Search the spans and notes", callers=ANYONE),
    Command("forget", forget, "[N]", "List the notes that outlast this session, or delete one", callers=ANYONE),
)
