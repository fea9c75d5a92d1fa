from itertools import accumulate

import regex
from pydantic import Field

from wakeline.core.diffs import diff_of, split_lines
from wakeline.core.errors import ToolError
from wakeline.core.text import well_formed
from wakeline.tools.files import matching
from wakeline.tools.files.changing import change_action, current_bytes, telling, writable
from wakeline.tools.files.matching import Place
from wakeline.tools.files.reading import decode
from wakeline.tools.tool import ESSENTIAL, Action, Arguments, Tool, ToolContext, ToolResult, Unlisted


class EditArguments(Arguments):
    file_path: str
    pattern: str = Field(description="The exact text to replace, with enough around it to be unique")
    replacement: str | None = Field(None, description="The new text", json_schema_extra=ESSENTIAL)
    max_replacements: int | None = Field(None, description="If it matches several places: how many; -1 for all", ge=-1)
    use_regex: Unlisted[bool] = False
    start_line: Unlisted[int] = Field(1, ge=0)
    end_line: Unlisted[int | None] = Field(None, ge=1)
    preview_only: Unlisted[bool] = False
    encoding: Unlisted[str | None] = None
    flexible_whitespace: Unlisted[bool] = True


def _regex_places(text: str, pattern: str, replacement: str) -> list[Place]:
    ending = matching.line_ending(text)
    try:
        found = regex.finditer(pattern, text, regex.MULTILINE, timeout=5)
        # `.` and `$` take in the CR of a CRLF, which is not the model's to replace.
        return [
            Place(
                match.start(),
                match.end() - match[0].endswith("\r"),
                matching.with_ending(match.expand(replacement), ending).removesuffix("\r"),
            )
            for match in found
        ]
    except (regex.error, IndexError, TimeoutError) as error:
        raise ToolError(
            f"The regular expression failed ({error}). Leave out use_regex and give the exact text."
        ) from None


def _replace(text: str, old: str, new: str, arguments: EditArguments, context: ToolContext) -> str:
    offsets = [0, *accumulate(map(len, split_lines(text)))]
    start = offsets[min(max(arguments.start_line - 1, 0), len(offsets) - 1)]
    end = offsets[min(arguments.end_line or len(offsets), len(offsets) - 1)]
    part = text[start:end]
    if not old.removeprefix("\ufeff"):
        if text and not (arguments.end_line and part):
            raise ToolError("pattern is empty. Give the text to replace, or use write_file for the whole file.")
        ending = matching.line_ending(text)
        new += "\n" if new and part.endswith("\n") and not new.endswith("\n") else ""
        return text[:start] + matching.with_ending(new, ending) + text[end:]
    if arguments.use_regex:
        places = _regex_places(part, old, new)
    else:
        places = matching.find_places(part, old, new, flexible=arguments.flexible_whitespace)
    places = [Place(start + place.start, start + place.end, place.new) for place in places]
    if not places:
        within = " in those lines" if len(part) < len(text) else ""
        nearest = matching.nearest_lines(context.secrets.mask(text), context.secrets.mask(old))
        raise ToolError(f"That text is not in {arguments.file_path}{within}. {nearest}")
    if len(places) > 1 and not arguments.max_replacements:
        numbers = ", ".join(map(str, matching.line_numbers(text, places[:20])))
        raise ToolError(
            f"That text matches {len(places)} places, on lines {numbers}. "
            "Add a nearby line to pattern to pick one, or give max_replacements=-1 to change them all."
        )
    most = arguments.max_replacements or 1
    return matching.apply(text, places if most < 0 else places[:most])


def _prepare(arguments: EditArguments, context: ToolContext) -> Action:
    path = context.workspace.resolve(arguments.file_path)
    name, before = context.workspace.name(path), current_bytes(path, context)
    old_text = decode(before, arguments.encoding, name)
    bom = "\ufeff" if old_text.startswith("\ufeff") else ""
    text = old_text.removeprefix(bom)
    replacement = arguments.replacement
    pairs = matching.hunks(arguments.pattern) if replacement is None else [(arguments.pattern, replacement)]
    encoding = arguments.encoding
    pairs = [(context.secrets.unmask(old, text), writable(new, text, encoding, context)) for old, new in pairs]
    try:
        for old, new in pairs:
            text = _replace(text, old, new, arguments, context)
    except ToolError as miss:
        return telling(path, f"Edit {name}", ToolResult(well_formed(str(miss)), "failed"))
    if arguments.preview_only:
        diff = diff_of(name, old_text, bom + text, context.secrets)[0]
        return telling(path, f"Preview an edit of {name}", ToolResult(f"Nothing was changed.\n{diff[: context.room]}"))
    return change_action(path, before, old_text, bom + text, encoding, context)


EDIT_FILE = Tool(
    "edit_file",
    "Replace the text `pattern` in a file by `replacement`. Read the file first. Everything else stays as it is.",
    EditArguments,
    _prepare,
)
