"""Broken syntax in the languages for which we ship a tree-sitter grammar.

A grammar lags behind its language. So brackets that do not pair up always count, and other errors count only outside
the parts of the language that keep growing: its types, declarations, imports and macros.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wakeline.tools.diagnostics.builtin.fault import Fault
from wakeline.tools.files.grammars import Language, parse

if TYPE_CHECKING:
    from tree_sitter import Node

_TITLES: dict[Language, str] = {
    "javascript": "JavaScript",
    "typescript": "TypeScript",
    "tsx": "TypeScript",
    "go": "Go",
    "rust": "Rust",
}
_OPENED_BY = {")": "(", "]": "[", "}": "{"}
_OPENINGS = {"(": "(", "[": "[", "{": "{", "${": "{", "{|": "{"}
_GROWING_NODE = re.compile(r"type|interface|signature|ambient|macro|token_tree|attribute|decorator|foreign_mod")
_GROWING_IN_SCRIPTS = re.compile(
    r"^\s*(?:export )?(?:declare|global|type|interface|abstract|accessor|(?:await )?using)\b|\bimport\b"
    r"|^\s*export\b(?! (?:default )?(?:async )?(?:function|class|const|let)\b)"
    r"|(?:^\s*|[<,] ?)(?:in|out|const) [A-Z]|\b(?:keyof|typeof|satisfies|accessor|using)\b"
    r"|^\s*[\[(]|^\s*<\w+ extends "  # It misreads some lines that begin so.
    r"|>`"  # This is a tagged template with type arguments.
)
_GROWING_LINE: dict[Language, re.Pattern[str]] = {
    "javascript": _GROWING_IN_SCRIPTS,
    "typescript": _GROWING_IN_SCRIPTS,
    "tsx": _GROWING_IN_SCRIPTS,
    "go": re.compile(r"\b(?:new|make)\(|^\s*(?:func \(.*\) \w+|type \w+)\["),
    "rust": re.compile(r"\b(?:const|unsafe|safe|macro|macro_rules|impl|trait|raw|try|gen|dyn|use<)\b|#!?\[|\$"),
}
_COMMENT_OR_STRING = re.compile(r"""//.*|"(?:[^"\\\n]|\\.)*"|'\\?.'""")
_USES_FLOW = re.compile(r"@flow\b|@noflow\b|^import type\b", re.MULTILINE)


def grammar_faults(text: str, language: Language) -> list[Fault]:
    """Return the first syntax error. Those after it mostly follow from it."""
    source = f"{text}\n".encode()
    if language in ("javascript", "tsx"):  # The grammars misread a `&` in JSX. Wherever one can stand, a `|` can.
        source = source.replace(b"&", b"|")
    root = parse(source, language).root_node
    if not root.has_error:
        return []
    if language == "javascript" and (_USES_FLOW.search(text) or not parse(source, "tsx").root_node.has_error):
        return []  # It has types, which a compiler takes out.
    prefix = f"not valid {_TITLES[language]}"
    node = _first_error(root)
    line = _line_of(node)
    if not _has_even_brackets(text) and (unpaired := _unpaired_bracket(root)):
        if node.is_missing and node.type in _OPENED_BY:  # The parser has found where it belongs.
            return [Fault(min(line, text.rstrip().count("\n") + 1), f"{prefix}: missing `{node.type}`")]
        return [Fault(unpaired.line, f"{prefix}: {unpaired.message}")]
    if _may_be_newer_syntax(node, source.split(b"\n")[line - 1].decode(), language):
        return []
    return [Fault(line, f"{prefix}: missing `{node.type}`" if node.is_missing else f"{prefix}: syntax error")]


def _first_error(node: "Node") -> "Node":
    while child := next((child for child in node.children if child.has_error), None):
        node = child
    return node


def _may_be_newer_syntax(error: "Node", line: str, language: Language) -> bool:
    if _GROWING_LINE[language].search(line):
        return True
    node: Node | None = error
    while node:
        if _GROWING_NODE.search(node.type):
            return True
        node = node.parent
    return False


def _has_even_brackets(text: str) -> bool:
    """Count them in the text itself, since a parser that has lost its way takes comments and strings for code."""
    return any(
        all(version.count(opening) == version.count(closing) for closing, opening in _OPENED_BY.items())
        for version in (text, _COMMENT_OR_STRING.sub("", text))
    )


def _unpaired_bracket(root: "Node") -> Fault | None:
    still_open: list[Node] = []
    for token in _tokens(root):
        if token.type in _OPENINGS:
            still_open.append(token)
        elif token.type in _OPENED_BY:
            line = _line_of(token)
            if not still_open:
                return Fault(line, f"`{token.type}` closes nothing")
            opening = still_open.pop()
            if _OPENINGS[opening.type] != _OPENED_BY[token.type]:
                return Fault(line, f"`{token.type}` does not match the `{opening.type}` of line {_line_of(opening)}")
    if still_open:
        return Fault(_line_of(still_open[-1]), f"this `{still_open[-1].type}`, or one within it, is never closed")
    return None


def _line_of(node: "Node") -> int:
    return node.start_point[0] + 1


def _tokens(root: "Node") -> Iterator["Node"]:
    """Yield the tokens that are really in the text, but for those of the parts that parsed, whose brackets pair up."""
    stack = [root]
    while stack:
        node = stack.pop()
        if node.has_error and node.children:
            stack += reversed(node.children)
        elif not node.is_missing:
            yield node
