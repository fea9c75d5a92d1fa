"""Taking the values out of a server's message. It prints a constant's value as its type, whichever file that is in."""

import re
from dataclasses import replace

from wakeline.tools.diagnostics.diagnostic import Diagnostic
from wakeline.tools.files.grammars import language_of

_IN_DOUBLE_QUOTES = r'"(?:[^"\\]|\\.)*"'
_IN_SINGLE_QUOTES = r"'(?:[^'\\]|\\.)*'"
_PYTHON_LITERAL = re.compile(rf"""Literal\[(?:{_IN_DOUBLE_QUOTES}|{_IN_SINGLE_QUOTES}|[^]"'])*\]?""")
_STRING = re.compile(f"{_IN_DOUBLE_QUOTES}?")  # A long one may have been cut short.


def without_literals(error: Diagnostic) -> Diagnostic:
    if language_of(error.path) == "python":
        return replace(error, message=_PYTHON_LITERAL.sub("Literal[…]", error.message))
    return replace(error, message=_STRING.sub('"…"', error.message))
