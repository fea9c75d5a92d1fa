"""Functions that turn text, code and chat items into lines of the screen. There are no widgets here."""
