"""A name's definitions and references across a project, for the model."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from wakeline.core.text import count, some_of
from wakeline.tools.files.grammars import language_of
from wakeline.tools.files.reader import listed_name
from wakeline.tools.files.scan import LONGEST_SCAN_S
from wakeline.tools.symbols.code_files import CodeFiles, Likelihood, Located, is_minified, likelihood
from wakeline.tools.symbols.definitions import Source
from wakeline.tools.symbols.lookup import definitions_like
from wakeline.tools.symbols.names import SymbolName
from wakeline.tools.symbols.outline import PARSED_LANGUAGES
from wakeline.tools.symbols.references import Reference, Uses, uses_as_word, uses_in_source, whole_word
from wakeline.tools.tool import ToolContext

_MOST_DEFINITIONS = 30
_MOST_FILES_PARSED_WHEN_FULL = 50
_MOST_SIMILAR = 5
_MOST_FILES_NAMED = 20
_MOST_FOLDERS_NAMED = 40
_MOST_UNPARSED_LINES = 20  # These are for each file, which may be data that holds the word thousands of times.
_SHARE_FOR_REFERENCES = 0.7  # of the room; definitions and notes get the rest
_SHARE_FOR_DEFINITIONS = 0.2


class _Rank(NamedTuple):
    is_unparsed: bool
    lacks_owner: bool
    likelihood: Likelihood


class Report:
    """One look-up. It stops parsing once the result is full, and names the files that it did not come to."""

    def __init__(self, wanted: SymbolName, files: CodeFiles, context: ToolContext, *, room: int) -> None:
        self._wanted = wanted
        self._files = files
        self._context = context
        self._room_left = int(room * _SHARE_FOR_REFERENCES)
        self._definitions: list[Located] = []
        self._parsed: dict[str, list[str]] = {}  # These are the lines to show, by the file's name.
        self._unparsed: dict[str, list[str]] = {}
        self._reference_count = 0
        self._prose_lines: dict[str, list[int]] = {}
        self._minified: list[str] = []
        self._left_out: list[str] = []  # These are the paths of the files for which there was no room.
        self._parsed_when_full = 0  # files
        self._may_have_missed_a_definition = False

    def write(self, start: Path) -> str:
        ranks = self._rank_files(start)
        for path in self._files.in_time(sorted(ranks, key=lambda path: ranks[path])):
            if not self._left_out:
                self._add_file(path, is_alone=path == str(start))
            elif self._is_worth_parsing_when_full(ranks[path]):
                self._parsed_when_full += 1
                self._add_file(path, is_alone=False)
            else:
                self._left_out.append(path)
                self._may_have_missed_a_definition |= not ranks[path].is_unparsed
        sections = [self._definitions_section(start), *self._reference_sections(), self._notes(start)]
        return "\n\n".join("\n".join(section) for section in sections if section)

    def _is_worth_parsing_when_full(self, rank: _Rank) -> bool:
        """Tell whether a file may add a definition that matters, once there is no room for more references."""
        if rank.is_unparsed or self._parsed_when_full >= _MOST_FILES_PARSED_WHEN_FULL:
            return False
        if not any(map(self._wanted.is_of, self._definitions)):
            return rank.likelihood is not Likelihood.ONLY_HELD
        return rank.likelihood is Likelihood.DECLARED and len(self._definitions) <= _MOST_DEFINITIONS

    def _rank_files(self, start: Path) -> dict[str, _Rank]:
        """Give a sort key to each file that holds the name: source files first, and those likely to define it."""
        word = whole_word(self._wanted.name)
        ranks = {}
        for path in self._files.in_time(self._files.scan.files(start)):
            text = self._files.scan.read_text(path)
            if self._wanted.name not in text:
                continue
            rank = likelihood(text, map(re.Match.start, word.finditer(text)))
            if rank is None or self._context.is_forbidden(path):
                continue
            if is_minified(text) and path != str(start):
                self._minified.append(path)
            else:
                lacks_owner = any(owner not in text for owner in self._wanted.owners[-1:])
                ranks[path] = _Rank(not language_of(path), lacks_owner, rank)
        return ranks

    def _add_file(self, path: str, *, is_alone: bool) -> None:
        text = self._files.visible_text(path)
        name = self._files.scan.name(path)
        language = language_of(path)
        if language:
            uses = uses_in_source(text, Source(text, language), self._wanted.name)
        else:
            uses = uses_as_word(text, self._wanted.name)
        self._definitions += [Located(self._files.workspace.name(Path(path)), each) for each in uses.definitions]
        if uses.prose_lines:
            self._prose_lines[name] = uses.prose_lines
        if not uses.references:
            return
        most_lines = None if language or is_alone else _MOST_UNPARSED_LINES
        lines = self._lines_that_fit(uses, most_lines, is_alone=is_alone)
        if not lines:
            self._left_out.append(path)
        elif language:
            self._parsed[name] = lines
            self._reference_count += len(uses.references)
        else:
            self._unparsed[name] = lines
        self._room_left -= sum(map(len, lines)) + len(name)

    def _lines_that_fit(self, uses: Uses, most_lines: int | None, *, is_alone: bool) -> list[str]:
        """Return a file's lines of the result. Only the first is cut to fit: any other waits for another call."""
        lines = [_reference_line(reference) for reference in uses.references[:most_lines]]
        if (self._parsed or self._unparsed) and sum(map(len, lines)) > self._room_left:
            return []
        while len(lines) > 1 and sum(map(len, lines)) > self._room_left:
            del lines[len(lines) * 9 // 10 :]
        if rest := uses.references[len(lines) :]:
            wordings = ["For those use <search_files>.", "For those use <read_file>."]
            if not is_alone:
                wordings.insert(0, "For those give this file as <path>.")
            lines.append(f"[{count(len(rest), 'more line')}, from line {rest[0].line}.{self._advice(*wordings)}]")
        return lines

    def _definitions_section(self, start: Path) -> list[str]:
        wanted = self._wanted
        found = sorted(self._definitions, key=lambda each: (not wanted.is_of(each), each.definition.is_data, each.path))
        exact_count = sum(map(wanted.is_of, found))
        lines = self._definition_lines(found)
        if exact_count < len(lines):
            lines.insert(exact_count, f"Others called {wanted.name}:")
        if exact_count:
            return ["Definitions:", *lines]
        if self._unparsed and not self._parsed and not found:
            return []
        place = "" if start == self._files.workspace.root else f" in {self._files.scan.name(str(start))}"
        if self._may_have_missed_a_definition:
            return [f"No definition of {wanted} was found{place}, but not every file that holds it was parsed.", *lines]
        if found or self._parsed:
            return [f"No definition of {wanted} was found{place}.", *lines]
        lines = [f"No definition of {wanted} and no reference to it was found{place}. Ignored files are not searched."]
        if similar := list(islice(definitions_like(self._files, [start], wanted.name), _MOST_SIMILAR)):
            lines += ["Similar names:", *map(_definition_line, similar)]
        return lines

    def _definition_lines(self, found: list[Located]) -> list[str]:
        lines = [_definition_line(each) for each in found[:_MOST_DEFINITIONS]]
        while len(lines) > 1 and sum(map(len, lines)) > self._context.room * _SHARE_FOR_DEFINITIONS:
            lines.pop()
        if len(found) > len(lines):
            advice = self._advice("Give a narrower <path>, or the name with its class.")
            lines.append(f"[{len(found) - len(lines):,} more were found.{advice}]")
        return lines

    def _reference_sections(self) -> list[list[str]]:
        sections = []
        is_partial = any(map(language_of, self._left_out))
        if self._parsed:
            amount = f"{count(self._reference_count, 'line')} in {count(len(self._parsed), 'file')}"
            heading = f"Some references ({amount}):" if is_partial else f"References ({amount}):"
            sections.append([heading, *_by_file(self._parsed)])
        elif self._definitions and not is_partial:
            sections.append(["No references in parsed files."])
        if self._unparsed:
            heading = f"As a whole word in other files (only {PARSED_LANGUAGES} are parsed):"
            sections.append([heading, *_by_file(self._unparsed)])
        return sections

    def _notes(self, start: Path) -> list[str]:
        notes = []
        if self._parsed:
            notes.append(
                f"[Matched by name alone: any other {self._wanted.name} is included, and no alias is followed.]"
            )
        if self._prose_lines:
            places = [f"{name}:{line}" for name, lines in sorted(self._prose_lines.items()) for line in lines]
            advice = self._advice("To see them use <search_files>.")
            notes.append(
                f"[Left out, in comments and strings: {count(len(places), 'line')} ({some_of(places)}).{advice}]"
            )
        if left_out := self._places(self._left_out, start):
            advice = self._advice("For those give each as <path>.")
            notes.append(f"[There was no room for what these hold: {left_out}.{advice}]")
        if minified := self._places(self._minified, start):
            notes.append(f"[Left out, as their lines are very long, though they hold the name: {minified}]")
        if self._files.was_stopped:
            notes.append(f"[Stopped after {LONGEST_SCAN_S} s.{self._advice('For the rest give a narrower <path>.')}]")
        return notes + self._files.scan.notes()

    def _places(self, paths: list[str], start: Path) -> str:
        """List the files, or if they are many, the folders just under `start` that they are in."""
        if len(paths) <= _MOST_FILES_NAMED:
            word = whole_word(self._wanted.name)  # It may stand only in a secret, of which nothing must be told.
            holders = [path for path in sorted(paths) if word.search(self._files.visible_text(path))]
            return some_of([self._files.scan.name(path) for path in holders], _MOST_FILES_NAMED)
        tops = Counter(start / Path(path).relative_to(start).parts[0] for path in paths)
        places = []
        for top, file_count in tops.most_common():
            name = self._files.scan.name(str(top))
            places.append(f"{name}/ ({count(file_count, 'file')})" if top.is_dir() else name)
        return some_of(places, _MOST_FOLDERS_NAMED)

    def _advice(self, *wordings: str) -> str:
        return self._context.advice("find_symbol", *wordings)


def _definition_line(found: Located) -> str:
    definition = found.definition
    place = f"{listed_name(found.path)}:{definition.lines}"
    return f"{place} {definition.kind} {definition.qualified_name}: {definition.signature}"


def _reference_line(reference: Reference) -> str:
    within = f" in {reference.within}" if reference.within else ""
    return f"{reference.line}{within}: {reference.text}"


def _by_file(lines_by_name: dict[str, list[str]]) -> list[str]:
    return [line for name, lines in sorted(lines_by_name.items()) for line in (name, *lines)]
