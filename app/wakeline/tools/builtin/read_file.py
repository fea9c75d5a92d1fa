from functools import partial
from pathlib import Path

from pydantic import Field

from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.text import count, size, well_formed
from wakeline.core.tool_traits import ToolKind, ToolTraits
from wakeline.tools.files.reader import decode, read_bytes, resolve_path, sha256
from wakeline.tools.tool import ESSENTIAL, Action, Arguments, Tool, ToolContext, ToolResult, Unlisted, in_thread

_MOST_LINES = 2000
_LONGEST_LINE = 2000
LARGEST_IMAGE_BYTES = 3_750_000  # 5 MB as base64, which is the least that the large providers take
_IMAGE_TYPES = {
    b"\x89PNG\r\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
}


class ReadArguments(Arguments):
    file_path: str
    start_line: int = Field(1, ge=0, json_schema_extra=ESSENTIAL)
    end_line: int | None = Field(None, description="Inclusive")
    should_read_entire_file: Unlisted[bool] = False
    encoding: Unlisted[str | None] = None


def image_type(data: bytes) -> str | None:
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((media_type for magic, media_type in _IMAGE_TYPES.items() if data.startswith(magic)), None)


def _image(data: bytes, media_type: str, name: str, context: ToolContext) -> ToolResult:
    if not context.vision:
        raise ToolError(f"{name} is an image, and this model cannot see images. Tell the user so.")
    if len(data) > LARGEST_IMAGE_BYTES:
        raise ToolError(f"{name} is {size(len(data))}, over the limit of 3.75 MB for an image. Make a smaller copy.")
    return ToolResult(f"{name} is an image ({size(len(data))}).", images=((data, media_type, name),))


def _exactly(text: str, name: str, context: ToolContext) -> str:
    """Code may write back what it reads, so it gets all of the text or none."""
    room = context.room
    if len(text) > room or well_formed(text) != text:
        why = f"has over {room:,} characters" if len(text) > room else "is not UTF-8"
        raise ToolError(
            f"{name} {why}. Read it with open()." + context.advice("read_file", "Change it with <edit_file>.")
        )
    return text


def _read(arguments: ReadArguments, path: Path, context: ToolContext) -> ToolResult:
    name, data = context.workspace.name(path), read_bytes(path, context)
    if media_type := image_type(data):
        return _image(data, media_type, name, context)
    seen = name, sha256(data)
    true_text = decode(data, arguments.encoding, name).removeprefix("\ufeff")
    text = context.secrets.mask(true_text)
    if text != true_text and any(each.cell for each in context.state.calls if each.call.id == context.call_id):
        # The cell could write the markers back, where no tool would see it.
        advice = context.advice("read_file", "Change it with <edit_file>.")
        raise ToolError(f"{name} holds a secret, so its exact text cannot be given. Read it with open().{advice}")
    if not text:
        return ToolResult("" if context.for_code else f"{name} is empty.", seen=seen)
    lines = text.removesuffix("\n").split("\n")
    first, last = max(arguments.start_line, 1), arguments.end_line or -1
    if arguments.should_read_entire_file:
        first, last = 1, -1
    last = len(lines) if last < 0 else min(last, len(lines))
    if first > last:
        limit = "that" if first > len(lines) else f"{last}, where the range ends"
        raise ToolError(f"{name} has {count(len(lines), 'line')}. Give a start_line up to {limit}.")
    if context.for_code:
        ending = "\n" * (last < len(lines) or text.endswith("\n"))
        return ToolResult(_exactly("\n".join(lines[first - 1 : last]) + ending, name, context), seen=seen)
    shown: list[str] = []
    room = context.room
    for number in range(first, min(last, first + _MOST_LINES - 1) + 1):
        line = lines[number - 1].removesuffix("\r")
        longest = context.room if first == last else _LONGEST_LINE
        if len(line) > longest:
            alone = [] if first == last else ["Read this line alone, with <end_line>."]
            advice = context.advice("read_file", *alone, "Use cut with <execute_command>.")
            line = f"{line[:longest]}[{len(line) - longest:,} more characters.{advice}]"
        if shown and len(line) > room:
            break
        shown.append(f"{number}\t{line}")
        room -= len(shown[-1]) + 1
    if (end := first + len(shown) - 1) < last:
        shown.append(f"[Lines {first}-{end} of {len(lines)}. For the rest call read_file with start_line={end + 1}.]")
    elif end < len(lines):
        shown.append(f"[Lines {first}-{end} of {len(lines)}.]")
    output = "\n".join(shown)
    if well_formed(output) != output:
        advice = context.advice("read_file", "To see them, run iconv on the file with <execute_command>.")
        output += f"\n[Some bytes are not UTF-8 and show as \ufffd.{advice}]"
    return ToolResult(well_formed(output), seen=seen)


def _prepare(arguments: ReadArguments, context: ToolContext) -> Action:
    path = resolve_path(arguments.file_path, context)
    part = (
        f":{arguments.start_line}-{arguments.end_line or ''}" if arguments.start_line > 1 or arguments.end_line else ""
    )
    intent = Intent("read", f"Read {context.workspace.name(path)}{part}", path=path, repeatable=True)
    return Action(intent, partial(in_thread, lambda _: _read(arguments, path, context)))


READ_FILE = Tool(
    "read_file",
    "Read a file. Text comes with line numbers, which are not part of the file; an image is shown to you.",
    ReadArguments,
    _prepare,
    side_by_side=True,
    in_code="Read a file. Gives its exact text, with no line numbers.",
    traits=ToolTraits(kind=ToolKind.READ, aliases=("Read", "NotebookRead", "read_many_files")),
)
