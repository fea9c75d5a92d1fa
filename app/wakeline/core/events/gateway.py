"""Events that record what a gateway's clients sent."""

from dataclasses import dataclass

from wakeline.core.events.base import Event
from wakeline.core.values import Artifact, Json


@dataclass(frozen=True, slots=True)
class CommandReceived(Event):
    """A gateway's client sent a command.

    This record follows the events that the command caused, and keeps a repeat of the command from causing them again.
    """

    command_id: str
    kind: str
    payload: Json
    applied: bool = True  # This is False if the command came too late.


@dataclass(frozen=True, slots=True)
class ArtifactStored(Event):
    """A file was stored that a gateway's client has sent, or may fetch."""

    artifact: Artifact
