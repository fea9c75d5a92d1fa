from dataclasses import replace
from itertools import accumulate

import regex
from pydantic import Field

from wakeline.core.diffs import diff_of, split_lines
from wakeline.core.errors import ToolError
from wakeline.core.text import count, some_of, well_formed
from wakeline.core.tool_traits import ToolKind, ToolTraits
from wakeline.tools.files import replacement as matching
from wakeline.tools.files.encodings import codec_for
from wakeline.tools.files.file_change import change_action, current_bytes, read_only_action, text_to_write
from wakeline.tools.files.hunks import Hunk, place_at, read_hunks
from wakeline.tools.files.reader import decode, resolve_path
from wakeline.tools.files.replacement import Replacement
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


def _regex_places(text: str, pattern: str, replacement: str) -> list[Replacement]:
    ending = matching.line_ending(text)
    try:
        found = regex.finditer(pattern, text, regex.MULTILINE, timeout=5)
        # `.` and `$` take in the CR of a CRLF, which is not the model's to replace.
        return [
            Replacement(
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


class _Editor:
    """Makes the replacements of one call, and keeps track of the matches that it leaves alone."""

    def __init__(self, text: str, arguments: EditArguments, context: ToolContext) -> None:
        self.text = text
        self._arguments, self._context = arguments, context
        self._others: list[Replacement] = []

    def replace(self, old: str, new: str) -> None:
        start, end = self._range()
        part = self.text[start:end]
        if not old.removeprefix("\ufeff"):
            if self.text and not (self._arguments.end_line and part):
                advice = self._context.advice("edit_file", "For the whole file use <write_file>.")
                raise ToolError(f"pattern is empty. Give the text to replace.{advice}")
            new += "\n" if new and part.endswith("\n") and not new.endswith("\n") else ""
            self._apply([Replacement(start, end, matching.with_ending(new, matching.line_ending(self.text)))])
        elif self._arguments.use_regex:
            self._choose(_regex_places(part, old, new), old)
        else:
            self._choose(matching.find_places(part, old, new, flexible=self._arguments.flexible_whitespace), old)

    def patch(self, hunk: Hunk) -> None:
        ending = matching.line_ending(self.text)
        lacks_last_break = bool(self.text) and not self.text.endswith("\n")
        if lacks_last_break:
            self.text += ending
        if hunk.old:
            start, end = self._range()
            flexible = self._arguments.flexible_whitespace
            places = matching.find_places(
                self.text[start:end], hunk.old, hunk.new, flexible=flexible, from_line_start=True
            )
            self._choose(places, hunk.old, hunk.line)
        else:
            lines = split_lines(self.text)
            if lines and not (hunk.line and hunk.line <= len(lines) + 1):
                raise ToolError("A hunk that only adds lines needs a line of context, or the number of a real line.")
            position = sum(map(len, lines[: (hunk.line or 1) - 1]))
            self._apply([Replacement(position, position, matching.with_ending(hunk.new, ending))])
        if lacks_last_break:
            self.text = self.text.removesuffix(ending)

    @property
    def remark(self) -> str:
        if not self._others:
            return ""
        places = count(len(self._others), "other place")
        return f"The text also matches {places}, left unchanged, on {self._lines_of(self._others)}."

    def _range(self) -> tuple[int, int]:
        offsets = [0, *accumulate(map(len, split_lines(self.text)))]
        start = offsets[min(max(self._arguments.start_line - 1, 0), len(offsets) - 1)]
        return start, offsets[min(self._arguments.end_line or len(offsets), len(offsets) - 1)]

    def _lines_of(self, places: list[Replacement]) -> str:
        numbers = [str(number) for number in sorted(set(matching.line_numbers(self.text, places)))]
        return f"line {numbers[0]}" if len(numbers) == 1 else f"lines {some_of(numbers, 20)}"

    def _choose(self, found: list[Replacement], old: str, line: int | None = None) -> None:
        """Change those of the matches that were asked for. They were found within the range of lines."""
        start, end = self._range()
        places = [Replacement(start + place.start, start + place.end, place.new) for place in found]
        most, mask = self._arguments.max_replacements, self._context.secrets.mask
        if not places:
            within = " in those lines" if end - start < len(self.text) else ""
            nearest = matching.nearest_lines(mask(self.text), mask(old))
            raise ToolError(f"That text is not in {self._arguments.file_path}{within}. {nearest}")
        if line is not None and most in (None, 0, 1) and (meant := place_at(line, self.text, places)):
            chosen = [meant]
        elif len(places) == 1 or most == -1:
            chosen = matching.without_overlaps(places)
        elif most:
            chosen = matching.without_overlaps(places)[:most]
        else:
            advice = self._context.advice(
                "edit_file",
                "Add a nearby line to pattern to pick one, or give <max_replacements>=-1 to change them all.",
                "Add a nearby line to pattern to pick one.",
            )
            raise ToolError(f"That text matches {len(places)} places, on {self._lines_of(places)}.{advice}")
        changed = set(chosen)
        self._others += [place for place in places if place not in changed]
        self._apply(chosen)

    def _apply(self, places: list[Replacement]) -> None:
        self._others = matching.after_applying(places, list(dict.fromkeys(self._others)))
        self.text = matching.apply(self.text, places)


def _prepare(arguments: EditArguments, context: ToolContext) -> Action:
    path = resolve_path(arguments.file_path, context)
    name, before = context.workspace.name(path), current_bytes(path, context)
    old_text, codec = decode(before, arguments.encoding, name), codec_for(before, arguments.encoding)
    bom = "\ufeff" if old_text.startswith("\ufeff") else ""
    text = old_text.removeprefix(bom)
    is_a_diff = arguments.replacement is None
    given = read_hunks(arguments.pattern) if is_a_diff else [Hunk(arguments.pattern, arguments.replacement or "", None)]
    hunks = [
        replace(hunk, old=context.secrets.unmask(hunk.old, text), new=text_to_write(hunk.new, text, codec, context))
        for hunk in given
    ]
    editor = _Editor(text, arguments, context)
    try:
        for hunk in hunks:
            if is_a_diff:
                editor.patch(hunk)
            else:
                editor.replace(hunk.old, hunk.new)
    except ToolError as miss:
        return read_only_action(path, f"Edit {name}", ToolResult(well_formed(str(miss)), "failed"))
    new_text = bom + editor.text
    if arguments.preview_only:
        diff = diff_of(name, old_text, new_text, context.secrets)[0]
        return read_only_action(
            path, f"Preview an edit of {name}", ToolResult(f"Nothing was changed.\n{diff[: context.room]}")
        )
    return change_action(
        path,
        context,
        before=before,
        old_text=old_text,
        new_text=new_text,
        codec=codec,
        unquoted=not arguments.pattern,
        remark=editor.remark,
    )


EDIT_FILE = Tool(
    "edit_file",
    "Replace the text `pattern` in a file by `replacement`. Read the file first. Everything else stays as it is.",
    EditArguments,
    _prepare,
    traits=ToolTraits(
        kind=ToolKind.EDIT,
        function_only=True,
        aliases=("Edit", "MultiEdit", "NotebookEdit", "replace", "edit_source", "apply_patch", "patch"),
        argument_aliases={"replacement": ("new_string", "new_str", "new_text")},
        hook_arguments={"pattern": "old_string", "replacement": "new_string"},
        preview_language="diff",
    ),
)
