"""The session's notes and spans, as a flow's memory nodes see them: each with an id, tags, text and messages."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from wakeline.core import events as e
from wakeline.core.text import one_line
from wakeline.core.tokens import clipped
from wakeline.core.values import Json, Note
from wakeline.engine.context import archive
from wakeline.engine.context.request_prefix import digest
from wakeline.engine.context.steps import spoken
from wakeline.engine.runtime import Runtime
from wakeline.workflows.definition.pin_values import NodeError, as_json

_LONGEST_RESULT = 2000
_REACH = {"session": ("session", "workspace"), "workspace": ("workspace",), "global": ("workspace", "global")}


@dataclass(frozen=True, slots=True)
class Query:
    words: str
    scope: str
    run: str
    limit: int
    tags: tuple[str, ...] = ()
    any_tag: bool = False
    one_of_each: tuple[tuple[str, ...], ...] = ()  # more tags
    since: str = ""
    until: str = ""

    def admits(self, note: Note) -> bool:
        time, tags = datetime.fromisoformat(note.time), set(note.tags)
        return (
            (note.run == self.run if self.scope == "run" else note.scope in _REACH.get(self.scope, (note.scope,)))
            and (not self.tags or (any if self.any_tag else all)(tag in tags for tag in self.tags))
            and all(map(tags.intersection, self.one_of_each))
            and (not self.since or archive.moment(self.since, end_of_day=False) <= time)
            and (not self.until or time <= archive.moment(self.until, end_of_day=True))
        )


def _id(note: Note) -> str:
    return note.id or f"note-{digest(note.time + note.text)}"


async def _all(runtime: Runtime) -> dict[str, Note]:
    """Oldest first. A span that has been tagged is kept as a note, which hides it."""
    spans = [
        Note(span.text, span.time, id=f"span-{span.event.span}", messages=tuple(spoken(span.records)))
        for span in await archive.spans(runtime)
    ]
    return {_id(note): note for note in (*spans, *archive.notes(runtime))}


def _described(note: Note, text: str) -> Json:
    found = {
        "span_id": _id(note),
        "kind": "conversation_span" if note.messages else "memory_note",
        "created_at": note.time,
        "tags": dict(tag.partition("=")[::2] for tag in note.tags),
        "text": text,
    }
    return found if note.messages else found | {"note_preview": one_line(note.text, 200)}


async def keep(note: Note, runtime: Runtime) -> Json:
    note = replace(note, time=note.time or datetime.now(UTC).isoformat(), messages=tuple(as_json(note.messages)))
    journal = runtime.journal
    if (note := journal.secrets.mask_all(note)).scope != "session":
        place = journal.state.workspace if note.scope == "workspace" else ""
        journal.shelf.change(Note, place, lambda kept: (*(each for each in kept or () if _id(each) != note.id), note))
    journal.append(e.NoteMemorized(note))
    return {"span_id": note.id, "created_at": note.time}


async def find(query: Query, runtime: Runtime) -> Json:
    known = {key: note for key, note in (await _all(runtime)).items() if query.admits(note)}
    best = {key: known[key].text for key in reversed(known)}
    if query.words:
        passages = [each for key, x in known.items() for each in archive.cut_up(key, x.time, x.text, x.tags)]
        best = {}
        for passage in await archive.search(runtime, query.words, passages):
            best.setdefault(passage.source, passage.text.strip())
    found = list(best.items())[: query.limit]
    return {"results": [_described(known[key], clipped(text, _LONGEST_RESULT)) for key, text in found]}


async def tag(span_id: str, tags: tuple[str, ...], merge: bool, runtime: Runtime) -> Json:
    if not (note := (await _all(runtime)).get(span_id)):
        return {"success": False, "rendered": f"There is no note or span {span_id!r}."}
    keys = {each.partition("=")[0] for each in tags}
    tags = (*(each for each in note.tags if merge and each.partition("=")[0] not in keys), *tags)
    await keep(replace(note, id=span_id, tags=tags), runtime)
    return {"success": True, "rendered": f"{span_id} is tagged {', '.join(tags) or 'with nothing'}."}


async def messages_in(span_ids: list[str], runtime: Runtime) -> Json:
    known = await _all(runtime)
    messages: list[Json] = []
    for span_id in span_ids:
        if not (note := known.get(span_id) or known.get(f"span-{span_id}")):
            raise NodeError(f"There is no note or span {span_id!r}.")
        as_message = {"role": "system", "content": f"[MEMORY NOTE]\n{note.text}", "timestamp": note.time}
        messages += note.messages or [as_message | {"metadata": {"message_id": span_id}}]
    return {"messages": messages}
