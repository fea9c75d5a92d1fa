"""Nodes that keep, find and archive things, in the session's notes and spans."""

from functools import partial
from typing import Any

from wakeline.core.json_values import as_list, as_names, as_object, as_text, dumps, parsed_if_json
from wakeline.core.values import Json, Note
from wakeline.engine.context.summaries import BREVITIES
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.needs import AskModel, CallTool, Needs, Work
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.interpreter.pin_values import joined
from wakeline.workflows.nodes.conversation import append_messages, as_history, messages_of, new_message
from wakeline.workflows.nodes.registry import exec_node
from wakeline.workflows.work import notes

_SUMMARY_START = "[CONVERSATION HISTORY SUMMARY"
_SCOPES = ("run", "session", "workspace", "global")
_MOST_RECALLED_NOTES = 5
_LONGEST_QUERY_CHARACTERS = 2000


def _as_tags(value: Any) -> tuple[str, ...]:
    """Return `key=value` for each value of an object, whose values may be lists. Anything else is read as names."""
    value = parsed_if_json(value)
    if not isinstance(value, dict):
        return tuple(as_names(value))
    return tuple(
        f"{key}={as_text(item)}" for key, items in value.items() for item in as_list(items) if item not in (None, "")
    )


def _scope(ctx: NodeContext, known: tuple[str, ...]) -> str:
    scope = ctx.text_setting("scope", "run").strip().lower()
    if scope not in known:
        raise NodeError(f"{scope!r} is no scope. Use one of {', '.join(known)}.")
    return scope


def _keep(note: Note) -> Work:
    call = CallTool("update_memory", {"text": note.text, "scope": note.scope})
    return Work("memory", partial(notes.keep, note), judged_as=call)


def _find(query: notes.Query) -> Work:
    call = CallTool("recall_memory", {"query": query.words, "scope": query.scope})
    return Work("memory", partial(notes.find, query), judged_as=call)


def _render(results: list[Json]) -> str:
    blocks = []
    for result in results:
        date = result["created_at"][: len("YYYY-MM-DD")]
        heading = ", ".join([result["span_id"], date, *_as_tags(result["tags"])])
        blocks.append(f"[{heading}]\n{result['text']}")
    return joined("\n\n", blocks)


@exec_node("memory_note")
def memory_note(ctx: NodeContext) -> Needs[Json]:
    content = ctx.get("content")
    text = (dumps(content) if isinstance(content, dict | list) else as_text(content)).strip()
    if not text:
        raise NodeError("The note is empty.")
    sources = as_names(as_object(ctx.get("sources")).get("span_ids"))
    tags = _as_tags(ctx.get("tags")) + _as_tags({"location": ctx.setting("location"), "source": sources})
    # A run's note is kept as the session's, and is told from the others by the run's id.
    scope: Any = _scope(ctx, _SCOPES).replace("run", "session")
    kept = yield _keep(Note(text, time="", tags=tags, scope=scope, id=ctx.run.thread.new_id("note"), run=ctx.run.id))
    if ctx.setting("keep_in_context"):
        content = f"[MEMORY NOTE]\n{text}"
        append_messages(ctx, new_message(ctx, "system", content, time=kept["created_at"], span_id=kept["span_id"]))
    return {"note_id": kept["span_id"]}


@exec_node("memory_query")
def memory_query(ctx: NodeContext) -> Needs[Json]:
    usernames = _as_tags({"username": as_names(ctx.get("usernames"))})
    locations = _as_tags({"location": as_names(ctx.get("locations"))})
    query = notes.Query(
        words=ctx.text("query").strip(),
        scope=_scope(ctx, (*_SCOPES, "all")),
        run=ctx.run.id,
        limit=max(ctx.integer_setting("limit", 10), 0),
        tags=_as_tags(ctx.get("tags")),
        tags_mode="any" if ctx.text_setting("tags_mode").strip().lower() == "any" else "all",
        one_of_each=tuple(tags for tags in (usernames, locations) if tags),
        since=ctx.text("since").strip(),
        until=ctx.text("until").strip(),
    )
    reply = yield _find(query)
    results = reply["results"]
    rendered = _render(results) or "Nothing was found."
    return {"results": results, "rendered": rendered, "span_ids": [result["span_id"] for result in results]}


