"""Showing a small model the files that its request is about, since it is poor at finding them."""

import asyncio
import hashlib
import math
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import PurePath

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.masked_text import decode_and_mask
from wakeline.core.text import fenced, one_line
from wakeline.core.values import Attachment
from wakeline.engine.call_styles.guidance.request_kind import Wish
from wakeline.engine.calls import file_gate
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.list_files import LIST_FILES
from wakeline.tools.builtin.read_file import READ_FILE
from wakeline.tools.files.walker import walk

LARGEST_BYTES = 4000
_MOST_WEIGHED = 2000
_MOST_SHOWN = 4
_MOST_LISTED = 30
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]+|\d{2,}")
_COMMON = "the and for not are but that this with from what which does how its you in of to is it be as or on if so an"


def _may_glance(runtime: Runtime) -> bool:
    return READ_FILE.name in runtime.tools and not runtime.journal.state.settings.executor


def _contents(workspace: Workspace, name: str) -> bytes | None:
    with suppress(OSError, ToolError, UnicodeDecodeError):
        path = workspace.resolve(name)
        small = path.is_file() and path.stat().st_size <= LARGEST_BYTES and not workspace.may_hold_secrets(path)
        if small and "\0" not in (data := path.read_bytes()).decode():
            return data
    return None


def glance(runtime: Runtime, name: str) -> e.FileShown | None:
    """Give a short text file that the model could read without asking, for our own use. `cleared` is for showing it."""
    return _view(runtime, name) if file_gate.is_cleared(runtime, name) else None


async def cleared(runtime: Runtime, name: str) -> e.FileShown | None:
    """Put a short text file to the gate, and give it if the model may be shown it."""
    if _view(runtime, name) and (await file_gate.decide(runtime, "read_file", name)).allowed:
        return _view(runtime, name)  # A hook may have changed it.
    return None


def _view(runtime: Runtime, name: str) -> e.FileShown | None:
    journal = runtime.journal
    if not _may_glance(runtime) or (data := _contents(runtime.workspace, name)) is None:
        return None
    text = decode_and_mask(data, journal.secrets)
    file = Attachment(name, journal.blobs.put(text.encode()), 1, (name, hashlib.sha256(data).hexdigest()))
    return e.FileShown(file, f"{name}:\n{fenced(text.removesuffix(chr(10)))}")


def _stems(text: str) -> set[str]:
    words = {word.lower() for word in _WORD.findall(text)}.difference(_COMMON.split())
    return {word.removesuffix("s")[:6] for word in words}


def is_named(name: str, text: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", text))


def rank(request: str, texts: dict[str, str]) -> list[str]:
    """The files that it names, the modules that those use, and then those that share its rarer words."""
    if (old := Wish(request).renamed) and (holders := [x for x in texts if re.search(rf"\b{old}\b", texts[x])]):
        return sorted(holders, key=lambda name: not is_named(PurePath(name).name, request))
    wanted = _stems(request)
    shared = {name: (wanted & _stems(text), wanted & _stems(name)) for name, text in texts.items()}
    spread = Counter(stem for in_text, in_name in shared.values() for stem in in_text | in_name)
    scores = {
        name: sum(math.log(1 + len(texts) / spread[stem]) for stems in both for stem in stems)
        for name, both in shared.items()
    }
    best = max(scores.values(), default=0)
    alike = [name for name in sorted(scores, key=lambda name: -scores[name]) if scores[name] > best / 3]
    named = [name for name in texts if is_named(PurePath(name).name, request)][:_MOST_SHOWN]
    imports = "\n".join(
        re.findall(r"(?m)^.*\b(?:import|require)\b.*$", "\n".join(texts[x] for x in named or alike[:1]))
    )
    used = [name for name in texts if re.search(rf"\b{re.escape(PurePath(name).stem)}\b", imports)]
    return list(dict.fromkeys([*named, *used] if named else [*alike[:1], *used, *alike]))


def _survey(runtime: Runtime, request: str) -> tuple[list[str], list[str]]:
    workspace = runtime.workspace
    found = islice(walk(workspace.root, workspace), _MOST_WEIGHED)
    names = [each.relative for each in found if not (each.is_folder or each.is_link)]
    texts = {name: data.decode() for name in names if name != "AGENTS.md" and (data := _contents(workspace, name))}
    return names, rank(request[:2000], texts)


async def show_what_matters(runtime: Runtime) -> None:
    """Once in a turn, before its first request."""
    state = runtime.state
    if not (state.turn and state.prepared) or state.turn.reply or state.unshown or not _may_glance(runtime):
        return
    if any(isinstance(each.event, e.FileShown) and each.seq > state.turn.began for each in state.history):
        return
    names, ranked = await asyncio.to_thread(_survey, runtime, request := state.turn.request)
    room = state.prepared.profile.window * 3 // 4
    events: list[e.Event] = []
    told = (each.event.kind for each in state.history if isinstance(each.event, e.NoteAdded))
    needs_listing = names and "files" not in told and LIST_FILES.name in runtime.tools
    if needs_listing and (await file_gate.decide(runtime, "list_files", ".")).allowed:
        more = ", and more" if len(names) > _MOST_LISTED else ""
        events.append(e.NoteAdded("files", f"The project's files: {', '.join(names[:_MOST_LISTED])}{more}"))
    for name in ranked[:_MOST_SHOWN]:
        view = _view(runtime, name)
        is_wanted = view and len(view.text) <= room and all(each.event != view for each in state.history)
        if is_wanted and (shown := await cleared(runtime, name)):
            room -= len(shown.text)
            events.append(shown)
    if events:  # A small model answers whatever came last.
        for event in (*events, e.NoteAdded("request", f"My request was: {one_line(request, 300)}")):
            runtime.append(event)
