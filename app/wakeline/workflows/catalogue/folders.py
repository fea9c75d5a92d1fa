"""A folder of flows' JSON files."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wakeline.config.formats.json_files import read_json
from wakeline.core.errors import UsageError
from wakeline.core.json_values import JsonValueError, as_list, as_text
from wakeline.core.text import some_of
from wakeline.workflows.loading.reader import NotAFlowError, read_identity

_MOST_FILES = 2000


@dataclass(frozen=True, slots=True, kw_only=True)
class FlowFile:
    path: Path
    id: str
    name: str
    description: str
    interfaces: list[object]


class FlowFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []  # about the files that could not be read

    @cached_property
    def files(self) -> list[FlowFile]:
        paths = [path for path in sorted(self.path.glob("*")) if path.suffix.lower() == ".json"]
        if len(paths) > _MOST_FILES:
            raise UsageError(f"{self.path} holds over {_MOST_FILES:,} JSON files, too many to look through.")
        return [file for file in map(self._read, paths) if file]

    def by_id(self, flow_id: str) -> Path | None:
        """Return the file with that id. Of several, it is the one that is named after the id."""
        with suppress(OSError, ValueError):
            usual = self.path / f"{flow_id}.json"
            if usual.parent == self.path and usual.is_file():
                file = self._read(usual)
                if file and file.id == flow_id:
                    return usual
        return _at_most_one([file.path for file in self.files if file.id == flow_id], flow_id)

    def by_name(self, name: str) -> Path | None:
        """Return the file whose flow has that name, in any case, or else the file of that name."""
        by_flow_name = [file.path for file in self.files if file.name.casefold() == name.casefold()]
        return _at_most_one(by_flow_name or [file.path for file in self.files if file.path.stem == name], name)

    def _read(self, path: Path) -> FlowFile | None:
        try:
            raw = read_json(path)
            identity = read_identity(raw)
            return FlowFile(
                path=path,
                id=identity.id,
                name=identity.name,
                description=as_text(raw.get("description")),
                interfaces=as_list(raw.get("interfaces")),
            )
        except UsageError as error:
            self.warnings.append(str(error))
            return None
        except (NotAFlowError, JsonValueError):  # The folder may hold other JSON too.
            return None


def _at_most_one(paths: list[Path], wanted: str) -> Path | None:
    if len(paths) > 1:
        raise UsageError(f"{wanted!r} could be any of {some_of([path.name for path in paths])} in {paths[0].parent}.")
    return paths[0] if paths else None
