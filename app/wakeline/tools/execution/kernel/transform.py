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

NAME = "<code node>"
MOST_BYTES = 2 << 30
OFFERED = (
    *("len", "str", "int", "float", "bool", "list", "dict", "tuple", "set", "range", "enumerate", "zip", "map"),
    *("filter", "sorted", "reversed", "min", "max", "sum", "abs", "round", "isinstance", "type", "any", "all"),
    *("divmod", "pow", "ord", "chr", "repr", "next", "iter", "frozenset"),
    *("Exception", "ValueError", "TypeError", "KeyError", "IndexError", "ZeroDivisionError", "RuntimeError"),
)
# Besides names with two underscores, these lead from a generator or a traceback to this script's own globals.
WAYS_OUT = ("__", "gi_", "cr_", "ag_", "tb_", "f_back", "f_globals", "f_builtins", "f_locals")


def check(tree: ast.AST) -> None:
    for node in ast.walk(tree):
        what = ""
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            what = "an import"
        elif isinstance(node, ast.Name) and (node.id in ("exec", "eval", "compile") or node.id.startswith("__")):
            what = node.id
        elif isinstance(node, ast.Attribute) and node.attr.startswith(WAYS_OUT):
            what = node.attr
        elif any(name.startswith(WAYS_OUT) for name in getattr(node, "kwd_attrs", ())):
            what = "that pattern"
        if what:
            sys.exit(f"Line {getattr(node, 'lineno', '?')}: {what} is not allowed unless permissions is full_access.")


def as_json(value: Any) -> Any:
    return sorted(value, key=str) if isinstance(value, (set, frozenset)) else str(value)


def call(request: dict[str, Any]) -> Any:
    tree = ast.parse(request["code"], NAME)
    names: dict[str, Any] = {"__name__": "node"}
    if request["full_access"]:
        sys.path[0] = os.getcwd()  # noqa: PTH109
    else:
        check(tree)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
        names["__builtins__"] = {name: getattr(builtins, name) for name in OFFERED}
        names["print"] = lambda *_, **__: None
    exec(compile(tree, NAME, "exec", dont_inherit=True), names)
    if not callable(function := names.get(request["function"])):
        sys.exit(f"The code has no function called {request['function']}.")
    return function(request["input"])


def main() -> None:
    with os.fdopen(os.dup(0), "r+b") as file:
        request = json.load(file)
        file.seek(0)
        file.truncate()
        signal.alarm(int(request["timeout_s"]) + 5)  # in case wakeline is killed meanwhile
        try:
            file.write(json.dumps(call(request), default=as_json).encode())
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == NAME]
            sys.exit(f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else ""))


if __name__ == "__main__":
    main()
