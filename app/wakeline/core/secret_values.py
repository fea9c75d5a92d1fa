"""Finding secrets in text by what they look like, or by where they stand."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from wakeline.core.secret_likeness import (
    MARKER,
    REFERENCE,
    WORDS,
    could_be_secret,
    is_placeholder,
    is_readable,
    is_secret_anywhere,
)
from wakeline.core.secret_names import is_secret_file, is_secret_variable, is_surely_secret, words_in

Span = tuple[int, int]


class Assignment(NamedTuple):
    """A name and its value, with what stands between them, such as `=` or `: "`."""

    name: str
    sign: str
    value: str


# Each begins with a literal, which lets `re` skip through megabytes; the look-behind after it is the word boundary.
_SHAPES = [
    re.compile(re.escape(prefix) + rf"(?<![A-Za-z0-9]{re.escape(prefix)})" + rest)
    for prefix, rest in {
        "sk-": r"(?=[\w-]{0,200}\d)(?:(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{20,})",
        "sk_live_": r"[A-Za-z0-9]{20,}",
        "gh": r"[pousr]_[A-Za-z0-9]{30,}",
        "github_pat_": r"\w{40,}",
        "glpat-": r"[\w-]{20,}",
        "AKIA": r"[A-Z0-9]{16}\b(?<!EXAMPLE)",
        "AIza": r"[\w-]{35}",
        "xox": r"[abprs]-[A-Za-z0-9-]{20,}",
        "hf_": r"[A-Za-z0-9]{34,}",
        "gsk_": r"[A-Za-z0-9]{40,}",
        "npm_": r"[A-Za-z0-9]{36}",
        "pypi-": r"AgE[\w-]{50,}",
        "eyJ": r"[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{20,}",
    }.items()
]
_SHORTEST_SHAPE = 20
# A private key is masked line by line, so that line numbers stay true. In a diff its lines begin with a sign.
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:\n-(?!--)|[A-Za-z0-9+/=\s]|\\n){16,20000})")
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/=]{16,}")

_URL_USER = re.compile(
    r"://(?P<user>[^\s/:\"'`<>\\?#\[]{0,200}+)(?::(?P<password>[^\s/\"'`<>\\]{1,500}))?@(?=[\w\[$%{])(?!sha\d)"
)
_URL_TOKEN = re.compile(r"://(?P<password>(?=[\w-]{0,200}\d)[\w-]{20,200})(?::|:x-oauth-basic)?@")
_URL_PARAMETER = re.compile(r"password=(?<=[?&;]password=)(?P<password>[^\s\"'`<>\\&;#)]{1,500})")

_NAME = re.compile(
    r"(?<![\w.-])(?!secret:[0-9a-f]{6}\])(?P<name>[\w.-]{1,100}+)(?P<quote>[\"'])?[ \t]{0,40}[:=][ \t]{0,40}"
)
_QUOTED = r"\"((?:[^\"\\\n]|\\.){0,4096}+)\"|'([^'\n]{0,4096}+)'"
_VALUE = re.compile(_QUOTED + r"|((?:(?![ \t]#)[^\r\n]){0,4096})")
_LISTED_VALUE = re.compile(_QUOTED + r"|([^\r\n,;}\"]{0,4096})")
_NESTED = re.compile(r"\{[\s\"'}]|\[[\s{\]]")
_AUTH_SCHEME = re.compile(r"(?:basic|bearer|token) +", re.IGNORECASE)
_NETRC_PASSWORD = re.compile(r"\bpassword[ \t]+(\S+)")
_PGPASS_PASSWORD = re.compile(r"^(?:[^:\n]*:){4}([^\r\n]+)", re.MULTILINE)
_LONE_TOKEN = re.compile(r"^[ \t]*+(?!-----|#)([^\s:=]++=*)[ \t\r]*$", re.MULTILINE)
# A line of a .env file as `git show`, `git blame`, `grep` or a cut diff prints it.
_ENV_LINE = re.compile(
    r"^(?:\^?[0-9a-f]{7,64} .{0,200}?\d\) |(?:[^\s:]{1,200}:){0,3}[+-]?)"
    r"(?:export )?(?P<name>[A-Z][A-Z0-9_]{0,100})=(?=[^\s=]+[ \t\r]*$)",
    re.MULTILINE,
)
_GIT_GREP_LINE = re.compile(r"^[^\s:]{1,200}:(?P<path>[^\s:]{1,500}):(?:\d+:)?(?P<line>.+)", re.MULTILINE)
# What stands between a name and its value where `env`, `export -p`, YAML, JSON or Python list them.
_LISTING_SIGNS = r"""=|: |": "|': '"""
_EXPORTED = r"(?:-x|export) "
_DIFF_HEADER = re.compile(
    r"^(?P<margin>[|\\/ *]{0,80}+)--- (?P<old>.++)\n[|\\/ *]{0,80}+\+\+\+ (?P<new>.++)\n", re.MULTILINE
)
_HUNK_HEADER = re.compile(r"@@+ (?:-\d+(?:,(?P<old>\d{1,9}))? )+\+\d+(?:,(?P<new>\d{1,9}))? @@+")
_CHANGED_WORDS = re.compile(r"\[-|\{\+")

_CODE = re.compile(r"[A-Za-z_]+(\.[A-Za-z_]\w*)+|[A-Z][A-Z0-9]*(_[A-Z0-9]+)+|[\w.]+[(\[].*|.*[,;(\[{\\]")
_SHELL_SYNTAX = re.compile(r"[\s;&|<>()`]")


def has_shell_syntax(value: str) -> bool:
    return bool(_SHELL_SYNTAX.search(value))


def well_known_shapes(text: str) -> Iterator[Span]:
    """Find the tokens of well-known services, and the lines of private keys."""
    if len(text) < _SHORTEST_SHAPE:
        return
    for shape in _SHAPES:
        yield from (match.span() for match in shape.finditer(text))
    for block in _KEY_BLOCK.finditer(text):
        yield from (line.span() for line in _KEY_LINE.finditer(text, *block.span(1)))


def passwords_in_urls(text: str) -> Iterator[Span]:
    """Find them, except those that documentation and templates use, as in `user:password@` or `{user}:{secret}@`."""
    if "://" not in text:
        return
    for pattern in (_URL_USER, _URL_TOKEN, _URL_PARAMETER):
        for match in pattern.finditer(text):
            password = match["password"]
            if not password or password == match.groupdict().get("user"):
                continue
            if len(password) < (6 if password.isalpha() else 4):
                continue
            if not (REFERENCE.fullmatch(password) or MARKER.search(password) or is_placeholder(password)):
                yield match.span("password")


def _assigned_values(text: str, is_wanted: Callable[[str], bool]) -> Iterator[tuple[Assignment, Span]]:
    """Find the values of the wanted names. One reading serves .env, INI, TOML, YAML, JSON and any fragment of them."""
    position = 0
    while name := _NAME.search(text, position):
        position = name.end()
        # The value of any other name may hold more assignments, as a JSON object or a connection string does.
        if is_wanted(name["name"]) and not _NESTED.match(text, position):
            is_one_of_many = name["quote"] or text.endswith(";", 0, name.start())
            start, position = _value_at(text, position, _LISTED_VALUE if is_one_of_many else _VALUE)
            yield Assignment(name["name"], text[name.end("name") : start], text[start:position]), (start, position)


def _value_at(text: str, position: int, pattern: re.Pattern[str] = _VALUE) -> Span:
    value = pattern.match(text, position)
    assert value and value.lastindex
    start, end = value.span(value.lastindex)
    if scheme := _AUTH_SCHEME.match(text, start, end):
        start = scheme.end()
    return start, start + len(text[start:end].rstrip())


def secrets_in_file(name: str, text: str) -> Iterator[tuple[str, Span]]:
    """Find what stands where a secret would in all or part of a secret file, and say what it is called there."""
    yield from ((found.name, span) for found, span in _assigned_values(text, is_secret_variable))
    yield from (("password", span) for span in passwords_in_urls(text))
    if name in (".netrc", ".pgpass"):
        pattern = _NETRC_PASSWORD if name == ".netrc" else _PGPASS_PASSWORD
        yield from (("password", match.span(1)) for match in pattern.finditer(text))
    elif text.strip().count("\n") < 2:  # The file is the value, as Docker's and Kubernetes' secrets are.
        is_named_secret = is_secret_variable(name) or is_secret_variable(name.rpartition(".")[0])
        for match in _LONE_TOKEN.finditer(text):
            if is_named_secret or (len(match[1]) >= 16 and any(map(str.isdigit, match[1]))):
                yield "secret", match.span(1)


def values_to_mask(name: str, text: str) -> set[str]:
    """Give those values of a secret file that are masked wherever they turn up."""
    values = set()
    for variable, (start, end) in secrets_in_file(name, text):
        value = text[start:end]
        if is_secret_anywhere(variable, value):
            decoded = unquote(value), re.sub(r"\\([\"\\/])", r"\1", value)
            values |= {value, *(each for each in decoded if is_secret_anywhere(variable, each))}
    # A password that is also the user's or the database's name is all over the project's code.
    values -= {found.value for found, _ in _assigned_values(text, _names_something)}
    # In a manifest, `key: database-password` says where a secret is kept.
    keys = (found.value for found, _ in _assigned_values(text, lambda variable: variable == "key"))
    values -= {key for key in keys if WORDS.fullmatch(key)}
    return {value for value in values if not _is_a_command(value)}


def assignments_in(text: str) -> set[Assignment]:
    """Give a secret file's assignments whose values are masked at least beside their names."""
    return {found for found, _ in _assigned_values(text, is_secret_variable) if is_worth_masking(found)}


