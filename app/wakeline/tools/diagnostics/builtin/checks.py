"""Choosing the checks for a file, and keeping only what a change has brought."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wakeline.tools.diagnostics.builtin import data_files, python
from wakeline.tools.diagnostics.builtin.fault import Fault
from wakeline.tools.diagnostics.builtin.grammar_faults import grammar_faults
from wakeline.tools.diagnostics.builtin.templates import filled_in
from wakeline.tools.diagnostics.diagnostic import Diagnostic, Edit, line_at, lines_of, new_among
from wakeline.tools.files.grammars import language_of

_DATA_SUFFIXES = (".json", ".ipynb", ".toml", ".yaml", ".yml")


def can_check(path: Path) -> bool:
    return bool(language_of(path)) or path.suffix.lower() in _DATA_SUFFIXES


def is_checked_by_grammar(path: Path) -> bool:
    """Tell whether our check rests on a grammar that may lag behind the language, so that a server knows better."""
    return language_of(path) not in (None, "python")


def parses(path: Path, text: str) -> bool:
    return not _syntax_faults(path, text, earlier=text)


def since_it_last_parsed(edit: Edit, at_turn_start: str | None) -> Edit:
    """Count a change to a file that the turn has broken from the turn's start, since one syntax error hides others."""
    if at_turn_start is None or parses(edit.path, edit.before or "") or not parses(edit.path, at_turn_start):
        return edit
    return replace(edit, before=at_turn_start)


def new_errors(edit: Edit) -> list[Diagnostic]:
    """Return what is newly wrong in a file.

    Nothing is known of the names in Python that did not parse, so there only the changed lines are judged.
    """
    if edit.after is None:
        return []
    path = edit.path
    before = edit.before or ""
    if broken := _syntax_faults(path, edit.after, earlier=before):
        was_broken = [] if edit.before is None else _syntax_faults(path, before, earlier=before)
        if was_broken and is_checked_by_grammar(path):
            return []  # How a parser recovers from one error varies with the text around it.
        return new_among(_located(path, edit.after, broken), _located(path, before, was_broken))
    if language_of(path) != "python":
        return []
    undefined = _undefined_names(path, edit.after)
    if not undefined:
        return []
    if parses(path, before):
        return new_among(undefined, _undefined_names(path, before))
    old_lines = set(lines_of(before))
    return [diagnostic for diagnostic in undefined if diagnostic.line_text not in old_lines]


def _syntax_faults(path: Path, text: str, *, earlier: str) -> list[Fault]:
    with suppress(RecursionError, MemoryError):  # Those are limits of ours, and no fault of the file's.
        language = language_of(path)
        if language == "python":
            return python.syntax_faults(path, text)
        if language:
            return grammar_faults(text, language)
        if _data_faults(path, text, earlier=earlier) and (filled := filled_in(text)):
            return _data_faults(path, filled, earlier=earlier)
    return []


def _data_faults(path: Path, text: str, *, earlier: str) -> list[Fault]:
    match path.suffix.lower():
        case ".json" | ".ipynb":
            return data_files.json_faults(path, text, earlier=earlier)
        case ".toml":
            return data_files.toml_faults(text)
        case ".yaml" | ".yml":
            return data_files.yaml_faults(text)
    return []


def _undefined_names(path: Path, text: str) -> list[Diagnostic]:
    with suppress(RecursionError, MemoryError):
        return _located(path, text, python.undefined_names(path, text))
    return []


def _located(path: Path, text: str, faults: Iterable[Fault]) -> list[Diagnostic]:
    lines = lines_of(text)
    return [Diagnostic(path, fault.line, fault.message, line_at(lines, fault.line)) for fault in faults]
