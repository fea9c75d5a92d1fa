"""Markdown, code and diffs as trees, for the web app and exported pages. HTML in a text stays text.

A tree is text, or [tag, attributes, child, …].
"""

import re
from functools import lru_cache
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import token as token_types
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name
from pygments.util import ClassNotFound

from wakeline.core.text import for_terminal
from wakeline.core.values import Json

Tree = list[Any]

_LONGEST_PARSED = 100_000
_LONGEST_HIGHLIGHTED = 30_000
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_SAFE_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_TASK_BOX = re.compile(r"^\[([ xX])\] ")
_CSS_CLASSES = {
    token_types.Comment: "comment",
    token_types.Keyword: "keyword",
    token_types.String: "string",
    token_types.Number: "number",
    token_types.Name.Function: "name",
    token_types.Name.Class: "name",
    token_types.Name.Tag: "name",
    token_types.Name.Builtin: "name",
}


def code(text: str, language: str = "", *, file_name: str = "") -> Tree:
    text = for_terminal(text)
    if language == "diff":
        return diff(text)
    lexer = _find_lexer(language, file_name) if len(text) <= _LONGEST_HIGHLIGHTED else None
    children = _highlight(text, lexer) if lexer else [text]
    return ["pre", {}, ["code", {}, *children]]


def _find_lexer(language: str, file_name: str) -> Lexer | None:
    lexer_class = find_lexer_class_for_filename(file_name) if file_name else None
    if lexer_class:
        return lexer_class(stripnl=False)
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _highlight(text: str, lexer: Lexer) -> list[Tree | str]:
    tokens = list(lexer.get_tokens(text))
    # What is approved must be what is shown, and a few lexers drop or move text.
    if not tokens or "".join(piece for _, piece in tokens).rstrip("\n") != text.rstrip("\n"):
        return [text]
    children: list[Tree | str] = []
    for css_class, neighbours in groupby(tokens, key=_css_class_of_token):
        joined = "".join(piece for _, piece in neighbours)
        children.append(["span", {"class": css_class}, joined] if css_class else joined)
    return children


def _css_class_of_token(token: tuple[Any, str]) -> str:
    token_type, _ = token
    return next((css_class for family, css_class in _CSS_CLASSES.items() if token_type in family), "")


def diff(text: str) -> Tree:
    lines = for_terminal(text).rstrip("\n").split("\n")
    spans = [
        ["span", {"class": css_class}, "\n".join(neighbours) + "\n"]
        for css_class, neighbours in groupby(lines, key=_css_class_of_diff_line)
    ]
    return ["pre", {"class": "diff"}, ["code", {}, *spans]]


def _css_class_of_diff_line(line: str) -> str:
    if line.startswith(("@@", "+++ ", "--- ")):
        return "hunk"
    if line.startswith("+"):
        return "added"
    if line.startswith("-"):
        return "removed"
    return "same"


@lru_cache(maxsize=512)
def markdown(text: str) -> Tree:
    text = for_terminal(text)
    if len(text) > _LONGEST_PARSED:
        return ["div", {}, ["p", {"class": "plain"}, text]]
    return ["div", {}, *_build_trees(_MARKDOWN.parse(text))]


def _build_trees(tokens: list[Token]) -> list[Tree | str]:
    """Nest the parser's flat list of tokens, in which one token opens an element and a later one closes it."""
    top_level: list[Tree | str] = []
    open_elements: list[Tree] = [top_level]
    for token in tokens:
        if token.hidden:
            continue
        parent = open_elements[-1]
        if token.nesting > 0:
            element = _empty_element(token)
            parent.append(element)
            open_elements.append(element)
        elif token.nesting < 0:
            open_elements.pop()
        elif token.children and token.type != "image":
            if parent and parent[0] == "li":
                _draw_task_box(token.children[0])
            parent.extend(_build_trees(token.children))
        else:
            parent.append(_leaf(token))
    return top_level


def _empty_element(token: Token) -> Tree:
    if token.tag == "a":
        return _empty_link(token.attrs["href"])
    attributes: Json = {}
    if "start" in token.attrs:
        attributes["start"] = token.attrs["start"]
    if "style" in token.attrs:
        attributes["class"] = str(token.attrs["style"]).removeprefix("text-align:")
    return [token.tag, attributes]


def _empty_link(address: object) -> Tree:
    return ["a", {"href": address}] if _SAFE_ADDRESS.match(str(address)) else ["span", {}]


def _draw_task_box(first: Token) -> None:
    """Replace "[ ]" or "[x]" at the start of a list's item with a drawn box."""
    if first.type == "text":
        first.content = _TASK_BOX.sub(lambda box: "☐ " if box[1] == " " else "☑ ", first.content)


def _leaf(token: Token) -> Tree | str:
    if token.type == "image":  # Loading it would tell its host what the model had put in the address.
        return [*_empty_link(token.attrs["src"]), f"[image: {token.content}]"]
    if token.type in ("fence", "code_block"):
        language = token.info.strip().partition(" ")[0].lower()
        return code(token.content.removesuffix("\n"), language)
    if not token.tag:
        return token.content
    return [token.tag, {}, token.content] if token.content else [token.tag, {}]
