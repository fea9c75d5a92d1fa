"""Gathering the secrets that are masked: those of the config, the environment and the workspace's files."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote

from wakeline.config import environment
from wakeline.config.config import Config
from wakeline.config.disk.private_files import locked, write_private
from wakeline.config.formats.json_files import read_json
from wakeline.config.gateway import known_tokens
from wakeline.config.models.header_variables import headers_from_environment
from wakeline.config.models.providers import PROVIDERS
from wakeline.config.secrets.key_variables import key_variables
from wakeline.config.workspace.secret_files import secret_files_under
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import UsageError
from wakeline.core.secret_likeness import SURELY_NO_WORD, could_be_ordinary, is_secret_anywhere
from wakeline.core.secret_names import is_secret_variable
from wakeline.core.secret_values import Assignment, is_worth_masking, passwords_in_urls, values_to_mask
from wakeline.core.secrets import Secrets, ValueSource

_SECRET_HEADERS = ("auth", "key", "token", "secret", "cookie")


def secrets_of(config: Config, workspace: Workspace | None = None, *, keep_key: bool = False) -> Secrets:
    """Return the masker. With `keep_key`, a key is saved in the home folder if it has none, so that markers last."""
    tops = workspace.tops if workspace else ()
    sources: list[ValueSource] = [_SignInTokens(), *map(secret_files_under, tops)]
    key_file = environment.home() / "mask-key"
    key = cache(partial(_marker_key, key_file, keep=keep_key))
    if not keep_key or os.path.lexists(key_file):  # Masking then needs no disk. A new key waits for the first secret.
        key()
    known = [*_in_config(config), *_in_the_environment(), *_our_own_tokens()]
    return Secrets(known, assignments=_assignments(config), sources=sources, key=key)


def _marker_key(file: Path, *, keep: bool) -> bytes:
    """Return the key from which masked secrets' markers are made: the stored one, or else this process's."""
    with suppress(OSError):
        if keep and not file.exists():
            with locked(file.with_suffix(".lock")):
                if not file.exists():
                    write_private(file, _new_key(file))
        return file.read_bytes() or _new_key(file)
    return _new_key(file)


@cache
def _new_key(_file: Path) -> bytes:
    """Make one key for each file, so that this process's markers do not change when the key is first stored."""
    return os.urandom(32).hex().encode()


def _in_config(config: Config) -> Iterator[str]:
    yield from (os.environ.get(name, "").strip() for name in key_variables(config))
    yield config.fields.web_search.api_key
    headers = [header for provider in PROVIDERS.values() for header in headers_from_environment(provider).items()]
    for entry in config.fields.providers.values():
        yield entry.api_key
        headers += [(name, os.path.expandvars(value)) for name, value in entry.headers.items()]
    for server in config.servers.values():
        yield from (secret for name, value in server.env.items() for secret in _in_variable(name, value))
        headers += server.headers.items()
    for name, value in headers:
        if any(word in name.lower() for word in _SECRET_HEADERS):
            yield value.rpartition(" ")[2]  # This leaves out a scheme such as "Bearer".
    if config.problems:  # A file that cannot be parsed still holds its keys.
        with suppress(OSError):
            file = environment.user_config_path()
            if file.is_file():
                yield from values_to_mask(file.name, file.read_text(errors="replace"))


def _in_the_environment() -> Iterator[str]:
    return (secret for name, value in os.environ.items() for secret in _in_variable(name, value.strip()))


def _assignments(config: Config) -> Iterator[Assignment]:
    for variables in (os.environ, *(server.env for server in config.servers.values())):
        for name, value in variables.items():
            assignment = Assignment(name, "=", value.strip())
            if is_secret_variable(name) and is_worth_masking(assignment):
                yield assignment


def _in_variable(name: str, value: str) -> Iterator[str]:
    if is_secret_variable(name) and is_secret_anywhere(name, value) and not _is_a_path(value):
        yield value
    for start, end in passwords_in_urls(value):
        password = value[start:end]
        yield from (form for form in (password, unquote(password)) if not could_be_ordinary(form))


def _is_a_path(value: str) -> bool:
    return value.startswith(("/", "~/", "./")) and os.path.lexists(value)


def _our_own_tokens() -> Iterator[str]:
    yield from known_tokens()
    with suppress(OSError, ValueError):
        yield (environment.home() / "executor-token").read_text(encoding="utf-8-sig").strip()


class _SignInTokens:
    """Every ChatGPT token that has been in the file. They are renewed while a session runs."""

    assignments = ()

    def __init__(self) -> None:
        self.values: frozenset[str] = frozenset()
        self._file = environment.chatgpt_store()
        self.refresh(thorough=False)

    def refresh(self, *, thorough: bool) -> None:
        with suppress(UsageError, AttributeError):
            tokens = (str(value) for name, value in read_json(self._file).items() if name.endswith("token"))
            self.values |= {token for token in tokens if len(token) >= SURELY_NO_WORD}

    def is_public(self, assignment: Assignment) -> bool:
        return False
