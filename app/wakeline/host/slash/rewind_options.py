"""The arguments that /rewind, /redo, /fork and /snapshot load share."""

import os
from dataclasses import dataclass, field

from wakeline.config.environment import expand_user
from wakeline.core.errors import UsageError
from wakeline.core.file_changes import ConflictChoice
from wakeline.core.text import one_line
from wakeline.host.screens import RewindScope
from wakeline.host.slash.arguments import parse_number, split_words

SCOPES = {"--files": "Only the files", "--chat": "Only the conversation"}
_CHOICES: dict[str, ConflictChoice] = {"--keep": "keep", "--merge": "merge", "--restore": "restore"}
_WITH_A_VALUE = (*_CHOICES, "--to", "--seen", "--preview")
_LISTING = "--files, --chat, --yes, --to EVENT, and --keep, --merge or --restore PATH"


@dataclass(kw_only=True)
class RewindOptions:
    subject: str = ""  # The words that are no options, such as a number of turns.
    chat: bool = True
    files: bool = True
    skips_questions: bool = False
    to_seq: int = 0
    choices: dict[str, ConflictChoice] = field(default_factory=dict)  # By path, with * for every conflict.
    seen: str = ""  # The session's position when a screen showed it.
    preview: str = ""  # The key of the plan that the screen showed.

    @classmethod
    def parse(cls, text: str) -> "RewindOptions":
        options = cls()
        scopes = set()
        words = iter(split_words(text))
        for word in words:
            value = next(words, "") if word in _WITH_A_VALUE else ""
            if value:
                options._set(word, value)
            elif word in SCOPES:
                scopes.add(word)
            elif word == "--yes":
                options.skips_questions = True
            elif word.startswith("--"):
                raise UsageError(f"{one_line(word)} is not an option here, or lacks its value. There are {_LISTING}.")
            else:
                options.subject = f"{options.subject} {word}".strip()
        if scopes:
            options.chat = "--chat" in scopes
            options.files = "--files" in scopes
        return options

    def _set(self, option: str, value: str) -> None:
        if option == "--to":
            self.to_seq = parse_number(value.removeprefix("#"))
        elif option == "--seen":
            self.seen = value
        elif option == "--preview":
            self.preview = value
        else:
            self.choices[os.path.normpath(expand_user(value))] = _CHOICES[option]

    @property
    def scope(self) -> RewindScope:
        if self.chat and self.files:
            return "both"
        return "chat" if self.chat else "files"
