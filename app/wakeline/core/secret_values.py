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
    is_secret_anywhere,
)
from wakeline.core.secret_names import is_secret_variable, words_in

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
_SHORTEST_SHAPE = 20  # characters
# A private key is masked line by line, so that line numbers stay true. In a diff its lines begin with a sign.
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:\n-(?!--)|[A-Za-z0-9+/=\s]|\\n){16,20000})")
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/=]{16,}")

_URL_USER = re.compile(
    r"://(?P<user>[^\s/:\"'`<>\\?#\[]{0,200}+)(?::(?P<password>[^\s/\"'`<>\\]{1,500}))?@(?=[\w\[$%{])(?!sha\d)"
)
_URL_TOKEN = re.compile(r"://(?P<password>(?=[\w-]{0,200}\d)[\w-]{20,200})(?::|:x-oauth-basic)?@")
_URL_PARAMETER = re.compile(r"password=(?<=[?&;]password=)(?P<password>[^\s\"'`<>\\&;#)]{1,500})")
# A shorter password in a URL is more likely an example than a secret.
_SHORTEST_URL_PASSWORD = 4
_SHORTEST_URL_PASSWORD_OF_LETTERS = 6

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
_SHORTEST_UNNAMED_TOKEN = 16  # characters
_BACKSLASH_ESCAPE = re.compile(r"\\([\"\\/])")
# What stands between a name and its value where `env`, `export -p`, YAML, JSON or Python list them.
_LISTING_SIGNS = r"""=|: |": "|': '"""
_EXPORTED = r"(?:-x|export) "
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
    """Find the passwords in URLs, except those of examples, as in `user:password@` or `{user}:{secret}@`."""
    if "://" not in text:
        return
    for pattern in (_URL_USER, _URL_TOKEN, _URL_PARAMETER):
        for match in pattern.finditer(text):
            password = match["password"]
            user = match.groupdict().get("user")
            if password and password != user and _could_be_a_real_password(password):
                yield match.span("password")


def _could_be_a_real_password(password: str) -> bool:
    shortest = _SHORTEST_URL_PASSWORD_OF_LETTERS if password.isalpha() else _SHORTEST_URL_PASSWORD
    if len(password) < shortest:
        return False
    return not (REFERENCE.fullmatch(password) or MARKER.search(password) or is_placeholder(password))


def _find_assignments(text: str, is_wanted: Callable[[str], bool]) -> Iterator[tuple[Assignment, Span]]:
    """Find the wanted names, each with the span of its value.

    The same patterns serve .env, INI, TOML, YAML, JSON and any fragment of them.
    """
    position = 0
    while match := _NAME.search(text, position):
        position = match.end()
        # The value of any other name may hold more assignments, as a JSON object or a connection string does.
        if not is_wanted(match["name"]) or _NESTED.match(text, position):
            continue
        is_one_of_many = match["quote"] or text.endswith(";", 0, match.start())
        start, end = value_at(text, position, _LISTED_VALUE if is_one_of_many else _VALUE)
        yield Assignment(match["name"], sign=text[match.end("name") : start], value=text[start:end]), (start, end)
        position = end


def _values_of(text: str, is_wanted: Callable[[str], bool]) -> set[str]:
    return {assignment.value for assignment, _ in _find_assignments(text, is_wanted)}


def value_at(text: str, position: int, pattern: re.Pattern[str] = _VALUE) -> Span:
    """Return the span of the value that begins here, without its quotes or a word such as `Bearer`."""
    value = pattern.match(text, position)
    assert value and value.lastindex
    start, end = value.span(value.lastindex)
    if scheme := _AUTH_SCHEME.match(text, start, end):
        start = scheme.end()
    return start, start + len(text[start:end].rstrip())


def secrets_in_file(file_name: str, text: str) -> Iterator[tuple[str, Span]]:
    """Find what stands where a secret would in all or part of a secret file, and say what it is called there."""
    for assignment, span in _find_assignments(text, is_secret_variable):
        yield assignment.name, span
    for span in passwords_in_urls(text):
        yield "password", span
    if file_name in (".netrc", ".pgpass"):
        pattern = _NETRC_PASSWORD if file_name == ".netrc" else _PGPASS_PASSWORD
        for match in pattern.finditer(text):
            yield "password", match.span(1)
    elif text.strip().count("\n") < 2:  # The file is the value, as Docker's and Kubernetes' secrets are.
        for span in _lone_tokens(file_name, text):
            yield "secret", span


def _lone_tokens(file_name: str, text: str) -> Iterator[Span]:
    """Find the lines that are one word, if the file is named for a secret or the word looks generated."""
    stem = file_name.rpartition(".")[0]
    is_named_for_a_secret = is_secret_variable(file_name) or is_secret_variable(stem)
    for match in _LONE_TOKEN.finditer(text):
        token = match[1]
        if is_named_for_a_secret or (len(token) >= _SHORTEST_UNNAMED_TOKEN and any(map(str.isdigit, token))):
            yield match.span(1)


def values_to_mask(file_name: str, text: str) -> set[str]:
    """Return those values of a secret file that are masked wherever they turn up."""
    values = set()
    for variable, (start, end) in secrets_in_file(file_name, text):
        value = text[start:end]
        if not is_secret_anywhere(variable, value):
            continue
        values.add(value)
        for decoded in (unquote(value), _BACKSLASH_ESCAPE.sub(r"\1", value)):
            if is_secret_anywhere(variable, decoded):
                values.add(decoded)
    # A password that is also the user's or the database's name is all over the project's code.
    values -= _values_of(text, _names_something)
    # In a manifest, `key: database-password` says where a secret is kept.
    values -= {key for key in _values_of(text, lambda variable: variable == "key") if WORDS.fullmatch(key)}
    return {value for value in values if not _is_a_command(value)}


def assignments_in(text: str) -> set[Assignment]:
    """Return a secret file's assignments whose values are masked at least beside their names."""
    return {assignment for assignment, _ in _find_assignments(text, is_secret_variable) if is_worth_masking(assignment)}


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
    """Tell whether a variable holds the name of a user, a database or a host."""
    words = words_in(variable)
    if not words or words[-1] not in ("user", "username", "name", "db", "database", "host"):
        return False
    return not is_secret_variable(variable)


def _is_a_command(value: str) -> bool:
    """Tell whether a value looks like a shell line, which a .env must not hide from whoever is asked to approve it."""
    return " " in value and has_shell_syntax(value.replace(" ", ""))
