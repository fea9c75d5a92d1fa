"""Telling whether a change has broken a Python, JSON or TOML file, whose dialect may be newer or looser than ours."""

import json
import re
import sys
import tomllib
import warnings
from contextlib import suppress
from pathlib import Path

from wakeline.core.text import well_formed
from wakeline.tools.files.newer_python import as_older_python

_NO_DIGITS = str.maketrans("", "", "0123456789")
_FILES_WITH_PYTHON_VERSION = (".python-version", ".venv/pyvenv.cfg", "venv/pyvenv.cfg")
_PYTHON_MINOR_VERSION = re.compile(r"(?m)^(?:version\w* *= *)?3\.(\d{1,3})")
_JSON_WITH_COMMENTS = re.compile(
    r"/(?:\.(?:vscode|devcontainer|zed|wakeline|claude|cursor)/.*|\.[^/]+|(?:ts|js)config[^/]*|devcontainer[^/]*"
    r"|appsettings[^/]*|launchSettings|settings|keybindings|tslint|deno|biome|turbo|nx|rush|api-extractor|typedoc|cspell"
    r"|pyrightconfig|renovate|language-configuration|[^/]*-theme)\.json$"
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


def syntax_remark(path: Path, old_text: str | None, new_text: str) -> str:
    """Return a line for the model if the new text has a fault that the old one lacked. A new file has no old text."""
    old = well_formed(old_text or "").removeprefix("\ufeff")
    new = well_formed(new_text).removeprefix("\ufeff")
    is_json = path.suffix.lower() == ".json"
    loose_json = is_json and (bool(_JSON_WITH_COMMENTS.search(str(path))) or _is_loose_json(old))
    fault = _fault(path, new, loose_json=loose_json)
    if not fault:
        return ""
    if old_text is not None:
        old_fault = _fault(path, old, loose_json=loose_json)
        if fault.translate(_NO_DIGITS) == old_fault.translate(_NO_DIGITS):  # It may have moved to another line.
            return ""
    if is_json and path.name not in _STRICT_JSON and not _json_fault(_without_comments(new)):
        return "Note: the file now has comments, which only some readers of JSON accept."
    return f"Warning: the file is now not valid {fault}. Fix that next."


def _fault(path: Path, text: str, *, loose_json: bool) -> str:
    """Return the file's language and what is wrong with the text, or "" if nothing is."""
    with suppress(RecursionError, MemoryError):  # Those are limits of ours, and no fault of the file's.
        match path.suffix.lower():
            case ".py" | ".pyi":
                fault = _python_fault(text)
                if fault and _may_use_newer_python(path):
                    return _python_fault(as_older_python(text))
                return fault
            case ".json":
                return _json_fault(_without_extras(text) if loose_json else text)
            case ".toml" if _toml_fault(text):
                return _toml_fault(_as_older_toml(text))
    return ""


def _python_fault(text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<file>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"Python: {error.msg} on line {error.lineno}"
    except ValueError as error:
        return f"Python: {error}"
    return ""


def _may_use_newer_python(path: Path) -> bool:
    """Tell whether the file's project may be written for a newer Python than ours.

    This goes by the version that the project names, if any. Running its interpreter could run the repository's code.
    """
    for folder in path.parents:
        for name in _FILES_WITH_PYTHON_VERSION:
            if minors := _minor_versions_in(folder / name):
                return max(minors) > sys.version_info.minor
        if (folder / ".git").exists() or (folder / "pyproject.toml").exists():
            break
    return True


def _minor_versions_in(file: Path) -> list[int]:
    with suppress(OSError):
        if file.is_file():
            return [int(minor) for minor in _PYTHON_MINOR_VERSION.findall(file.read_text(errors="replace"))]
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


def _json_fault(text: str) -> str:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and _is_json_lines(text):
            return ""
        if line := _line_of_trailing_comma(text, error.pos):  # Python words this one badly.
            return f"JSON: remove the last comma of line {line}"
        return f"JSON: {error}"
    return ""


def _is_json_lines(text: str) -> bool:
    lines = [line for line in text.split("\n") if line.strip()]
    return len(lines) > 1 and not any(map(_json_fault, lines))


def _line_of_trailing_comma(text: str, error_position: int) -> int | None:
    before = text[: error_position + 1].removesuffix("}").removesuffix("]").rstrip()
    after = text[len(before) :].lstrip()
    if before.endswith(",") and after.startswith(("}", "]")):
        return before.count("\n") + 1
    return None


def _toml_fault(text: str) -> str:
    try:
        tomllib.loads(text)
    except ValueError as error:
        return f"TOML: {error}"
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
