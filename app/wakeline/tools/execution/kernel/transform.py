"""Calls a code node's function. It needs only the standard library, of 3.8 or later.

Standard input is a file that holds the request as JSON. The result, as JSON, takes its place there.
"""

from __future__ import annotations

import ast
import builtins
import json
import os
import resource
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any

FILE_NAME = "<code node>"
MOST_MEMORY_BYTES = 2 * 1024**3
ALARM_MARGIN_S = 5
ALLOWED_BUILTINS = (
    *("len", "str", "int", "float", "bool", "list", "dict", "tuple", "set", "range", "enumerate", "zip", "map"),
    *("filter", "sorted", "reversed", "min", "max", "sum", "abs", "round", "isinstance", "type", "any", "all"),
    *("divmod", "pow", "ord", "chr", "repr", "next", "iter", "frozenset"),
    *("Exception", "ValueError", "TypeError", "KeyError", "IndexError", "ZeroDivisionError", "RuntimeError"),
)
# Besides names with two underscores, these lead from a generator or a traceback to this script's own globals.
FORBIDDEN_PREFIXES = ("__", "gi_", "cr_", "ag_", "tb_", "f_back", "f_globals", "f_builtins", "f_locals")


def refuse_forbidden(tree: ast.AST) -> None:
    for node in ast.walk(tree):
        if forbidden := forbidden_part(node):
            line = getattr(node, "lineno", "?")
            sys.exit(f"Line {line}: {forbidden} is not allowed unless permissions is full_access.")


def forbidden_part(node: ast.AST) -> str:
    """Return the words for what this node may not do without full access, or "" if it is harmless."""
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return "an import"
    if isinstance(node, ast.Name) and (node.id in ("exec", "eval", "compile") or node.id.startswith("__")):
        return node.id
    if isinstance(node, ast.Attribute) and node.attr.startswith(FORBIDDEN_PREFIXES):
        return node.attr
    # A class pattern reads attributes too. Python 3.8 has no `ast.MatchClass` to test for.
    if any(name.startswith(FORBIDDEN_PREFIXES) for name in getattr(node, "kwd_attrs", ())):
        return "that pattern"
    return ""


def as_json(value: Any) -> Any:
    return sorted(value, key=str) if isinstance(value, (set, frozenset)) else str(value)


def call(request: dict[str, Any]) -> Any:
    tree = ast.parse(request["code"], FILE_NAME)
    variables: dict[str, Any] = {"__name__": "node"}
    if request["full_access"]:
        sys.path[0] = os.getcwd()  # noqa: PTH109
    else:
        refuse_forbidden(tree)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY_BYTES, MOST_MEMORY_BYTES))
        variables["__builtins__"] = {name: getattr(builtins, name) for name in ALLOWED_BUILTINS}
        variables["print"] = lambda *_, **__: None
    exec(compile(tree, FILE_NAME, "exec", dont_inherit=True), variables)
    function = variables.get(request["function"])
    if not callable(function):
        sys.exit(f"The code has no function called {request['function']}.")
    return function(request["input"])


def describe(error: Exception) -> str:
    description = f"{type(error).__name__}: {error}"
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == FILE_NAME]
    return f"{description} (line {lines[-1]})" if lines else description


def main() -> None:
    with os.fdopen(os.dup(0), "r+b") as file:
        request = json.load(file)
        file.seek(0)
        file.truncate()
        signal.alarm(int(request["timeout_s"]) + ALARM_MARGIN_S)  # wakeline may be killed before it stops this.
        try:
            file.write(json.dumps(call(request), default=as_json).encode())
        except Exception as error:
            sys.exit(describe(error))


if __name__ == "__main__":
    main()
