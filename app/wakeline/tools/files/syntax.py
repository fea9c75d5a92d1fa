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
_JSON_WITH_COMMENTS = re.compile(
    r"/(?:\.(?:vscode|devcontainer|zed|wakeline|claude|cursor)/.*|\.[^/]+|(?:ts|js)config[^/]*|devcontainer[^/]*"
    r"|appsettings[^/]*|launchSettings|settings|keybindings|tslint|deno|biome|turbo|nx|rush|api-extractor|typedoc|cspell"
    r"|pyrightconfig|renovate|language-configuration|[^/]*-theme)\.json$"
)
_STRICT_JSON = ("package.json", "package-lock.json", "composer.json")
_JSON_STRING = r'"(?:[^"\\\n]|\\.)*"'
_JSON_COMMENT = re.compile(rf"({_JSON_STRING})|//[^\n]*|/\*[\s\S]*?\*/")
_JSON_LAST_COMMA = re.compile(rf"({_JSON_STRING}|[\[{{,]\s*,)|,(?=\s*[\]}}])")
_TOML_TOKEN = re.compile(
    r'"""(?:[^\\]|\\.)*?"{3,5}' + r"|'''.*?'{3,5}" + r'|"(?:[^"\\\n]|\\.)*"' + r"|'[^'\n]*'|#[^\n]*"
    r"|\d\d:\d\d(?::\d\d)?(?:\.\d+)?(?:[+-]\d\d:\d\d)?|,(?=(?:\s|#[^\n]*\n)*\})|[{}\n]",
    re.DOTALL,
)


def syntax_remark(path: Path, old_text: str | None, new_text: str) -> str:
    """Give a line for the model if the new text has a fault that the old one lacked."""
    old, new = (well_formed(text or "").removeprefix("\ufeff") for text in (old_text, new_text))
    is_json = path.suffix.lower() == ".json"
    loose = is_json and (bool(_JSON_WITH_COMMENTS.search(str(path))) or _is_loose_json(old))
    fault = _fault(path, new, loose_json=loose)
    if not fault:
        return ""
    known = "" if old_text is None else _fault(path, old, loose_json=loose)
    if fault.translate(_NO_DIGITS) == known.translate(_NO_DIGITS):
        return ""
    if is_json and path.name not in _STRICT_JSON and not _json_fault(_JSON_COMMENT.sub(_blank, new)):
        return "Note: the file now has comments, which only some readers of JSON accept."
    return f"Warning: the file is now not valid {fault}. Fix that next."


def _fault(path: Path, text: str, *, loose_json: bool) -> str:
    with suppress(RecursionError, MemoryError):  # Those are limits of ours, and no fault of the file's.
        match path.suffix.lower():
            case ".py" | ".pyi":
                fault = _python_fault(text)
                return _python_fault(as_older_python(text)) if fault and _may_use_newer_python(path) else fault
            case ".json":
                return _json_fault(_without_extras(text) if loose_json else text)
            case ".toml":
                return _toml_fault(text) and _toml_fault(_as_older_toml(text))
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
    """Go by the version that the project names, if any. Running its interpreter could run the repository's code."""
    for folder in path.parents:
        for name in (".python-version", ".venv/pyvenv.cfg", "venv/pyvenv.cfg"):
            with suppress(OSError):
                text = (folder / name).read_text(errors="replace") if (folder / name).is_file() else ""
                if minors := re.findall(r"(?m)^(?:version\w* *= *)?3\.(\d{1,3})", text):
                    return max(map(int, minors)) > sys.version_info.minor
        if (folder / ".git").exists() or (folder / "pyproject.toml").exists():
            break
    return True


def _blank(match: re.Match[str]) -> str:
    """Keep the first group, and turn any other match into spaces, so that every position stays as it was."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def _without_extras(text: str) -> str:
    """Blank out JSON's comments and last commas."""
    return _JSON_LAST_COMMA.sub(_blank, _JSON_COMMENT.sub(_blank, text))


def _is_loose_json(text: str) -> bool:
    """Tell whether it has comments, or is sound but for last commas. In a broken file those may be mistakes too."""
    has_comments = _JSON_COMMENT.sub(_blank, text) != text
    with suppress(RecursionError):
        return has_comments or (bool(_json_fault(text)) and not _json_fault(_without_extras(text)))
    return False


def _json_fault(text: str) -> str:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        lines = [line for line in text.split("\n") if line.strip()]
        is_one_value_a_line = error.msg == "Extra data" and len(lines) > 1 and not any(map(_json_fault, lines))
        if is_one_value_a_line:
            return ""
        before = text[: error.pos + 1].removesuffix("}").removesuffix("]").rstrip()
        if before.endswith(",") and text[len(before) :].lstrip().startswith(("}", "]")):  # which Python words badly
            return f"JSON: remove the last comma of line {before.count(chr(10)) + 1}"
        return f"JSON: {error}"
    return ""


def _toml_fault(text: str) -> str:
    try:
        tomllib.loads(text)
    except ValueError as error:
        return f"TOML: {error}"
    return ""


def _as_older_toml(text: str) -> str:
    """Rewrite what TOML 1.1 added: inline tables over several lines, two escapes, and times without seconds."""
    depth = held_breaks = 0

    def rewrite(match: re.Match[str]) -> str:
        nonlocal depth, held_breaks
        token = match[0]
        if token in "{}":
            depth += 1 if token == "{" else -1
        elif token == "\n" and depth > 0:
            held_breaks += 1
            return " "
        elif token == "\n":
            token, held_breaks = "\n" * (held_breaks + 1), 0  # Later lines keep their numbers.
        elif token == "," or token.startswith("#"):
            return ""
        elif token.startswith('"'):
            return re.sub(r"(\\\\)|\\e|\\x[0-9a-fA-F]{2}", lambda escape: escape[1] or "?", token)
        return re.sub(r"^\d\d:\d\d(?!:)", r"\g<0>:00", token)

    return _TOML_TOKEN.sub(rewrite, text.replace("\r\n", "\n"))
