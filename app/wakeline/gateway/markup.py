"""Markdown, code and diffs as trees for the web app. No HTML is ever made, so none can be smuggled in.

A tree is text, or [tag, attributes, child, …].
"""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import token
from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name
from pygments.util import ClassNotFound

from wakeline.core.text import for_terminal

Tree = list[Any]

_LONGEST_PARSED = 100_000
_LONGEST_COLOURED = 30_000
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_INKS: tuple[tuple[Any, str], ...] = (
    (token.Comment, "comment"),
    (token.Keyword, "keyword"),
    (token.String, "string"),
    (token.Number, "number"),
    *((kind, "name") for kind in (token.Name.Function, token.Name.Class, token.Name.Tag, token.Name.Builtin)),
)


def code(text: str, language: str = "", *, file_name: str = "") -> Tree:
    text, parts = for_terminal(text), None
    if language == "diff":
        return diff(text)
    with suppress(ClassNotFound):
        if (language or file_name) and len(text) <= _LONGEST_COLOURED:
            by_name = find_lexer_class_for_filename(file_name) if file_name else None
            lexer = by_name(stripnl=False) if by_name else get_lexer_by_name(language, stripnl=False)
            inked = (
                (next((ink for kind, ink in _INKS if its in kind), ""), piece) for its, piece in lexer.get_tokens(text)
            )
            runs = [(ink, "".join(piece for _, piece in same)) for ink, same in groupby(inked, lambda pair: pair[0])]
            # What is approved must be what is shown, and a few lexers drop or move text.
            if "".join(piece for _, piece in runs).rstrip("\n") == text.rstrip("\n"):
                parts = [["span", {"class": ink}, piece] if ink else piece for ink, piece in runs]
    return ["pre", {}, ["code", {}, *(parts or [text])]]


def diff(text: str) -> Tree:
    def ink(line: str) -> str:
        if line.startswith(("@@", "+++ ", "--- ")):
            return "hunk"
        return {"+": "added", "-": "removed"}.get(line[:1], "same")

    runs = groupby(for_terminal(text).rstrip("\n").split("\n"), ink)
    return [
        "pre",
        {"class": "diff"},
        ["code", {}, *(["span", {"class": x}, "\n".join(lines) + "\n"] for x, lines in runs)],
    ]


@lru_cache(maxsize=512)
def markdown(text: str) -> Tree:
    text = for_terminal(text)
    if len(text) > _LONGEST_PARSED:
        return ["div", {}, ["p", {"class": "plain"}, text]]
    return ["div", {}, *_children(_MARKDOWN.parse(text))]


def _link(address: object) -> Tree:
    return ["a", {"href": address}] if _ADDRESS.match(str(address)) else ["span", {}]


def _children(tokens: list[Token]) -> Tree:
    stack: list[Tree] = [[]]
    for each in (each for each in tokens if not each.hidden):
        if each.nesting > 0:
            start = {"start": each.attrs["start"]} if "start" in each.attrs else {}
            start |= {"class": str(each.attrs["style"]).removeprefix("text-align:")} if "style" in each.attrs else {}
            stack[-1].append(opened := _link(each.attrs["href"]) if each.tag == "a" else [each.tag, start])
            stack.append(opened)
        elif each.nesting < 0:
            stack.pop()
        elif each.type == "image":  # Loading it would tell its host what the model had put in the address.
            stack[-1].append([*_link(each.attrs["src"]), f"[image: {each.content}]"])
        elif each.children:
            if stack[-1][:1] == ["li"] and (first := each.children[0]).type == "text":
                first.content = re.sub(r"^\[([ xX])\] ", lambda box: "☐ " if box[1] == " " else "☑ ", first.content)
            stack[-1] += _children(each.children)
        elif each.type in ("fence", "code_block"):
            stack[-1].append(code(each.content.removesuffix("\n"), each.info.strip().partition(" ")[0].lower()))
        else:
            stack[-1].append([each.tag, {}, *filter(None, [each.content])] if each.tag else each.content)
    return stack[0]
