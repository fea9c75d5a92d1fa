"""What the text of a command, or of code, says about the files that it may touch."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from wakeline.core.intent import Intent
from wakeline.policy.shell import parser
from wakeline.policy.shell.parser import Step, Word

_TOKEN = re.compile(r"""[^\s'"`,;:=()<>\[\]{}|&\0]+""")
_PLACE_IN_A_FILE = re.compile(r""":\d|::|", line \d|\(\d+,\d+\)""")  # as a traceback or a compiler gives it
_MOST_MATCHES = 2000
_MOST_FOLDERS = 8


@dataclass(frozen=True)
class Source:
    text: str
    folder: Path  # where it begins
    is_shell: bool = False

    @classmethod
    def of(cls, intent: Intent, root: Path) -> "Source":
        folder = intent.path or root
        if intent.command:
            return cls(intent.command, folder, is_shell=True)
        return cls(f"{intent.summary}\n{intent.preview}", folder)

    @cached_property
    def steps(self) -> list[Step]:
        """Its simple commands, with those that it hands to another shell."""
        return list(_steps(self.text, depth=0)) if self.is_shell else []

    @cached_property
    def written_by_redirection(self) -> list[Word]:
        redirections = parser.split(self.text).redirections if self.is_shell else []
        return [Word(each.partition(" ")[2]) for each in redirections if ">" in each.partition(" ")[0]]

    @cached_property
    def folders(self) -> list[Path]:
        """Every folder that a relative path may start from, since a `cd` can fail or be in a subshell."""
        folders = [self.folder]
        for step in self.steps:
            if len(step.words) > 1 and step.words[0].text in ("cd", "pushd"):
                targets = (Path(os.path.normpath(each / _expanded(step.words[-1].text))) for each in tuple(folders))
                folders += [target for target in targets if os.path.isdir(target)]  # noqa: PTH112
                del folders[_MOST_FOLDERS:]
        return folders

    def paths_of(self, words: Iterable[Word]) -> set[Path]:
        """Give each existing path that one of these words can stand for."""
        found: set[str] = set()
        for word in set(words):
            for folder in self.folders if word.text and "\0" not in word.text else ():
                if word.glob:
                    pattern = os.path.join(glob.escape(str(folder)), _expanded(word.glob))  # noqa: PTH118
                    found.update(islice(glob.iglob(pattern), _MOST_MATCHES))  # noqa: PTH207
                elif os.path.lexists(path := folder / _expanded(word.text)):
                    found.add(str(path))
        return {_without_links_above(path) for path in found}

    def all_paths(self) -> set[Path]:
        """Give each existing path that it seems to name anywhere, even within code."""
        words = [word for step in self.steps for word in step.words]
        return self.paths_of([*words, *map(Word, tokens_in(self.text))])


def tokens_in(text: str) -> set[str]:
    """Give the words that could be paths. One that only says where an error lies is left out."""
    return {match[0] for match in _TOKEN.finditer(text) if not _PLACE_IN_A_FILE.match(text, match.end())}


def _steps(line: str, depth: int) -> Iterator[Step]:
    for step in parser.split(line).steps:
        words = [word.text for word in step.words]
        scripts = [
            script
            for program, option, script in zip(words, words[1:], words[2:], strict=False)
            if program.rpartition("/")[2] in parser.SHELLS and re.fullmatch(r"-\w*c", option)
        ]
        if scripts and depth < 3:
            yield from _steps(scripts[0], depth + 1)
        else:
            yield step


def _expanded(text: str) -> str:
    return os.path.expanduser(os.path.expandvars(text.replace("\0", "")))  # noqa: PTH111


def _without_links_above(path: str) -> Path:
    folder, name = os.path.split(os.path.normpath(path))
    return Path(os.path.realpath(folder), name)
