"""The definitions in one source file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wakeline.core.text import one_line
from wakeline.tools.files.grammars import Language, parse
from wakeline.tools.symbols.queries import definitions_query

if TYPE_CHECKING:
    from tree_sitter import Node, Tree

_LONGEST_SIGNATURE = 400  # characters
_LONGEST_VALUE = 100  # characters of a definition that has no body, such as a constant
_MOST_RANGES = 50  # With more, one look at the whole file is quicker than one at each.
_FUNCTIONS = ("function", "method")
_HAVING_METHODS = ("class", "impl", "trait")
_VALUES = ("variable", "constant")
# A node of one of these types belongs to the definition inside it, if it holds no other.
_WRAPPERS = {
    *("decorated_definition", "export_statement", "ambient_declaration", "lexical_declaration"),
    *("variable_declaration", "type_declaration", "const_declaration", "var_declaration"),
}
# A node of one of these types belongs to the definition just below it.
_PREAMBLES = {"comment", "line_comment", "block_comment", "attribute_item", "decorator"}
_COMMENT_START = re.compile(rb"(?<!\S)(?:#|//)")
_REQUIRE = re.compile(rb"require\([^()]*\)(?:\.\w+)*")
# This finds Stack in `*Stack[T]`, `&'a mut std::Stack<T>` and `Stack.prototype`.
_TYPE_NAME = re.compile(r"([\w$]+)(?:\.prototype)?(?:[<\[].*)?$", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Definition:
    kind: str  # as the queries name it, such as "class"
    name: str
    owners: tuple[str, ...]  # the names of what it is defined in, outermost first
    first_line: int  # This includes its decorators, and the comment above it.
    last_line: int
    signature: str
    depth: int  # how many other definitions it is written inside
    span: range  # its bytes
    name_start: int  # the byte at which its name stands

    @property
    def qualified_name(self) -> str:
        return ".".join((*self.owners, self.name))

    @property
    def lines(self) -> str:
        if self.first_line == self.last_line:
            return str(self.first_line)
        return f"{self.first_line}-{self.last_line}"

    @property
    def is_data(self) -> bool:
        return self.kind in (*_VALUES, "field", "attribute", "member")

    @property
    def introduces_name(self) -> bool:
        """Tell whether the name comes from here. Rust's `impl` only adds to a type that is defined elsewhere."""
        return self.kind != "impl"


@dataclass(frozen=True, slots=True)
class _Capture:
    kind: str
    node: "Node"
    name: "Node"
    owner: "Node | None"  # This is for a method that is written outside its type.


