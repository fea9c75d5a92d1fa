"""The names by which a symbol is asked for, such as `area`, `Circle.area` or `shapes::Circle`."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from wakeline.tools.symbols.code_files import Located

_SEPARATOR = re.compile(r"\.#?|::|#|->")
_TYPE_ARGUMENTS = re.compile(r"(?<=\w)(?:<[^()]*>|\[[^()]*\])")
_GO_RECEIVER = re.compile(r"(?:^|(?<=[ .]))\((?:\w+ )?\*?(\w+)\)[. ](?=\w)")  # as in `(*Stack).Push`
_NO_OWNERS = ("self", "this", "cls", "Self", "crate", "prototype")


@dataclass(frozen=True, slots=True)
class SymbolName:
    name: str
    owners: tuple[str, ...] = ()  # the classes, functions or modules that it is in, outermost first

    @classmethod
    def parse(cls, text: str) -> "SymbolName":
        """Read a name, with or without what a person would write around it, as in `def area()` or `@cache`."""
        text = _GO_RECEIVER.sub(r"\1.", _TYPE_ARGUMENTS.sub("", text))
        words = text.partition("(")[0].split() or [""]
        parts = [part for part in _SEPARATOR.split(words[-1].strip("@!:")) if part] or [""]
        return cls(parts[-1], tuple(part for part in parts[:-1] if part not in _NO_OWNERS))

    def __str__(self) -> str:
        return ".".join((*self.owners, self.name))

    def is_of(self, found: Located) -> bool:
        return found.definition.name.removeprefix("#") == self.name and self.has_owners_of(found)

    def has_owners_of(self, found: Located) -> bool:
        """Tell whether our owners all enclose the definition, in that order. Its folders and its file count too."""
        theirs = iter((*PurePath(found.path).with_suffix("").parts, *found.definition.owners))
        return all(owner in theirs for owner in self.owners)