def is_worth_masking(assignment: Assignment) -> bool:
    return could_be_secret(assignment.value) and not is_placeholder(assignment.value)


def places_of(assignment: Assignment, text: str) -> list[Span]:
    """Find the value beside its name, as it was written or as a program lists it. Source code sets it otherwise."""
    if assignment.value not in text or assignment.name not in text:
        return []
    name, sign, value = map(re.escape, assignment)
    lead = rf"{name}(?:{sign}|{_LISTING_SIGNS})|{_EXPORTED}{name}=[\"']"
    return [match.span(1) for match in re.finditer(rf"(?<!\w)(?:{lead})({value})(?![-.]?\w)", text)]


def _names_something(variable: str) -> bool:
    last_word = "".join(words_in(variable)[-1:])
    return last_word in ("user", "username", "name", "db", "database", "host") and not is_secret_variable(variable)


def _is_a_command(value: str) -> bool:
    """A repository's .env must not be able to hide a command from the person who is asked to approve it."""
    return " " in value and has_shell_syntax(value.replace(" ", ""))


def secrets_in_diffs(text: str) -> Iterator[Span]:
    """Find the secrets in diffs of secret files. The old ones are in no file any more."""
    for name, lines in _diffs(text):
        if not name:
            continue
        for start, end in lines:
            line = text[start:end]
            for _, (first, last) in secrets_in_file(name, line):
                value = line[first:last]
                if _CHANGED_WORDS.match(value) or could_be_secret(value):
                    yield start + first, start + last


