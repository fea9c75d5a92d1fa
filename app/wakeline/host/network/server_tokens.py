"""The tokens that a server of ours accepts, and how the user comes to know them."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from wakeline.config import environment
from wakeline.config.disk.private_files import write_private
from wakeline.core.errors import UsageError

_FEWEST_CHARACTERS = 16


@dataclass(frozen=True, slots=True)
class ServerTokens:
    values: tuple[str, ...] = field(repr=False)
    variable: str  # in which the user can give one
    is_ours: bool  # The user did not set it, and so has to be told it.
    file: str = ""  # where ours is kept, if it is

    def refuse_short(self) -> None:
        if min(map(len, self.values)) >= _FEWEST_CHARACTERS:
            return
        if self.is_ours:
            remedy = f"Delete {self.file}, and a new one is made."
        else:
            remedy = f"Set {self.variable} to the output of `openssl rand -hex 16` and unset any other, or set none."
        raise UsageError(
            f"Other machines could reach this, and whoever guesses its token can run commands here, so every token "
            f"needs at least {_FEWEST_CHARACTERS} characters. {remedy}"
        )

    def whereabouts(self) -> str:
        """Say where the token is, for an output that is not a terminal and so may be a log."""
        if not self.is_ours:
            return "The token is the one that you set in the environment."
        if not self.file:
            raise UsageError(
                f"A token is shown only on a terminal, and this one is not kept, so nobody could learn it. "
                f"Set {self.variable}."
            )
        return f"The token is kept in {self.file}"


def server_tokens(server: Literal["gateway", "executor"], users_tokens: Sequence[str], *, keep: bool) -> ServerTokens:
    """Return the user's tokens, or else one of our making. Keeping it keeps its clients paired."""
    variable = f"WAKELINE_{server.upper()}_TOKEN"
    if users_tokens:
        return ServerTokens(tuple(users_tokens), variable, is_ours=False)
    path = environment.home() / f"{server}-token"
    with suppress(OSError, ValueError):
        if kept := path.read_text(encoding="utf-8-sig").strip():
            return ServerTokens((kept,), variable, is_ours=True, file=str(path))
    token = secrets.token_urlsafe(18)
    file = ""
    if keep:
        with suppress(OSError):
            write_private(path, token.encode())
            file = str(path)
    return ServerTokens((token,), variable, is_ours=True, file=file)
