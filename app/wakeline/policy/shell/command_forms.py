"""Every form in which a rule should see the commands of a shell line.

A rule against `git push` must also stop `sudo /usr/bin/git -C app push`, so wrappers, folders and global options are
taken off, one at a time. Blocking needs breadth: where a line can be read in two ways, both forms are given.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from wakeline.policy.shell import parser
from wakeline.policy.shell.folders import Folders, PathSpeller, Spellings
from wakeline.policy.shell.piped_text import Pipeline, printed_by
from wakeline.policy.shell.programs import (
    FOLDER_OPTIONS,
    OWN_SUBCOMMANDS,
    RUNNERS,
    RUNNING_ANY_NAME,
    RUNNING_SUBCOMMANDS,
    SAME_AS,
    SHELL,
    TAKING_TEXT,
    WITH_SUBCOMMANDS,
    WRAPPER,
    Program,
    is_option,
    program_name,
)

_DEEPEST = 20  # The most wrappers and shells that are read one inside another.
_MOST_FOLDER_OPTIONS = 20
# The forms of a line may come to this many characters, and this many more for each character of the line.
_BASE_ALLOWANCE = 1_000_000
_ALLOWANCE_PER_CHARACTER = 30
_SHELLS = {*parser.SHELLS, "ash", "mksh", "fish", "csh", "tcsh", "source", "."}
_SUBSTITUTION = re.compile(r"[$<]\((.*)\)|`(.*)`", re.DOTALL)
_SEPARATOR = re.compile(r"[;&|#\n]")
_SHORT_OPTIONS = re.compile(r"-[a-zA-Z]+")


class TooTangledError(Exception):
    """The line cannot be read in a time that is in proportion to its length."""


@dataclass(frozen=True, slots=True)
class Form:
    """One text in which a rule's pattern is looked for."""

    text: str
    is_guess: bool = False  # It leaves out options, or takes words for paths, of a program that we do not know.


def forms_of(line: str, workspace: Path, folder: str = ".") -> list[Form]:
    """Return the forms of a line that begins in `folder`, relative to the workspace. Raises TooTangledError."""
    reader = _Reader(PathSpeller(workspace), _BASE_ALLOWANCE + _ALLOWANCE_PER_CHARACTER * len(line))
    start = Folders(current=Folders().locate(folder))
    reader.read_line(line, _Context(start))
    return list(reader.forms)


def _no_input() -> list[str]:
    return []


@dataclass(frozen=True, slots=True)
class _Context:
    """Where a command runs, how deep it lies within others, and what it is given to read."""

    folders: Folders
    depth: int = 0
    input: Callable[[], list[str]] = _no_input  # It returns the texts on standard input, as far as they are known.

    def deeper(self) -> "_Context":
        if self.depth >= _DEEPEST:
            raise TooTangledError
        return replace(self, depth=self.depth + 1)

    def moved_by(self, options: list[str]) -> "_Context":
        """Follow options such as `-C folder`."""
        folders = self.folders
        for folder in _option_values(options, FOLDER_OPTIONS)[:_MOST_FOLDER_OPTIONS]:
            folders = folders.after("cd", [folder])
        return replace(self, folders=folders)


class _Name(NamedTuple):
    """A program's name, with the subcommands that have been read so far."""

    written: str  # The line has this, such as "podman compose".
    listed: str  # Our tables have this, such as "docker compose".

    def followed_by(self, subcommand: str) -> "_Name":
        return _Name(f"{self.written} {subcommand}", f"{self.listed} {subcommand}")


class _Subcommand(NamedTuple):
    options_before: list[str]
    name: str
    arguments: list[str]


