"""The Python that a code node holds."""

import keyword
import re
from textwrap import dedent, indent
from typing import NamedTuple

from wakeline.core.json_values import as_text
from wakeline.workflows.definition.graph import Node


class CodeSource(NamedTuple):
    module: str
    function: str  # the one to call


def source_of(node: Node) -> CodeSource:
    """Return the node's own module, or one that is made around its `codeBody` with each pin as a local variable."""
    body = node.data.get("codeBody")
    if not isinstance(body, str):
        function = as_text(node.data.get("functionName")).strip() or "transform"
        return CodeSource(as_text(node.data.get("code")), function)

    pins = {re.sub(r"\W|^(?=\d)", "_", pin): pin for pin in node.inputs if pin not in ("permissions", "_input")}
    lines = [f"{_not_a_keyword(name)} = _input.get({pin!r})" for name, pin in pins.items() if name]
    if body.strip():
        lines.append(dedent(body.replace("\r\n", "\n")).strip("\n"))
    else:
        lines.append("return _input")
    return CodeSource("def transform(_input):\n" + indent("\n".join(lines), "    "), "transform")


def _not_a_keyword(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name
