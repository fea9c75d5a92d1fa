"""The refusals that a front end may want to tell from others."""

from wakeline.core.errors import UsageError


class StalePreviewError(UsageError):
    """An action is refused because it would no longer do what the user was shown."""

    def __init__(self, why: str) -> None:
        super().__init__(f"Nothing was done, because {why}.")


class SessionClosedError(UsageError):
    def __init__(self) -> None:
        super().__init__("Nothing was done, because that session is no longer open here.")


class ForbiddenError(UsageError):
    """A remote front end has asked for what only a local one may do."""


class NotFoundError(UsageError):
    """What a client has named is not here."""


class ConflictError(UsageError):
    """The request is in order, but cannot be carried out as things stand."""
