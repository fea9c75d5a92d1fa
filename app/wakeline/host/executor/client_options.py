"""What a wakeline says of its model and its user, beside a call that it sends to an executor."""

from dataclasses import dataclass

from wakeline.core.values import Json
from wakeline.tools.mcp.executor_tools import EXECUTOR_EFFECTS, META_KEY
from wakeline.tools.registry import TOOLS

_USUAL_ROOM_CHARACTERS = 40_000
_MOST_ROOM_CHARACTERS = 500_000
_FEWEST_ROOM_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class ClientOptions:
    """The options in a call's `_meta`. Another MCP client sends none, and any of them may be of the wrong type."""

    fields: Json

    @classmethod
    def of(cls, meta: Json) -> "ClientOptions":
        fields = meta.get(META_KEY)
        return cls(fields if isinstance(fields, dict) else {})

    @property
    def room(self) -> int:
        """Return how many characters the result may take."""
        room = self.fields.get("room")
        if not isinstance(room, int):
            return _USUAL_ROOM_CHARACTERS
        return max(min(room, _MOST_ROOM_CHARACTERS), _FEWEST_ROOM_CHARACTERS)

    @property
    def vision(self) -> bool:
        return self.fields.get("vision") is not False

    @property
    def may_quote(self) -> bool:
        """Tell whether the client's rules let it read the files of this edit, which a check of them would quote."""
        return self.fields.get("may_quote") is not False

    def expects(self, changes: list[Json]) -> bool:
        """Tell whether these are the changes to files that the client previewed. One that names none expects any."""
        return "changes" not in self.fields or self.fields["changes"] == changes

    def offered(self, tool: str) -> list[str] | None:
        """Return the arguments that the client's model can use here. If it does not say, it has our whole listing."""
        if tool not in EXECUTOR_EFFECTS:
            return None
        by_tool = self.fields.get("offered")
        names = by_tool.get(tool) if isinstance(by_tool, dict) else list(TOOLS[tool].parameters()["properties"])
        if not isinstance(names, list):
            return None
        return [name for name in names if isinstance(name, str) and name != "outside_sandbox"]