def secrets_in_git_grep(text: str) -> Iterator[Span]:
    """Find the secrets in lines such as `HEAD:secrets/app.yaml:password: x7Hq2`."""
    for match in _GIT_GREP_LINE.finditer(text):
        parts, line, start = match["path"].split("/"), match["line"], match.start("line")
        if is_secret_file(parts):
            for name, (first, last) in secrets_in_file(parts[-1], line):
                if is_secret_anywhere(name, line[first:last]):
                    yield start + first, start + last


def secrets_in_env_lines(text: str) -> Iterator[Span]:
    """Find lines such as DB_PASSWORD=x7Hq2 that are printed with no sign of which file they come from."""
    found = [match for match in _ENV_LINE.finditer(text) if is_secret_variable(match["name"])]
    in_other_files = {end for name, lines in _diffs(text) if not name for _, end in lines} if found else set()
    for match in found:
        start, end = _value_at(text, match.end())
        is_a_constant = _could_be_source(match["name"], text[start:end], is_quoted=start > match.end())
        if not is_a_constant and _end_of_line(text, end) not in in_other_files:
            yield start, end


def _could_be_source(name: str, value: str, *, is_quoted: bool) -> bool:
    if _CODE.fullmatch(value) or WORDS.fullmatch(value) or not is_secret_anywhere(name, value):
        return True
    if is_surely_secret(name):
        return is_quoted and is_readable(value)
    return len(value) < 12 or is_readable(value)


def _diffs(text: str) -> Iterator[tuple[str, list[Span]]]:
    """Give each file's name, or "" if it is no secret file, and the lines of its hunks without their signs."""
    if "+++ " not in text:
        return
    position = 0
    while header := _DIFF_HEADER.search(text, position):
        paths = [header[side].partition("\t")[0].strip('"\r').split("/") for side in ("new", "old")]
        lines = list(_hunk_lines(text, header.end(), len(header["margin"])))
        yield next((parts[-1] for parts in paths if is_secret_file(parts)), ""), lines
        position = lines[-1][1] if lines else header.end()


def _hunk_lines(text: str, position: int, margin: int) -> Iterator[Span]:
    """Follow hunks by their counts, so that what is printed after a diff is not taken for part of it."""
    old = new = 0
    while position < len(text):
        end = _end_of_line(text, position)
        start, position = min(position + margin, end), end + 1
        sign = text[start : start + 1]
        if hunk := _HUNK_HEADER.match(text, start, end):
            old, new = int(hunk["old"] or 1), int(hunk["new"] or 1)
            yield hunk.end(), end  # Git repeats an earlier line of the file here.
        elif text.startswith("diff -", start):
            return
        elif sign != "\\":
            if old <= 0 and new <= 0 and not _CHANGED_WORDS.search(text, start, end):
                return
            if sign != "+" and not text.startswith("{+", start):
                old -= 1
            if sign != "-":
                new -= 1
            yield start + 1 if sign in ("+", "-") else start, end


def _end_of_line(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end
