"""Nodes that keep, find and archive things, in the session's notes and spans."""

from functools import partial
from typing import Any

from wakeline.core.values import Json, Note
from wakeline.engine.context.summaries import BREVITIES
from wakeline.workflows.definition.pin_values import (
    NodeError,
    as_names,
    as_number,
    as_object,
    as_text,
    dumps,
    joined,
    parsed_if_json,
)
from wakeline.workflows.execution import notes
from wakeline.workflows.interpreter.needs import Call, Consult, Needs, Work
from wakeline.workflows.nodes.node import Use, step
from wakeline.workflows.nodes.variables import add_messages, message, messages_of

_SUMMARY = "[CONVERSATION HISTORY SUMMARY"


def _tags(given: Any) -> tuple[str, ...]:
    if not isinstance(given := parsed_if_json(given), dict):
        return tuple(as_names(given))
    pairs = ((key, each) for key, value in given.items() for each in (value if isinstance(value, list) else [value]))
    return tuple(f"{key}={as_text(value)}" for key, value in pairs if value not in (None, ""))


def _scope(use: Use, *more: str) -> str:
    scope, known = (
        as_text(use.setting("scope", "run")).strip().lower(),
        ("run", "session", "workspace", "global", *more),
    )
    if scope not in known:
        raise NodeError(f"{scope!r} is no scope. Use one of {', '.join(known)}.")
    return scope


def _whole(use: Use, pin: str, default: int) -> int:
    return max(int(as_number(use.setting(pin, default), pin)), 0)


def _keep(note: Note) -> Work:
    return Work("memory", partial(notes.keep, note), Call("update_memory", {"text": note.text, "scope": note.scope}))


def _find(query: notes.Query) -> Work:
    return Work(
        "memory", partial(notes.find, query), Call("recall_memory", {"query": query.words, "scope": query.scope})
    )


@step("memory_note")
def memory_note(use: Use) -> Needs[Json]:
    content = use.get("content")
    if not (text := (dumps(content) if isinstance(content, dict | list) else as_text(content)).strip()):
        raise NodeError("The note is empty.")
    sources = as_names(as_object(use.get("sources")).get("span_ids"))
    tags = _tags(use.get("tags")) + _tags({"location": use.setting("location"), "source": sources})
    scope: Any = _scope(use).replace("run", "session")
    kept = yield _keep(Note(text, "", tags, scope, use.run.new_id("note"), use.run.id))
    if use.setting("keep_in_context"):
        add_messages(use, message(use, "system", f"[MEMORY NOTE]\n{text}", kept["created_at"], span_id=kept["span_id"]))
    return {"note_id": kept["span_id"]}


def _rendered(results: list[Json]) -> str:
    heads = (", ".join([each["span_id"], each["created_at"][:10], *_tags(each["tags"])]) for each in results)
    return joined("\n\n", (f"[{head}]\n{each['text']}" for head, each in zip(heads, results, strict=True)))


@step("memory_query")
def memory_query(use: Use) -> Needs[Json]:
    query = notes.Query(
        use.text("query").strip(),
        _scope(use, "all"),
        use.run.id,
        _whole(use, "limit", 10),
        _tags(use.get("tags")),
        as_text(use.setting("tags_mode")).strip().lower() == "any",
        tuple(filter(None, (_tags({name: as_names(use.get(f"{name}s"))}) for name in ("username", "location")))),
        use.text("since").strip(),
        use.text("until").strip(),
    )
    results = (yield _find(query))["results"]
    rendered = _rendered(results) or "Nothing was found."
    return {"results": results, "rendered": rendered, "span_ids": [each["span_id"] for each in results]}


def recalled(use: Use, options: Json, prompt: str) -> Needs[str]:
    """For a model node's system prompt, as its `memory` pin asks."""
    if not options.get("use_span_memory"):
        return ""
    words, scope = as_text(options.get("memory_query")) or prompt[:2000], as_text(options.get("memory_scope")) or "all"
    results = (yield _find(notes.Query(words, scope, use.run.id, 5)))["results"]
    return f"From memory:\n{_rendered(results)}" if results else ""


@step("memory_tag")
def memory_tag(use: Use) -> Needs[Json]:
    merge = bool(use.setting("merge", True))
    span_id, tags = use.text("span_id").strip(), _tags(use.get("tags"))
    as_call = Call("update_memory", {"span_id": span_id, "tags": list(tags)})
    return dict((yield Work("memory", partial(notes.tag, span_id, tags, merge), as_call)))


@step("memory_compact")
def memory_compact(use: Use) -> Needs[Json]:
    messages = messages_of(use.run.variables.get("context"))
    standing = [each for each in messages if each.get("role") == "system" and not _is_summary(each)]
    others = [each for each in messages if each.get("role") != "system" or _is_summary(each)]
    cut = max(len(others) - _whole(use, "preserve_recent", 6), 0)
    if all(map(_is_summary, older := others[:cut])):
        return {"span_id": None}
    mode: Any = as_text(use.setting("compression_mode"))
    wishes = f"Summarise the conversation so far. {BREVITIES.get(mode, BREVITIES['standard'])[0]}."
    wishes += f" Above all keep what concerns: {focus}" if (focus := as_text(use.setting("focus"))) else ""
    history = [{"role": each.get("role"), "content": as_text(each.get("content"))} for each in older]
    chosen = {pin: as_text(use.setting(pin)) for pin in ("provider", "model")}
    reply = yield Consult("model", wishes, history=history, provider=chosen["provider"], model=chosen["model"])
    text = joined("\n", (f"{each['role']}: {each['content']}" for each in history))
    span = Note(text, "", (), "session", use.run.new_id("span"), use.run.id, tuple(older))
    yield _keep(span)
    summary = message(use, "system", f"{_SUMMARY} span_id={span.id}]\n{reply['content']}", reply["time"])
    use.run.write("context.messages", [*standing, summary, *others[cut:]])
    return {"span_id": span.id}


def _is_summary(each: Json) -> bool:
    return as_text(each.get("content")).startswith(_SUMMARY)


@step("memory_rehydrate")
def memory_rehydrate(use: Use) -> Needs[Json]:
    span_ids = as_names(use.get("span_ids"))
    as_call = Call("recall_memory", {"span_ids": span_ids})
    found = (yield Work("memory", partial(notes.messages_in, span_ids), as_call))["messages"]
    messages = messages_of(use.run.variables.get("context"))

    def mark(each: Json) -> str:
        return as_text(as_object(each.get("metadata")).get("message_id")) or dumps(each)

    present = set(map(mark, messages))
    new = [each for each in found if mark(each) not in present][: _whole(use, "max_messages", 0) or None]
    after_system = next((at for at, each in enumerate(messages) if each.get("role") != "system"), len(messages))
    after_summary = max((at + 1 for at, each in enumerate(messages) if _is_summary(each)), default=after_system)
    at = {"end": len(messages), "after_system": after_system}.get(as_text(use.setting("placement")), after_summary)
    use.run.write("context.messages", [*messages[:at], *new, *messages[at:]])
    return {"inserted": len(new), "skipped": len(found) - len(new)}
