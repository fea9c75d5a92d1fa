"""The MCP servers: how each stands, what its tools cost, and what it has logged."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.strip import Strip

from wakeline.core.commands import RestartServer, ToggleServer
from wakeline.core.text import short_count
from wakeline.host.settings import mcp_servers
from wakeline.host.settings.mcp_servers import ServerStatus, ServerTool
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, button, fit, lines, spread
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.panes.pane_area import NARROW
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.widgets.text_view import TextView

_EVERY_S = 0.5

Row = tuple[ServerStatus, ServerTool | None]  # A server's own row has no tool.


class Rows(RowList, can_focus=False):
    """Each server, with its tools beneath it."""

    def __init__(self) -> None:
        super().__init__("There are no servers. /mcp add adds one.")
        self.rows: list[Row] = []

    def draw_row(self, index: int, width: int) -> Strip:
        (server, tool), palette = self.rows[index], self.palette
        on = tool.on if tool else server.state != "off"
        switch = button("  " * bool(tool) + ("[x] " if on else "[ ] "), palette.good if on else palette.muted, "switch")
        if tool:
            name, fact = (
                Segment(fit(tool.name, max(width - 14, 4)), PLAIN if on else palette.muted),
                Segment(f" {short_count(tool.tokens)} ", palette.muted),
            )
        else:
            ready = server.state == "ready"
            said = f"{short_count(server.tokens)} tokens" if ready else server.state
            name, fact = (
                Segment(fit(server.name, 40), BOLD),
                Segment(f" {said} ", palette.bad if server.problem else PLAIN),
            )
        return spread([switch, name], [fact], width)


class ServersScreen(Dialog[str]):
    """Closes with a command, for what goes on in the chat."""

    BUTTONS: ClassVar[Mapping[str, str]] = {"space": "On/off", "r": "Restart", "l": "Sign in", "e": "Executor"}

    def __init__(self, session: LinkedSession) -> None:
        super().__init__("MCP servers", size="full")
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW, "-wide")]
        self._session = session
        self._list, self._details = Rows(), TextView()
        self._details.can_focus = False
        self._shown: Row | None = None

    def body(self) -> ComposeResult:
        yield Container(self._list, self._details, id="split")

    def on_mount(self) -> None:
        self.attempt(self._load())
        self.set_interval(_EVERY_S, lambda: self.attempt(self._load()))

    async def _load(self) -> None:
        def key(row: Row) -> tuple[str, str]:
            return row[0].name, row[1].name if row[1] else ""

        found = await self._session.ask(lambda handle: handle.lookups.servers())
        rows = [(server, tool) for server in found for tool in (None, *server.tools)]
        if rows != self._list.rows:
            name, tool = key(self._list.rows[self._list.cursor]) if self._list.rows else ("", "")
            keys = list(map(key, rows))
            self._list.rows = rows
            self._list.set_count(len(rows))
            self._list.move_to(next((keys.index(each) for each in ((name, tool), (name, "")) if each in keys), 0))
            tokens = short_count(sum(each.tokens for each in found))
            self.retitle(f"MCP servers: their tools add about {tokens} tokens to each request")

    def on_row_list_moved(self) -> None:
        server, tool = row = self._list.rows[self._list.cursor]
        earlier, self._shown = self._shown, row

        def paint(width: int, palette: Palette) -> list[Strip]:
            if tool:
                return [*lines(tool.called, width, BOLD), *lines(tool.description, width)]
            head, *rest = mcp_servers.status_text(replace(server, log="")).split("\n  ")
            strips = [
                *lines(head, width, BOLD),
                *lines("\n".join(rest), width, palette.warning if server.problem else palette.muted),
            ]
            return [*strips, BLANK, *lines(server.log.strip() or "It has logged nothing.", width, words=False)]

        if row != earlier:
            same = earlier is not None and (earlier[0].name, earlier[1]) == (server.name, tool)
            (self._details.follow if same else self._details.show)(paint)

    def on_key(self, event: events.Key) -> None:
        if event.key in ("pageup", "pagedown"):
            rows = max(self._details.size.height - 1, 1)
            self._details.scroll_relative(y=rows if event.key == "pagedown" else -rows, animate=False)
        elif self._list.steer(event.key):
            event.stop()

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if message.action == "switch":
            self.pressed("space")

    def pressed(self, key: str) -> None:
        if not self._list.rows:
            return
        self.say("")
        server, tool = self._list.rows[self._list.cursor]
        name = shlex.quote(server.name)
        if key == "l":
            self.close(f"/mcp login {name}")
        elif key == "e":
            self.close("/executor off" if server.executor else f"/executor use {name}")
        else:
            self.attempt(self._change(key, server.name, tool.name if tool else ""), "change")

    async def _change(self, key: str, name: str, tool: str) -> None:
        await self._session.send(ToggleServer(name, tool) if key == "space" else RestartServer(name))
        await self._load()