class _Reader:
    """Collects the forms of a line, and gives up when they have used up its allowance of characters."""

    def __init__(self, speller: PathSpeller, allowance: int) -> None:
        self.forms: dict[Form, None] = {}  # This is a set that keeps its order.
        self._speller = speller
        self._allowance = allowance

    def read_line(self, line: str, context: _Context) -> Folders:
        """Add the forms of a line, and return where the shell stands at its end."""
        self._spend(len(line))
        parsed = parser.split(line)
        if parsed.is_too_deep:
            raise TooTangledError
        pipeline = Pipeline()
        by_subshell: dict[parser.Subshell | None, Folders] = {None: context.folders}
        for step in parsed.steps:
            folders = _folders_in(step.subshell, by_subshell)
            words = step.argv
            self._add(" ".join(words))
            for redirection in step.redirections:
                self._add_with_paths(redirection.operator, [redirection.file], folders, is_guess=False)
            step_context = _Context(folders, context.depth, input=self._input_of(step, pipeline, context))
            by_subshell[step.subshell] = self._read_command(words, step_context)
            pipeline.add(step)
        return by_subshell[None]

    def _input_of(self, step: parser.Step, pipeline: Pipeline, outer: _Context) -> Callable[[], list[str]]:
        """Return a function that works out what the step reads. Few commands run their input, so few will call it."""

        def texts() -> list[str]:
            own = [*step.inputs, *self._collect(pipeline.take())]
            return own or outer.input()

        return cache(texts)

    def _read_command(self, words: list[str], context: _Context) -> Folders:
        """Add the forms of a command, and return where the shell stands after it."""
        start = next((index for index, word in enumerate(words) if not _is_prefix(word)), None)
        if start is None:
            return context.folders
        program, *arguments = words[start:]
        if substitution := _SUBSTITUTION.fullmatch(program):
            self._read_printed_command(substitution[1] or substitution[2] or "", arguments, context)

        name = program_name(program)
        name_with_version = program.rpartition("/")[2]
        if name_with_version != name:
            self._add(" ".join([name_with_version, *arguments]))
        if name in _SHELLS:
            self._read_shell(arguments, context.deeper())
        self._read_program(_Name(written=name, listed=SAME_AS.get(name, name)), arguments, context)

        if name == "eval":
            return self.read_line(" ".join(arguments), context.deeper())
        if name in ("builtin", "command") and arguments:
            return context.folders.after(arguments[0], arguments[1:])
        return context.folders.after(name, arguments)

    def _read_printed_command(self, printing_line: str, arguments: list[str], context: _Context) -> None:
        """Read a command such as `$(which git) push`, whose start is whatever another line prints."""
        for step in parser.split(printing_line).steps:
            for text in self._collect(printed_by(step)):
                self.read_line(" ".join([text.strip(), *arguments]), context.deeper())

    def _read_program(self, name: _Name, arguments: list[str], context: _Context) -> None:
        if name.listed in WITH_SUBCOMMANDS:
            self._read_subcommands(name, arguments, context)
            return
        self._add_with_paths(name.written, arguments, context.folders, is_guess=True)
        if name.listed in RUNNERS:
            self._read_runner(name.listed, RUNNERS[name.listed], arguments, context.deeper())
        elif name.listed not in TAKING_TEXT:
            self._read_unknown(name, arguments, context)

    def _read_subcommands(self, name: _Name, arguments: list[str], context: _Context) -> None:
        self._add(" ".join([name.written, *arguments]))
        for subcommand in _possible_subcommands(WITH_SUBCOMMANDS[name.listed], arguments):
            inner = context.moved_by(subcommand.options_before)
            self._read_program(name.followed_by(subcommand.name), subcommand.arguments, inner)
            if name.listed in RUNNING_ANY_NAME and subcommand.name not in OWN_SUBCOMMANDS:
                self._read_command([subcommand.name, *subcommand.arguments], inner.deeper())

    def _read_unknown(self, name: _Name, arguments: list[str], context: _Context) -> None:
        """Guess at a program that is not listed. It may have options before a subcommand, which may run a command."""
        program = name.listed.partition(" ")[0]
        for subcommand in _possible_subcommands(WITH_SUBCOMMANDS.get(program, Program()), arguments):
            if subcommand.options_before:
                self._add(" ".join([name.written, subcommand.name, *subcommand.arguments]), is_guess=True)
            runner = RUNNERS.get(f"{name.listed} {subcommand.name}")
            if not runner and subcommand.name in RUNNING_SUBCOMMANDS and program not in WITH_SUBCOMMANDS:
                runner = replace(WRAPPER, words_after="--")
            if runner:
                self._read_runner(name.listed, runner, subcommand.arguments, context.deeper())

    def _read_runner(self, name: str, runner: Program, arguments: list[str], context: _Context) -> None:
        """Read the commands that a program such as `sudo` or `find` runs."""
        for line in _option_values(arguments, runner.line_after.split()):
            self.read_line(line, context)
        own_arguments = _python_module_arguments(arguments) if name == "python" else arguments
        for words in _commands_after(runner.words_after.split(), own_arguments):
            self._read_command(words, context)
        for start in _command_starts(runner, arguments):
            words = arguments[start:]
            inner = context.moved_by(arguments[:start])
            if not words and runner.is_shell_alone:
                self._read_input(inner)
            elif runner.runs == "line" and name != "eval":  # `_read_command` reads eval's, to follow its `cd`.
                self.read_line(" ".join(words), inner)
            elif runner.runs == "words":
                self._read_command(words, inner)
                if name == "xargs" and words:
                    self._read_with_xargs_input(words, inner)

    def _read_with_xargs_input(self, words: list[str], context: _Context) -> None:
        if text := " ".join(context.input()):
            self._read_command(_with_xargs_input(words, text), replace(context, input=_no_input))

    def _read_shell(self, arguments: list[str], context: _Context) -> None:
        """Read the line that a shell is given, after `-c` or on its standard input."""
        for start in SHELL.operand_starts(arguments):
            flags = "".join(word for word in arguments[:start] if _SHORT_OPTIONS.fullmatch(word))
            operand = arguments[start] if start < len(arguments) else ""
            if "c" in flags or operand.startswith("<("):
                self.read_line(operand, context)
            elif "s" in flags or operand in ("", "/dev/stdin"):
                self._read_input(context)

    def _read_input(self, context: _Context) -> None:
        """Read standard input as a script."""
        folders = context.folders
        for text in context.input():
            folders = self.read_line(text, _Context(folders, context.depth))

    def _add_with_paths(self, head: str, words: list[str], folders: Folders, *, is_guess: bool) -> None:
        """Add the words as they are. Add them again for each way to spell the paths that they could stand for."""
        self._add(" ".join([head, *words]))
        spellings: dict[str, Spellings] = {}
        for word in set(words):
            path = None if is_option(word) else folders.locate(word)
            spellings[word] = self._speller.spell(path) if path else Spellings(word, word, word)
            self._spend(len(spellings[word].absolute))
        # This is spent before the words are joined, as joining them takes memory.
        self._spend(sum(len(spellings[word].absolute) for word in words))

        respelt_commands = zip(*(spellings[word] for word in words), strict=True)
        for respelt in dict.fromkeys(respelt_commands):
            # A pattern may stop at a separator to keep to one command, so none within a word must hide the next word.
            self._add(_SEPARATOR.sub("?", " ".join([head, *respelt])), is_guess=is_guess)

    def _add(self, text: str, *, is_guess: bool = False) -> None:
        self._spend(len(text))
        if text and Form(text) not in self.forms:  # A form that is certain need not be added as a guess too.
            self.forms[Form(text, is_guess)] = None

    def _collect(self, texts: Iterable[str]) -> list[str]:
        """List the texts, spending the allowance on each as it is made."""
        collected = []
        for text in texts:
            self._spend(len(text))
            collected.append(text)
        return collected

    def _spend(self, characters: int) -> None:
        self._allowance -= characters + 1
        if self._allowance < 0:
            raise TooTangledError


