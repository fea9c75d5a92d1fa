"""Whether a command's own line or output names a file as one that it changes."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from wakeline.core.values import Delta
from wakeline.engine.rewind.sources import Source, tokens_in
from wakeline.policy.shell.checks import role_of
from wakeline.policy.shell.parser import Step, Word

_RUNS_A_FILE = re.compile(
    r"(?:\S*/)?(?:python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|java|Rscript|(?:ba|z|da)?sh"
    r"|run|exec|timeout|time|env|nice|nohup)"
)
_LISTS_FILES = re.compile(r"(?:git (?:--no-pager )?(?:status|diff|ls-files|grep)|ls|find|tree|rg|grep -\w*[rRl])\b")
# What git or a package manager rewrites without saying so.
_MANIFESTS = {
    r"(?:npm|pnpm|yarn|bun) (?:install|i|add|remove|uninstall|update|upgrade)": (
        "package.json",
        "package-lock.json",
        "pnpm-lock.yaml",
        "yarn.lock",
        "bun.lock",
    ),
    r"(?:uv|poetry|pdm|pipenv) (?:add|remove)": ("pyproject.toml", "Pipfile"),
    r"uv|poetry|pdm|pipenv": ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"),
    r"git (?!status|diff|log|show)\S+": (".git",),
    r"cargo (?:add|remove)": ("Cargo.toml",),
    r"cargo": ("Cargo.lock",),
    r"go (?:get|mod)": ("go.mod", "go.sum"),
    r"bundle (?:install|add|remove|update)": ("Gemfile", "Gemfile.lock"),
    r"composer (?:install|require|remove|update)": ("composer.json", "composer.lock"),
}


class _Names:
    """This collects the words and globs that may be paths, and tells whether they name a given one."""

    def __init__(self, root: Path) -> None:
        self._prefix = f"{root}/"
        self._words: set[str] = set()
        self._globs: set[str] = set()
        self._texts: list[str] = []

    def add_text(self, text: str) -> None:
        text = text.replace(self._prefix, "")
        self._texts.append(text)
        self._words.update(self._relative(token.rstrip(".")) for token in tokens_in(text))

    def add_words(self, words: Sequence[Word]) -> None:
        for word in words:
            self.add_text(word.text)
            self._words.add(self._relative(word.text))
            if word.glob:
                self._globs.add(self._relative(word.glob))

    def _relative(self, name: str) -> str:
        return re.sub(r"^(?:\.\.?/)+", "", name.removeprefix(self._prefix)).rstrip("/")

    def __contains__(self, path: str) -> bool:
        """Tell whether a path is named. Its end is enough, since a command may have changed its folder."""
        parts = path.rstrip("/").split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        if not self._words.isdisjoint(endings):
            return True
        for glob in self._globs:
            if any(fnmatchcase(ending, glob) for ending in endings if ending.count("/") == glob.count("/")):
                return True
        is_one_word = tokens_in(path) == {path}
        return not is_one_word and any(path in text for text in self._texts)


class Mentions:
    """This holds the files that some commands name as ones that they change.

    Naming a file is not always a sign of changing it: a test run names the very files that the user is editing.
    """

    def __init__(self, sources: Sequence[Source], output: str, root: Path) -> None:
        self._changed = _Names(root)  # These are named by a command that may change any file.
        self._made = _Names(root)  # These are named by a check or a build, which only makes new files.
        roles = set()
        for source in sources:
            if not source.is_shell:
                roles.add("writes")
                self._changed.add_text(source.text)
            self._changed.add_words(source.written_by_redirection)
            for step in source.steps:
                line = " ".join(step.argv)
                role = "lists" if _LISTS_FILES.match(line) else role_of(step)
                roles.add(role)
                self._changed.add_words([Word(name) for name in _manifests_of(line)])
                if role == "writes":
                    self._changed.add_words(_without_the_program(step))
                elif role == "checks":
                    self._made.add_words(step.words)
        if "lists" in roles:  # The output names whatever is there, and `git status` the user's edits above all.
            return
        if "writes" in roles:
            self._changed.add_text(output)
        elif "checks" in roles:
            self._made.add_text(output)

    def unnamed(self, changes: Sequence[Delta], ignored: set[str]) -> list[Delta]:
        """Return the changes that nothing names. A folder that came or went stands for all that is in it."""
        whole_folders = {delta.path for delta in changes if not delta.before or not delta.after}

        def is_named(path: str, *, is_new: bool) -> bool:
            return path in self._changed or (is_new and path in self._made)

        def is_explained(delta: Delta) -> bool:
            is_new = not delta.before or delta.path in ignored
            folders = (str(folder) for folder in Path(delta.path).parents if str(folder) in whole_folders)
            return any(is_named(path, is_new=is_new) for path in (delta.path, *folders))

        return [delta for delta in changes if not is_explained(delta)]


def _manifests_of(line: str) -> list[str]:
    return [name for command, names in _MANIFESTS.items() if re.match(rf"(?:{command})\b", line) for name in names]


def _without_the_program(step: Step) -> list[Word]:
    """Return a step's arguments without the script that it runs, which is named but not changed.

    The script is the first file after an interpreter, or after a wrapper such as `timeout`.
    """
    words = step.words
    runner = next((index for index, word in enumerate(words) if _RUNS_A_FILE.fullmatch(word.text)), len(words))
    for index in range(runner + 1, len(words)):
        text = words[index].text
        if text in ("-c", "-e"):  # The program is in the line, and may write what it names.
            break
        if re.search(r"\.[A-Za-z]|/", text) and not text.startswith("-") and not _RUNS_A_FILE.fullmatch(text):
            return words[1:index] + words[index + 1 :]
    return words[1:]
