"""Every way in which a rule should see the commands of a shell line.

Blocking needs breadth, so where a line can be read in two ways, both readings are given.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

from wakeline.policy import shell
from wakeline.policy.folders import Folders, PathNames
from wakeline.policy.piped_text import Pipeline, printed_by
from wakeline.policy.programs import (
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

_DEEPEST = 20  # wrappers and shells, one inside another
# The readings of a line may come to this many characters, and this many more for each character of the line.
_BASE_ALLOWANCE, _ALLOWANCE_PER_CHARACTER = 1_000_000, 30
_SHELLS = {*shell.SHELLS, "ash", "mksh", "fish", "csh", "tcsh", "source", "."}
_SUBSTITUTION = re.compile(r"[$<]\((.*)\)|`(.*)`", re.DOTALL)
_SEPARATOR = re.compile(r"[;&|#\n]")
_SHORT_OPTIONS = re.compile(r"-[a-zA-Z]+")


class TooTangledError(Exception):
    """The line cannot be read in a time that is in proportion to its length."""


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    is_guess: bool = False  # It leaves out options, or takes words for paths, where we do not know the program's ways.


def readings_of(line: str, workspace: Path, folder: str = ".") -> list[Reading]:
    """`folder` is where the line begins, from the workspace. Raises TooTangledError."""
    reader = _Reader(PathNames(workspace), _BASE_ALLOWANCE + _ALLOWANCE_PER_CHARACTER * len(line))
    reader.read_line(line, _Context(Folders(Folders().locate(folder))))
    return list(reader.readings)


@dataclass(frozen=True, slots=True)
class _Context:
    folders: Folders
    depth: int = 0
    input: Callable[[], list[str]] = list  # It gives the texts on standard input, as far as they are known.

    def deeper(self) -> "_Context":
        if self.depth >= _DEEPEST:
            raise TooTangledError
        return replace(self, depth=self.depth + 1)

    def moved_by(self, options: list[str]) -> "_Context":
        """Follow options such as `-C folder`."""
        folders = self.folders
        for folder in _values(options, FOLDER_OPTIONS)[:_DEEPEST]:
            folders = folders.after("cd", [folder])
        return replace(self, folders=folders)


class _Reader:
    def __init__(self, names: PathNames, allowance: int) -> None:
        self.readings: dict[Reading, None] = {}
        self._names = names
        self._allowance = allowance

    def read_line(self, line: str, context: _Context) -> Folders:
        """Give where the shell stands at the end of the line."""
        self._spend(len(line))
        parsed, pipeline = shell.split(line), Pipeline()
        if parsed.is_too_deep:
            raise TooTangledError
        folders: dict[shell.Subshell | None, Folders] = {None: context.folders}
        for step in parsed.steps:
            here = _Context(_folders_in(step.subshell, folders), context.depth, self._input(step, pipeline, context))
            words = [word.text for word in step.words]
            self._add(" ".join(words))
            for operator, target in step.redirections:
                self._add_with_paths(operator, [target], here.folders, is_guess=False)
            folders[step.subshell] = self._read_command(words, here)
            pipeline.add(step)
        return folders[None]

    def _input(self, step: shell.Step, pipeline: Pipeline, outer: _Context) -> Callable[[], list[str]]:
        """Few commands run their input, so it is worked out only when it is asked for."""
        return cache(lambda: self._paid_for([*step.inputs], pipeline.take()) or outer.input())

    def _read_command(self, words: list[str], context: _Context) -> Folders:
        """Give where the shell stands after the command."""
        start = next((at for at, word in enumerate(words) if not _is_prefix(word)), None)
        if start is None:
            return context.folders
        first, arguments = words[start], words[start + 1 :]
        name = program_name(first)
        if substitution := _SUBSTITUTION.fullmatch(first):
            for step in shell.split(substitution[1] or substitution[2] or "").steps:
                for text in self._paid_for([], printed_by(step)):
                    self.read_line(" ".join([text.strip(), *arguments]), context.deeper())
        if name != (with_version := first.rpartition("/")[2]):
            self._add(" ".join([with_version, *arguments]))
        if name in _SHELLS:
            self._read_shell(arguments, context.deeper())
        self._read_program(name, SAME_AS.get(name, name), arguments, context)
        if name == "eval":
            return self.read_line(" ".join(arguments), context.deeper())
        if name in ("builtin", "command") and arguments:
            return context.folders.after(arguments[0], arguments[1:])
        return context.folders.after(name, arguments)

    def _read_program(self, shown: str, name: str, arguments: list[str], context: _Context) -> None:
        """`shown` is a program with the subcommands read so far, and `name` is the same as our tables have it."""
        if name in WITH_SUBCOMMANDS:
            self._add(" ".join([shown, *arguments]))
            for options, subcommand, rest in _subcommands(WITH_SUBCOMMANDS[name], arguments):
                inner = context.moved_by(options)
                self._read_program(f"{shown} {subcommand}", f"{name} {subcommand}", rest, inner)
                if name in RUNNING_ANY_NAME and subcommand not in OWN_SUBCOMMANDS:
                    self._read_command([subcommand, *rest], inner.deeper())
            return
        self._add_with_paths(shown, arguments, context.folders, is_guess=True)
        if name in RUNNERS:
            self._read_runner(name, RUNNERS[name], arguments, context.deeper())
        elif name not in TAKING_TEXT:
            self._read_unknown(shown, name, arguments, context)

    def _read_unknown(self, shown: str, name: str, arguments: list[str], context: _Context) -> None:
        """Any program may have global options and subcommands, and one of those may run another command."""
        program = name.partition(" ")[0]
        for options, subcommand, rest in _subcommands(WITH_SUBCOMMANDS.get(program, Program()), arguments):
            if options:
                self._add(" ".join([shown, subcommand, *rest]), is_guess=True)
            if runner := RUNNERS.get(f"{name} {subcommand}"):
                self._read_runner(name, runner, rest, context.deeper())
            elif subcommand in RUNNING_SUBCOMMANDS and program not in WITH_SUBCOMMANDS:
                self._read_runner(name, replace(WRAPPER, words_after="--"), rest, context.deeper())

    def _read_runner(self, name: str, runner: Program, arguments: list[str], context: _Context) -> None:
        for line in _values(arguments, runner.line_after.split()):
            self.read_line(line, context)
        for words in _commands_after(name, runner, arguments):
            self._read_command(words, context)
        for start in _command_starts(runner, arguments):
            words, inner = arguments[start:], context.moved_by(arguments[:start])
            if not words and runner.is_shell_alone:
                self._read_input(inner)
            elif runner.runs == "line" and name != "eval":
                self.read_line(" ".join(words), inner)
            elif runner.runs == "words":
                self._read_command(words, inner)
                if name == "xargs" and words and (given := " ".join(context.input())):
                    self._read_command(_with_input(words, given), replace(inner, input=list))

    def _read_shell(self, arguments: list[str], context: _Context) -> None:
        for start in SHELL.operand_starts(arguments):
            letters = "".join(word for word in arguments[:start] if _SHORT_OPTIONS.fullmatch(word))
            operand = arguments[start] if start < len(arguments) else ""
            if "c" in letters or operand.startswith("<("):
                self.read_line(operand, context)
            elif "s" in letters or operand in ("", "/dev/stdin"):
                self._read_input(context)

    def _read_input(self, context: _Context) -> None:
        folders = context.folders
        for text in context.input():
            folders = self.read_line(text, _Context(folders, context.depth))

    def _add_with_paths(self, head: str, words: list[str], folders: Folders, *, is_guess: bool) -> None:
        """Add the words as they are, and with each that could be a path as where it leads."""
        self._add(" ".join([head, *words]))
        spellings = {}
        for word in set(words):
            path = None if is_option(word) else folders.locate(word)
            spellings[word] = self._names.of(path) if path else (word, word, word)
            self._spend(len(spellings[word][1]))
        self._spend(sum(len(spellings[word][1]) for word in words))  # This comes first, as joining them takes memory.
        for spelt in dict.fromkeys(zip(*(spellings[word] for word in words), strict=True)):
            # A pattern may stop at a separator to keep to one command, so none within a word must hide the next word.
            self._add(_SEPARATOR.sub("?", " ".join([head, *spelt])), is_guess=is_guess)

    def _add(self, text: str, *, is_guess: bool = False) -> None:
        self._spend(len(text))
        if text and Reading(text) not in self.readings:
            self.readings[Reading(text, is_guess)] = None

    def _paid_for(self, texts: list[str], more: Iterable[str]) -> list[str]:
        for text in more:
            self._spend(len(text))
            texts.append(text)
        return texts

    def _spend(self, characters: int) -> None:
        self._allowance -= characters + 1
        if self._allowance < 0:
            raise TooTangledError


def _folders_in(subshell: shell.Subshell | None, known: dict[shell.Subshell | None, Folders]) -> Folders:
    """A subshell begins where its parent stands, and its own `cd` ends with it."""
    new = []
    while subshell and subshell not in known:
        new.append(subshell)
        subshell = subshell.parent
    known.update(dict.fromkeys(new, known[subshell]))
    return known[subshell]


def _is_prefix(word: str) -> bool:
    return word in ("{", "!") or bool(shell.ASSIGNMENT.match(word))


def _subcommands(program: Program, arguments: list[str]) -> Iterator[tuple[list[str], str, list[str]]]:
    """Give each word that may be the subcommand, with the options before it and the words after it."""
    for start in program.operand_starts(arguments):
        if start < len(arguments) and " " not in arguments[start]:
            yield arguments[:start], arguments[start], arguments[start + 1 :]


def _command_starts(runner: Program, arguments: list[str]) -> list[int]:
    """Give each position at which the command that is run may begin. Options may follow the operands too."""
    starts = runner.operand_starts(arguments)
    if runner.operands:
        starts = [each for start in starts for each in runner.operand_starts(arguments, start + runner.operands)]
    return list(dict.fromkeys(starts))


def _commands_after(name: str, runner: Program, arguments: list[str]) -> Iterator[list[str]]:
    """Give the commands that follow an option such as find's -exec."""
    options = runner.words_after.split()
    words: list[str] | None = None
    if name == "python":  # What follows its script is the script's own.
        first = next((at for at, word in enumerate(arguments) if word in options or word.endswith(".py")), 0)
        arguments = arguments[first:] if arguments[first : first + 1] == options else []
    for word in arguments:
        if words is None:
            words = [] if word in options else None
        elif word == ";" or (word == "+" and words[-1:] == ["{}"]):
            yield words
            words = None
        else:
            words.append(word)
    if words:
        yield words


def _values(words: list[str], options: Iterable[str]) -> list[str]:
    """Give the values of these options, whether they follow after a space or after `=`."""
    values = []
    for word, following in pairwise([*words, ""]):
        option, equals, value = word.partition("=")
        if _SHORT_OPTIONS.fullmatch(option):
            option = f"-{option[-1]}"
        if option in options:
            values.append(value if equals else following)
    return values


def _with_input(words: list[str], given: str) -> list[str]:
    """Put xargs's input in place of the first `{}`, or else at the end."""
    at = next((at for at, word in enumerate(words) if "{}" in word), None)
    if at is None:
        return [*words, *given.split()]
    return [*words[:at], words[at].replace("{}", given, 1), *words[at + 1 :]]
