"""Rewriting the syntax of Python 3.12 to 3.15 as 3.11 would have it, so that our own parser can judge the rest.

The result is only ever parsed. It keeps every line's number, and any fault that the text has in every version.
"""

import ast
import re
import warnings

_STRING_OR_COMMENT = re.compile(r"""#[^\n]*|(?:(?<!\w)(?P<prefix>[rRbBuUfFtT]{1,2}))?(?P<quote>'''|\"\"\"|'|")""")
_TYPE_PARAMETERS = re.compile(r"\b(?:def|class|type)[ \t]+\w+[ \t]*(?=\[)")
_REWRITES = (
    (re.compile(r"(?m)((?:^|[;:])[ \t]*)type[ \t]+(?=\w+[\s\\]*=)"), r"\1"),  # 3.12: type aliases
    (re.compile(r"(?m)^([ \t]*except\*?)[ \t]+([\w.]+(?:[ \t]*,[ \t]*[\w.]+)+)[ \t]*:"), r"\1 (\2):"),  # 3.14
    (re.compile(r"(?m)^([ \t]*)lazy[ \t]+(?=import|from)"), r"\1"),  # 3.15: lazy imports
    (re.compile(r"([\[({]\s*)\*\*?(?=[^,\n]*\sfor\s)"), r"\1"),  # 3.15: unpacking in comprehensions
)


class _MalformedError(Exception):
    pass


def as_older_python(text: str) -> str:
    text = _without_type_parameters(_without_strings(text.replace("\r\n", "\n")))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def _without_strings(text: str) -> str:
    """Drop comments, and put a number in each sound string. From the first unsound one, the text stays as it is."""
    pieces, position = [], 0
    while found := _STRING_OR_COMMENT.search(text, position):
        if not found["quote"]:
            pieces.append(text[position : found.start()])
            position = found.end()
            continue
        try:
            end = _end_of_string(text, found)
        except _MalformedError:
            break
        breaks = "\\\n" * text.count("\n", found.start(), end)
        kind = "b" if "b" in (found["prefix"] or "").lower() else ""
        pieces += [text[position : found.start()], f'{kind}"{end}{breaks}" ']
        position = end
    return "".join([*pieces, text[position:]])


def _end_of_string(text: str, opening: re.Match[str]) -> int:
    prefix, quote = (opening["prefix"] or "").lower(), opening["quote"]
    has_fields = "f" in prefix or "t" in prefix
    at = opening.end()
    while not text.startswith(quote, at):
        if at >= len(text) or (text[at] == "\n" and len(quote) == 1):
            raise _MalformedError
        if text.startswith("\\N{", at) and "r" not in prefix and "b" not in prefix:
            at = max(text.find("}", at), at) + 1
        elif text[at] == "\\":
            at += 1 if text.startswith(("{", "}"), at + 1) else 2
        elif not has_fields or text[at] not in "{}":
            at += 1
        elif text.startswith(("{{", "}}"), at):
            at += 2
        elif text[at] == "{":
            at = _end_of_field(text, at + 1)
        else:
            raise _MalformedError
    end = at + len(quote)
    if not has_fields:
        _check_expression(text[opening.start() : end])
    return end


def _end_of_field(text: str, start: int) -> int:
    """Find the end of a field such as `{value!r:>{width}}`, which since 3.12 may hold any expression."""
    at, depth = start, 0
    while at < len(text) and (depth or text[at] not in ":}"):
        if found := _STRING_OR_COMMENT.match(text, at):
            at = _end_of_string(text, found) if found["quote"] else found.end()
        else:
            depth += (text[at] in "([{") - (text[at] in ")]}")
            at += 1
    expression = re.sub(r"=?\s*(?:![rsa]\s*)?$", "", _without_strings(text[start:at]))
    _check_expression(f"{expression}\n,")
    while at < len(text) and text[at] != "}":
        at = _end_of_field(text, at + 1) if text[at] == "{" else at + 1
    return at + 1


def _check_expression(source: str) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(f"({source})", mode="eval")
    except (SyntaxError, ValueError):
        raise _MalformedError from None


def _without_type_parameters(text: str) -> str:
    pieces, position = [], 0
    while found := _TYPE_PARAMETERS.search(text, position):
        end, depth = found.end() + 1, 1
        while depth and end < len(text):
            depth += (text[end] == "[") - (text[end] == "]")
            end += 1
        if depth:
            break
        pieces += [text[position : found.end()], " \\\n" * text.count("\n", found.end(), end)]
        position = end
    return "".join([*pieces, text[position:]])
