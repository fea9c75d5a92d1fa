"""Whether a command's own line or output names a file as one that it changes."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from wakeline.core.values import Delta
from wakeline.engine.rewind.sources import Source, tokens_in
from wakeline.policy.checks import role_of
from wakeline.policy.shell import Step, Word

_INTERPRETER = re.compile(r"(?:\S*/)?(?:python[\d.]*|node|deno|bun|tsx|ruby|perl|php|(?:ba|z|da)?sh)")


class _Names:
    def __init__(self, root: Path) -> None:
        self._prefix = f"{root}/"
        self._words: set[str] = set()
        self._globs: set[str] = set()
        self._texts: list[str] = []

    def add_text(self, text: str) -> None:
        text = text.replace(self._prefix, "")
        self._texts.append(text)
        self._words.update(self._plain(token.rstrip(".")) for token in tokens_in(text))

    def add_words(self, words: Sequence[Word]) -> None:
        for word in words:
            self.add_text(word.text)
            self._words.add(self._plain(word.text))
            if word.glob:
                self._globs.add(self._plain(word.glob))

    def _plain(self, name: str) -> str:
        return re.sub(r"^(?:\.\.?/)+", "", name.removeprefix(self._prefix)).rstrip("/")

    def __contains__(self, path: str) -> bool:
        """The end of a path is enough, since a command may have changed its folder."""
        parts = path.split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        if not self._words.isdisjoint(endings):
            return True
        if any(fnmatchcase(end, x) for x in self._globs for end in endings if end.count("/") == x.count("/")):
            return True
        is_one_word = tokens_in(path) == {path}
        return not is_one_word and any(path in text for text in self._texts)


class Mentions:
    """Naming a file is not always a sign of changing it: a test run names the very files that the user is editing."""

    def __init__(self, sources: Sequence[Source], output: str, root: Path) -> None:
        self._changed = _Names(root)  # by a command that may change any file
        self._made = _Names(root)  # by a check or a build, which makes new files and changes none of the user's
        roles = set()
        for source in sources:
            if not source.is_shell:
                roles.add("writes")
                self._changed.add_text(source.text)
            self._changed.add_words(source.written_by_redirection)
            for step in source.steps:
                roles.add(role := role_of(step))
                if role == "writes":
                    self._changed.add_words(_without_the_program(step))
                elif role == "checks":
                    self._made.add_words(step.words)
        if "writes" in roles:
            self._changed.add_text(output)
        elif "checks" in roles:
            self._made.add_text(output)

    def unnamed(self, changes: Sequence[Delta], ignored: set[str]) -> list[Delta]:
        """Give the changes that nothing names. A folder that came or went stands for all that is in it."""
        whole_folders = {delta.path for delta in changes if not delta.before or not delta.after}

        def is_named(path: str, *, is_new: bool) -> bool:
            return path in self._changed or (is_new and path in self._made)

        def is_explained(delta: Delta) -> bool:
            is_new = not delta.before or delta.path in ignored
            folders = (str(folder) for folder in Path(delta.path).parents if str(folder) in whole_folders)
            return any(is_named(path, is_new=is_new) for path in (delta.path, *folders))

        return [delta for delta in changes if not is_explained(delta)]


def _without_the_program(step: Step) -> list[Word]:
    """A script that is run is named, and is not changed by that."""
    arguments = step.words[1:]
    if arguments and _INTERPRETER.fullmatch(step.words[0].text) and not arguments[0].text.startswith("-"):
        return arguments[1:]
    return arguments
