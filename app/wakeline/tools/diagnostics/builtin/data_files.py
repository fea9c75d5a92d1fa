"""Broken syntax in JSON, TOML and YAML, whose dialect may be newer or looser than that of our parsers."""

import json
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from wakeline.tools.diagnostics.builtin.fault import Fault

_JSON_WITH_COMMENTS = re.compile(
    r"/(?:\.(?:vscode|devcontainer|zed|wakeline|claude|cursor)/(?:[^/]+/)?[^/]+|\.[^/]+|(?:ts|js)config[^/]*"
    r"|appsettings[^/]*|launchSettings|settings|keybindings|tslint|deno|biome|turbo|nx|rush|api-extractor|typedoc|cspell"
    r"|devcontainer[^/]*|pyrightconfig|renovate|language-configuration|[^/]*-theme)\.json$"
)
_STRICT_JSON = ("package.json", "package-lock.json", "composer.json")
_JSON_STRING = r'"(?:[^"\\\n]|\\.)*"'
_JSON_COMMENT = re.compile(rf"({_JSON_STRING})|//[^\n]*|/\*[\s\S]*?\*/")
_JSON_TRAILING_COMMA = re.compile(rf"({_JSON_STRING}|[\[{{,]\s*,)|,(?=\s*[\]}}])")
# This matches a string of any of four kinds, a comment, a time, a trailing comma, a brace or a line break.
_TOML_TOKEN = re.compile(
    r'"""(?:[^\\]|\\.)*?"{3,5}' + r"|'''.*?'{3,5}" + r'|"(?:[^"\\\n]|\\.)*"' + r"|'[^'\n]*'|#[^\n]*"
    r"|\d\d:\d\d(?::\d\d)?(?:\.\d+)?(?:[+-]\d\d:\d\d)?|,(?=(?:\s|#[^\n]*\n)*\})|[{}\n]",
    re.DOTALL,
)
_TOML_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")


def json_faults(path: Path, text: str, *, earlier: str) -> list[Fault]:
    """Check JSON. It may have comments and last commas where that is usual, or where the `earlier` text has them."""
    if not text.strip() or not _json_fault(text):
        return []
    if _JSON_WITH_COMMENTS.search(str(path)) or _is_loose_json(earlier):
        text = _without_extras(text)
    fault = _json_fault(text)
    if not fault:
        return []
    if path.name not in _STRICT_JSON and path.suffix != ".ipynb" and not _json_fault(_without_comments(text)):
        return [Fault(fault.line, "a comment, which only some readers of JSON accept")]
    return [fault]


def toml_faults(text: str) -> list[Fault]:
    if not _toml_error(text):
        return []
    error = _toml_error(_as_older_toml(text))
    if not error:
        return []
    place = _TOML_PLACE.search(error)
    line = int(place[1]) if place and place[1] else text.rstrip().count("\n") + 1
    return [Fault(line, f"not valid TOML: {_TOML_PLACE.sub('', error)}")]


def yaml_faults(text: str) -> list[Fault]:
    import yaml

    try:
        for _ in yaml.parse(text, yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader):
            pass
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return [Fault(line, f"not valid YAML: {error.problem}")]
    except yaml.YAMLError:  # It has a character that this parser does not take, and others may.
        pass
    return []


def _blank_out(match: re.Match[str]) -> str:
    """Keep the first group, and turn any other match into spaces, so that every position stays as it was."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def _without_comments(text: str) -> str:
    return _JSON_COMMENT.sub(_blank_out, text)


def _without_extras(text: str) -> str:
    """Blank out JSON's comments and trailing commas."""
    return _JSON_TRAILING_COMMA.sub(_blank_out, _without_comments(text))


def _is_loose_json(text: str) -> bool:
    """Tell whether JSON has comments, or is valid but for trailing commas. In a broken file those may be mistakes."""
    if _without_comments(text) != text:
        return True
    with suppress(RecursionError):
        return bool(_json_fault(text)) and not _json_fault(_without_extras(text))
    return False


def _json_fault(text: str) -> Fault | None:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and _is_json_lines(text):
            return None
        if line := _line_of_trailing_comma(text, error.pos):  # Python words this one badly.
            return Fault(line, "not valid JSON: remove the last comma of this line")
        return Fault(error.lineno, f"not valid JSON: {error.msg} (column {error.colno})")
    return None


def _is_json_lines(text: str) -> bool:
    lines = [line for line in text.split("\n") if line.strip()]
    return len(lines) > 1 and not any(map(_json_fault, lines))


def _line_of_trailing_comma(text: str, error_position: int) -> int | None:
    before = text[: error_position + 1].removesuffix("}").removesuffix("]").rstrip()
    after = text[len(before) :].lstrip()
    if before.endswith(",") and after.startswith(("}", "]")):
        return before.count("\n") + 1
    return None


def _toml_error(text: str) -> str:
    try:
        tomllib.loads(text)
    except ValueError as error:
        return str(error)
    return ""


def _as_older_toml(text: str) -> str:
    """Rewrite what TOML 1.1 added: inline tables over several lines, two escapes, and times without seconds."""
    depth = 0  # of inline tables
    held_breaks = 0  # those taken out of an inline table, which are put back after it

    def rewrite(match: re.Match[str]) -> str:
        nonlocal depth, held_breaks
        token = match[0]
        if token == "{":
            depth += 1
        elif token == "}":
            depth -= 1
        elif token == "\n" and depth > 0:
            held_breaks += 1
            return " "
        elif token == "\n":
            token += "\n" * held_breaks  # Later lines keep their numbers.
            held_breaks = 0
        elif token == "," or token.startswith("#"):
            return ""
        elif token.startswith('"'):
            return re.sub(r"(\\\\)|\\e|\\x[0-9a-fA-F]{2}", lambda escape: escape[1] or "?", token)
        return re.sub(r"^\d\d:\d\d(?!:)", r"\g<0>:00", token)

    return _TOML_TOKEN.sub(rewrite, text.replace("\r\n", "\n"))
