"""The menu of every command and key, in groups."""

from collections.abc import Mapping

from wakeline.host.slash.groups import APP_GROUP, MenuEntry
from wakeline.tui.keys import KEYS
from wakeline.tui.screens.picker import Picker
from wakeline.tui.widgets.options import Option

_KEYS_GROUP = "Panes and prompt"


class CommandPalette(Picker):
    """It closes with a slash command, or an action of the app."""

    def __init__(self, groups: Mapping[str, list[MenuEntry]]) -> None:
        shortcuts = {key.action: f" ({key.label})" for key in KEYS}
        listed = {entry.command for entries in groups.values() for entry in entries}
        options = []
        for title, entries in groups.items():
            options.append(Option.heading(title))
            for entry in entries:
                options.append(Option(entry.command, entry.command, entry.help + shortcuts.get(entry.command, "")))
            if title == APP_GROUP:
                keys = [key for key in KEYS if key.action not in (*listed, "palette")]
                options.append(Option.heading(_KEYS_GROUP))
                options += [Option(key.action, key.label or "No key", key.help) for key in keys]
        super().__init__("Commands", options)