def recall_for_prompt(ctx: NodeContext, prompt: str) -> Needs[str]:
    """Return the notes that a model node's `memory` pin asks for, as text for its system prompt."""
    options = as_object(ctx.get("memory"))
    if not options.get("use_span_memory"):
        return ""
    query = notes.Query(
        words=as_text(options.get("memory_query")) or prompt[:_LONGEST_QUERY_CHARACTERS],
        scope=as_text(options.get("memory_scope")) or "all",
        run=ctx.run.id,
        limit=_MOST_RECALLED_NOTES,
    )
    reply = yield _find(query)
    return f"From memory:\n{_render(reply['results'])}" if reply["results"] else ""


@exec_node("memory_tag")
def memory_tag(ctx: NodeContext) -> Needs[Json]:
    span_id = ctx.text("span_id").strip()
    tags = _as_tags(ctx.get("tags"))
    work = partial(notes.tag, span_id, tags, merge=bool(ctx.setting("merge", True)))
    result = yield Work("memory", work, judged_as=CallTool("update_memory", {"span_id": span_id, "tags": list(tags)}))
    return dict(result)


def _is_summary(message: Json) -> bool:
    return as_text(message.get("content")).startswith(_SUMMARY_START)


def _is_instruction(message: Json) -> bool:
    return message.get("role") == "system" and not _is_summary(message)


@exec_node("memory_compact")
def memory_compact(ctx: NodeContext) -> Needs[Json]:
    """Archive the older messages as a span, and put a summary in their place. System messages stay."""
    messages = messages_of(ctx.run.variables.get("context"))
    instructions = [message for message in messages if _is_instruction(message)]
    dialogue = [message for message in messages if not _is_instruction(message)]
    recent_count = max(ctx.integer_setting("preserve_recent", 6), 0)
    cut = max(len(dialogue) - recent_count, 0)
    older, recent = dialogue[:cut], dialogue[cut:]
    if all(map(_is_summary, older)):
        return {"span_id": None}

    history = as_history(older)
    reply = yield AskModel(
        kind="model",
        prompt=_summary_prompt(ctx),
        history=history,
        provider=ctx.text_setting("provider"),
        model=ctx.text_setting("model"),
    )
    text = joined("\n", (f"{message['role']}: {message['content']}" for message in history))
    span = Note(text, time="", id=ctx.run.thread.new_id("span"), run=ctx.run.id, messages=tuple(older))
    yield _keep(span)
    summary = new_message(ctx, "system", f"{_SUMMARY_START} span_id={span.id}]\n{reply['content']}", time=reply["time"])
    ctx.run.write("context.messages", [*instructions, summary, *recent])
    return {"span_id": span.id}


def _summary_prompt(ctx: NodeContext) -> str:
    brevity: Any = ctx.text_setting("compression_mode")
    guidance = BREVITIES.get(brevity, BREVITIES["standard"])[0]
    prompt = f"Summarise the conversation so far. {guidance}."
    if focus := ctx.text_setting("focus"):
        prompt += f" Above all keep what concerns: {focus}"
    return prompt


@exec_node("memory_rehydrate")
def memory_rehydrate(ctx: NodeContext) -> Needs[Json]:
    """Put archived messages back into the run's conversation, except those that it has already."""
    span_ids = as_names(ctx.get("span_ids"))
    call = CallTool("recall_memory", {"span_ids": span_ids})
    reply = yield Work("memory", partial(notes.read_messages, span_ids), judged_as=call)
    archived = reply["messages"]
    messages = messages_of(ctx.run.variables.get("context"))
    present = set(map(_identity, messages))
    new = [message for message in archived if _identity(message) not in present]
    limit = ctx.integer_setting("max_messages")
    if limit > 0:
        new = new[:limit]
    index = _insertion_index(messages, ctx.text_setting("placement"))
    ctx.run.write("context.messages", [*messages[:index], *new, *messages[index:]])
    return {"inserted": len(new), "skipped": len(archived) - len(new)}


def _identity(message: Json) -> str:
    return as_text(as_object(message.get("metadata")).get("message_id")) or dumps(message)


def _insertion_index(messages: list[Json], placement: str) -> int:
    if placement == "end":
        return len(messages)
    summaries = [index for index, message in enumerate(messages) if _is_summary(message)]
    if summaries and placement != "after_system":
        return summaries[-1] + 1
    return next((index for index, message in enumerate(messages) if message.get("role") != "system"), len(messages))