def _folders_in(subshell: parser.Subshell | None, known: dict[parser.Subshell | None, Folders]) -> Folders:
    """Return where a subshell stands. A new one begins where its parent stands, and its own `cd` ends with it."""
    new = []
    while subshell and subshell not in known:
        new.append(subshell)
        subshell = subshell.parent
    known.update(dict.fromkeys(new, known[subshell]))
    return known[subshell]


def _is_prefix(word: str) -> bool:
    """Tell whether a word may stand before the program's name."""
    return word in ("{", "!") or bool(parser.ASSIGNMENT.match(word))


def _possible_subcommands(program: Program, arguments: list[str]) -> Iterator[_Subcommand]:
    for start in program.operand_starts(arguments):
        if start < len(arguments) and " " not in arguments[start]:
            yield _Subcommand(arguments[:start], arguments[start], arguments[start + 1 :])


def _command_starts(runner: Program, arguments: list[str]) -> list[int]:
    """Return each position at which the command that is run may begin."""
    starts = runner.operand_starts(arguments)
    if runner.operands:  # More options may follow the operands.
        ends_of_operands = [start + runner.operands for start in starts]
        starts = [start for end in ends_of_operands for start in runner.operand_starts(arguments, end)]
    return list(dict.fromkeys(starts))


def _python_module_arguments(arguments: list[str]) -> list[str]:
    """Return python's arguments from `-m` on. An `-m` that follows a script is the script's own."""
    for index, word in enumerate(arguments):
        if word == "-m":
            return arguments[index:]
        if word.endswith(".py"):
            break
    return []


def _commands_after(options: list[str], arguments: list[str]) -> Iterator[list[str]]:
    """Yield the commands that follow one of these options, as they follow find's -exec."""
    command: list[str] | None = None
    for word in arguments:
        if command is None:
            if word in options:
                command = []
        elif word == ";" or (word == "+" and command[-1:] == ["{}"]):
            yield command
            command = None
        else:
            command.append(word)
    if command:
        yield command


def _option_values(words: list[str], options: Iterable[str]) -> list[str]:
    """Return the values of these options, whether they follow after a space or after `=`."""
    values = []
    for word, following in pairwise([*words, ""]):
        option, equals, value = word.partition("=")
        if _SHORT_OPTIONS.fullmatch(option):  # Of several that are run together, the last takes the value.
            option = f"-{option[-1]}"
        if option in options:
            values.append(value if equals else following)
    return values


def _with_xargs_input(words: list[str], text: str) -> list[str]:
    """Put xargs's input in place of the first `{}`, or else at the end."""
    for index, word in enumerate(words):
        if "{}" in word:
            return [*words[:index], word.replace("{}", text, 1), *words[index + 1 :]]
    return [*words, *text.split()]
