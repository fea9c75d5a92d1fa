"""The files in which symbols are looked for, and which of them to parse first.

Parsing a large project takes many seconds and reading it a fraction of one. So a file is parsed only if it holds the
name, and those in which the name looks defined go first.
"""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.secrets import Secrets
from wakeline.tools.files.grammars import language_of
from wakeline.tools.files.scan import LONGEST_SCAN_S, Scan
from wakeline.tools.symbols.definitions import Definition, Source

_MODIFIERS = (
    r"export|default|declare|abstract|async|unsafe|public|private|protected|readonly|static|override|get|set"
    r'|pub(?:\([\w: ]+\))?|extern(?: "\w+")?|mut|const(?= (?:fn|enum|unsafe) )'
)
_KEYWORDS = (
    r"def|class|type|function\*?|func(?: \([^)\n]*\))?|fn|struct|enum|union|trait|interface|mod|namespace|const|let|var"
    r"|macro_rules!"
)
_OWNERS = r"self|this|(?:module\.)?exports|[\w$]++\.prototype"
# This is what may stand on a line before a name that is being defined.
LEAD = rf"[ \t]*+(?:(?:{_MODIFIERS}) )*+(?:(?P<keyword>{_KEYWORDS}) +|(?:{_OWNERS})\.)?"
_LEAD = re.compile(rf"{LEAD}[#_$*]*")
# This is the rest of a line such as `render(view): void {`, which opens a method with no word before its name.
_OPENS_A_METHOD = re.compile(r"[\w$]+ ?[<(][^\n\"'`]*\{$(?<!=> \{)(?<![(,] \{)(?<!\(\{)", re.MULTILINE)
_LONGEST_LEAD = 200  # characters
_MINIFIED_LINE_CHARACTERS = 1000  # on average
_SMALLEST_MINIFIED = 5000  # characters


class Likelihood(IntEnum):
    """How much a name looks defined in a file, most first."""

    DECLARED = 0  # It follows a word such as `def`, opens a method, or begins a line that is not indented.
    LEADS_A_LINE = 1
    ONLY_HELD = 2


@dataclass(frozen=True, slots=True)
class Located:
    path: str  # as the workspace names it
    definition: Definition


def likelihood(text: str, positions: Iterable[int]) -> Likelihood | None:
    """Judge a file by the places where a name stands in it. Return None if there are none."""
    best = None
    for position in positions:
        found = likelihood_at(text, position)
        if found is Likelihood.DECLARED:
            return found
        best = min(found, best or found)
    return best


def likelihood_at(text: str, position: int) -> Likelihood:
    window = max(position - _LONGEST_LEAD, 0)
    line_start = max(text.rfind("\n", window, position) + 1, window)
    lead = _LEAD.fullmatch(text, line_start, position)
    if not lead:
        return Likelihood.ONLY_HELD
    is_indented = lead[0][:1].isspace()
    follows_a_keyword = lead["keyword"] not in (None, "const", "let", "var")  # Those mostly declare local variables.
    if follows_a_keyword or not is_indented or _OPENS_A_METHOD.match(text, position):
        return Likelihood.DECLARED
    return Likelihood.LEADS_A_LINE


def is_minified(text: str) -> bool:
    return len(text) > max(_SMALLEST_MINIFIED, _MINIFIED_LINE_CHARACTERS * text.count("\n"))


class CodeFiles:
    """The files that one look-up may see. It reads the disk, so use it on a thread."""

    def __init__(
        self,
        workspace: Workspace,
        secrets: Secrets,
        *,
        is_forbidden: Callable[[str], bool],
        abandoned: threading.Event | None = None,
        limit_s: float = LONGEST_SCAN_S,
    ) -> None:
        self.workspace = workspace
        self.scan = Scan(workspace)
        self.was_stopped = False
        self._secrets = secrets
        self._is_forbidden = is_forbidden
        self._abandoned = abandoned or threading.Event()
        self._deadline = time.monotonic() + limit_s

    def in_time(self, paths: Iterable[str]) -> Iterator[str]:
        """Yield the paths until the time is up, or nobody waits any more."""
        for path in paths:
            if self._abandoned.is_set() or time.monotonic() > self._deadline:
                self.was_stopped = True
                return
            yield path

    def unmasked_sources(self, starts: Iterable[Path]) -> Iterator[tuple[str, str]]:
        """Yield the path and text of each file that we can parse. The text is only for choosing among them."""
        for start in starts:
            for path in self.in_time(self.scan.files(start)):
                if language_of(path) and not is_minified(text := self.scan.read_text(path)):
                    yield path, text

    def visible_text(self, path: str) -> str:
        """Return a file's text as read_file would show it, or "" if a rule forbids that."""
        if self._is_forbidden(path):
            return ""
        return self._secrets.mask(self.scan.read_text(path))

    def definitions_in(self, path: str) -> list[Located]:
        language = language_of(path)
        if not language:
            return []
        name = self.workspace.name(Path(path))
        definitions = Source(self.visible_text(path), language).definitions()
        return [Located(name, each) for each in definitions if each.introduces_name]
