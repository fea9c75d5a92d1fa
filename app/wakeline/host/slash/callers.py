"""Who may run a slash command. Every command says, and `submission.py` enforces it."""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Anyone:
    """Any front end. A remote one still cannot mention a file outside the workspace."""


@dataclass(frozen=True, slots=True)
class LocalOnly:
    """Only a front end on this machine."""


@dataclass(frozen=True, slots=True)
class RemoteOnlyIf:
    """A remote front end too, but only with the arguments that pass this test."""

    accepts: Callable[[str], bool]

    @classmethod
    def matching(cls, pattern: str) -> "RemoteOnlyIf":
        return cls(lambda arguments: re.fullmatch(pattern, arguments, re.DOTALL) is not None)


@dataclass(frozen=True, slots=True)
class RemoteWithinWorkspace:
    """A remote front end too, but only if the files that the arguments may name are in the workspace."""

    paths_in: Callable[[str], list[str]]


Callers = Anyone | LocalOnly | RemoteOnlyIf | RemoteWithinWorkspace

ANYONE = Anyone()
LOCAL_ONLY = LocalOnly()
