"""Keys, clicks and the clipboard, before they reach a widget."""
