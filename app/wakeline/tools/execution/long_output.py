"""Fitting output in a result. What does not fit is kept, and the result says where."""

import asyncio
import logging
import re
from dataclasses import dataclass

from wakeline.core.cancellation import postpone_cancellation, to_the_end
from wakeline.core.errors import StorageError
from wakeline.core.kept_output import kept_path
from wakeline.core.text import count, size
from wakeline.tools.execution.capture import MOST_KEPT_BYTES, Capture, Printed
from wakeline.tools.execution.context import ExecutionContext

log = logging.getLogger(__name__)

LONGEST_LINE_CHARACTERS = 2000
_LONG_LINE = re.compile(rf"^.{{{LONGEST_LINE_CHARACTERS + 1},}}", re.MULTILINE)
_BREAK_WITHIN_CHARACTERS = 200
_MOST_SHOWN_OF_KEPT_CHARACTERS = 12_000  # The model can search the rest, and every later request would carry more.


@dataclass(frozen=True, slots=True)
class Fitted:
    text: str
    digest: str = ""  # that of the kept output, if there is one


async def fit(capture: Capture, context: ExecutionContext, *, goes_on: bool = False) -> str:
    """Return the output masked, or its start and end with a note between. Nothing may be added to it meanwhile."""
    if not capture.total_bytes:
        return ""
    fitted = await postpone_cancellation(asyncio.to_thread(_fit, capture, context, goes_on=goes_on))
    return _recorded(fitted, context)


async def keep(capture: Capture, context: ExecutionContext) -> Fitted:
    """Keep the output, and give as its text a sentence that says where. Nothing may be added to it meanwhile."""

    def store() -> Fitted:
        context.secrets.refresh(thorough=True)
        printed = capture.printed()
        digest = _store(printed, context)
        return Fitted(_where_kept(printed, digest, context), digest)

    kept = await to_the_end(asyncio.to_thread(store))
    _recorded(kept, context)
    return kept


def lines_for_tools(text: str) -> list[str]:
    """Split kept output into the lines that tools number. Long ones are folded, as `cut` cannot reach their rest."""
    lines = []
    for line in text.split("\n"):
        start = 0
        while len(line) - start > LONGEST_LINE_CHARACTERS:
            end = start + LONGEST_LINE_CHARACTERS
            last_gap = max(line.rfind(gap, end - _BREAK_WITHIN_CHARACTERS, end) for gap in " ,")
            if last_gap >= 0:
                end = last_gap + 1
            lines.append(line[start:end])
            start = end
        lines.append(line[start:])
    return lines


def _count_lines(text: str) -> int:
    """Count what `lines_for_tools` would give, without a list that takes several times the text's memory."""
    folds = sum(len(lines_for_tools(line[0])) - 1 for line in _LONG_LINE.finditer(text))
    return text.count("\n") + 1 + folds


def _fit(capture: Capture, context: ExecutionContext, *, goes_on: bool) -> Fitted:
    if capture.total_bytes > context.room:
        context.secrets.refresh(thorough=True)  # The command may have made a secret file anywhere.
    printed = capture.printed(goes_on=goes_on)
    text = printed.text
    if len(text) <= context.room:
        return Fitted(text)
    digest = _store(printed, context)
    room = min(context.room, _MOST_SHOWN_OF_KEPT_CHARACTERS) if digest else context.room
    head_characters = room // 3
    head = _whole_lines_of_head(text[:head_characters])
    tail = _whole_lines_of_tail(text[head_characters - room :])
    whole_bytes = len(text.encode()) if printed.is_whole else printed.total_bytes
    left_out = f"{size(whole_bytes - len(head.encode()) - len(tail.encode()))} left out"
    if digest:
        left_out += f", from line {len(lines_for_tools(head))}"
    note = f"[… {left_out}. {_where_kept(printed, digest, context)} …]"
    return Fitted("\n".join([head.removesuffix("\n"), note, tail]), digest)


def _whole_lines_of_head(head: str) -> str:
    """Drop a last line that is cut short, unless that is most of the text."""
    end = head.rfind("\n") + 1
    return head[:end] if end > len(head) // 2 else head


def _whole_lines_of_tail(tail: str) -> str:
    start = tail.find("\n") + 1
    return tail[start:] if start < len(tail) // 2 else tail


def _store(printed: Printed, context: ExecutionContext) -> str:
    """Return the digest of the stored output, or "" if it cannot be stored. The call's result matters more."""
    if not context.outputs:
        return ""
    try:
        return context.outputs.put(printed.text.encode())
    except StorageError as error:
        log.warning("A long output was not kept: %s", error)
        return ""


def _where_kept(printed: Printed, digest: str, context: ExecutionContext) -> str:
    if not digest:
        return "It could not be kept."
    place = f"{kept_path(digest)} ({count(_count_lines(printed.text), 'line')}).{context.how_to_read_kept_output()}"
    if printed.is_whole:
        return f"The whole output is in {place}"
    limit = f"It is {size(printed.total_bytes)}, over the limit of {size(MOST_KEPT_BYTES)}"
    return f"{limit}, so only its start and its end are in {place}"


def _recorded(fitted: Fitted, context: ExecutionContext) -> str:
    if fitted.digest and context.outputs:
        context.outputs.record(fitted.digest, context.call_id)
    return fitted.text
