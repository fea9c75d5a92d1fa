"""The MCP servers: how each stands, what its tools cost, and what it has logged."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.strip import Strip

from wakeline.core.commands import RestartServer, ToggleServer
from wakeline.core.server_state import ServerState
from wakeline.core.text import short_count
from wakeline.host.settings import mcp_status
from wakeline.host.settings.mcp_status import ServerStatus, ServerTool
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, button, draw_text, fit, spread
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.base import rows_for_key
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.widgets.text_view import TextView

_RELOAD_EVERY_S = 0.5


class Row(NamedTuple):
    server: ServerStatus
    tool: ServerTool | None  # A server's own row has no tool.

    @property
    def names(self) -> tuple[str, str]:
        """Return the names that identify the row, however its server changes."""
        return self.server.name, self.tool.name if self.tool else ""


def _draw_details(row: Row, width: int, palette: Palette) -> list[Strip]:
    server, tool = row
    if tool:
        return [*draw_text(tool.called, width, BOLD), *draw_text(tool.description, width)]
    heading, *facts = mcp_status.status_text(replace(server, log="")).split("\n  ")
    return [
        *draw_text(heading, width, BOLD),
        *draw_text("\n".join(facts), width, palette.warning if server.problem else palette.muted),
        BLANK,
        *draw_text(server.log.strip() or "It has logged nothing.", width, is_code=True),
    ]


class ServerList(RowList, can_focus=False):
    """Each server, with its tools beneath it."""

    def __init__(self) -> None:
        super().__init__("There are no servers. /mcp add adds one.")
        self.rows: list[Row] = []

    def show(self, rows: list[Row]) -> None:
        """Show other rows. The cursor stays on its tool or, if that has gone, on its server."""
        server, tool = self.rows[self.cursor].names if self.rows else ("", "")
        indexes = {row.names: index for index, row in enumerate(rows)}
        index_of_server = indexes.get((server, ""), 0)
        self.rows = rows
        self.set_count(len(rows))
        self.move_to(indexes.get((server, tool), index_of_server))

    def draw_row(self, index: int, width: int) -> Strip:
        server, tool = self.rows[index]
        palette = self.palette
        if tool:
            switch = self._switch(indent="  ", is_on=tool.on)
            name = Segment(fit(tool.name, max(width - 14, 4)), PLAIN if tool.on else palette.muted)
            fact = Segment(f" {short_count(tool.tokens)} ", palette.muted)
        else:
            switch = self._switch(indent="", is_on=server.state != ServerState.OFF)
            name = Segment(fit(server.name, 40), BOLD)
            status = f"{short_count(server.tokens)} tokens" if server.state == ServerState.READY else server.state
            fact = Segment(f" {status} ", palette.bad if server.problem else PLAIN)
        return spread([switch, name], [fact], width)

    def _switch(self, *, indent: str, is_on: bool) -> Segment:
        if is_on:
            return button(f"{indent}[x] ", self.palette.good, "switch")
        return button(f"{indent}[ ] ", self.palette.muted, "switch")


class ServersScreen(Dialog[str]):
    """For anything that goes on in the chat, such as signing in, the screen closes with the command to run."""

    BUTTONS: ClassVar[Mapping[str, str]] = {"space": "On/off", "r": "Restart", "l": "Sign in", "e": "Executor"}

    def __init__(self, session: LinkedSession) -> None:
        super().__init__("MCP servers", size="full")
        self._session = session
        self._list = ServerList()
        self._details = TextView()
        self._details.can_focus = False
        self._shown: Row | None = None

    def body(self) -> ComposeResult:
        yield Container(self._list, self._details, id="split")

    def on_mount(self) -> None:
        self.attempt(self._load())
        self.set_interval(_RELOAD_EVERY_S, lambda: self.attempt(self._load()))

    async def _load(self) -> None:
        servers = await self._session.ask(lambda handle: handle.lookups.servers())
        rows = []
        for server in servers:
            rows.append(Row(server, None))
            rows += [Row(server, tool) for tool in server.tools]
        if rows != self._list.rows:
            self._list.show(rows)
            tokens = short_count(sum(server.tokens for server in servers))
            self.retitle(f"MCP servers: their tools add about {tokens} tokens to each request")

    def on_row_list_moved(self) -> None:
        row = self._list.rows[self._list.cursor]
        earlier = self._shown
        if row == earlier:
            return
        self._shown = row
        if earlier and earlier.server.name == row.server.name and earlier.tool == row.tool:
            self._details.follow(partial(_draw_details, row))  # The log may have grown.
        else:
            self._details.show(partial(_draw_details, row))

    def on_key(self, event: events.Key) -> None:
        if event.key in ("pageup", "pagedown"):
            self._details.scroll_relative(y=rows_for_key(event.key, self._details), animate=False)
        elif self._list.move_by_key(event.key):
            event.stop()

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if message.action == "switch":
            self.press_button("space")

    def press_button(self, key: str) -> None:
        if not self._list.rows:
            return
        self.show_message("")
        server, tool = self._list.rows[self._list.cursor]
        name = shlex.quote(server.name)
        if key == "l":
            self.close(f"/mcp login {name}")
        elif key == "e":
            self.close("/executor off" if server.executor else f"/executor use {name}")
        elif key == "space":
            self.attempt(self._change(ToggleServer(server.name, tool.name if tool else "")), "change")
        else:
            self.attempt(self._change(RestartServer(server.name)), "change")

    async def _change(self, command: ToggleServer | RestartServer) -> None:
        await self._session.send(command)
        await self._load()
