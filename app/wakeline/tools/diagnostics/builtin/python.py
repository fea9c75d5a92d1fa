"""Broken syntax and undefined names in Python, which may be newer than the one that we run on."""

import ast
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wakeline.tools.diagnostics.builtin.fault import Fault
from wakeline.tools.diagnostics.builtin.newer_python import as_older_python, names_of_type_syntax
from wakeline.tools.diagnostics.diagnostic import line_at, lines_of

_FILES_WITH_PYTHON_VERSION = (".python-version", ".venv/pyvenv.cfg", "venv/pyvenv.cfg")
_PYTHON_MINOR_VERSION = re.compile(r"""(?m)^(?:version\w* *= *|requires-python *= *["'][>~=]= *)?3\.(\d{1,3})""")
_FIRST_WITH_LAZY_ANNOTATIONS = 14
# Newer and older versions of Python define these, or else gettext, IPython, Sphinx or a type checker does.
_DEFINED_ELSEWHERE = (
    *("PythonFinalizationError", "ImportCycleError", "frozendict", "sentinel", "__lazy_import__", "__annotate__"),
    *("unicode", "basestring", "long", "unichr", "xrange", "raw_input", "execfile"),
    *("_", "get_ipython", "display", "reveal_type", "__path__", "__IPYTHON__"),
)
_MAKES_NAMES_AT_RUN_TIME = re.compile(
    r"\b(?:globals|locals|vars)\(\)(?:\.update\(|\.setdefault\(|\[[^\n]*\] *=(?!=))|^exec\(|\bglobal_enum\b"
    r"|\w\([^()\n]*\bglobals\(\)|= *globals\(\)$|\._convert_\(|\bsetattr\((?:sys\.modules|builtins)",
    re.MULTILINE,
)
_SILENCES_A_LINE = re.compile(
    r"# *(?:noqa(?!:)|noqa:.*F82|(?:type|pyright): *ignore(?!\[)|.*(?:name-defined|undefined-?var))", re.IGNORECASE
)
# A notebook that is kept as a script has magic commands, and names that its host defines.
_HAS_CELLS = re.compile(r"(?m)^# (?:%%|Databricks notebook source)")
_ONLY_IN_A_NOTEBOOK = re.compile(r"(?m)^[ \t]*(?:%%?|!)[a-zA-Z]|^(?:\w+ = )?await |^# MAGIC |^# COMMAND ---")
_SILENCES_A_FILE = re.compile(r"(?im)^# *(?:flake8|ruff): *noqa(?: *$|:.*F82)")


def syntax_faults(path: Path, text: str) -> list[Fault]:
    faults = [] if _is_a_notebook(text) else _compile_faults(text)
    if faults and _may_use_python_after(sys.version_info.minor, path, _FILES_WITH_PYTHON_VERSION):
        return _compile_faults(as_older_python(text))
    return faults


def _is_a_notebook(text: str) -> bool:
    return bool(_HAS_CELLS.search(text) and _ONLY_IN_A_NOTEBOOK.search(text))


def _compile_faults(text: str) -> list[Fault]:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<file>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return [Fault(error.lineno or 1, f"not valid Python: {error.msg}")]
    except ValueError as error:
        return [Fault(1, f"not valid Python: {error}")]
    return []


def undefined_names(path: Path, text: str) -> list[Fault]:
    """Find the uses of names that nothing defines. The text must have no syntax faults."""
    from pyflakes import checker, messages

    if _MAKES_NAMES_AT_RUN_TIME.search(text) or _SILENCES_A_FILE.search(text) or _is_a_notebook(text):
        return []
    defined = list(_DEFINED_ELSEWHERE)
    try:
        tree = _parse(text)
    except SyntaxError:
        tree = _parse(as_older_python(text))
        defined += names_of_type_syntax(text)
    if path.suffix == ".pyi":  # A stub is never run, so the order of its definitions does not matter.
        defined += _names_bound_in(tree)
    if _may_use_python_after(_FIRST_WITH_LAZY_ANNOTATIONS - 1, path, (*_FILES_WITH_PYTHON_VERSION, "pyproject.toml")):
        tree.body.insert(0, _parse("from __future__ import annotations").body[0])
    with warnings.catch_warnings(action="ignore"):
        found = checker.Checker(tree, path.name, builtins=defined, withDoctest=False).messages

    lines = lines_of(text)
    in_code = {(node.id, node.lineno) for node in ast.walk(tree) if isinstance(node, ast.Name)}
    faults = set()
    for message in found:
        if not isinstance(message, messages.UndefinedName | messages.UndefinedLocal):
            continue
        name = message.message_args[0]
        line = line_at(lines, message.lineno)
        is_in_a_string = (name, message.lineno) not in in_code
        if _SILENCES_A_LINE.search(line) or (is_in_a_string and _may_be_a_value(name, line)):
            continue
        if isinstance(message, messages.UndefinedLocal):
            faults.add(Fault(message.lineno, f"local variable `{name}` is used before it is assigned"))
        else:
            faults.add(Fault(message.lineno, f"undefined name `{name}`"))
    return sorted(faults)


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _names_bound_in(tree: ast.Module) -> list[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            names.append(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
    return names


def _may_be_a_value(name: str, line: str) -> bool:
    """Tell whether pyflakes may have read a string as a type, as it does with an imported alias of `Literal`."""
    is_named_like_a_class = name[0].isupper() and not name.isupper()
    return not is_named_like_a_class and bool(re.search(rf"""["']{name}["']""", line))


def _may_use_python_after(minor: int, path: Path, version_files: Sequence[str]) -> bool:
    """Tell whether the file's project may be written for a later Python 3 than that.

    This goes by the version that the project names, if any. Running its interpreter could run the repository's code.
    """
    for folder in path.parents:
        for name in version_files:
            if minors := _minor_versions_in(folder / name):
                return max(minors) > minor
        if (folder / ".git").exists() or (folder / "pyproject.toml").exists():
            break
    return True


def _minor_versions_in(file: Path) -> list[int]:
    with suppress(OSError):
        if file.is_file():
            return [int(minor) for minor in _PYTHON_MINOR_VERSION.findall(file.read_text(errors="replace"))]
    return []