class Source:
    """A parsed file."""

    def __init__(self, text: str, language: Language) -> None:
        self.language = language
        self.data = text.encode(errors="replace")
        self.tree: Tree = parse(self.data, language)

    def text_of(self, node: "Node") -> str:
        return self.data[node.start_byte : node.end_byte].decode(errors="replace")

    def definitions(self, *, around: Sequence[range] | None = None) -> list[Definition]:
        """List the definitions in order, leaving out local variables and imports.

        Given some ranges of bytes, it may leave out those that are `around` none of them, which is much quicker.
        """
        if around is None or len(around) > _MOST_RANGES:
            around = [range(len(self.data))]
        found: list[Definition] = []
        enclosing: list[Definition] = []
        fields: set[str] = set()
        for capture in self._captures(around):
            while enclosing and not _is_inside(capture, enclosing[-1]):
                enclosing.pop()
            is_in_function = bool(enclosing) and enclosing[-1].kind in _FUNCTIONS
            if capture.kind in _VALUES and (is_in_function or self._is_an_import(capture.node)):
                continue
            definition = self._definition(capture, enclosing)
            if capture.kind == "attribute":  # Only the first assignment to `self.x` defines it.
                if definition.qualified_name in fields:
                    continue
            elif capture.kind != "field":
                enclosing.append(definition)
            fields.add(definition.qualified_name)
            found.append(definition)
        return found

    def _is_an_import(self, node: "Node") -> bool:
        value = node.child_by_field_name("value")
        return bool(value and _REQUIRE.fullmatch(self.data, value.start_byte, value.end_byte))

    def _captures(self, spans: Sequence[range]) -> list[_Capture]:
        from tree_sitter import QueryCursor

        cursor = QueryCursor(definitions_query(self.language))
        matches = []
        for span in spans:
            cursor.set_byte_range(span.start, span.stop)
            matches += cursor.matches(self.tree.root_node)
        by_name_start: dict[int, _Capture] = {}
        for _, nodes in sorted(matches, key=lambda match: match[0]):
            [kind] = nodes.keys() - {"name", "owner", "self"}
            owner = nodes["owner"][0] if "owner" in nodes else None
            for name in nodes["name"]:
                by_name_start.setdefault(name.start_byte, _Capture(kind, nodes[kind][0], name, owner))
        return sorted(by_name_start.values(), key=lambda each: (each.node.start_byte, each.name.start_byte))

    def _definition(self, capture: _Capture, enclosing: list[Definition]) -> Definition:
        whole = _with_wrappers(capture.node)
        name = self.text_of(capture.name)
        return Definition(
            kind=_kind(capture, enclosing),
            name=_type_name(name) if capture.kind == "impl" else name,
            owners=self._owners(capture, enclosing),
            first_line=self._first_line(whole),
            last_line=_last_line(whole),
            signature=self._signature(capture.node, whole),
            depth=len(enclosing),
            span=range(whole.start_byte, whole.end_byte),
            name_start=capture.name.start_byte,
        )

    def _owners(self, capture: _Capture, enclosing: list[Definition]) -> tuple[str, ...]:
        if capture.owner:
            return (_type_name(self.text_of(capture.owner)),)
        if not enclosing:
            return ()
        if capture.kind == "attribute":  # It belongs to the class, and not to the method that sets it.
            method = next((each for each in reversed(enclosing) if each.kind == "method"), None)
            if method:
                return method.owners
        return (*enclosing[-1].owners, enclosing[-1].name)

    def _first_line(self, node: "Node") -> int:
        while (above := node.prev_named_sibling) and above.type in _PREAMBLES:
            line_start = above.start_byte - above.start_point.column
            is_alone = not self.data[line_start : above.start_byte].strip()
            if not is_alone or _last_line(above) < node.start_point.row:
                break
            node = above
        return node.start_point.row + 1

    def _signature(self, node: "Node", whole: "Node") -> str:
        """Return all before the body, on one line. What has no body is given by its first line."""
        start = whole.start_byte
        for child in (*whole.children, *node.children):
            if child.type == "decorator":
                start = child.end_byte
        value = node.child_by_field_name("value") or node.child_by_field_name("right") or node
        if body := value.child_by_field_name("body"):
            signature = one_line(self._without_comments(whole, range(start, body.start_byte)), _LONGEST_SIGNATURE)
            return signature.replace("( ", "(").replace(", )", ")").replace(" )", ")").removesuffix(":")
        text = self.data[start : min(whole.end_byte, start + 4 * _LONGEST_SIGNATURE)].decode(errors="ignore")
        if node.child_by_field_name("parameters"):
            return one_line(text, _LONGEST_SIGNATURE)
        return one_line(text.strip().partition("\n")[0], _LONGEST_VALUE)

    def _without_comments(self, node: "Node", span: range) -> str:
        """Return these bytes of a node. A comment would swallow the rest, once they are all on one line."""
        text = self.data[span.start : span.stop]
        for start in reversed([match.start() for match in _COMMENT_START.finditer(text)]):
            found = node.named_descendant_for_byte_range(span.start + start, span.start + start + 1)
            if found and "comment" in found.type and found.start_byte == span.start + start:
                line_end = text.find(b"\n", start)
                text = text[:start] + text[line_end:]
        return text.decode(errors="replace")


def _is_inside(capture: _Capture, definition: Definition) -> bool:
    """Tell whether it is part of that definition. In `a, b = c = f()`, none of the names belongs to another."""
    if definition.kind in _VALUES and capture.kind in _VALUES:
        return False
    return capture.node.start_byte in definition.span


def _kind(capture: _Capture, enclosing: list[Definition]) -> str:
    is_in_type = bool(enclosing) and enclosing[-1].kind in _HAVING_METHODS
    if is_in_type and capture.kind == "function":
        return "method"
    if is_in_type and capture.kind == "variable":
        return "field"
    return capture.kind


def _with_wrappers(node: "Node") -> "Node":
    while (parent := node.parent) and parent.type in _WRAPPERS:
        if sum(child.type == node.type for child in parent.named_children) > 1:
            break
        node = parent
    return node


def _last_line(node: "Node") -> int:
    row, column = node.end_point
    return row + 1 if column else row


def _type_name(text: str) -> str:
    match = _TYPE_NAME.search(text)
    return match[1] if match else one_line(text, _LONGEST_VALUE)
