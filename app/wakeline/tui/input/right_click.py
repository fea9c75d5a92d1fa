"""Opening the menu for whatever is under a right click."""

from functools import partial
from typing import Any

from textual import events
from textual.app import App
from textual.errors import NoWidget
from textual.geometry import Offset
from textual.widget import Widget
from textual.widgets import Input, TextArea

from wakeline.tui.input.clipboard import Copy
from wakeline.tui.widgets.menus import HasMenu, MenuItem

RIGHT_BUTTON = 3


async def open_menu(app: App[Any], press: events.MouseDown) -> None:
    from wakeline.tui.screens.context_menu import ContextMenu  # The first frame needs no screen.

    if isinstance(app.screen, ContextMenu):
        await app.screen.dismiss()
    try:
        widget, _ = app.screen.get_widget_at(*press.screen_offset)
    except NoWidget:
        return
    if groups := _groups_for(widget, press.screen_offset):
        app.push_screen(ContextMenu(groups, press.screen_offset), _carry_out)


def _carry_out(item: MenuItem | None) -> None:
    if item:
        item.act()


def _groups_for(widget: Widget, place: Offset) -> list[list[MenuItem]]:
    """Return what the widget offers, and then what each of those around it does."""
    groups = [_selection_items(widget)]
    groups += [node.menu_at(place) for node in widget.ancestors_with_self if isinstance(node, HasMenu)]
    return [group for group in groups if group]


def _selection_items(widget: Widget) -> list[MenuItem]:
    is_field = isinstance(widget, TextArea) or (isinstance(widget, Input) and not widget.password)
    text = widget.selected_text if isinstance(widget, Input | TextArea) and is_field else ""
    text = text or widget.screen.get_selected_text() or ""
    return [MenuItem("Copy the selection", partial(widget.post_message, Copy(text)))] if text else []
