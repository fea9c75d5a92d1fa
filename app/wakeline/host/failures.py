"""The kinds of expected failure, for a front end whose protocol has a code for each."""

from enum import Enum, auto

from wakeline.core.errors import UsageError, WakelineError
from wakeline.host.errors import ConflictError, ForbiddenError, NotFoundError, StalePreviewError
from wakeline.ledger.writer import SessionInUseError
from wakeline.providers.protocol import ModelError


class Failure(Enum):
    BAD_REQUEST = auto()
    FORBIDDEN = auto()
    NOT_FOUND = auto()
    CONFLICT = auto()
    PROVIDER = auto()
    INTERNAL = auto()


# A class comes before any that it derives from.
EXPECTED_ERRORS: dict[type[Exception], Failure] = {
    ForbiddenError: Failure.FORBIDDEN,
    NotFoundError: Failure.NOT_FOUND,
    ConflictError: Failure.CONFLICT,
    StalePreviewError: Failure.CONFLICT,
    SessionInUseError: Failure.CONFLICT,
    UsageError: Failure.BAD_REQUEST,
    ModelError: Failure.PROVIDER,
    WakelineError: Failure.INTERNAL,
}


def classify(error: Exception) -> Failure | None:
    """Return the kind of an expected failure, or None for a fault."""
    for error_class, failure in EXPECTED_ERRORS.items():
        if isinstance(error, error_class):
            return failure
    return None
