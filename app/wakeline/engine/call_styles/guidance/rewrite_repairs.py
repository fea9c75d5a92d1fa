"""Mending the slips that a small model makes when it writes a file out again."""

import ast
import re
import warnings

_UNPARSABLE = SyntaxError, ValueError, RecursionError, MemoryError
_FEWEST_TO_CHOOSE_FROM = 4


def respaced(new: str, old: str) -> str:
    """A line that was copied with a slip in its spaces is put back as it was."""

    def key(line: str) -> tuple[int, tuple[str, ...]]:
        return (len(line) - len(line.lstrip())) // 2, tuple(line.split())

    exact = set(lines := old.split("\n"))
    known = {key(line): line for line in lines if line.strip()}
    return "\n".join(line if line in exact else known.get(key(line), line) for line in new.split("\n"))


def _parts(text: str) -> dict[str, slice]:
    """The lines of each import, definition and assignment at the top level."""
    parts = {}
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(text)
    for node in module.body:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                parts[f"def {name}"] = slice(first - 1, node.end_lineno)
            case ast.Assign(targets=[ast.Name(id=name)]):
                parts[f"let {name}"] = slice(first - 1, node.end_lineno)
            case ast.Import() | ast.ImportFrom():
                parts[f"use {ast.unparse(node)}"] = slice(first - 1, node.end_lineno)
    return parts


def definition_named_in(request: str, text: str) -> tuple[str, str] | None:
    """The name and source of the one function or class that it is about, among several."""
    try:
        places = {key.removeprefix("def "): place for key, place in _parts(text).items() if key.startswith("def ")}
    except _UNPARSABLE:
        return None
    named = places.keys() & set(re.findall(r"\w+", request))
    if len(named) != 1 or len(places) < _FEWEST_TO_CHOOSE_FROM:
        return None
    return (name := named.pop()), "\n".join(text.split("\n")[places[name]])


def completed(new: str, old: str) -> str:
    """Python that leaves out some of the file's definitions is only the part that changed, so it is put in place."""
    try:
        given, had = _parts(new), _parts(old)
    except _UNPARSABLE:
        return new
    if all(key in given for key in had if key.startswith("def ")):
        return new
    lines, written = old.removesuffix("\n").split("\n"), new.split("\n")
    top = min(place.start for place in had.values())
    end = max(place.stop for key, place in had.items() if key.startswith("def "))
    edits = []
    for key, place in given.items():
        if key in had:
            edits.append((had[key], written[place]))
        elif key.startswith("def "):
            edits.append((slice(end, end), ["", "", *written[place]]))
        elif key.startswith("use ") or key.removeprefix("let ").isupper():  # Others belong to its examples.
            edits.append((slice(top, top), written[place]))
    for place, replacement in sorted(edits, key=lambda edit: (edit[0].start, edit[0].stop))[::-1]:
        lines[place] = replacement
    return "\n".join([*lines, ""])
