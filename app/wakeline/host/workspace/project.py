"""A project: the repository to which the user's trust, grants and notes belong, whichever checkout of it is open."""

from pathlib import Path

from wakeline.policy.permissions import Permissions


class Project:
    def __init__(self, folder: Path) -> None:
        """This reads the disk."""
        self.folder = folder
        self.permissions = Permissions(folder)

    @classmethod
    def of(cls, workspace: Path) -> "Project":
        """Return the project that a workspace is a checkout of. Each folder is a project of its own."""
        return cls(workspace)
