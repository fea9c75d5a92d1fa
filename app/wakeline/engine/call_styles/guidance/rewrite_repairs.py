"""Repairing the mistakes that a small model makes when it writes a file out again."""

import ast
import re
import warnings
from typing import Literal, NamedTuple

_UNPARSABLE = SyntaxError, ValueError, RecursionError, MemoryError
_FEWEST_DEFINITIONS_TO_CHOOSE_FROM = 4


class Definition(NamedTuple):
    name: str
    source: str


class _Statement(NamedTuple):
    """This identifies a top-level statement across two versions of a module."""

    kind: Literal["definition", "assignment", "import"]
    name: str  # For an import, this is the whole statement.


def restore_spacing(new: str, old: str) -> str:
    """Put back as it was each line that was copied with a mistake in its spaces."""
    old_lines = old.split("\n")
    unchanged = set(old_lines)
    originals = {_ignore_spacing(line): line for line in old_lines if line.strip()}
    lines = [line if line in unchanged else originals.get(_ignore_spacing(line), line) for line in new.split("\n")]
    return "\n".join(lines)


def _ignore_spacing(line: str) -> tuple[int, tuple[str, ...]]:
    """Reduce a line to its words and its depth, which one stray space does not change."""
    indent = len(line) - len(line.lstrip())
    return indent // 2, tuple(line.split())


def definition_named_in(request: str, source: str) -> Definition | None:
    """Return the one function or class that a request names, if the module has several to choose from."""
    try:
        definitions = _definitions_among(_locate_statements(source))
    except _UNPARSABLE:
        return None
    named = definitions.keys() & set(re.findall(r"\w+", request))
    if len(named) != 1 or len(definitions) < _FEWEST_DEFINITIONS_TO_CHOOSE_FROM:
        return None
    [name] = named
    return Definition(name, "\n".join(source.split("\n")[definitions[name]]))


def merge_fragment(new: str, old: str) -> str:
    """Merge Python into the old module if it leaves out some definitions, since it is then only what changed."""
    try:
        new_statements = _locate_statements(new)
        old_statements = _locate_statements(old)
    except _UNPARSABLE:
        return new
    old_definitions = _definitions_among(old_statements)
    if old_definitions.keys() <= _definitions_among(new_statements).keys():
        return new
    top = min(span.start for span in old_statements.values())
    end = max(span.stop for span in old_definitions.values())
    new_lines = new.split("\n")
    edits = []
    for statement, span in new_statements.items():
        if statement in old_statements:
            edits.append((old_statements[statement], new_lines[span]))
        elif statement.kind == "definition":
            edits.append((slice(end, end), ["", "", *new_lines[span]]))
        elif statement.kind == "import" or statement.name.isupper():  # Other variables belong to the model's examples.
            edits.append((slice(top, top), new_lines[span]))
    return _replace_lines(old, edits)


def _replace_lines(text: str, edits: list[tuple[slice, list[str]]]) -> str:
    lines = text.removesuffix("\n").split("\n")
    in_order = sorted(edits, key=lambda edit: (edit[0].start, edit[0].stop))
    for span, replacement in reversed(in_order):  # Going upwards keeps the remaining line numbers true.
        lines[span] = replacement
    return "\n".join([*lines, ""])


def _locate_statements(source: str) -> dict[_Statement, slice]:
    """Find the lines of each import, definition and assignment at the top level."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(source)
    spans = {}
    for node in module.body:
        first_line = node.lineno
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                statement = _Statement("definition", node.name)
                if node.decorator_list:
                    first_line = node.decorator_list[0].lineno
            case ast.Assign(targets=[ast.Name(id=name)]):
                statement = _Statement("assignment", name)
            case ast.Import() | ast.ImportFrom():
                statement = _Statement("import", ast.unparse(node))
            case _:
                continue
        spans[statement] = slice(first_line - 1, node.end_lineno)
    return spans


def _definitions_among(statements: dict[_Statement, slice]) -> dict[str, slice]:
    return {statement.name: span for statement, span in statements.items() if statement.kind == "definition"}
