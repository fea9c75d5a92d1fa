"""The app's keys. The bindings, the help and the palette are all made from this."""

from dataclasses import dataclass

from textual.binding import Binding


@dataclass(frozen=True, slots=True)
class Key:
    key: str
    action: str  # This is an action of the app, or a slash command.
    help: str
    opens_screen: bool = False

    @property
    def label(self) -> str:
        return self.key.title()

    @property
    def binding(self) -> Binding:
        return Binding(self.key, f"shortcut({self.action!r})", self.help, priority=True, id=self.key)


KEYS = (
    Key("f1", "/help", "Help", opens_screen=True),
    Key("ctrl+p", "palette", "Every command", opens_screen=True),
    Key("f2", "pane('chat')", "Chat pane: go to it, or hide it"),
    Key("f3", "pane('plan')", "Plan pane"),
    Key("f4", "pane('ledger')", "Ledger pane"),
    Key("f5", "pane('files')", "Files pane"),
    Key("f6", "maximise", "Maximise the pane, or restore"),
    Key("f7", "/plan toggle", "Switch plan mode"),
    Key("f8", "/review toggle", "Switch review mode"),
    Key("f9", "toggle_calls", "Open every call in the chat, or fold them"),
    Key("shift+tab", "cycle_mode", "Cycle ask, edits and plan"),
    Key("ctrl+b", "/background", "Send the running command to the background"),
    Key("ctrl+o", "/logs provider", "Inspect the latest model call", opens_screen=True),
    Key("ctrl+f", "search", "Search the conversation"),
    Key("ctrl+r", "/sessions", "Sessions", opens_screen=True),
    Key("ctrl+t", "/theme", "Themes", opens_screen=True),
    Key("ctrl+g", "edit_draft", "Write the message in $EDITOR"),
    Key("ctrl+v", "paste", "Paste an image, or text"),
    Key("ctrl+l", "wipe", "Clear the chat from the screen"),
    Key("ctrl+z", "suspend", "Suspend; fg comes back"),
    Key("", "reset_layout", "Put the panes back as they were at first"),
)

# The widgets handle these keys themselves. They are listed here for the help screen.
OTHER_KEYS = {
    "In the prompt": {
        "Enter": "Send. While the agent works, queue for its next step",
        "Shift+Enter, Ctrl+J": "Add a line",
        "Tab": "Complete a /command or an @path",
        "Up, Down": "Take back a queued message, or recall an earlier one",
        "Ctrl+_, Ctrl+Y": "Undo, redo",
        "!command": "Run it at any time, and share its output with the model",
        "Esc": "Interrupt",
        "Esc Esc": "Rewind; or click a message of yours",
        "PageUp, PageDown": "Scroll; also Ctrl+Up, Ctrl+Down, Home and End",
        "Ctrl+C, Ctrl+D": "Clear the draft, interrupt, or quit",
    },
    "In a pane": {
        "Up, Down, Enter": "Pick and open",
        "Alt+arrows": "Resize; or drag a divider",
        "Esc": "Back to the prompt",
        "Chat: c, 1-9, e": "Copy the item; copy a code block; go to its event",
        "Chat: o": "Go to a path:line in the item; or click it",
        "Ledger: Left, Right": "Filter by kind; type to filter by text",
        "Files: @": "Put the path in the prompt",
    },
}
