"""Splitting a shell line into its simple commands.

Allowing needs certainty and blocking needs breadth, so this finds every command it can, and also says whenever the
line holds something whose effect it cannot vouch for.
"""

import codecs
import glob
import re
from dataclasses import dataclass, field

_BLANK = re.compile(r"(?:[ \t]|\\\n)+|#[^\n]*")
_REDIRECT = re.compile(r"\d*(?:<<<|<<-|<<|<&|<>|>>|>&|>\||[<>](?!\())|&>>?")
_OPERATOR = re.compile(r"&&|\|[|&]?|[;&\n()]")
_PLAIN = re.compile(r"[^ \t\n;&|()<>'\"`$\\]+")
_QUOTED_PLAIN = re.compile(r'[^"`$\\]+')
_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\.)*)'?", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*)`?", re.DOTALL)
_KEYWORDS = {"!", "{", "}", "if", "then", "else", "elif", "fi", "do", "done", "while", "until", "for", "case", "esac"}
_CODED = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[0-3]?[0-7]{1,2}|[nt\\'])")
_DEEPEST = 20
ASSIGNMENT = re.compile(r"\w+\+?=")
SHELLS = {"sh", "bash", "zsh", "dash", "ksh"}


@dataclass(frozen=True, slots=True)
class Word:
    text: str  # without its quotes
    glob: str | None = None  # when the shell would expand it to file names


@dataclass(frozen=True, slots=True, eq=False)
class Subshell:
    """What stands within one pair of parentheses or backticks, or in a here-document."""

    parent: "Subshell | None"


@dataclass(slots=True)
class Step:
    """A simple command, or a redirection by itself, and how it stands in the line."""

    words: list[Word] = field(default_factory=list)
    span: tuple[int, int] | None = None  # with its redirections; None within backticks or a here-document
    word_spans: list[tuple[int, int]] = field(default_factory=list)
    writes: bool = False  # to a file, by a redirection
    operators: list[str] = field(default_factory=list)  # those that follow it, such as "&&"
    redirections: list[tuple[str, str]] = field(default_factory=list)  # each operator, with its file
    inputs: list[str] = field(default_factory=list)  # its here-documents and the like
    subshell: Subshell | None = None


@dataclass(slots=True)
class ShellLine:
    commands: list[list[Word]] = field(default_factory=list)
    redirections: list[str] = field(default_factory=list)  # such as "> out.txt"
    doubt: str | None = None  # the first thing that is not understood
    steps: list[Step] = field(default_factory=list)
    is_compound: bool = False  # it has a keyword such as `if` or `!`, or a command inside a command
    is_too_deep: bool = False  # some of it lies so far inside other commands that it was not read


def split(line: str) -> ShellLine:
    result = ShellLine()
    _Scanner(line, result, 0, is_the_line=True).commands()
    return result


class _Scanner:
    def __init__(self, text: str, result: ShellLine, depth: int, *, is_the_line: bool = False) -> None:
        self.text, self.result, self.depth = text, result, depth
        self.is_the_line = is_the_line
        self.at = 0
        self.subshell: Subshell | None = None

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def doubt(self, what: str) -> None:
        self.result.doubt = self.result.doubt or what

    def commands(self, *, until_paren: bool = False) -> None:
        step, previous = Step(), Step()
        here_documents: list[tuple[str, bool, bool, Step]] = []
        open_parens = 0
        while self.at < len(self.text):
            start = self.at
            if self.take(_BLANK):
                continue
            if redirect := self.take(_REDIRECT):
                self.take(_BLANK)
                target_start, target = self.at, self.word().text
                operator = redirect[0].lstrip("0123456789")
                if operator in ("<<", "<<-"):
                    expands = self.text[target_start : self.at] == target
                    here_documents.append((target, expands, operator == "<<-", step))
                self.redirection(operator, target, step)
                self.extend(step, start)
            elif separator := self.take(_OPERATOR):
                if separator[0] == "(" and (step.words or self.text.startswith("(", self.at)):
                    self.doubt("shell syntax that is not checked")
                open_parens += {"(": 1, ")": -1}.get(separator[0], 0)
                if self.end_command(step):
                    previous, step = step, Step()
                if open_parens < 0 and until_paren:
                    return
                if separator[0] == "(":
                    self.subshell = Subshell(self.subshell)
                elif separator[0] == ")" and open_parens >= 0 and self.subshell:
                    self.subshell = self.subshell.parent
                previous.operators.append(separator[0])
                while separator[0] == "\n" and here_documents:
                    self.here_document(*here_documents.pop(0))
            elif (word := self.word()).text in _KEYWORDS and not step.words:
                self.doubt("shell syntax that is not checked")
                self.result.is_compound = True
            else:
                step.words.append(word)
                step.word_spans.append((start, self.at))
                self.extend(step, start)
        self.end_command(step)

    def extend(self, step: Step, start: int) -> None:
        step.span = (step.span[0] if step.span else start), self.at

    def end_command(self, step: Step) -> bool:
        """Record the step, and tell whether there was anything to it."""
        if not step.span:
            return False
        if not self.is_the_line:
            step.span = None
        step.subshell = self.subshell
        self.result.steps.append(step)
        if step.words:
            self.result.commands.append(step.words)
            if ASSIGNMENT.match(step.words[0].text):
                self.doubt("a variable")
        return True

    def redirection(self, operator: str, target: str, step: Step) -> None:
        if operator == "<<<" or (operator == "<" and target.startswith("<(")):
            step.inputs.append(target)
        if operator.startswith("<<"):
            self.doubt("a here-document")
        elif not (target == "/dev/null" or (operator in (">&", "<&") and target in ("0", "1", "2"))):
            self.result.redirections.append(f"{operator} {target}")
            step.redirections.append((operator, target))
            self.doubt("a redirection to or from a file")
            step.writes |= ">" in operator

    def here_document(self, delimiter: str, expands: bool, strips_tabs: bool, step: Step) -> None:
        indent = r"\t*" if strips_tabs else ""
        end = re.compile(rf"^{indent}{re.escape(delimiter)}$", re.MULTILINE).search(self.text, self.at)
        body = self.text[self.at : end.start() if end else None]
        self.at = end.end() if end else len(self.text)
        step.inputs.append(body)
        if any(word.text.rpartition("/")[2] in SHELLS for word in step.words):
            self.result.is_compound = True
            self.nested(body).commands()
        elif expands:
            self.nested(body.replace('"', " ")).double_quoted()

    def nested(self, text: str) -> "_Scanner":
        self.result.is_too_deep |= self.depth >= _DEEPEST
        scanner = _Scanner(text if self.depth < _DEEPEST else "", self.result, self.depth + 1)
        scanner.subshell = Subshell(self.subshell)
        return scanner

    def word(self) -> Word:
        pieces: list[tuple[str, bool]] = []  # each with whether it is quoted
        while self.at < len(self.text):
            character = self.text[self.at]
            if plain := self.take(_PLAIN):
                pieces.append((plain[0], False))
            elif character == "'":
                end = self.text.find("'", self.at + 1)
                if end < 0:
                    self.doubt("an unclosed quote")
                    end = len(self.text)
                pieces.append((self.text[self.at + 1 : end], True))
                self.at = end + 1
            elif character == '"':
                self.at += 1
                pieces.append((self.double_quoted(), True))
            elif character == "\\":
                if self.at + 1 == len(self.text):
                    self.doubt("an unfinished escape")
                pieces.append((self.text[self.at + 1 : self.at + 2].strip("\n"), True))
                self.at += 2
            elif escaped := self.take(_ANSI_C):
                self.doubt("escapes in $'…'")
                pieces.append((_CODED.sub(lambda code: codecs.decode(code[0], "unicode_escape"), escaped[1]), True))
            elif character in "$`" or self.text.startswith(("<(", ">("), self.at):
                pieces.append((self.expansion(), True))
            else:
                break
        bare = "".join(text for text, quoted in pieces if not quoted)
        if "[" in bare or ("{" in bare and ("," in bare or ".." in bare)):
            self.doubt("a pattern that is not checked")
        pattern = "".join(glob.escape(text) if quoted else text for text, quoted in pieces)
        return Word("".join(text for text, _ in pieces), pattern if "*" in bare or "?" in bare else None)

    def double_quoted(self) -> str:
        pieces = []
        while self.at < len(self.text):
            character = self.text[self.at]
            if character == '"':
                self.at += 1
                break
            if plain := self.take(_QUOTED_PLAIN):
                pieces.append(plain[0])
            elif character == "\\":
                following = self.text[self.at + 1 : self.at + 2]
                pieces.append(following.strip("\n") if following in '$`"\\\n' else "\\" + following)
                self.at += 2
            elif self.text.startswith('$"', self.at):  # a dollar at the end stands for itself
                pieces.append("$")
                self.at += 1
            else:
                pieces.append(self.expansion())
        else:
            self.doubt("an unclosed quote")
        return "".join(pieces)

    def expansion(self) -> str:
        """Its source text, since its value is unknown."""
        start = self.at
        if backticks := self.take(_BACKTICKS):
            self.doubt("a command inside a command")
            self.result.is_compound = True
            self.nested(re.sub(r"\\([`$\\])", r"\1", backticks[1])).commands()
        elif self.text.startswith("(", self.at + 1) and self.depth < _DEEPEST:
            self.doubt("a command inside a command")
            self.result.is_compound = True
            self.at += 2
            self.depth += 1
            outer, self.subshell = self.subshell, Subshell(self.subshell)
            self.commands(until_paren=True)
            self.subshell = outer
            self.depth -= 1
        else:
            self.doubt("a variable")
            self.at += 1
        return self.text[start : self.at]
